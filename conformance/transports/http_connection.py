"""One HTTP/1.1 connection, on which a deadline covers a whole reply, however slowly it drips."""

import contextlib
import socket
import ssl
import time
from functools import partial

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


def _connect(endpoint: Endpoint, seconds: float) -> socket.socket:
    plain = socket.create_connection(endpoint.address, seconds)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return endpoint.tls.wrap_socket(plain, server_hostname=endpoint.address[0]) if endpoint.tls else plain


class Connection:
    """Its methods raise OSError, of which TimeoutError is one. After any error it must be closed."""

    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        self._socket = Deadline(seconds).wait(partial(_connect, endpoint))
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
        deadline, rest = Deadline(seconds), memoryview(request)
        # A server that refuses a request early may hang up on the rest. Its reply says more than that does.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            while rest:
                rest = rest[deadline.wait(partial(self._send_part, rest)) :]

    def receive(self, deadline: Deadline) -> Response:
        parser = self._parser = httptools.HttpResponseParser(self)
        self._incoming = Response()
        while not self._is_complete:
            if self.received and deadline.has_passed:
                raise TimeoutError
            chunk = deadline.wait(self._receive_part)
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

    def _send_part(self, data: memoryview, seconds: float) -> int:
        self._socket.settimeout(seconds)
        return self._socket.send(data)

    def _receive_part(self, seconds: float) -> bytes:
        self._socket.settimeout(seconds)
        return self._socket.recv(_CHUNK_BYTES)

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
