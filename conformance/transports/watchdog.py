"""A deadline for calls made directly on the main thread.

Handing each call to another thread would cost more than the call itself. So a watcher looks in now and then, and
interrupts a call that is overdue with a signal, which also wakes a thread that is blocked on a lock.
"""

import signal
import threading
import time
from types import FrameType

_TICK_SECONDS = 0.05


class Overdue(BaseException):
    pass


class Watchdog:
    """Set `running` to a new `[seconds]` before each call, and to None after it."""

    def __init__(self) -> None:
        self.running: list[float] | None = None
        self._overdue: list[float] | None = None
        self._stopped = threading.Event()
        self._earlier_handler = signal.signal(signal.SIGUSR2, self._interrupt)
        self._thread = threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        signal.signal(signal.SIGUSR2, self._earlier_handler)

    def _watch(self, main_thread: int) -> None:
        watched, since = None, 0.0
        while not self._stopped.wait(_TICK_SECONDS):
            running = self.running
            if running is not watched:
                watched, since = running, time.monotonic()
            elif running and time.monotonic() - since > running[0]:
                self._overdue = running
                signal.pthread_kill(main_thread, signal.SIGUSR2)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if self.running is not None and self.running is self._overdue:
            raise Overdue
