"""The Python transport."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from statecert.deadlines import Overdue, Watchdog
from statecert.protocol.backend import Backend, Json
from statecert.protocol.calls import Interface
from statecert.transports.codec import decode, decode_result, describe, encode
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.link import Breakdown, no_reply
from statecert.transports.threaded import ThreadedLink
from statecert.transports.threads import started


class InProcessLink(ThreadedLink):
    settle_seconds = 0.0002

    def __init__(self, backend: Backend, interfaces: Mapping[str, Interface] = {}) -> None:
        super().__init__()
        self._dispatcher = Dispatcher(backend, interfaces)
        watchdog = Watchdog()
        self._watchdog = watchdog if watchdog.arm() else None

    def exchange(self, method: str, params: Json, seconds: float) -> Any:
        # The backend must share no object with the model, not even a string, and must speak JSON.
        try:
            return decode_result(encode(self._dispatcher.handle(method, decode(encode(params)))))
        except (Exception, SystemExit) as error:
            summary, frames = describe(error)
            raise Breakdown("error", f"the backend raised {summary}", frames) from None

    def call(self, method: str, params: Json, seconds: float) -> Any:
        watchdog = self._watchdog
        if watchdog is None:
            return self._call_on_another_thread(method, params, seconds)
        try:
            try:
                watchdog.running = [seconds]
                return self.exchange(method, params, seconds)
            finally:
                watchdog.running = None
        except Overdue:
            watchdog.running = None
            raise no_reply(seconds) from None

    def _call_on_another_thread(self, method: str, params: Json, seconds: float) -> Any:
        try:
            return started(partial(self.exchange, method, params, seconds)).result(seconds)
        except TimeoutError:
            raise no_reply(seconds) from None

    def stop(self) -> None:
        self._dispatcher.abandon_holds()
        if self._watchdog:
            self._watchdog.disarm()
            self._watchdog = None
