"""One connection of urllib3's, on which a deadline covers a whole reply, however slowly it drips.

It uses none of urllib3's pools, which are where a request could be sent again or a redirect followed.
"""

import contextlib
import http.client
import io
import socket
import ssl
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import Struct
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import DecodeError, HTTPError

from statecert.deadlines import Deadline
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.transports.http.endpoint import Endpoint

_CHUNK_BYTES = 1 << 16
_TOO_LONG = f"the reply is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB"


class Response(Struct):
    status: int
    headers: Mapping[str, str]
    body: bytearray


class Unreadable(Exception):
    """What came is no HTTP response, or is too long."""

    def __init__(self, problem: str, start: bytes | bytearray) -> None:
        self.problem, self.start = problem, start


class _TimedSocket:
    """What urllib3 is given for a socket. Its own timeout starts anew with every read, and this deadline does not."""

    def __init__(self, plain: socket.socket) -> None:
        self.plain, self.deadline = plain, Deadline()
        self.outgoing = bytearray()
        self.received = 0
        self.start = b""
        self.failure: OSError | None = None
        """Why nothing more can be read, if that is so."""

    def sendall(self, data: bytes) -> None:
        """Kept until `flush`, so that head and body leave in one packet."""
        self.outgoing += data

    def flush(self) -> None:
        rest, self.outgoing = memoryview(self.outgoing), bytearray()
        while rest:
            rest = rest[self.deadline.wait(partial(self._send_part, rest)) :]

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self))

    def settimeout(self, seconds: float | None) -> None:
        """The deadline stands in for it."""

    def close(self) -> None:
        """urllib3 calls this before it has read a last reply's body. The connection closes the real socket."""

    def receive_into(self, buffer: memoryview) -> int:
        try:
            if self.received and self.deadline.has_passed:
                raise TimeoutError
            count = self.deadline.wait(partial(self._receive_part, buffer))
        except OSError as error:
            self.failure = error
            raise
        if not count:
            self.failure = ConnectionResetError()
        self.start = self.start or bytes(buffer[:count])
        self.received += count
        # A body is counted when it is unpacked. This stops endless headers and padding.
        if self.received > 2 * MAX_MESSAGE_BYTES:
            raise Unreadable(_TOO_LONG, self.start)
        return count

    def _send_part(self, data: memoryview, seconds: float) -> int:
        self.plain.settimeout(seconds)
        return self.plain.send(data)

    def _receive_part(self, buffer: memoryview, seconds: float) -> int:
        self.plain.settimeout(seconds)
        return self.plain.recv_into(buffer)


class _Reader(io.RawIOBase):
    def __init__(self, source: _TimedSocket) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._source.receive_into(buffer)


class _FinalResponse(http.client.HTTPResponse):
    """Of the interim responses, http.client passes over 100 alone, and a CDN may send 103."""

    def begin(self) -> None:
        super().begin()
        while 101 < self.status < 200:
            self.headers = None  # type: ignore[assignment]
            super().begin()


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


class Connection:
    """Its methods raise OSError, of which TimeoutError is one. After any error it must be closed."""

    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        self._endpoint = endpoint
        self._http = Deadline(seconds).wait(partial(_connect, endpoint))
        self._socket = self._http.sock = _TimedSocket(self._http.sock)
        self._http.auto_open, self._http.response_class = False, _FinalResponse
        self.idle_since: float | None = None
        """When its last reply ended. None if it has had none."""

    @property
    def received(self) -> int:
        """Bytes of the reply so far."""
        return self._socket.received

    @property
    def is_reusable(self) -> bool:
        return not self._http.is_closed and not self._socket.failure

    def is_quiet(self) -> bool:
        """Whether the server has neither closed it nor sent anything since its last reply."""
        try:
            self._socket.plain.settimeout(0)
            self._socket.plain.recv(1)
        except (BlockingIOError, ssl.SSLWantReadError):
            return True
        except OSError:
            pass
        return False

    def send(self, method: str, body: bytes, seconds: float, is_last: bool) -> None:
        endpoint, timed = self._endpoint, self._socket
        timed.received, timed.start, timed.deadline = 0, b"", Deadline(seconds)
        headers = endpoint.headers | {"Connection": "close"} if is_last else endpoint.headers
        self._http.request("POST", endpoint.route(method), body, headers, preload_content=False)
        # A server that refuses a request early may hang up on the rest. Its reply says more than that does.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            timed.flush()

    def receive(self, deadline: Deadline) -> Response:
        timed, body = self._socket, bytearray()
        timed.deadline = deadline
        try:
            reply = self._http.getresponse()
            if timed.failure:
                # http.client takes the end of the stream for the end of the headers.
                raise timed.failure
            while part := reply.read(_CHUNK_BYTES, decode_content=True):
                body += part
                if len(body) > MAX_MESSAGE_BYTES:
                    raise Unreadable(_TOO_LONG, body)
        except DecodeError:
            raise Unreadable("the reply is not packed as its Content-Encoding says", timed.start) from None
        except (HTTPError, http.client.HTTPException, ValueError) as error:
            if timed.failure:
                raise timed.failure from None
            raise Unreadable(f"the reply is not valid HTTP/1.1 ({type(error).__name__})", timed.start) from None
        self.idle_since = time.monotonic()
        return Response(reply.status, reply.headers, body)

    def interrupt(self) -> None:
        """Wake a thread that waits in `receive`."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket.plain, socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.plain.close()
