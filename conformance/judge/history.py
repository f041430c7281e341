"""What came of running one trace."""

from collections import Counter
from typing import Any

from msgspec import Struct, field

from statecert.models.step import Json, Violation
from statecert.models.trace import Step, Trace
from statecert.reports.trace_file import Exchange
from statecert.transports.injection import Attempt
from statecert.transports.link import CallError
from statecert.transports.scheduler.messages import Ran


class Event(Struct, gc=False):
    """A step that was really taken. Of a repeated step, only the last sending is kept."""

    step: Step
    params: Json
    start: int
    end: int = 0
    reply: Any = None
    ran: Ran | None = None
    """What the scheduler saw of it."""
    is_sent: bool = True
    """Not if it was to follow an overlapping call that got no reply."""
    attempt: Attempt | None = None
    """What came of its fault, or of its last try that raised after an earlier call's."""

    @property
    def has_raised(self) -> bool:
        return bool(self.attempt and self.attempt.error)


class Failure(Struct, frozen=True):
    violation: Violation
    place: int | None
    """The index of the event at fault. None if opening or closing the store failed."""
    pending: tuple[str, bool]
    """The method at fault, and whether another call was held."""
    call_error: CallError | None = None

    @property
    def rule(self) -> str:
        return self.violation.rule

    @property
    def is_silence(self) -> bool:
        return self.call_error is not None and self.call_error.kind in ("hang", "crash")


class History(Struct):
    config: Json
    events: list[Event] = []
    tape: list[Exchange] = []
    hits: list[str] = []
    counts: Counter[str] = field(default_factory=Counter)
    """What a report's stats count. By method: `held:`, `ignored_hold:` and `evaded:`."""
    failure: Failure | None = None
    unsent: list[Step] = []
    """The steps that were still to come when a failure ended the trace."""
    log: str = ""
    """The last lines that the store logged during a trace that failed."""

    @property
    def trace(self) -> Trace:
        return Trace(self.config, tuple(event.step for event in self.events))
