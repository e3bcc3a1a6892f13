"""Listens on one address and serves the console."""

import os
import socket

import uvicorn

from steward.errors import InputError
from steward.web.app import create_app
from steward.web.site import Site

_MOST_CONNECTIONS = 100


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}. Choose "
            "another port or address."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def web_server(site: Site) -> uvicorn.Server:
    """Start it with `run([listener])`. It keeps no access log."""
    config = uvicorn.Config(
        create_app(site),
        log_level="error",
        access_log=False,
        server_header=False,
        ws="none",
        lifespan="off",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)
