"""Listening on an address, and running the application there with Uvicorn."""

import ipaddress
import logging
import os
import signal
import socket
import warnings

import uvicorn

from nbcli.serving.app import Log, make_app
from nbcli.serving.reloading import WatchedModel
from nbcli.support import messages
from nbcli.support.errors import NbcliError, UsageError, shown

SHUTDOWN_SECONDS = 60


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Open the server's socket. Without a token, only a loopback address will do."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found)  # IPv4, if the name has both
        if token is None and not ipaddress.ip_address(address[0]).is_loopback:
            raise UsageError(
                f"Other machines could reach {shown(host)}, so it needs a token.",
                hint="Set NBCLI_TOKEN to a long secret, which clients send as a Bearer token.",
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "there is no such host"
        hint = "Pass another --host or --port."
        raise NbcliError(f"Cannot listen on {shown(host)}, port {port}: {reason}.", hint) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(model: WatchedModel, listener: socket.socket, token: str | None, log: Log) -> None:
    """Answer requests until SIGTERM or Ctrl-C, and then finish those that are running."""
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
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    log("Note", f"Serving on {address}. The model's checksum is {model.current.checksum}.")
    # Notices and warnings about a record quote its cells, which must not reach a log.
    messages.logger.setLevel(logging.WARNING)
    warnings.showwarning = lambda *_, **__: None
    server.run([listener])
