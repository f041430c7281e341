"""Stops a job: between two traces if it can, and in the middle of one if that takes too long."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

GRACE_SECONDS = 3.0
"""How long the trace, or the finding, at hand may go on past the time budget."""
CLEANUP_SECONDS = 5.0

_SIGNAL_GRACE_SECONDS = 1.0
_TICK_SECONDS = 0.1


class Brake:
    """For the main thread. While it is entered, a signal to stop only sets `pulled`."""

    def __init__(self) -> None:
        self.pulled = False
        self._deadline = self._due = math.inf
        self._interruptible = False
        self._count_calls: Callable[[], int] = lambda: 0
        self._calls_at_deadline = 0
        self._over = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True)

    def __enter__(self) -> "Brake":
        self._earlier_handlers: dict[int, Any] = {signal.SIGUSR1: signal.signal(signal.SIGUSR1, self._interrupt)}
        for number in STOP_SIGNALS:
            # A job under nohup goes on when its terminal closes.
            if signal.getsignal(number) is not signal.SIG_IGN:
                self._earlier_handlers[number] = signal.signal(number, lambda *_: self.pull())
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._watcher.join()
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)

    def pull(self) -> None:
        """Any thread may call this, any number of times."""
        if not self.pulled:
            self.pulled = True
            self._due = min(self._due, time.monotonic() + _SIGNAL_GRACE_SECONDS)

    def set_budget(self, seconds: float, count_calls: Callable[[], int]) -> None:
        self._count_calls, self._deadline = count_calls, time.monotonic() + seconds
        self._due = min(self._due, self._deadline + GRACE_SECONDS)

    def allow(self, seconds: float) -> None:
        """Put the next interrupt this far off."""
        self._due = time.monotonic() + seconds

    @property
    def is_stalled(self) -> bool:
        """Whether one call has been waiting ever since the budget ran out."""
        is_overdue = time.monotonic() >= self._deadline + GRACE_SECONDS
        return is_overdue and self._count_calls() == self._calls_at_deadline

    @contextmanager
    def interrupts(self, allowed: bool = True) -> Iterator[None]:
        """Where they are allowed, KeyboardInterrupt is raised once the grace has passed."""
        earlier, self._interruptible = self._interruptible, allowed
        try:
            yield
        finally:
            self._interruptible = earlier

    def _watch(self, main_thread: int) -> None:
        while not self._over.wait(_TICK_SECONDS):
            now = time.monotonic()
            if now < self._deadline + 2 * _TICK_SECONDS:
                self._calls_at_deadline = self._count_calls()
            if self._interruptible and now >= self._due:
                # A signal also wakes a thread that waits for a reply.
                signal.pthread_kill(main_thread, signal.SIGUSR1)

    def _interrupt(self, *_: object) -> None:
        if self._interruptible and time.monotonic() >= self._due:
            self.allow(CLEANUP_SECONDS)
            raise KeyboardInterrupt
