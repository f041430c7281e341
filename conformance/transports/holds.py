"""Suspending a Python backend's call at its pause point."""

import queue
import random
import sys
import time
from collections.abc import Callable, Generator
from types import FrameType
from typing import Any

from statecert.protocol.backend import Pause
from statecert.transports.threads import awaitable, in_background, on_event_loop

HELD = {"outcome": "held"}

_LINGER_SECONDS = 0.0001
_STOPS, _FURTHEST_STOP = 10, 9
"""Their places are spread evenly over the powers of two up to this one, since a call may have 5 lines or 500."""


class Abandoned(BaseException):
    """Unwinds a held call whose store is closing. No `except Exception` in a backend should swallow it."""


class _Ready:
    def __await__(self) -> Generator[None, None, None]:
        yield from ()


_READY = _Ready()


def no_pause() -> Any:
    return _READY


def linger() -> Any:
    """The pause of an overlapping call. Without it, Python would finish each short call before starting the next."""
    if on_event_loop():
        import asyncio

        return asyncio.sleep(0)
    time.sleep(_LINGER_SECONDS)
    return _READY


def with_switches(call: Callable[[], Any]) -> Any:
    """An overlapping call that has no pause point. It lets others run at its start, and at a few random lines."""
    time.sleep(_LINGER_SECONDS)
    if sys.gettrace():
        # A debugger or coverage.py has the hook.
        return call()
    lines = 0
    stops = {round(2 ** random.uniform(0, _FURTHEST_STOP)) for _ in range(_STOPS)}

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += event == "line"
        if lines in stops:
            stops.remove(lines)
            time.sleep(_LINGER_SECONDS)
        return on_line if stops else None

    sys.settrace(on_line)
    try:
        return call()
    finally:
        sys.settrace(None)


class HeldCall:
    """A call on a thread of its own, which stops at its first pause."""

    def __init__(self, call: Callable[[Pause], Any]) -> None:
        self._news: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        self._gate: queue.SimpleQueue[bool] = queue.SimpleQueue()
        """Gets whether the call may go on."""
        self._has_paused = False
        in_background(lambda: self._run(call))

    def next_result(self) -> Any:
        """`HELD` itself, or the call's final result."""
        result, error = self._news.get()
        if error:
            raise error
        return result

    def release(self) -> Any:
        self._gate.put(True)
        return self.next_result()

    def abandon(self, wait: bool) -> None:
        self._gate.put(False)
        if wait:
            self._news.get()

    def _run(self, call: Callable[[Pause], Any]) -> None:
        try:
            self._news.put((call(self._pause), None))
        except BaseException as error:
            self._news.put((None, error))

    def _pause(self) -> Any:
        if self._has_paused:
            return _READY
        self._has_paused = True
        self._news.put((HELD, None))
        if on_event_loop():
            return awaitable(self._await_release)
        self._await_release()
        return _READY

    def _await_release(self) -> None:
        if not self._gate.get():
            raise Abandoned
