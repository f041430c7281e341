"""The HTTP transport: a kept-alive connection for each call in flight. No call but `hello` is ever sent twice."""

import contextlib
import ssl
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from statecert.deadlines import Deadline
from statecert.protocol.backend import Json
from statecert.protocol.calls import PROTOCOL_VERSION
from statecert.transports.codec import NOT_JSON, decode_result, encode, half_a_pair_in
from statecert.transports.http import problems
from statecert.transports.http.connection import Connection, Response, Unreadable
from statecert.transports.http.endpoint import Endpoint
from statecert.transports.link import POST, Absent, CallError, HttpCallError, Request, TransientError
from statecert.transports.threaded import ThreadedLink

_IDLE_SECONDS = 0.5
"""Well under any usual keep-alive timeout, so that a request does not cross with the server's closing."""
RESTART_SECONDS = 10.0
"""How long a server that has answered before may stay away."""
_RETRY_SECONDS = 0.1
_FIRST_GREETINGS = 3
_SMOOTHING = 0.25


class _Call(Struct, frozen=True):
    connection: Connection
    method: str
    number: int
    """Its place among all calls to the server."""
    seconds: float


class HttpLink(ThreadedLink):
    local = False

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self._endpoint, self._traffic = endpoint, endpoint.traffic
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self._round_trip: float | None = None
        self._is_stopped = False

    def call(self, method: str, params: Json, seconds: float) -> Any:
        if method == "hello":
            return self._greet(params, seconds)
        if method == POST:
            response = self._post(params["method"], params["body"].encode(), seconds)
            self._check_surroundings(params["method"], response, seconds)
            if response.status == 200:
                return {"status": 200, "body": response.body.decode(errors="replace")}
            return {"status": response.status, "body": problems.excerpt(response.body)}
        return self.exchange(method, params, seconds)

    def exchange(self, method: str, params: Json, seconds: float) -> Any:
        return self._result(method, self._post(method, encode(params), seconds), seconds)

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        """Sends every request before it returns, so that a write which is to wait has really been sent."""
        number = self._wait_for_turn([method for method, _ in requests])
        connections = [self._connection(number, seconds) for _ in requests]
        tickets = []
        for connection, (method, params) in zip(connections, requests, strict=True):
            started = time.monotonic_ns()
            call = _Call(connection, method, number, seconds)
            self._send(call, encode(params))
            tickets.append(self.expect(partial(self._late_result, call, started)))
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
        for left in reversed(range(_FIRST_GREETINGS)):
            try:
                said = self.exchange("hello", params, seconds)
                break
            except CallError as call_error:
                if not (left and isinstance(call_error, TransientError)):
                    raise problems.no_greeting(endpoint, call_error) from None
        endpoint.has_answered = True
        # A server that hangs up after every reply, without saying so, is found out where it costs nothing.
        with contextlib.suppress(CallError):
            self._post("hello", encode(params), seconds)
        return said

    def _greet_again(self, params: Json, seconds: float) -> Any:
        """Repeats `hello` until the server is back, so that no trace is tried again on one that is restarting."""
        endpoint = self._endpoint
        # A pause that the server asked for is no absence.
        self._wait_for_turn([])
        deadline = Deadline(0 if endpoint.is_gone else RESTART_SECONDS)
        while True:
            try:
                said = self.exchange("hello", params, seconds)
            except CallError as call_error:
                if self._is_stopped:
                    raise
                endpoint.is_gone = deadline.has_passed
                if endpoint.is_gone and call_error.kind == "crash":
                    raise problems.gone(endpoint, call_error) from None
                if endpoint.is_gone:
                    raise problems.no_greeting(endpoint, call_error) from None
                time.sleep(_RETRY_SECONDS)
            else:
                endpoint.is_gone = False
                return said

    def _post(self, method: str, body: bytes, seconds: float) -> Response:
        number = self._wait_for_turn([method])
        call = _Call(self._connection(number, seconds), method, number, seconds)
        began, deadline = time.monotonic(), Deadline(seconds)
        self._send(call, body)
        response = self._receive(call, deadline)
        self._note_round_trip(time.monotonic() - began)
        return response

    def _note_round_trip(self, seconds: float) -> None:
        """Updates the settling time, which follows the load that other stores cause but not one slow call."""
        usual = self._round_trip or seconds
        self._round_trip = usual + _SMOOTHING * (min(seconds, 2 * usual) - usual)
        self.settle_seconds = ThreadedLink.settle_seconds + 2 * self._round_trip

    def _late_result(self, call: _Call, started: int) -> tuple[int, Any]:
        # It may wait for as long as a hold lasts. Whoever collects it keeps the deadline.
        return started, self._result(call.method, self._receive(call, Deadline()), call.seconds)

    def _wait_for_turn(self, methods: Sequence[str]) -> int:
        number = self._traffic.wait_for_turn(methods, lambda: self._is_stopped)
        if self._is_stopped:
            raise HttpCallError("crash", "the link was stopped")
        return number

    def _connection(self, number: int, seconds: float) -> Connection:
        connection = self._kept_alive()
        if connection is None:
            try:
                connection = Connection(self._endpoint, seconds)
            except OSError as error:
                if isinstance(error, ssl.SSLCertVerificationError) or not self._endpoint.has_answered:
                    raise problems.unreachable(self._endpoint, error) from None
                if isinstance(error, TimeoutError):
                    raise HttpCallError("hang", f"the server took no connection within {seconds:g} s") from None
                why = problems.why_not_connected(error)
                raise self._transient_error(number, f"the server took no connection ({why})") from None
        self._busy.add(connection)
        return connection

    def _kept_alive(self) -> Connection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if self._traffic.keeps_alive and time.monotonic() - (connection.idle_since or 0) < _IDLE_SECONDS:
                if connection.is_quiet:
                    return connection
                self._traffic.note_closing()
            connection.close()

    def _send(self, call: _Call, body: bytes) -> None:
        try:
            call.connection.send(call.method, body, call.seconds, is_last=not self._traffic.keeps_alive)
        except OSError as error:
            self._release(call.connection, reuse=False)
            raise self._call_error(call, error) from None

    def _receive(self, call: _Call, deadline: Deadline) -> Response:
        connection, reuse = call.connection, False
        try:
            response = connection.receive(deadline)
            # Many servers hang up after an error.
            reuse = connection.is_reusable and response.status == 200
        except OSError as error:
            raise self._call_error(call, error) from None
        except Unreadable as error:
            raise HttpCallError("garbled", f"{error.problem}: {problems.excerpt(error.start)}") from None
        finally:
            self._release(connection, reuse)
        if response.status in problems.ACCIDENTS:
            raise self._gateways_answer(call, response)
        self._traffic.note_reply(call.number)
        return response

    def _release(self, connection: Connection, reuse: bool) -> None:
        self._busy.discard(connection)
        if reuse and not self._is_stopped:
            self._idle.append(connection)
        else:
            connection.close()

    def _call_error(self, call: _Call, error: OSError) -> CallError:
        connection, is_hang = call.connection, isinstance(error, TimeoutError)
        if isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or "") and not self._endpoint.has_answered:
            # In TLS 1.3, a server turns down the client's certificate after the client's part of the handshake.
            raise problems.unreachable(self._endpoint, error) from None
        if connection.is_answering:
            how = f"did not end within {call.seconds:g} s" if is_hang else "was cut off"
            detail = f"the reply {how}"
        elif is_hang:
            detail = f"no reply within {call.seconds:g} s"
        else:
            detail = "the server closed the connection without a reply"
        if is_hang or self._is_stopped:
            return HttpCallError("hang" if is_hang else "crash", detail)
        self._note_unanswered(call.method)
        if connection.idle_since is not None and not connection.is_answering:
            # The call may have run, so it cannot be sent again. If the connection was merely stale, the trace
            # will not fail again on new ones.
            self._traffic.note_closing()
            detail += " (it had been kept alive, and may have been stale)"
        return self._transient_error(call.number, detail)

    def _transient_error(self, number: int, detail: str, pause: float = 0) -> TransientError:
        transient = TransientError("crash", detail)
        transient.is_new = self._traffic.note_accident(number, pause)
        return transient

    def _gateways_answer(self, call: _Call, response: Response) -> TransientError:
        endpoint, method = self._endpoint, call.method
        self._note_unanswered(method)
        pause = problems.pause_after(endpoint, method, response)
        transient = self._transient_error(call.number, problems.answered(response), pause)
        if response.status not in problems.REFUSALS:
            return transient
        transient.limit = problems.lasting_limit(endpoint, method, response)
        transient.is_only_a_limit = response.status == problems.TOO_MANY_REQUESTS
        # A server that takes only so many stores refuses an `open` at any rate.
        transient.is_crowding = transient.is_new and method == "open"
        transient.is_paced = method not in ("hello", "open", *self._traffic.refused_anyway)
        if transient.is_paced and transient.is_new:
            # While the rate is being found, refusals are to be expected.
            transient.is_new = not self._traffic.is_slowed
            if not self._traffic.slow_down(method):
                raise transient.limit
        return transient

    def _note_unanswered(self, method: str) -> None:
        if method != "hello":
            self._endpoint.unanswered = method

    def _check_surroundings(self, method: str, response: Response, seconds: float) -> None:
        """Raises if the status tells of credentials or a limit, and not of the backend."""
        if response.status == 403 and method != "hello":
            # If `hello` is still allowed, this is the adapter's own idea of a refusal.
            self.exchange("hello", {"protocol": PROTOCOL_VERSION}, seconds)
        elif response.status in problems.DENIALS:
            raise problems.denied(self._endpoint, method, response)
        elif response.status == 500 and (told := problems.told_setup_error(response)):
            raise told

    def _result(self, method: str, response: Response, seconds: float) -> Any:
        if response.status != 200:
            self._check_surroundings(method, response, seconds)
            failure = Absent if response.status == 501 else HttpCallError
            raise failure("error", problems.answered(response))
        try:
            return decode_result(bytes(response.body))
        except NOT_JSON as error:
            found = problems.excerpt(response.body)
            why = half_a_pair_in(bytes(response.body)) or error
            raise HttpCallError("garbled", f"the body of a 200 reply is not JSON ({why}): {found}") from None
