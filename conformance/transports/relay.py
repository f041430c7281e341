"""A TCP relay on 127.0.0.1 that can lose a connection at a chosen exchange. It imports only the standard library.

An exchange begins when a client sends something on a connection that is new, or on which the server spoke last.
That needs no knowledge of the protocol, and works through TLS too.
"""

import contextlib
import json
import re
import socket
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

DOWN_SECONDS, LATE_SECONDS = 0.3, 1.0
"""The longest that the server seems to be down, and that a reply is held back."""
_STRAGGLING_SECONDS = 0.02
"""A late reply comes this long after its call has ended, so that the next call is waiting by then."""
_CONNECT_SECONDS = 10
_USUAL_PORTS = {"postgres": 5432, "redis": 6379, "valkey": 6379, "mysql": 3306, "mongodb": 27017, "http": 80}
_COMMANDS = re.compile(
    rb"(?<![A-Z_])(BEGIN|COMMIT|SELECT|INSERT|UPDATE|DELETE|MULTI|EXEC|EVAL|EVALSHA|WATCH|SCAN|DEL|LRANGE|"
    rb"[HM]?[GS]ET|HGETALL|[LR]PUSH|[LR]POP|[SXZ]ADD|INCR|INCRBY)(?![A-Za-z_])"
)
"""The only words of a request that are ever reported, since the rest may be a password."""


class Relay:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ports: dict[tuple[str, int], int] = {}
        self._last_used: _Connection | None = None
        self._fault = _Fault("", 0)

    def proxy(self, host: str, port: int | None = None) -> Any:
        """Returns the relay's `(host, port)` for a server's. Given a URL alone, it returns the URL rewritten."""
        if port is not None:
            return "127.0.0.1", self.route(host, int(port))
        scheme, before, host, port, after = _parts_of(host)
        return f"{scheme}://{before}127.0.0.1:{self.route(host, port)}{after}"

    def route(self, host: str, port: int) -> int:
        """Returns the port on 127.0.0.1 that leads to a server. A host that begins with / is a Unix socket."""
        with self._lock:
            if (host, port) not in self._ports:
                listener = socket.create_server(("127.0.0.1", 0), backlog=512)
                self._ports[host, port] = listener.getsockname()[1]
                _start(self._accept, listener, host, port)
            return self._ports[host, port]

    def arm(self, kind: str, at: int = 0) -> None:
        """Counts exchanges from 0, and brings on the fault at this one. Two kinds begin at once."""
        with self._lock:
            fault = self._fault = _Fault(kind, at)
            if kind == "idle-closed" and self._last_used:
                fault.is_met = True
                self._last_used.cut()

    def is_holding(self) -> bool:
        """Tells whether a reply has come from the server and is being held back."""
        return self._fault.is_holding

    def disarm(self) -> dict[str, Any]:
        """Ends the fault, and returns what happened since `arm`."""
        with self._lock:
            fault, self._fault = self._fault, _Fault("", 0)
        fault.has_ended.set()
        return {"exchanges": fault.exchanges, "is_met": fault.is_met, "commands": fault.commands}

    @contextlib.contextmanager
    def fault(self, kind: str, at: int = 0) -> Iterator[None]:
        self.arm(kind, at)
        try:
            yield
        finally:
            self.disarm()

    def _accept(self, listener: socket.socket, host: str, port: int) -> None:
        while True:
            with contextlib.suppress(ConnectionError):
                _start(self._pass_requests, listener.accept()[0], host, port)

    def _pass_requests(self, client: socket.socket, host: str, port: int) -> None:
        with client, contextlib.suppress(OSError):
            if self._fault.turns_away():
                return
            with _connected(host, port) as server:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection = _Connection(client, server)
                replies = _start(connection.pass_replies)
                with contextlib.suppress(OSError):
                    while (data := client.recv(1 << 16)) and self._admits(connection, data):
                        server.sendall(data)
                connection.cut()
                with self._lock:
                    self._last_used = None if self._last_used is connection else self._last_used
                replies.join()

    def _admits(self, connection: "_Connection", request: bytes) -> bool:
        with self._lock:
            fault, is_new = self._fault, connection.is_answered
            self._last_used, connection.is_answered = connection, False
            fault.exchanges += is_new
            if is_new and fault.exchanges == fault.at + 1 and fault.kind.startswith(("request-", "reply-")):
                fault.commands = [word.decode() for word in dict.fromkeys(_COMMANDS.findall(request))]
                if fault.kind == "request-lost":
                    fault.is_met = True
                    return False
                connection.fault = fault
            return not fault.turns_away()


class _Fault:
    def __init__(self, kind: str, at: int) -> None:
        self.kind, self.at = kind, at
        self.exchanges = 0
        self.commands: list[str] = []
        self.is_met = self.is_holding = False
        self.has_ended = threading.Event()
        self._began = time.monotonic()

    def turns_away(self) -> bool:
        """Tells whether the server is to seem down now, and notes that a client has met that."""
        is_down = self.kind == "server-down" and time.monotonic() < self._began + DOWN_SECONDS
        self.is_met |= is_down
        return is_down


class _Connection:
    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self._client, self._server = client, server
        self.is_answered = True
        self.fault: _Fault | None = None
        """What is to happen to the next reply."""

    def pass_replies(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._server.recv(1 << 16):
                fault, self.fault = self.fault, None
                if fault and not fault.has_ended.is_set():
                    fault.is_met = True
                    if fault.kind == "reply-cut":
                        self._client.sendall(data[: len(data) // 2])
                    if fault.kind in ("reply-lost", "reply-cut"):
                        break
                    fault.is_holding = True
                    fault.has_ended.wait(LATE_SECONDS)
                    time.sleep(_STRAGGLING_SECONDS)
                self.is_answered = True
                self._client.sendall(data)
        self.cut()

    def cut(self) -> None:
        for end in (self._client, self._server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _start(job: Any, *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=job, args=arguments, name="statecert-relay", daemon=True)
    thread.start()
    return thread


def _connected(host: str, port: int) -> socket.socket:
    if host.startswith("/"):
        server = socket.socket(socket.AF_UNIX)
        server.connect(host)
        return server
    server = socket.create_connection((host, port), _CONNECT_SECONDS)
    server.settimeout(None)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


def _parts_of(url: str) -> tuple[str, str, str, int, str]:
    """Returns a URL's scheme, credentials, host, port and the rest. No error quotes it: it may hold a password."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        usual = (port for name, port in _USUAL_PORTS.items() if re.fullmatch(rf"{name}(ql)?(\+\w+)?", parts.scheme))
        host, port = parts.hostname, parts.port or next(usual, None)
        if host and port and "," not in host and parts.scheme != "mongodb+srv":
            credentials, at, _ = parts.netloc.rpartition("@")
            return parts.scheme, credentials + at, host, port, url.partition(f"//{parts.netloc}")[2]
    raise ValueError("proxy(url) needs one host and its port, as in scheme://host:port/. Or call proxy(host, port).")


def _serve() -> None:
    """Answers each line `[method, *arguments]` of the standard input, until that ends."""
    relay = Relay()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(relay, method)(*arguments)), flush=True)


if __name__ == "__main__":
    _serve()
