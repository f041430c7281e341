"""Suspending a Python backend's call at its pause point."""

import queue
import time
from collections.abc import Callable, Generator
from typing import Any

from statecert.protocol.backend import Pause
from statecert.transports.threads import awaitable, in_background, on_event_loop

HELD = {"outcome": "held"}

_LINGER_SECONDS = 0.0001


class Abandoned(BaseException):
    """Unwinds a held call whose store is closing. No `except Exception` in a backend should swallow it."""


class _Ready:
    def __await__(self) -> Generator[None, None, None]:
        yield from ()


_READY = _Ready()


def no_pause() -> Any:
    return _READY


def linger() -> Any:
    """Pauses an overlapping call briefly. Otherwise Python would finish each short call before starting the next."""
    if on_event_loop():
        import asyncio

        return asyncio.sleep(0)
    time.sleep(_LINGER_SECONDS)
    return _READY


class HeldCall:
    """A call on a thread of its own, which stops at its first pause."""

    def __init__(self, call: Callable[[Pause], Any]) -> None:
        self._news: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        self._gate: queue.SimpleQueue[bool] = queue.SimpleQueue()
        """Gets whether the call may go on."""
        self._has_paused = False
        in_background(lambda: self._run(call))

    def next_result(self) -> Any:
        """Waits for the call, and returns `HELD` itself or its final result."""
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
