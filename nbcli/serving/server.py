"""Listening on an address, and running the application there with Uvicorn."""

import ipaddress
import logging
import os
import signal
import socket
import warnings
from typing import Any

import uvicorn

from nbcli.serving.app import Log, make_app
from nbcli.serving.reloading import WatchedModel
from nbcli.support import messages
from nbcli.support.errors import NbcliError, UsageError, shown

SHUTDOWN_SECONDS = 60


def resolve(host: str, port: int, token: str | None) -> tuple[Any, ...]:
    """Find the address to listen on. Without a token, only a loopback address will do."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UsageError(f"There is no host {shown(host)}.", "Pass another --host.") from None
    address = min(found)[4]  # IPv4, if the name has both
    if token is None and not ipaddress.ip_address(address[0]).is_loopback:
        raise UsageError(
            f"Other machines could reach {shown(host)}, so it needs a token.",
            hint="Set NBCLI_TOKEN to a long secret, which clients send as a Bearer token.",
        )
    return address


def _listen(address: tuple[Any, ...]) -> socket.socket:
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise NbcliError(
            f"Cannot listen on {address[0]}, port {address[1]}: {os.strerror(error.errno or 0)}.",
            hint="Pass another --host or --port.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(model: WatchedModel, address: tuple[Any, ...], token: str | None, log: Log) -> None:
    """Answer requests until SIGTERM or Ctrl-C, and then finish those that are running."""
    listener = _listen(address)
    config = uvicorn.Config(
        make_app(model, token, log),
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    # Uvicorn passes the signal on after its shutdown, which is then no failure.
    signal.signal(signal.SIGTERM, server.handle_exit)
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    log("Note", f"Serving on {url}. The model's checksum is {model.current.checksum}.")
    # Notices and warnings about a record quote its cells, which must not reach a log.
    messages.logger.setLevel(logging.WARNING)
    warnings.showwarning = lambda *_, **__: None
    server.run([listener])
