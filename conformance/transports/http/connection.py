"""One connection of urllib3's, on which a deadline covers a whole reply, however slowly it drips.

It uses none of urllib3's pools, which are where a request could be sent again or a redirect followed.
"""

import http.client
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, partial

from msgspec import Struct
from urllib3 import BaseHTTPResponse
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import DecodeError, HTTPError

from statecert.deadlines import Deadline
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.transports.http.endpoint import Endpoint

_CHUNK_BYTES = 1 << 16
_WATCH_SECONDS = 0.05


class Response(Struct):
    status: int
    headers: Mapping[str, str]
    body: bytearray


class Unreadable(Exception):
    """What came is no HTTP response, or is too long."""

    def __init__(self, problem: str, start: bytes | bytearray) -> None:
        self.problem, self.start = problem, start


class _FinalResponse(http.client.HTTPResponse):
    """Passes over every interim response. http.client does so for 100 alone, and a CDN may send 103."""

    def begin(self) -> None:
        super().begin()
        while 101 < self.status < 200:
            self.headers = None  # type: ignore[assignment]
            super().begin()


class Connection:
    """One request at a time. Its methods raise OSError, such as TimeoutError, after which it must be closed."""

    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        self._endpoint = endpoint
        self._http = Deadline(seconds).wait(partial(_connect, endpoint))
        # A socket's own timeout starts anew with every read, so `_watch` keeps the deadlines.
        self._http.timeout, self._http.response_class = None, _FinalResponse
        self._socket = self._http.sock
        self.is_answering = False
        """Whether the head of the latest reply has come."""
        self.idle_since: float | None = None
        """When its last reply ended. None if it has had none."""

    @property
    def is_reusable(self) -> bool:
        return not self._http.is_closed

    @property
    def is_quiet(self) -> bool:
        """Whether the server has neither closed it nor sent anything since its last reply."""
        return self._http.is_connected

    def send(self, method: str, body: bytes, seconds: float, is_last: bool) -> None:
        endpoint, self.is_answering = self._endpoint, False
        headers = endpoint.headers | {"Connection": "close"} if is_last else endpoint.headers
        # A server that refuses a request early may hang up on the rest. Its reply says more than that does.
        with self._within(Deadline(seconds)), suppress(ConnectionError, ssl.SSLEOFError):
            self._http.request("POST", endpoint.route(method), body, headers, preload_content=False)

    def receive(self, deadline: Deadline) -> Response:
        with self._within(deadline):
            try:
                with closing(self._http.getresponse()) as reply:
                    self.is_answering = True
                    body = _body_of(reply)
            except DecodeError:
                named = reply.headers["content-encoding"].encode()
                raise Unreadable("the reply is not packed as its Content-Encoding says", named) from None
            except (HTTPError, http.client.HTTPException, ValueError) as error:
                if self.is_answering or _is_cut_off(error):
                    raise ConnectionResetError from None
                start = str(error) if isinstance(error, http.client.BadStatusLine) else type(error).__name__
                raise Unreadable("the reply is not valid HTTP/1.1", start.encode("latin-1")) from None
        self.idle_since = time.monotonic()
        return Response(reply.status, reply.headers, body)

    def interrupt(self) -> None:
        """Wakes a thread that waits in `send` or `receive`."""
        with suppress(OSError):
            # The method of a TLS socket would also drop its state, which that thread is using.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _within(self, deadline: Deadline) -> Iterator[None]:
        """Raises TimeoutError, in place of any other outcome, if `_watch` had to interrupt the connection."""
        deadlines = _watched_deadlines()
        deadlines[self] = deadline
        try:
            yield
        finally:
            if deadlines.pop(self, None) is None:
                raise TimeoutError


@cache
def _watched_deadlines() -> dict[Connection, Deadline]:
    deadlines: dict[Connection, Deadline] = {}
    threading.Thread(target=_watch, args=(deadlines,), name="statecert-http", daemon=True).start()
    os.register_at_fork(after_in_child=_watched_deadlines.cache_clear)
    return deadlines


def _watch(deadlines: dict[Connection, Deadline]) -> None:
    """Takes out each connection whose deadline has passed, and interrupts it."""
    while True:
        time.sleep(_WATCH_SECONDS)
        for connection, deadline in deadlines.copy().items():
            if deadline.has_passed and deadlines.pop(connection, None) is not None:
                connection.interrupt()


def _connect(endpoint: Endpoint, seconds: float) -> HTTPConnection:
    proxy = endpoint.proxy
    host, port = proxy.address if proxy else endpoint.address
    if endpoint.tls:
        connection: HTTPConnection = HTTPSConnection(host, port, timeout=seconds, ssl_context=endpoint.tls)
        if proxy:
            connection.set_tunnel(*endpoint.address, headers=proxy.headers)
    else:
        connection = HTTPConnection(host, port, timeout=seconds)
    try:
        connection.connect()
    except BaseException as error:
        connection.close()
        if isinstance(error, HTTPError | http.client.HTTPException):
            cause = error.__cause__
            raise cause if isinstance(cause, OSError) else OSError("what answered is no HTTP proxy") from None
        raise
    return connection


def _body_of(reply: BaseHTTPResponse) -> bytearray:
    body = bytearray()
    while part := reply.read(_CHUNK_BYTES, decode_content=True):
        body += part
        if len(body) > MAX_MESSAGE_BYTES:
            raise Unreadable(f"the reply is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB", body)
    # http.client takes the end of the stream for the end of the headers.
    is_framed = reply.headers.get("content-length") or reply.headers.get("transfer-encoding")
    if reply.status == 200 and not (body or is_framed):
        raise ConnectionResetError
    return body


def _is_cut_off(error: Exception) -> bool:
    """Whether the stream ended before a status line had."""
    if isinstance(error, http.client.BadStatusLine) and not str(error).endswith("\n"):
        return isinstance(error, OSError) or "HTTP/".startswith(str(error)[:5])
    return False
