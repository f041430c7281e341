"""A stdio link that any number of threads may call at once. `statecert serve -- COMMAND` has one for each store."""

import contextlib
import math
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from statecert.protocol.backend import Json
from statecert.reports.text import printable
from statecert.transports.dispatcher import BadRequest
from statecert.transports.link import Absent, CallError, NotImplementedCall, no_reply
from statecert.transports.stdio.client import StdioLink, failure_of
from statecert.transports.stdio.rpc import INVALID_PARAMS
from statecert.transports.threads import started

_WATCH_SECONDS = 0.25
"""How often to look for an adapter that has exited while a child of its own keeps the pipes open."""


class SharedLink(StdioLink):
    """A thread of its own reads the replies, and hands each to its caller. The adapter's stderr is ours."""

    def __init__(self, command: Sequence[str]) -> None:
        super().__init__(command, keeps_log=False)
        self.failure: Exception | None = None
        """Why it takes no more calls."""
        self.has_raised_failure = False
        self._outcomes: dict[int, Future[Any]] = {}
        self._writing = threading.Lock()
        self._while_writing.unregister(self._output)
        threading.Thread(target=self._hand_out_replies, name="statecert-replies", daemon=True).start()

    @property
    def is_busy(self) -> bool:
        return bool(self._outcomes)

    @property
    def is_usable(self) -> bool:
        return not (self.failure or self._has_exited())

    def call(self, method: str, params: Json, seconds: float = math.inf) -> Any:
        """Returns the result of a call. An error reply is raised as a Python backend's dispatcher would raise it."""
        if seconds < math.inf:
            try:
                return started(partial(self.call, method, params)).result(seconds)
            except TimeoutError:
                raise no_reply(seconds) from None
        result = self._send(method, params).result()
        if isinstance(result, Exception):
            self.has_raised_failure |= result is self.failure
            raise result.with_traceback(None)
        return result

    def close(self) -> None:
        self._fail(CallError("crash", "the adapter was stopped"))
        if self._writing.acquire(blocking=False):
            self._pipes[0].close()
            self._writing.release()
            self._await_exit()
        self._kill()

    def stop(self) -> None:
        self._fail(CallError("crash", "the adapter was stopped"))
        self._kill()

    def _send(self, method: str, params: Json) -> Future[Any]:
        outcome: Future[Any] = Future()
        with self._writing:
            line = self._request(method, params, sent_at=0)
            self._outcomes[self._last_id] = outcome
            try:
                if self.failure:
                    raise self.failure
                self._write(line, math.inf)
            except Exception as failure:
                self._fail(failure)
        return outcome

    def _result_of_error(self, error: Any) -> Exception:
        failure = failure_of(error)
        if isinstance(failure, Absent):
            return NotImplementedCall(failure.detail)
        if isinstance(failure, CallError) and type(error) is dict and error.get("code") == INVALID_PARAMS:
            return BadRequest(failure.detail)
        return failure

    def _hand_out_replies(self) -> None:
        try:
            while (arrival := self.collect(_WATCH_SECONDS)) or not self._has_exited():
                if arrival and (outcome := self._outcomes.pop(arrival.ticket, None)):
                    outcome.set_result(arrival.result)
            raise self._gone()
        except Exception as failure:
            if isinstance(failure, CallError) and not self.failure:
                print(printable(f"statecert serve: {failure.detail}"), file=sys.stderr, flush=True)
            self._fail(failure)
        self._kill()
        # Only now is no other thread using the pipes.
        with self._writing:
            super().stop()

    def _fail(self, failure: Exception) -> None:
        self.failure = self.failure or failure
        with contextlib.suppress(KeyError):
            while True:
                self._outcomes.popitem()[1].set_result(self.failure)
