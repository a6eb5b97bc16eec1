"""One HTTP exchange: a bounded body in, and JSON or server-sent events out."""

import asyncio
import json
from collections.abc import Coroutine
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from infini.serve._errors import ApiError

_BODY_SECONDS = 60
_EVENT_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]

# In ASCII, so that half a surrogate pair in a client's text cannot fail a response.
to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def error_response(error: ApiError) -> Response:
    return Response(to_json(error.body), error.status, error.headers, "application/json")


class Exchange:
    """Starlette's responses notice a client that has left only once they stream.

    Attributes:
        status: None until the response begins.
    """

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.status: int | None = None
        self._request = Request(scope, receive)
        self._send = send
        self._is_streaming = False

    async def body(self, max_bytes: int) -> bytes:
        headers = self._request.headers
        # What a form in a web page can send is never JSON.
        kind = headers.get("content-type", "application/json").partition(";")[0]
        if kind.strip().lower() != "application/json":
            raise ApiError("the Content-Type must be application/json")
        too_large = ApiError(f"the body is larger than {max_bytes:,} bytes", 413)
        if int(headers.get("content-length", 0)) > max_bytes:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for part in self._request.stream():
                    body += part
                    if len(body) > max_bytes:
                        raise too_large
        except TimeoutError:
            raise ApiError(f"the body took more than {_BODY_SECONDS} s to arrive", 408) from None
        return bytes(body)

    async def while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Cancels `work` if the client leaves. The body must have been read."""
        working = asyncio.ensure_future(work)
        left = asyncio.ensure_future(self._request.receive())
        try:
            await asyncio.wait((working, left), return_when=asyncio.FIRST_COMPLETED)
        finally:
            left.cancel()
            working.cancel()
            await asyncio.wait((working,))
        if not working.cancelled():
            working.result()

    async def send_json(self, text: str) -> None:
        await self._respond(Response(text, media_type="application/json"))

    async def send_error(self, error: ApiError) -> None:
        if self._is_streaming:
            self.status = error.status
            await self.send_events([to_json(error.body)], is_last=True)
        elif self.status is None:
            await self._respond(error_response(error))

    async def send_events(self, events: list[str], *, is_last: bool = False) -> None:
        if self.status is None:
            self.status, self._is_streaming = 200, True
            start = {"type": "http.response.start", "status": 200, "headers": _EVENT_HEADERS}
            await self._send(start)
        data = "".join([f"data: {event}\n\n" for event in events]).encode()
        await self._send({"type": "http.response.body", "body": data, "more_body": not is_last})
        self._is_streaming = not is_last

    @property
    def is_complete(self) -> bool:
        return self.status is not None and not self._is_streaming

    async def _respond(self, response: Response) -> None:
        self.status = response.status_code
        await response(self._request.scope, self._request.receive, self._send)
