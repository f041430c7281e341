"""One test case: takes steps on a new store, and has each reply judged.

A step that may not be sent, here and now, is skipped. So any subsequence of a trace can be run.
"""

from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from statecert.drive.admission import Hold, belongs_to_first, is_local, lack, obstacle
from statecert.drive.context import RunContext
from statecert.drive.overlaps import rule_of_overlap, send_at_once, send_scheduled
from statecert.drive.port import methods_in
from statecert.judge.checker import Checker, Inconclusive, ViolationError
from statecert.judge.history import Event, Failure, History
from statecert.judge.linearizability import Operation, overlapping_writes
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE, RESPONSIVE, WELL_FORMED
from statecert.models.step import Call, Json, Violation
from statecert.models.trace import ENGINE_STEPS, KILL, RELEASE, REOPEN, SCRIBBLE, Step, Trace, rounds
from statecert.reports.trace_file import Exchange
from statecert.transports.link import Absent, CallError
from statecert.transports.scheduler.messages import Mode


class Executor:
    def __init__(self, context: RunContext, config: Json) -> None:
        self.history = History(config)
        self.is_over = False
        self._hold: Hold | None = None
        self._context, self._model, self._port = context, context.suite.model, context.port
        self._checker = Checker(context.suite, self.history, context.strict)
        self._interface = context.suite.interface
        self._events, self._tape = self.history.events, self.history.tape
        self._clock = 0
        self._pending, self._place = "open", -1
        self._met_absence = False
        self._has_written = False
        self._unconfirmed: set[str] = set()
        """The rules of the restarts and cancellations that no read-back has followed yet. One earns them a hit."""
        self._burst: list[Step] = []
        self._has_second = False
        self._told_second: list[Call] = []
        self._disturbance: str | None = None
        """The rule to name for any failure from here on. The engine then checks that the disturbance matters."""
        try:
            self._ask("open", self._model.suite, config)
        except CallError as call_error:
            self._end(call_error)

    @property
    def state(self) -> Any:
        return self._checker.state

    @property
    def held(self) -> Call | None:
        return self._hold.call if self._hold else None

    def perform(self, step: Step) -> str | None:
        """Takes a step, or gathers it if it overlaps others. Returns the reason if it is skipped."""
        if self.is_over:
            self.history.unsent.append(step)
            return "an earlier step has left the store in a state that the model cannot follow"
        if step.client:
            self._burst.append(step)
            return None
        try:
            if self._burst:
                self._overlap()
            return self._take(step)
        except (ViolationError, CallError, Inconclusive) as problem:
            self._end(problem)
            return lack(self._context, step) if self._met_absence else None

    def audit(self, process: int = 0) -> None:
        """Reads the store back."""
        self._settle()
        taken = len(self._tape)
        for call in () if self.is_over else self._model.audit(self.state):
            self.perform(Step(call.method, call.params, process=process))
            if self.is_over:
                return
        if self._unconfirmed and len(self._tape) > taken and self._checker.is_specified:
            self.history.hits += sorted(self._unconfirmed)
            self._unconfirmed.clear()

    def _settle(self) -> None:
        """Send the overlapping steps that were gathered."""
        if self._burst and not self.is_over:
            try:
                self._overlap()
            except (ViolationError, CallError, Inconclusive) as problem:
                self._end(problem)

    def finish(self, audit: bool = False) -> History:
        self._settle()
        if self.held:
            self.perform(Step(RELEASE))
        if audit:
            self.audit()
        self._pending, self._place = "close", -1
        try:
            self._ask("close")
        except CallError as call_error:
            if self.history.failure is None and not self._met_absence:
                self._end(call_error)
        self.is_over = True
        return self.history

    def _end(self, problem: Exception) -> None:
        self.is_over = True
        place, call_error = self._place, None
        if isinstance(problem, ViolationError):
            violation = problem.violation
        elif isinstance(problem, CallError):
            call_error = problem.with_traceback(None)
            violation = Violation(WELL_FORMED, "a result")
            if problem.kind == "hang":
                violation = Violation(self._model.silence_rule(self.state, Call(self._pending, {})), "a reply")
            elif problem.kind == "crash":
                violation = Violation(RESPONSIVE, "a reply")
        else:
            return
        failure = Failure(violation, None if place < 0 else place, (self._pending, self.held is not None), call_error)
        if self._disturbance and not call_error and violation.rule != WELL_FORMED:
            failure = replace(failure, violation=replace(violation, rule=self._disturbance))
        self.history.failure = failure

    def _ask(self, action: str, *arguments: Any) -> Any:
        try:
            result = self._port.perform(action, *arguments)
        except CallError as call_error:
            if isinstance(call_error, Absent):
                call_error = self._on_absence(call_error, methods_in(action, arguments) or {self._pending})
            self._tape.append(Exchange(action, arguments, None, (call_error.kind, call_error.detail, call_error.log)))
            raise call_error from None
        self._tape.append(Exchange(action, arguments, result))
        return result

    def _on_absence(self, answer: Absent, methods: set[str]) -> CallError:
        """Ends the trace, accusing nobody, if a call may be absent: it may have done a part of its work first."""
        if methods & {"open", "close", KILL, SCRIBBLE}:
            return answer
        unproven = methods - self._context.answered
        if not unproven:
            return CallError("error", f"{answer.detail}, though this call was answered before", answer.log)
        if len(unproven) == 1:
            self._context.absent.update(unproven)
        self._met_absence = True
        self._events[:] = takewhile(lambda event: event.reply is not None, self._events)
        raise Inconclusive

    def _begin_event(self, step: Step, params: Json) -> Event:
        clock = self._clock = self._clock + 2
        event = Event(step, params, clock, clock + 1)
        self._pending, self._place = step.call, len(self._events)
        self._events.append(event)
        return event

    def _take(self, step: Step) -> str | None:
        if step.process and not self._suits_second(step):
            step = replace(step, process=0)
        if reason := obstacle(self._context, step, self._hold):
            return reason
        if step.is_cut_short and self._is_setting(step):
            return "a setting cannot be cut short"
        if step.call in ENGINE_STEPS:
            self._take_own(step)
        elif step.times:
            self._repeat(step)
        elif (call := self.resolve(step.call, step.args)) is None:
            return self._checker.why_never_sent(step.call, step.args)
        elif not step.is_cut_short:
            self._send(step, call)
        elif step.cancel or step.stops is not None:
            self._cut_at_stop(step, call)
        else:
            self._kill(step, call)
        return None

    def resolve(self, method: str, args: Json) -> Call | None:
        """Returns the call that a step stands for, if it may be sent in every possible world. No other is sent."""
        params = self._checker.resolve(method, args)
        return None if params is None else Call(method, params)

    def _send(self, step: Step, call: Call) -> None:
        method, params = call.method, call.params
        event = self._begin_event(step, params)
        if step.process:
            self._prepare_second()
        hold = self._hold
        if hold and method in self._interface.waiting:
            early = self._ask("begin", step.process, method, params)
            event.reply, event.end = (early[0], event.end) if early else (None, 0)
            hold.window.append((event, call, bool(early) and self._checker.validate(call, event.reply)))
            return
        reply = event.reply = self._ask("call", step.process, method, params)
        self._context.answered.add(method)
        if hold and hold.window:
            hold.window.append((event, call, self._checker.validate(call, reply)))
        elif not self._checker.judge(call, reply) and method in self._model.writes:
            self._note_write(call, reply.get("outcome"))

    def _note_write(self, call: Call, history: str | None) -> None:
        if history == "held" and call.params.get("hold"):
            self._hold = Hold(call)
            self.history.counts["held"] += 1
            self.history.counts[f"held:{call.method}"] += 1
        elif history != "refused":
            self._has_written = True
            if call.params.get("hold"):
                self.history.counts[f"ignored_hold:{call.method}"] += 1

    def _suits_second(self, step: Step) -> bool:
        """Tells whether the second process can take the step now.

        It knows nothing of a hold. So it may read no further while its write waits, and attaching may wait too.
        """
        if belongs_to_first(self._context, step, self._settings()) or is_local(self._context, step):
            return False
        if self._hold and self._hold.window and self._hold.window[0][0].step.process:
            return False
        return not (self._hold and self._interface.waiting and not self._has_second)

    def _is_setting(self, step: Step) -> bool:
        return any(step.call == setting.method for setting in self._model.reattach(self.state))

    def _settings(self) -> list[Call]:
        return [call for call in self._model.reattach(self.state) if call.method not in self._context.absent]

    def _prepare_second(self) -> None:
        self._disturbance, self._has_second = LINEARIZABLE, True
        calls = self._settings()
        if calls != self._told_second:
            self._told_second = calls
            for setting in calls:
                self._checker.validate(setting, self._ask("call", 1, setting.method, setting.params))

    def _repeat(self, step: Step) -> None:
        first = len(self._events)
        for args in rounds(step):
            if call := self.resolve(step.call, args):
                del self._events[first:]
                self._send(step, call)

    def _take_own(self, step: Step) -> None:
        if step.call == RELEASE and self._hold:
            self._release(step, self._hold)
        elif step.call == KILL:
            self._kill(step, None)
        else:
            event = self._begin_event(step, {})
            self._disturbance = DURABLE if step.call == REOPEN else self._model.aliasing_rule
            event.reply = self._ask("call", 0, step.call, {})
            self._context.answered.add(step.call)
            if step.call == REOPEN:
                self._resume("reopens")

    def _release(self, step: Step, hold: Hold) -> None:
        event, call, self._hold = self._begin_event(step, {}), hold.release, None
        reply = event.reply = self._ask("call", 0, RELEASE, {})
        self._context.answered.add(RELEASE)
        if not hold.window:
            self._checker.judge(call, reply)
            return
        window = [*hold.window, (event, call, self._checker.validate(call, reply))]
        write, write_call, _ = window[0]
        if not write.end:
            self._pending, self._place = write_call.method, self._index(write)
            write.end = self._clock = self._clock + 2
            write.reply = self._ask("finish")
            window[0] = (write, write_call, self._checker.validate(write_call, write.reply))
        self._judge_together(window)

    def _index(self, event: Event) -> int:
        return next(place for place, other in enumerate(self._events) if other is event)

    def _judge_together(self, calls: list[tuple[Event, Call, bool]]) -> list[Operation]:
        history = [
            Operation(call, event.reply, indeterminate, event.start, event.end) for event, call, indeterminate in calls
        ]
        try:
            self._checker.observe_overlapping(history)
        except ViolationError as wrong:
            self._place = self._index(calls[wrong.place or 0][0])
            raise
        return history

    def _overlap(self) -> None:
        steps, self._burst = self._burst, []
        if not (rule := rule_of_overlap(self._context.suite, steps)):
            return
        lanes: dict[int, list[tuple[Event, Call]]] = {}
        chosen: list[Call] = []
        is_scheduled = any(step.stops is not None and not self._context.lacks(step) for step in steps)
        for step in steps:
            if is_scheduled or is_local(self._context, step):
                step = replace(step, process=0)
            call = self._overlapping_call(step, chosen)
            if call:
                chosen.append(call)
                lanes.setdefault(step.client, []).append((self._begin_event(step, call.params), call))
                if step.process:
                    self._prepare_second()
        if not lanes:
            return
        self._disturbance, self._pending = rule, "overlap"
        events = [[event for event, _ in lane] for lane in lanes.values()]
        try:
            if is_scheduled:
                self._schedule("switch", events)
            else:
                send_at_once(self._ask, events, self._clock)
        except CallError:
            # One call may have made another into one that no caller would make, of which nothing is demanded.
            if not self._checker.is_sendable_in_any_order(chosen):
                raise Inconclusive from None
            raise
        sent = [pair for lane in lanes.values() for pair in lane]
        judged = []
        for event, call in sent:
            self._place = self._index(event)
            judged.append((event, call, self._checker.validate(call, event.reply)))
        decided = [one for one in self._judge_together(judged) if not one.indeterminate]
        if rule == LINEARIZABLE and any(overlapping_writes(self._model, decided)):
            self.history.hits.append(LINEARIZABLE)
            self.history.counts["overlaps"] += 1
            self.history.counts["two_process_overlaps"] += len({event.step.process for event, _ in sent}) > 1

    def _schedule(self, mode: Mode, lanes: list[list[Event]]) -> None:
        self._clock, call_error = send_scheduled(self._ask, mode, lanes)
        events = [event for lane in lanes for event in lane]
        self.history.counts["schedules"] += any(event.ran and event.ran.halts for event in events)
        if call_error:
            self._place = self._index(next((event for event in events if event.reply is None), events[0]))
            raise call_error

    def _cut_at_stop(self, step: Step, call: Call) -> None:
        event = self._begin_event(step, call.params)
        self._schedule("cancel" if step.cancel else "kill", [[event]])
        is_cut = bool(event.ran and event.ran.halts)
        if is_cut:
            self._disturbance = CANCEL_SAFE if step.cancel else DURABLE
        if is_cut and not step.cancel:
            self._ask("kill", None, {}, 0)
        is_lost = is_cut and event.reply is None
        self._checker.observe(call, event.reply, is_lost or self._checker.validate(call, event.reply))
        if is_cut and step.cancel:
            self.history.counts["cancellations"] += 1
            self._unconfirmed.add(CANCEL_SAFE)
        elif is_cut:
            self._resume("kills")

    def _overlapping_call(self, step: Step, others: list[Call]) -> Call | None:
        plain = not step.times and self._interface.staging_params.isdisjoint(step.args)
        if (
            self._hold
            or not plain
            or belongs_to_first(self._context, step, self._settings())
            or self._context.lacks(step)
        ):
            return None
        call = self.resolve(step.call, step.args)
        if call is None or ("overlap", False) in self._context.avoided:
            return None
        return call if all(self._model.may_overlap(call, other) for other in others) else None

    def _kill(self, step: Step, call: Call | None) -> None:
        event = self._begin_event(step, call.params if call else {})
        self._disturbance = DURABLE
        hold, self._hold = self._hold, None
        early = self._ask("kill", call and call.method, event.params, step.kill_after_us or 0)
        if hold:
            self._checker.observe(hold.release, None, True)
        if call:
            event.reply = early[0] if early else None
            self._checker.observe(call, event.reply, not early or self._checker.validate(call, event.reply))
        self._resume("kills")

    def _resume(self, counted_as: str) -> None:
        self.history.counts[counted_as] += 1
        if self._has_written:
            self._unconfirmed.add(DURABLE)
        self._checker.detach()
        for setting in self._settings():
            reply = self._ask("call", 0, setting.method, setting.params)
            self._checker.validate(setting, reply)


def run_trace(context: RunContext, trace: Trace, audited: bool = False) -> History:
    """Runs a trace on a new store. With `audited`, it is read back after every step, so a fault shows at its cause."""
    return played(context, trace, audited).finish(audit=audited)


def played(context: RunContext, trace: Trace, audited: bool = False) -> Executor:
    """Returns a case that has taken the trace's steps, and can take more."""
    executor, model = Executor(context, trace.config), context.suite.model
    if audited:
        executor.audit(max((step.process for step in trace.steps), default=0))
    for step in trace.steps:
        executor.perform(step)
        if audited and not step.client:
            is_read_back = step.call not in model.writes and any(
                step.call == r.method for r in model.audit(executor.state)
            )
            if not is_read_back:
                executor.audit(step.process)
    return executor
