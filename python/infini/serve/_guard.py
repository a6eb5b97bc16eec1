"""Who may call the server: the API key, and no web page that was not allowed."""

import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from infini.serve._errors import ApiError
from infini.serve._http import error_response
from infini.serve._settings import Settings


class Guard:
    """ASGI middleware. It refuses before any of the body is read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (error_response(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> ApiError | None:
        settings, headers = self._settings, Headers(scope=scope)
        # A browser sends it with every POST, even where a page's name was rebound to this address.
        if headers.get("origin") not in (None, *settings.allowed_origins):
            return ApiError("web pages may not call this server; see --allow-origin", 403)
        if settings.api_key is None:
            if not settings.any_host and not _is_local_name(headers.get("host", "localhost")):
                return ApiError("without an API key, Host must be localhost or an IP address", 403)
        elif scope["path"].removeprefix(scope.get("root_path", "")) != "/health":
            scheme, _, key = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not _is_same(key.strip(), settings.api_key):
                return ApiError("the API key is missing or wrong", 401, code="invalid_api_key")
        return None


def _is_local_name(host: str) -> bool:
    """Whether no stranger's DNS server can have pointed the name here."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name.rpartition(".")[2] == "localhost" or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _is_same(given: str, key: str) -> bool:
    """In a time that tells nothing of the key, not even its length."""
    first, second = (hashlib.sha256(each.encode()).digest() for each in (given, key))
    return hmac.compare_digest(first, second)
