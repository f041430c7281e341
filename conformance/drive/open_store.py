"""One open store and its history: what every kind of step works on."""

from itertools import takewhile
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.port import methods_in
from statecert.judge.checker import Checker, Inconclusive, ViolationError
from statecert.judge.history import Event, Failure, History
from statecert.judge.linearizability import Operation
from statecert.models.rules import LINEARIZABLE, RESPONSIVE, WELL_FORMED, FaultFamily
from statecert.models.step import Call, Json, Violation
from statecert.models.trace import KILL, RELEASE, SCRIBBLE, Step
from statecert.reports.trace_file import Exchange
from statecert.transports.link import Absent, CallError

Answered = tuple[Event, Call, bool]
"""A call that waits to be judged with others, and whether its reply was indeterminate."""


class HeldCall(Struct):
    """A call that is waiting at its pause point."""

    call: Call
    window: list[Answered] = []
    """A write that may be waiting for it, and the calls since."""

    @property
    def release(self) -> Call:
        """The call's release, as a model sees it."""
        return Call(RELEASE, {"method": self.call.method, "params": self.call.params})


class OpenStore:
    def __init__(self, context: RunContext, config: Json) -> None:
        self.context, self.model, self.history = context, context.suite.model, History(config)
        self.checker = Checker(context.suite, self.history, context.strict)
        self.is_over = self.met_absence = self.has_written = False
        self.held: HeldCall | None = None
        self.burst: list[Step] = []
        """The overlapping steps that have been gathered, and are sent together before the next other step."""
        self.second_settings: list[Call] | None = None
        """What the second process has been told. It is None until that process is used."""
        self.disturbance: str | None = None
        """The rule to name for any failure from here on. Diagnosis then checks that the disturbance matters."""
        self.unconfirmed: set[str] = set()
        """The rules of the restarts and cancellations that no read-back has followed yet. One earns them a hit."""
        self.fault: FaultFamily | None = None
        """What has gone wrong beneath the store. From then on its calls may raise."""
        self.late_failure: Failure | None = None
        """The trace's failure, unless it comes to another."""
        self.clock = 0
        self.pending, self.place = "open", -1
        """The method and the index of the event that a failure would be blamed on."""

    @property
    def state(self) -> Any:
        return self.checker.state

    def resolve(self, method: str, args: Json) -> Call | None:
        """Returns the call that a step stands for, if it may be sent in every possible world. No other is sent."""
        params = self.checker.resolve(method, args)
        return None if params is None else Call(method, params)

    def begin(self, step: Step, params: Json) -> Event:
        """Adds the event of a step that is about to be sent."""
        clock = self.clock = self.clock + 2
        event, events = Event(step, params, clock, clock + 1), self.history.events
        self.pending, self.place = step.call, len(events)
        events.append(event)
        return event

    def blame(self, event: Event) -> None:
        events = self.history.events
        self.place = next(place for place in reversed(range(len(events))) if events[place] is event)

    def ask(self, action: str, *arguments: Any) -> Any:
        """Performs an action on the port, and tapes it."""
        try:
            result = self.context.port.perform(action, *arguments)
        except CallError as error:
            if isinstance(error, Absent):
                error = self._on_absence(error, methods_in(action, arguments) or {self.pending})
            self.history.tape.append(Exchange(action, arguments, None, (error.kind, error.detail, error.log)))
            raise error from None
        self.history.tape.append(Exchange(action, arguments, result))
        return result

    def judge_together(self, calls: list[Answered]) -> list[Operation]:
        """Raises ViolationError unless the model accepts the calls in some order that respects real time."""
        operations = [Operation(call, event.reply, is_open, event.start, event.end) for event, call, is_open in calls]
        try:
            self.checker.observe_overlapping(operations)
        except ViolationError as error:
            self.blame(calls[error.place or 0][0])
            raise
        return operations

    def settings(self) -> list[Call]:
        """Returns the calls that bring a new attachment up to date."""
        return [call for call in self.model.reattach(self.state) if call.method not in self.context.absent]

    def tell(self, process: int, settings: list[Call]) -> None:
        for setting in settings:
            self.checker.validate(setting, self.ask("call", process, setting.method, setting.params))

    def prepare_second_process(self) -> None:
        self.disturbance = LINEARIZABLE
        told, self.second_settings = self.second_settings, self.settings()
        if self.second_settings != told:
            self.tell(1, self.second_settings)

    def end(self, problem: Exception) -> None:
        """Ends the trace, with a failure unless the problem is that nothing more can be judged."""
        self.is_over, error = True, None
        if isinstance(problem, ViolationError):
            violation = problem.violation
            if self.disturbance and violation.rule != WELL_FORMED:
                violation = replace(violation, rule=self.disturbance)
        elif isinstance(problem, CallError):
            error, violation = problem.with_traceback(None), Violation(WELL_FORMED, "a result")
            if problem.kind == "hang":
                violation = Violation(self.model.silence_rule(self.state, Call(self.pending, {})), "a reply")
            elif problem.kind == "crash":
                violation = Violation(RESPONSIVE, "a reply")
        else:
            return
        if self.fault:
            violation = replace(violation, rule=self.fault.rule)
        place = None if self.place < 0 else self.place
        self.history.failure = Failure(violation, place, (self.pending, self.held is not None), error)

    def _on_absence(self, answer: Absent, methods: set[str]) -> CallError:
        """Ends the trace, accusing nobody, if a call may be absent: it may have done a part of its work first."""
        if methods & {"open", "close", KILL, SCRIBBLE}:
            return answer
        unproven = methods - self.context.answered
        if not unproven:
            return CallError("error", f"{answer.detail}, though this call was answered before", answer.log)
        if len(unproven) == 1:
            self.context.absent.update(unproven)
        self.met_absence = True
        self.history.events[:] = takewhile(lambda event: event.reply is not None, self.history.events)
        raise Inconclusive
