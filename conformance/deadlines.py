"""Time limits: the deadline of a call, the budget of a job, and the alarm that enforces both on the main thread."""

import math
import os
import signal
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any, Self, TypeVar

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

CLEANUP_SECONDS = 5.0
_GRACE_SECONDS = 3.0
"""How long the trace, or the finding, at hand may go on past the budget."""
_STOP_GRACE_SECONDS = 1.0
_SLOW_CALL_SECONDS = 1.0
_SLOW_CALLS_AWAITED = 4
"""Past the budget. That is enough for a call that hangs, and for the calls that then close its store."""
_OVERTIME_SECONDS = 0.8
"""For minimising a finding that comes as the budget runs out."""
_LEAST_SECONDS = 2.0
"""Of its budget, a job keeps this much however long it took to start."""
_TICK_SECONDS = 0.05
_LONGEST_TICK_SECONDS = 0.15
"""A process that goes longer than this without a heartbeat, and without using the processor, was not running."""
_CHECKPOINT_SECONDS = 0.25
"""How long a job that is due gets to reach a checkpoint, before it is interrupted wherever it is."""
_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 1e-6, 3600.0
"""A socket takes 0 to mean another mode, and nothing takes infinity."""

T = TypeVar("T")


class _AwakeClock:
    """Stands still while this process is suspended: it could not have sent a request or seen a reply then.

    Neither a signal nor the system's clocks tell how long that was, so a thread keeps a heartbeat.
    """

    def __init__(self) -> None:
        self._beat: tuple[float, float, float] | None = None
        """The time, the processor time and the seconds slept so far. A signal handler reads it, so it has no lock."""
        self._slept = 0.0

    def now(self) -> float:
        beat = self._beat or self._start()
        moment = time.monotonic()
        if moment - beat[0] <= _LONGEST_TICK_SECONDS:
            return moment - beat[2]
        return moment - self._slept_by(moment, beat)

    def restart(self) -> None:
        """Has the next reading start a new heartbeat, since a forked child has none."""
        self._slept, self._beat = self._beat[2] if self._beat else self._slept, None

    def _start(self) -> tuple[float, float, float]:
        beat = self._beat = (time.monotonic(), time.process_time(), self._slept)
        threading.Thread(target=self._keep_beating, args=(beat,), name="statecert-clock", daemon=True).start()
        return beat

    def _keep_beating(self, beat: tuple[float, float, float]) -> None:
        # If two threads started a heartbeat at once, one ends here.
        while self._beat is beat:
            moment = time.monotonic()
            beat = self._beat = (moment, time.process_time(), self._slept_by(moment, beat))
            time.sleep(_TICK_SECONDS)

    @staticmethod
    def _slept_by(moment: float, beat: tuple[float, float, float]) -> float:
        # Native code that keeps the interpreter's lock stops the heartbeat too, but that time counts.
        worked = time.process_time() - beat[1]
        return beat[2] + max(moment - beat[0] - worked - _LONGEST_TICK_SECONDS, 0)


_clock = _AwakeClock()
_now = _clock.now
os.register_at_fork(after_in_child=_clock.restart)


class Deadline:
    """A moment to wait for. Time for which this process was suspended does not count."""

    __slots__ = ("_end",)

    def __init__(self, seconds: float = math.inf) -> None:
        self._end = _now() + seconds

    @property
    def left(self) -> float:
        """The seconds that are left, which are negative once it has passed."""
        return self._end - _now()

    @property
    def has_passed(self) -> bool:
        return self.left <= 0

    def wait(self, attempt: Callable[[float], T]) -> T:
        """Returns `attempt(seconds)`, and tries it again after a TimeoutError that a suspension brought on early."""
        while True:
            try:
                return attempt(min(max(self.left, _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS))
            except TimeoutError:
                if self.has_passed:
                    raise

    def extended(self, seconds: float) -> "Deadline":
        return Deadline(self.left + seconds)

    def within(self, seconds: float) -> "Deadline":
        return Deadline(min(self.left, seconds))


_renewed = -math.inf
renewal_listeners: list[Callable[[], None]] = []
"""A server passes each renewal on to the process that keeps the deadline."""


def renew_deadlines() -> None:
    """Says that a new call on a store begins. One call of a suite may make many, and each gets the whole time."""
    global _renewed
    _renewed = _now()
    for listener in renewal_listeners:
        listener()


class CallDeadline(Deadline):
    """The deadline of a call, which starts again at each `renew_deadlines`."""

    __slots__ = ("_seconds",)

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self._seconds = seconds

    @property
    def left(self) -> float:
        return max(self._end, _renewed + self._seconds) - _now()


class Alarm(ABC):
    """A thread that looks in now and then, and interrupts the main thread with a signal, which also ends any wait."""

    _armed: list["Alarm"] = []
    _earlier_handler: Any = None
    _earlier_hook: Any = None

    def arm(self) -> bool:
        """Starts watching. On any thread but the main one, which alone can be interrupted, it returns False."""
        if threading.current_thread() is not threading.main_thread():
            return False
        if not Alarm._armed:
            Alarm._earlier_handler = signal.signal(signal.SIGUSR1, Alarm._on_signal)
            Alarm._earlier_hook, sys.unraisablehook = sys.unraisablehook, Alarm._on_unraisable
        Alarm._armed.append(self)
        self._disarmed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True)
        self._watcher.name = "statecert-alarm"
        self._watcher.start()
        return True

    def disarm(self) -> None:
        if self in Alarm._armed:
            Alarm._armed.remove(self)
            self._disarmed.set()
            self._watcher.join()
            if not Alarm._armed:
                signal.signal(signal.SIGUSR1, Alarm._earlier_handler)
                sys.unraisablehook = Alarm._earlier_hook

    @abstractmethod
    def _is_due(self) -> bool:
        """Whether to interrupt now. The watching thread asks at every tick."""

    @abstractmethod
    def _ring(self) -> None:
        """Raises on the main thread, if it is still due by then."""

    def _watch(self, main_thread: int) -> None:
        while not self._disarmed.wait(_TICK_SECONDS):
            if self._is_due():
                signal.pthread_kill(main_thread, signal.SIGUSR1)

    @staticmethod
    def _on_signal(number: int, frame: FrameType | None) -> None:
        # Half-way through arming, or through a change of what is interruptible, it waits for the next tick.
        if frame is None or frame.f_globals is not globals():
            for alarm in Alarm._armed:
                alarm._ring()

    @staticmethod
    def _on_unraisable(unraisable: Any) -> None:
        """Keeps Python from printing an interrupt that it dropped in a finaliser. The alarm will ring again."""
        if not isinstance(unraisable.exc_value, Overdue | Interrupted):
            Alarm._earlier_hook(unraisable)


class Overdue(BaseException):
    pass


class Watchdog(Alarm):
    """The deadline of calls made directly on the main thread. Handing each to another would cost more than the call.

    Set `running` to a new `[seconds]` before each call, and to None after it. If `interrupted` is then that list, the
    call was overdue, whatever the backend made of the exception.
    """

    def __init__(self) -> None:
        self.running: list[float] | None = None
        self.interrupted: list[float] | None = None
        self._watched: list[float] | None = None
        self._overdue: list[float] | None = None
        self._deadline = Deadline()

    def _is_due(self) -> bool:
        running = self.running
        if running is not self._watched:
            self._watched, self._deadline = running, CallDeadline(running[0] if running else math.inf)
        self._overdue = running if self._deadline.has_passed else None
        return self._overdue is not None

    def _ring(self) -> None:
        if self.running is not None and self.running is self._overdue:
            self.interrupted = self.running
            raise Overdue


class Interrupted(KeyboardInterrupt):
    """The job was stopped, or its time ran out, and the trace at hand did not end soon enough."""


class Budget(Alarm):
    """How long a job may go on. It ends between two traces if it can, and inside one if that takes too long.

    Inside a trace it ends at a `checkpoint`. Only work that reaches none is interrupted by the signal.
    With `signals`, Ctrl-C and SIGTERM only stop the job, for as long as the budget is entered.
    """

    _overrun: "Budget | None" = None
    """The one that is due. A checkpoint follows every call, and must cost less than a look at the clock."""

    def __init__(self, seconds: float | None = None, signals: bool = False) -> None:
        self.seconds = seconds
        self.is_stopped = False
        self.deadline = Deadline(seconds or math.inf)
        self._started = time.monotonic()
        self._due = Deadline()
        self._signal_due, self._cleanup_due = Deadline(0), Deadline(0)
        self._is_interruptible = False
        self._count_calls: Callable[[], int] = lambda: 0
        self._calls, self._call_is_slow = 0, Deadline()
        self._is_patient = self._is_waiting = False
        self._waits_left = _SLOW_CALLS_AWAITED
        # A job under nohup goes on when its terminal closes.
        self._signals = [one for one in STOP_SIGNALS if signals and signal.getsignal(one) is not signal.SIG_IGN]

    def __enter__(self) -> Self:
        self._earlier_handlers = {number: signal.signal(number, lambda *_: self.stop()) for number in self._signals}
        if self.seconds or self._signals:
            self.arm()
        return self

    def __exit__(self, *_: object) -> None:
        self.disarm()
        Budget._overrun = None
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self._started, 3)

    @property
    def left(self) -> float | None:
        """The seconds for work that starts now, or None if there is no limit."""
        return self.seconds and max(self.deadline.left, min(self.seconds, _LEAST_SECONDS))

    def begin(self, count_calls: Callable[[], int]) -> None:
        """Starts the time for the work, once the target has answered."""
        self._count_calls, self.deadline = count_calls, Deadline(self.left or math.inf)
        self._due = self._due.within(self.deadline.left + _GRACE_SECONDS)

    def stop(self) -> None:
        """Ends the job soon. Any thread may call this, any number of times."""
        if not self.is_stopped:
            self.is_stopped, self._due = True, self._due.within(_STOP_GRACE_SECONDS)

    def for_finding(self, seconds: float) -> Deadline:
        return self.deadline.extended(_OVERTIME_SECONDS).within(seconds)

    def for_worker(self) -> Deadline:
        """Returns the deadline by which a worker that starts now must have reported."""
        return Deadline((self.left or math.inf) + _GRACE_SECONDS + CLEANUP_SECONDS + 1)

    def allow(self, seconds: float) -> None:
        """Puts the next interrupt this far off."""
        self._due = Deadline(seconds)

    def interrupts(self, allowed: bool = True) -> AbstractContextManager[None, None]:
        """Allows or forbids `Interrupted`, which is raised once the grace has passed, and again if it is swallowed."""
        return _Interrupts(self, allowed)

    @contextmanager
    def patience(self, is_patient: bool) -> Iterator[None]:
        """Lets a slow call outlast the budget, since only the call's own deadline tells whether it hangs."""
        self._is_patient = is_patient
        try:
            yield
        finally:
            self._is_patient = False

    def _awaits_a_call(self) -> bool:
        may_wait = self._is_patient and not self.is_stopped and self._waits_left > 0
        if (calls := self._count_calls()) != self._calls:
            self._calls, self._call_is_slow = calls, Deadline(_SLOW_CALL_SECONDS)
            if self._is_waiting and may_wait:
                # If the call got no reply, its trace needs a moment to end and say so.
                self._due, self._waits_left = Deadline(_GRACE_SECONDS), self._waits_left - 1
        self._is_waiting = may_wait and self._due.has_passed and self._call_is_slow.has_passed
        return self._is_waiting

    def _is_due(self) -> bool:
        if self._awaits_a_call() or not (self._is_interruptible and self._due.has_passed):
            if Budget._overrun is self:
                Budget._overrun = None
            return False
        if Budget._overrun is not self:
            Budget._overrun, self._signal_due = self, Deadline(_CHECKPOINT_SECONDS)
        return self._signal_due.has_passed

    def _ring(self) -> None:
        if Budget._overrun is self and self._signal_due.has_passed:
            self._interrupt()

    def _interrupt(self) -> None:
        is_cleaning_up = _is_handling_interrupt() and not self._cleanup_due.has_passed
        if self._is_interruptible and self._due.has_passed and not is_cleaning_up:
            self._signal_due, self._cleanup_due = Deadline(_CHECKPOINT_SECONDS), Deadline(CLEANUP_SECONDS)
            raise Interrupted


class _Interrupts:
    """Sets whether a budget may interrupt. A generator, if interrupted on its way in or out, would reset that late."""

    def __init__(self, budget: Budget, allowed: bool) -> None:
        self._budget, self._allowed = budget, allowed

    def __enter__(self) -> None:
        self._earlier, self._budget._is_interruptible = self._budget._is_interruptible, self._allowed

    def __exit__(self, *_: object) -> None:
        self._budget._is_interruptible = self._earlier


def checkpoint() -> None:
    """Raises `Interrupted` if the job is due to end. Call it wherever that is safe."""
    budget = Budget._overrun
    if budget and threading.current_thread() is threading.main_thread():
        budget._interrupt()


def _is_handling_interrupt() -> bool:
    error = sys.exception()
    while error and not isinstance(error, Interrupted):
        error = error.__context__
    return error is not None
