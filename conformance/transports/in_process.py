"""The link to a Python backend in the harness's own process."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from statecert.deadlines import CallDeadline, Deadline, Overdue, Watchdog
from statecert.protocol.backend import Backend, Json
from statecert.protocol.calls import Interface
from statecert.transports.codec import decode, decode_result, describe, encode, encode_result
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.link import Absent, CallError, NotImplementedCall, Request, no_reply
from statecert.transports.setup_errors import setup_error_behind
from statecert.transports.threaded import ThreadedLink
from statecert.transports.threads import started

_STRAGGLER_SECONDS = 0.25


class InProcessLink(ThreadedLink):
    settle_seconds = 0.0002

    def __init__(self, backend: Backend, interfaces: Mapping[str, Interface] = {}) -> None:
        super().__init__()
        self._dispatcher = Dispatcher(backend, interfaces)
        self._dispatcher.offer_scheduling()
        watchdog = Watchdog()
        self._watchdog = watchdog if watchdog.arm() else None

    @property
    def stores(self) -> list[Any]:
        return self._dispatcher.stores

    def call(self, method: str, params: Json, seconds: float) -> Any:
        watchdog = self._watchdog
        if watchdog is None:
            return self._call_on_another_thread(method, params, seconds)
        running = [seconds]
        try:
            try:
                watchdog.running = running
                result = self._exchange(method, params)
            finally:
                watchdog.running = None
        except (Overdue, CallError):
            watchdog.running = None
            if watchdog.interrupted is not running:
                raise
        if watchdog.interrupted is running:
            raise no_reply(seconds)
        return result

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        return [self.expect(partial(self._timed, *request)) for request in requests]

    def stop(self) -> None:
        self._dispatcher.abandon_holds()
        # Overlapping calls get a moment to end after one has failed, so that none writes to a deleted store.
        deadline = Deadline(_STRAGGLER_SECONDS)
        while self.running and not deadline.has_passed:
            time.sleep(0.001)
        self.running.clear()
        if self._watchdog:
            self._watchdog.disarm()
            self._watchdog = None

    def _call_on_another_thread(self, method: str, params: Json, seconds: float) -> Any:
        """Keeps the deadline where there is no watchdog, which can interrupt only the main thread."""
        try:
            return CallDeadline(seconds).wait(started(partial(self._exchange, method, params)).result)
        except TimeoutError:
            raise no_reply(seconds) from None

    def _timed(self, method: str, params: Json) -> tuple[int, Any]:
        return time.monotonic_ns(), self._exchange(method, params)

    def _exchange(self, method: str, params: Json) -> Any:
        # The backend must share no object with the model, not even a string, and must speak JSON.
        try:
            return decode_result(encode_result(self._dispatcher.handle(method, decode(encode(params)))))
        except NotImplementedCall as error:
            raise Absent("error", str(error)) from None
        except (Exception, SystemExit) as error:
            if setup_error := setup_error_behind(error):
                raise setup_error from None
            raise CallError("error", *describe(error, "the backend raised ")) from None
