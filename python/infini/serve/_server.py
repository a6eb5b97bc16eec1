"""Listening on a socket, until a signal says to stop."""

import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

# Longer than clients keep an idle connection, or one would send on it just as it closes.
_KEEP_ALIVE_SECONDS = 75


def bind(host: str, port: int) -> socket.socket:
    """A socket that does not listen yet, so that a taken port is found before a model loads."""
    try:
        family, kind, protocol, _, address = min(  # IPv4 first: more clients try it.
            socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        )
        listener = socket.socket(family, kind, protocol)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    except OSError as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    return listener


def server_of(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,  # A query string could hold anything.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], None] = lambda: None) -> None:
    """Serves until SIGTERM or Ctrl-C, and then until the requests under way have ended.

    Only the main thread can call it.
    """
    server = server_of(app)
    # Once it has drained, Uvicorn raises the signal again, which must not kill the process.
    before = signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    try:
        listener.listen()
        on_ready()
        server.run([listener])
    finally:
        signal.signal(signal.SIGTERM, before)
