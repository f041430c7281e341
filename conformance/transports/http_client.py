"""The HTTP transport: a kept-alive connection for each call in flight. No call but `hello` is ever sent twice."""

import contextlib
import ssl
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from statecert.deadlines import Deadline
from statecert.protocol.backend import Json
from statecert.protocol.calls import PROTOCOL_VERSION
from statecert.transports import http_problems as problems
from statecert.transports.codec import NOT_JSON, decode_result, encode
from statecert.transports.http_connection import Connection, Response, Unreadable
from statecert.transports.http_endpoint import Endpoint
from statecert.transports.http_link import POST, HttpBreakdown
from statecert.transports.link import Absent, Breakdown, Kind, Request
from statecert.transports.threaded import ThreadedLink

_IDLE_SECONDS = 0.5
"""Well under any usual keep-alive timeout, so that a request does not cross with the server's closing."""
RESTART_SECONDS = 10.0
"""How long a server that has answered before may stay away."""
_RETRY_SECONDS = 0.1
_OUTAGE_SECONDS = RESTART_SECONDS + 30


class HttpLink(ThreadedLink):
    local = False

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self._endpoint = endpoint
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self._blanks = endpoint.blanks
        self._round_trip = float("inf")
        self._is_stopped = False

    def call(self, method: str, params: Json, seconds: float) -> Any:
        if method == "hello":
            return self._greet(params, seconds)
        if method == POST:
            response = self._post(params["method"], params["body"].encode(), seconds)
            self._check_surroundings(params["method"], response, seconds)
            if response.status == 200:
                return {"status": 200, "body": response.body.decode(errors="replace")}
            return {"status": response.status, "body": problems.excerpt(self._endpoint, response.body)}
        return self.exchange(method, params, seconds)

    def exchange(self, method: str, params: Json, seconds: float) -> Any:
        return self._result(method, self._post(method, encode(params), seconds), seconds)

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        """All are on the wire when this returns, so a write that is to wait has really been sent."""
        connections = [self._connection(seconds) for _ in requests]
        tickets = []
        for connection, (method, params) in zip(connections, requests, strict=True):
            started = time.monotonic_ns()
            self._send(connection, method, encode(params), seconds)
            tickets.append(self.expect(partial(self._late_result, connection, method, started, seconds)))
        return tickets

    def stop(self) -> None:
        self._is_stopped = True
        for connection in list(self._busy):
            connection.interrupt()
        while self._idle:
            self._idle.pop().close()

    def _greet(self, params: Json, seconds: float) -> Any:
        endpoint = self._endpoint
        if endpoint.has_answered:
            return self._greet_again(params, seconds)
        try:
            said = self.exchange("hello", params, seconds)
        except Breakdown as breakdown:
            raise problems.no_greeting(endpoint, breakdown) from None
        endpoint.has_answered = True
        # A server that hangs up after every reply, without saying so, is found out where it costs nothing.
        with contextlib.suppress(Breakdown):
            self._post("hello", encode(params), seconds)
        return said

    def _greet_again(self, params: Json, seconds: float) -> Any:
        """Every link after a breakdown starts here, so no trace is tried again on a server that is still restarting."""
        endpoint = self._endpoint
        deadline = Deadline(0 if endpoint.is_gone else RESTART_SECONDS)
        while True:
            try:
                said = self.exchange("hello", params, seconds)
            except Breakdown as breakdown:
                endpoint.is_gone = deadline.has_passed
                if endpoint.is_gone and breakdown.kind == "crash":
                    raise problems.gone(endpoint, breakdown) from None
                if endpoint.is_gone:
                    raise problems.no_greeting(endpoint, breakdown) from None
                time.sleep(_RETRY_SECONDS)
            else:
                endpoint.is_gone = False
                return said

    def _post(self, method: str, body: bytes, seconds: float) -> Response:
        connection = self._connection(seconds)
        began, deadline = time.monotonic(), Deadline(seconds)
        self._send(connection, method, body, seconds)
        response = self._receive(connection, method, deadline, seconds)
        self._round_trip = min(self._round_trip, time.monotonic() - began)
        self.settle_seconds = ThreadedLink.settle_seconds + 2 * self._round_trip
        return response

    def _late_result(self, connection: Connection, method: str, started: int, seconds: float) -> tuple[int, Any]:
        # It may wait for as long as a hold lasts. Whoever collects it keeps the deadline.
        return started, self._result(method, self._receive(connection, method, Deadline(), seconds), seconds)

    def _connection(self, seconds: float) -> Connection:
        connection = self._kept_alive()
        if connection is None:
            try:
                connection = Connection(self._endpoint, seconds)
            except OSError as error:
                if not self._endpoint.has_answered or isinstance(error, ssl.SSLCertVerificationError):
                    raise problems.unreachable(self._endpoint, error) from None
                if isinstance(error, TimeoutError):
                    raise HttpBreakdown("hang", f"the server took no connection within {seconds:g} s") from None
                raise HttpBreakdown("crash", f"the server took no connection ({error.strerror})") from None
        self._busy.add(connection)
        return connection

    def _kept_alive(self) -> Connection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if self._endpoint.keeps_alive and time.monotonic() - (connection.idle_since or 0) < _IDLE_SECONDS:
                if connection.is_quiet():
                    return connection
                self._endpoint.keeps_alive = False
            connection.close()

    def _send(self, connection: Connection, method: str, body: bytes, seconds: float) -> None:
        if self._blanks:
            # A header that is also test data, such as `password`, must come back unchanged.
            self._blanks = {text: blank for text, blank in self._blanks.items() if text not in body}
        try:
            connection.send(self._endpoint.request(method, body), seconds)
        except OSError as error:
            self._release(connection, reuse=False)
            raise self._breakdown(connection, method, error, seconds) from None

    def _receive(self, connection: Connection, method: str, deadline: Deadline, seconds: float) -> Response:
        reuse = False
        try:
            response = connection.receive(deadline)
            # Many servers hang up after an error.
            reuse = connection.is_reusable and response.status == 200
        except OSError as error:
            raise self._breakdown(connection, method, error, seconds) from None
        except Unreadable as error:
            raise HttpBreakdown(
                "garbled", f"{error.problem}: {problems.excerpt(self._endpoint, error.start)}"
            ) from None
        finally:
            self._release(connection, reuse)
        for text, blank in self._blanks.items():
            response.body = response.body.replace(text, blank)
        return response

    def _release(self, connection: Connection, reuse: bool) -> None:
        self._busy.discard(connection)
        if reuse and not self._is_stopped:
            self._idle.append(connection)
        else:
            connection.close()

    def _breakdown(self, connection: Connection, method: str, error: OSError, seconds: float) -> Breakdown:
        kind: Kind = "hang" if isinstance(error, TimeoutError) else "crash"
        if connection.received:
            how = f"did not end within {seconds:g} s" if kind == "hang" else "was cut off"
            detail = f"the reply {how}, after {connection.received:,} bytes"
        elif kind == "hang":
            detail = f"no reply within {seconds:g} s"
        else:
            detail = "the server closed the connection without a reply"
        if kind == "crash" and not self._is_stopped:
            self._note_unanswered(method)
            if connection.idle_since is not None and not connection.received:
                # The call may have run, so it cannot be sent again. If the connection was merely stale, the trace
                # will not fail again on new ones, and a crash that does not reproduce accuses nobody.
                self._endpoint.keeps_alive = False
                detail += " (it had been kept alive, and may have been stale)"
        return HttpBreakdown(kind, detail)

    def _note_unanswered(self, method: str) -> None:
        if method != "hello":
            self._endpoint.unanswered = method

    def _check_surroundings(self, method: str, response: Response, seconds: float) -> None:
        """Raises if the status tells of a limit, a gateway or an outage, and not of the backend."""
        if response.status == 403 and method != "hello":
            # If `hello` is still allowed, this is the adapter's own idea of a refusal.
            self.exchange("hello", {"protocol": PROTOCOL_VERSION}, seconds)
        elif response.status in problems.DENIALS:
            raise problems.denied(self._endpoint, method, response)
        elif response.status == problems.BAD_GATEWAY or response.status in problems.OUTAGES:
            if response.status in problems.OUTAGES and method != "hello":
                self._note_outage(method, response)
            self._note_unanswered(method)
            raise HttpBreakdown("crash", problems.answered(self._endpoint, response))
        elif response.status == 500 and (told := problems.told_setup_error(response)):
            raise told

    def _note_outage(self, method: str, response: Response) -> None:
        link, recent = self._endpoint.last_outage
        if link is not self and not recent.has_passed:
            raise problems.lasting_outage(self._endpoint, method, response)
        self._endpoint.last_outage = (self, Deadline(_OUTAGE_SECONDS))

    def _result(self, method: str, response: Response, seconds: float) -> Any:
        if response.status != 200:
            self._check_surroundings(method, response, seconds)
            failure = Absent if response.status == 501 else HttpBreakdown
            raise failure("error", problems.answered(self._endpoint, response))
        try:
            return decode_result(bytes(response.body))
        except NOT_JSON as error:
            found = problems.excerpt(self._endpoint, response.body)
            raise HttpBreakdown("garbled", f"the body of a 200 reply is not JSON ({error}): {found}") from None
