"""The HTTP server: POST /predict, GET /health and GET /openapi.json, by Starlette and Uvicorn."""

import asyncio
import hmac
import ipaddress
import logging
import os
import signal
import socket
import traceback
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from nbcli.render.machine import json_value
from nbcli.serving import openapi
from nbcli.serving.records import parse_json
from nbcli.serving.reloading import Version, WatchedModel
from nbcli.support import limits, messages
from nbcli.support.errors import NbcliError, NbcliWarning, UsageError, shown

SHUTDOWN_SECONDS = 60
POLL_SECONDS = 0.25
BODY_SECONDS = 30
INLINE_BYTES = 8 << 10  # a larger body is scored on a thread, so that other requests do not wait

Log = Callable[[str, str], None]  # takes a kind of message, such as Note, and its text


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
        _application(model, token, log),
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


def _application(model: WatchedModel, token: str | None, log: Log) -> Starlette:
    """Make the application. With a `token`, /predict answers only requests that bear it."""

    def is_authorized(request: Request) -> bool:
        if token is None:
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_same = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
        return is_same and scheme.lower() == "bearer"

    async def predict(request: Request) -> Response:
        if not is_authorized(request):
            message = "Send the header Authorization: Bearer TOKEN, with the server's NBCLI_TOKEN."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        reasons, body, version = _reasons(request), await _body(request), model.current
        try:
            if len(body) <= INLINE_BYTES:
                return _answer(version, body, reasons)
            return await run_in_threadpool(_answer, version, body, reasons)
        except HTTPException:
            raise
        except Exception as error:  # its text may quote a cell, so only its place is logged
            frame = traceback.extract_tb(error.__traceback__)[-1]
            log("Error", f"{type(error).__name__} in {frame.filename}, line {frame.lineno}.")
            raise HTTPException(500, "The server failed. Its log says where.") from None

    async def health(_: Request) -> Response:
        version, problem = model.current, model.problem
        fields = {"status": "stale" if problem else "ok"}
        fields |= {"model": version.predictor.model.settings.model}
        return _response(version, fields | ({"error": problem} if problem else {}))

    async def schema(request: Request) -> Response:
        document = openapi.document(model.current, token is not None, is_authorized(request))
        return Response(json_value(document), media_type="application/json")

    async def refusal(_: Request, error: Any) -> Response:
        response = _response(model.current, {"error": error.detail}, error.status_code)
        response.headers.update(error.headers or {})
        return response

    async def watch() -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if message := await asyncio.to_thread(model.refresh):
                log("Warning" if model.problem else "Note", message)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        watcher = asyncio.create_task(watch())
        yield
        watcher.cancel()

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/health", health),
        Route("/openapi.json", schema),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: refusal}, lifespan=lifespan)


def _reasons(request: Request) -> int | None:
    if not request.scope["query_string"] or (text := request.query_params.get("reasons")) is None:
        return None
    if not (text.isdecimal() and len(text) < 9 and int(text) <= limits.REASONS):
        raise HTTPException(422, f"reasons must be a whole number from 0 to {limits.REASONS}.")
    return int(text)


async def _body(request: Request) -> bytes:
    """Read a body within the limit, whether or not its length is declared."""
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(BODY_SECONDS):
            if size <= limits.REQUEST_BYTES:
                async for piece in request.stream():
                    body += piece
                    if (size := len(body)) > limits.REQUEST_BYTES:
                        break
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The body did not arrive in {BODY_SECONDS} s.") from None
    if size > limits.REQUEST_BYTES:
        raise HTTPException(413, f"The body is over the limit of {limits.REQUEST_BYTES:,} bytes.")
    return bytes(body)


def _answer(version: Version, body: bytes, reasons: int | None) -> Response:
    try:
        value = parse_json(body)
        records = value if isinstance(value, list) else [value]
        if len(records) > limits.REQUEST_ROWS:
            raise HTTPException(413, f"The limit is {limits.REQUEST_ROWS:,} records in a list.")
        return _response(version, {"rows": version.predictor(records, reasons=reasons)})
    except (NbcliError, NbcliWarning) as error:  # a warning is raised under --strict
        raise HTTPException(422, str(error)) from None


def _response(version: Version, fields: dict[str, Any], status: int = 200) -> Response:
    content = json_value(fields | {"checksum": version.checksum})
    return Response(content, status, media_type="application/json")
