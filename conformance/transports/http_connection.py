"""One HTTP/1.1 connection, on which a deadline covers a whole reply, however slowly it drips."""

import contextlib
import socket
import ssl
import time

import httptools
from msgspec import Struct

from statecert.deadlines import Deadline
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.transports.http_endpoint import Endpoint

_CHUNK_BYTES = 1 << 16


class Response(Struct):
    status: int = 0
    headers: dict[bytes, bytes] = {}
    body: bytearray = bytearray()


class Unreadable(Exception):
    """What came is no HTTP response, or is too long."""

    def __init__(self, problem: str, start: bytes | bytearray) -> None:
        self.problem, self.start = problem, start


class Connection:
    """Its methods raise OSError, of which TimeoutError is one. After any error it must be closed."""

    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        self._socket = socket.create_connection(endpoint.address, seconds)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if endpoint.tls:
            self._socket = endpoint.tls.wrap_socket(self._socket, server_hostname=endpoint.address[0])
        self.idle_since: float | None = None
        """When its last reply ended. None if it has had none."""
        self.is_reusable = False
        self.received = 0
        """Bytes of the reply so far."""
        self._response = self._incoming = Response()
        self._is_complete = False

    def is_quiet(self) -> bool:
        """Whether the server has neither closed it nor sent anything since its last reply."""
        try:
            self._socket.settimeout(0)
            self._socket.recv(1)
        except (BlockingIOError, ssl.SSLWantReadError):
            return True
        except OSError:
            pass
        return False

    def send(self, request: bytes, seconds: float) -> None:
        self.received, self.is_reusable, self._is_complete = 0, False, False
        self._socket.settimeout(seconds)
        # A server that refuses a request early may hang up on the rest. Its reply says more than that does.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            self._socket.sendall(request)

    def receive(self, deadline: Deadline | None) -> Response:
        parser = self._parser = httptools.HttpResponseParser(self)
        self._incoming = Response()
        while not self._is_complete:
            left = None if deadline is None else deadline.left
            if left is not None and left <= 0:
                raise TimeoutError
            self._socket.settimeout(left)
            chunk = self._socket.recv(_CHUNK_BYTES)
            if not chunk:
                return self._ended_by_closing()
            self.received += len(chunk)
            if self.received > MAX_MESSAGE_BYTES:
                raise Unreadable(f"the reply is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB", self._incoming.body)
            try:
                parser.feed_data(chunk)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
                self.is_reusable = False
                if not self._is_complete:
                    raise Unreadable(f"the reply is not valid HTTP/1.1 ({error})", chunk) from None
        self.idle_since = time.monotonic()
        return self._response

    def interrupt(self) -> None:
        """Wake a thread that waits in `receive`."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

    def _ended_by_closing(self) -> Response:
        response = self._incoming
        if response.status < 200 or response.headers.keys() & {b"content-length", b"transfer-encoding"}:
            raise ConnectionResetError
        return response

    # The parser calls these.

    def on_message_begin(self) -> None:
        self._incoming, self.is_reusable = Response(), False

    def on_header(self, name: bytes, value: bytes) -> None:
        self._incoming.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self._incoming.status = self._parser.get_status_code()

    def on_body(self, part: bytes) -> None:
        self._incoming.body += part

    def on_message_complete(self) -> None:
        if self._incoming.status >= 200 and not self._is_complete:
            self._response, self._is_complete = self._incoming, True
            self.is_reusable = self._parser.should_keep_alive()
