"""Time limits: the deadline of a call, the budget of a job, and the alarm that enforces both on the main thread."""

import math
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

CLEANUP_SECONDS = 5.0
_GRACE_SECONDS = 3.0
"""How long the trace, or the finding, at hand may go on past the budget."""
_STOP_GRACE_SECONDS = 1.0
_OVERTIME_SECONDS = 0.8
"""For minimising a finding that comes as the budget runs out."""
_LEAST_SECONDS = 2.0
"""Of its budget, a job keeps this much however long it took to start."""
_TICK_SECONDS = 0.05


class Deadline:
    __slots__ = ("_end",)

    def __init__(self, seconds: float = math.inf) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        """Negative once it has passed."""
        return self._end - time.monotonic()

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._end

    def extended(self, seconds: float) -> "Deadline":
        return Deadline(self.left + seconds)

    def within(self, seconds: float) -> "Deadline":
        return Deadline(min(self.left, seconds))


class Alarm(ABC):
    """A thread that looks in now and then, and interrupts the main thread with a signal, which also ends any wait."""

    _armed: list["Alarm"] = []
    _earlier_handler: Any = None

    def arm(self) -> bool:
        """Only the main thread can be interrupted. On any other, this does nothing and gives False."""
        if threading.current_thread() is not threading.main_thread():
            return False
        if not Alarm._armed:
            Alarm._earlier_handler = signal.signal(signal.SIGUSR1, Alarm._on_signal)
        Alarm._armed.append(self)
        self._disarmed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True)
        self._watcher.start()
        return True

    def disarm(self) -> None:
        if self in Alarm._armed:
            Alarm._armed.remove(self)
            self._disarmed.set()
            self._watcher.join()
            if not Alarm._armed:
                signal.signal(signal.SIGUSR1, Alarm._earlier_handler)

    @abstractmethod
    def _is_due(self) -> bool:
        """Asked at every tick, on the watching thread."""

    @abstractmethod
    def _ring(self) -> None:
        """Raises on the main thread, if it is still due by then."""

    def _watch(self, main_thread: int) -> None:
        while not self._disarmed.wait(_TICK_SECONDS):
            if self._is_due():
                signal.pthread_kill(main_thread, signal.SIGUSR1)

    @staticmethod
    def _on_signal(*_: object) -> None:
        for alarm in Alarm._armed:
            alarm._ring()


class Overdue(BaseException):
    pass


class Watchdog(Alarm):
    """The deadline of calls made directly on the main thread. Handing each to another would cost more than the call.

    Set `running` to a new `[seconds]` before each call, and to None after it.
    """

    def __init__(self) -> None:
        self.running: list[float] | None = None
        self._watched: list[float] | None = None
        self._overdue: list[float] | None = None
        self._deadline = Deadline()

    def _is_due(self) -> bool:
        running = self.running
        if running is not self._watched:
            self._watched, self._deadline = running, Deadline(running[0] if running else math.inf)
        self._overdue = running if self._deadline.has_passed else None
        return self._overdue is not None

    def _ring(self) -> None:
        if self.running is not None and self.running is self._overdue:
            raise Overdue


class Interrupted(KeyboardInterrupt):
    """The job was stopped, or its time ran out, and the trace at hand did not end soon enough."""


class Budget(Alarm):
    """How long a job may go on. It ends between two traces if it can, and inside one if that takes too long.

    With `signals`, Ctrl-C and SIGTERM only stop the job, for as long as the budget is entered.
    """

    def __init__(self, seconds: float | None = None, signals: bool = False) -> None:
        self.seconds = seconds
        self.is_stopped = False
        self.deadline = Deadline(seconds or math.inf)
        self._started = time.monotonic()
        self._due = Deadline()
        self._is_interruptible = False
        self._count_calls: Callable[[], int] = lambda: 0
        self._calls_at_deadline = 0
        # A job under nohup goes on when its terminal closes.
        self._signals = [one for one in STOP_SIGNALS if signals and signal.getsignal(one) is not signal.SIG_IGN]

    def __enter__(self) -> Self:
        self._earlier_handlers = {number: signal.signal(number, lambda *_: self.stop()) for number in self._signals}
        if self.seconds or self._signals:
            self.arm()
        return self

    def __exit__(self, *_: object) -> None:
        self.disarm()
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self._started, 3)

    @property
    def left(self) -> float | None:
        """For work that starts now."""
        return self.seconds and max(self.deadline.left, min(self.seconds, _LEAST_SECONDS))

    @property
    def is_stalled(self) -> bool:
        """Whether one call has been waiting ever since the time ran out."""
        return self.deadline.left <= -_GRACE_SECONDS and self._count_calls() == self._calls_at_deadline

    def begin(self, count_calls: Callable[[], int]) -> None:
        """The target has answered, and the work starts."""
        self._count_calls, self.deadline = count_calls, Deadline(self.left or math.inf)
        self._due = self._due.within(self.deadline.left + _GRACE_SECONDS)

    def stop(self) -> None:
        """Any thread may call this, any number of times."""
        if not self.is_stopped:
            self.is_stopped, self._due = True, self._due.within(_STOP_GRACE_SECONDS)

    def for_finding(self, seconds: float) -> Deadline:
        return self.deadline.extended(_OVERTIME_SECONDS).within(seconds)

    def for_worker(self) -> Deadline:
        """By when a worker that starts now must have reported."""
        return Deadline((self.left or math.inf) + _GRACE_SECONDS + CLEANUP_SECONDS + 1)

    def allow(self, seconds: float) -> None:
        """Put the next interrupt this far off."""
        self._due = Deadline(seconds)

    @contextmanager
    def interrupts(self, allowed: bool = True) -> Iterator[None]:
        """Where they are allowed, `Interrupted` is raised once the grace has passed."""
        earlier, self._is_interruptible = self._is_interruptible, allowed
        try:
            yield
        finally:
            self._is_interruptible = earlier

    def _is_due(self) -> bool:
        if self.deadline.left > -4 * _TICK_SECONDS:
            self._calls_at_deadline = self._count_calls()
        return self._is_interruptible and self._due.has_passed

    def _ring(self) -> None:
        if self._is_interruptible and self._due.has_passed:
            self.allow(CLEANUP_SECONDS)
            raise Interrupted
