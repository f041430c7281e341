"""Serves a Python backend, or a stdio adapter, as an HTTP adapter."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from statecert.errors import SetupError
from statecert.protocol import openapi
from statecert.protocol.calls import MAX_MESSAGE_BYTES, MAX_NESTING
from statecert.reports.text import clipped, printable
from statecert.transports.codec import NOT_JSON, decode, describe, encode
from statecert.transports.dispatcher import BadRequest, Dispatcher, UnknownMethod, UnknownStore
from statecert.transports.http.stores import BackendStores, Stores, TooManyStores
from statecert.transports.link import CallError, NotImplementedCall
from statecert.transports.setup_errors import setup_error_behind, to_wire

_JSON = "application/json"
_EXPLAINED_BYTES = 1 << 16
"""Wording what is wrong with a longer body could take minutes."""


def application(dispatcher: Dispatcher, open_stores: Stores | None = None) -> Starlette:
    """Returns the server. The dispatcher checks each request, and answers it too unless `open_stores` are given."""
    stores = open_stores or BackendStores(dispatcher)

    async def call(request: Request) -> Response:
        method = request.path_params["method"]
        try:
            dispatcher.check_method(method)
            body = await _read_body(request)
            params = _parse(body)
            dispatcher.check_request(method, params, explain=len(body) <= _EXPLAINED_BYTES)
            return Response(await stores.answer(method, params), media_type=_JSON)
        except BadRequest as error:
            return _error(404 if isinstance(error, UnknownMethod | UnknownStore) else 400, str(error))
        except NotImplementedCall as error:
            return _error(501, str(error))
        except TooManyStores as error:
            return _error(503, str(error))
        except CallError as call_error:
            # A client takes 502 as it takes a crash over stdio: it tries the trace again on a new store.
            return _error(502 if call_error.kind == "crash" else 500, call_error.detail)
        except HTTPException:
            raise
        except Exception as error:
            if setup_error := setup_error_behind(error):
                return _error(500, str(setup_error), **to_wire(setup_error))
            summary, frames = describe(error)
            print(printable(f"{frames}{summary}"), file=sys.stderr, flush=True)
            return _error(500, summary)

    async def document(request: Request) -> Response:
        return Response(openapi.served(dispatcher.interfaces), media_type=_JSON)

    async def sweep() -> None:
        while True:
            await asyncio.sleep(stores.idle_seconds / 10)
            await stores.discard_idle()

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(sweep())
        yield
        sweeper.cancel()
        await stores.shut_down()

    routes = [Route("/v1/{method:path}", call, methods=["POST"]), Route("/openapi.json", document)]
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: _refusal})
    app.router.redirect_slashes = False
    return app


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Returns a socket that already takes connections, and its URL."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except (OSError, TypeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (while")[0]
        cause = f"The server could not listen on {host}, port {port}: {why}."
        raise SetupError(cause, "Check --host, or choose another --port; 0 picks a free one.") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http="httptools",
        ws="none",
        lifespan="on",
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=60,
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)


async def _read_body(request: Request) -> bytearray:
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= MAX_MESSAGE_BYTES:
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_MESSAGE_BYTES:
                    break
            else:
                return body
        except ClientDisconnect:
            raise BadRequest("The body was cut off") from None
    raise HTTPException(413, f"The body is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB. Send less in one call")


def _parse(body: bytearray) -> Any:
    too_deep = BadRequest(f"The body is nested more than {MAX_NESTING} deep")
    try:
        params = decode(body)
    except RecursionError:
        raise too_deep from None
    except NOT_JSON as error:
        raise BadRequest(f"The body is not JSON: {error}") from None
    if type(params) is dict and body.count(b"[") + body.count(b"{") > MAX_NESTING and _is_too_deep(params):
        raise too_deep
    return params


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        inside = (item for one in level for item in (one.values() if type(one) is dict else one))
        level = [item for item in inside if type(item) in (dict, list)]
    return bool(level)


async def _refusal(request: Request, error: Any) -> Response:
    is_lost = error.status_code in (404, 405)
    hint = ". Calls are POST /v1/<method>, as GET /openapi.json describes" if is_lost else ""
    response = _error(error.status_code, error.detail + hint)
    response.headers.update(error.headers or {})
    return response


def _error(status: int, message: str, **more: Any) -> Response:
    return Response(encode({"error": printable(clipped(message, 2000)), **more}), status, media_type=_JSON)
