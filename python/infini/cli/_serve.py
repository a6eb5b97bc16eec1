"""`infiniops serve`: a model behind OpenAI's HTTP API."""

import argparse
import ipaddress
import os
from dataclasses import replace
from pathlib import Path

from infini.cli._loading import load_model
from infini.cli._terminal import note
from infini.models.loading._printable import printable

API_KEY_VARIABLE = "INFINI_API_KEY"


def run_serve(arguments: argparse.Namespace) -> int:
    from infini import serve  # Only this command needs its extra.

    local = Path(arguments.model)
    key = os.environ.get(API_KEY_VARIABLE) if arguments.api_key is None else arguments.api_key
    limits = {
        name: getattr(arguments, name) for name in ("max_requests", "max_body_bytes", "timeout")
    }
    settings = serve.Settings(
        # Clients need not learn the machine's folders.
        name=arguments.name or (local.resolve().name if local.exists() else arguments.model),
        api_key=key,
        allowed_origins=tuple(origin.rstrip("/") for origin in arguments.allow_origin),
        **{name: limit for name, limit in limits.items() if limit is not None},
    )
    with serve.bind(arguments.host, arguments.port) as listener:
        host, port = listener.getsockname()[:2]
        is_public = not ipaddress.ip_address(host).is_loopback
        model = load_model(
            arguments, cache_tokens=arguments.cache_tokens, max_batch=arguments.max_batch
        )
        app = serve.create_app(model, replace(settings, any_host=is_public))
        if is_public and key is None:
            note(f"anyone who reaches this port can use the model; set {API_KEY_VARIABLE}")
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        announcement = f"serving {printable(settings.name)} at http://{address}/v1"
        serve.run(app, listener, on_ready=lambda: note(announcement))
    return 0
