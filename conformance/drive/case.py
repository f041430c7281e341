"""One test case: takes steps on a new store, and has each reply judged.

A step that may not be sent, here and now, is skipped. So any subsequence of a trace can be run.
"""

from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from statecert.drive.bench import Bench
from statecert.drive.overlaps import send_at_once, send_scheduled
from statecert.drive.port import methods_in
from statecert.judge.checker import Checker, LostTrack, Wrong
from statecert.judge.history import Event, Failure, Outcome
from statecert.judge.linearizability import Operation, overlapping_writes
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE, RESPONSIVE, WELL_FORMED
from statecert.models.step import Call, Json, Violation
from statecert.models.trace import ENGINE_STEPS, KILL, RELEASE, REOPEN, SCRIBBLE, Step, Trace, rounds
from statecert.reports.trace_file import Exchange
from statecert.transports.link import Absent, Breakdown
from statecert.transports.scheduler.messages import Mode


class Case:
    def __init__(self, bench: Bench, config: Json) -> None:
        self.outcome = Outcome(config)
        self.is_over = False
        self.held: Call | None = None
        self._bench, self._model, self._port = bench, bench.suite.model, bench.port
        self._checker = Checker(bench.suite, self.outcome, bench.strict)
        self._interface = bench.suite.interface
        self._staging = self._interface.staging_params
        self._events, self._tape = self.outcome.events, self.outcome.tape
        self._clock = 0
        self._pending, self._place = "open", -1
        self._met_absence = False
        self._has_written = self._wrote_during_hold = self._awaits_durability = self._awaits_cancelled = False
        self._window: list[tuple[Event, Call, bool]] = []
        """A write that may be waiting for the held call, and the calls since. They are judged together."""
        self._burst: list[Step] = []
        self._has_second = False
        self._told_second: list[Call] = []
        self._disturbance: str | None = None
        """The rule to name for any failure from here on. The engine then checks that the disturbance matters."""
        try:
            self._ask("open", self._model.suite, config)
        except Breakdown as breakdown:
            self._end(breakdown)

    @property
    def state(self) -> Any:
        return self._checker.state

    def perform(self, step: Step) -> None:
        if self.is_over:
            self.outcome.unsent.append(step)
            return
        try:
            if step.client:
                self._burst.append(step)
                return
            if self._burst:
                self._overlap()
            self._take(step)
        except (Wrong, Breakdown, LostTrack) as problem:
            self._end(problem)

    def audit(self, process: int = 0) -> None:
        """Read the store back."""
        if self._burst:
            self._settle()
        if self.is_over:
            return
        bench, taken = self._bench, len(self._tape)
        try:
            for call in self._model.audit(self._checker.state):
                if process or bench.avoided or bench.absent:
                    self._take(Step(call.method, call.params, process=process))
                else:
                    self._send(Step(call.method, call.params), call)
        except (Wrong, Breakdown, LostTrack) as problem:
            self._end(problem)
        if not self.is_over and len(self._tape) > taken:
            self.outcome.hits += [DURABLE] * self._awaits_durability + [CANCEL_SAFE] * self._awaits_cancelled
            self._awaits_durability = self._awaits_cancelled = False

    def _settle(self) -> None:
        """Send the overlapping steps that were gathered."""
        if self._burst and not self.is_over:
            try:
                self._overlap()
            except (Wrong, Breakdown, LostTrack) as problem:
                self._end(problem)

    def finish(self, audit: bool = False) -> Outcome:
        self._settle()
        if self.held:
            self.perform(Step(RELEASE))
        if audit:
            self.audit()
        self._pending, self._place = "close", -1
        try:
            self._ask("close")
        except Breakdown as breakdown:
            if self.outcome.failure is None and not self._met_absence:
                self._end(breakdown)
        self.is_over = True
        return self.outcome

    def _end(self, problem: Exception) -> None:
        self.is_over = True
        place, breakdown = self._place, None
        if isinstance(problem, Wrong):
            violation = problem.violation
        elif isinstance(problem, Breakdown):
            breakdown = problem.with_traceback(None)
            violation = Violation(WELL_FORMED, "a result")
            if problem.kind == "hang":
                violation = Violation(self._model.silence_rule(self.state, Call(self._pending, {})), "a reply")
            elif problem.kind == "crash":
                violation = Violation(RESPONSIVE, "a reply")
        else:
            return
        failure = Failure(violation, None if place < 0 else place, (self._pending, self.held is not None), breakdown)
        if self._disturbance and not breakdown:
            failure = replace(failure, violation=replace(violation, rule=self._disturbance))
        self.outcome.failure = failure

    def _ask(self, action: str, *arguments: Any) -> Any:
        try:
            result = self._port.perform(action, *arguments)
        except Breakdown as breakdown:
            if isinstance(breakdown, Absent):
                breakdown = self._on_absence(breakdown, methods_in(action, arguments) or {self._pending})
            self._tape.append(Exchange(action, arguments, None, (breakdown.kind, breakdown.detail, breakdown.log)))
            raise breakdown from None
        self._tape.append(Exchange(action, arguments, result))
        return result

    def _on_absence(self, answer: Absent, methods: set[str]) -> Breakdown:
        """Ends the trace, accusing nobody, if a call may be absent: it may have done a part of its work first."""
        if methods & {"open", "close", KILL, SCRIBBLE}:
            return answer
        unproven = methods - self._bench.answered
        if not unproven:
            return Breakdown("error", f"{answer.detail}, though this call was answered before", answer.log)
        if len(unproven) == 1:
            self._bench.absent.update(unproven)
        self._met_absence = True
        self._events[:] = takewhile(lambda event: event.reply is not None, self._events)
        raise LostTrack

    def _begin_event(self, step: Step, params: Json) -> Event:
        clock = self._clock = self._clock + 2
        event = Event(step, params, clock, clock + 1)
        self._pending, self._place = step.call, len(self._events)
        self._events.append(event)
        return event

    def _take(self, step: Step) -> None:
        method, args, held = step.call, step.args, self.held
        if step.process and (self._belongs_to_first(step) or self._is_local(step) or self._second_may_be_stuck()):
            step = replace(step, process=0)
        is_cut_short = step.kill_after_us is not None or step.cancel
        special = step.process or is_cut_short or not self._staging.isdisjoint(args)
        if (special or method in ENGINE_STEPS or self._bench.absent) and method != RELEASE and self._bench.lacks(step):
            return
        if self._bench.avoided and (method, held is not None) in self._bench.avoided:
            return
        if is_cut_short and (step.times or "hold" in args or self._is_setting(step)):
            return
        if method in ENGINE_STEPS:
            self._take_own(step)
        elif step.times:
            self._repeat(step)
        elif held and (args.get("hold") or (self._wrote_during_hold and method in self._interface.waiting)):
            return
        elif (params := self._checker.resolve(method, args)) is not None:
            if not is_cut_short:
                self._send(step, Call(method, params))
            elif not held and (step.cancel or step.stops is not None):
                self._cut_at_stop(step, Call(method, params))
            elif not held:
                self._kill(step, Call(method, params))

    def _send(self, step: Step, call: Call) -> None:
        method, params = call.method, call.params
        event = self._begin_event(step, params)
        if step.process:
            self._prepare_second()
        if self.held and method in self._interface.waiting:
            self._wrote_during_hold = True
            early = self._ask("begin", step.process, method, params)
            event.reply, event.end = (early[0], event.end) if early else (None, 0)
            self._window.append((event, call, bool(early) and self._checker.validate(call, event.reply)))
            return
        reply = event.reply = self._ask("call", step.process, method, params)
        self._bench.answered.add(method)
        if self._window:
            self._window.append((event, call, self._checker.validate(call, reply)))
        elif not self._checker.judge(call, reply) and method in self._model.writes:
            self._note_write(call, reply.get("outcome"))

    def _note_write(self, call: Call, outcome: str | None) -> None:
        if outcome == "held" and call.params.get("hold"):
            self.held = call
            self.outcome.counts["held"] += 1
            self.outcome.counts[f"held:{call.method}"] += 1
        elif outcome != "refused":
            self._has_written = True
            if call.params.get("hold"):
                self.outcome.counts[f"ignored_hold:{call.method}"] += 1

    def _belongs_to_first(self, step: Step) -> bool:
        """Holds, handles and settings belong to one attachment."""
        if step.call in ENGINE_STEPS or "hold" in step.args or step.kill_after_us is not None or step.cancel:
            return True
        return not self._interface.handle_params.isdisjoint(step.args) or self._is_setting(step)

    def _is_local(self, step: Step) -> bool:
        traits = self._interface.calls.get(step.call)
        return traits is not None and traits.local

    def _second_may_be_stuck(self) -> bool:
        """It knows nothing of the hold. So it may read no further while its write waits, and attaching may wait too."""
        if self._window and self._window[0][0].step.process:
            return True
        return bool(self.held and self._interface.waiting and not self._has_second)

    def _is_setting(self, step: Step) -> bool:
        return any(step.call == setting.method for setting in self._model.reattach(self.state))

    def _settings(self) -> list[Call]:
        return [call for call in self._model.reattach(self.state) if call.method not in self._bench.absent]

    def _prepare_second(self) -> None:
        self._disturbance, self._has_second = LINEARIZABLE, True
        calls = self._settings()
        if calls != self._told_second:
            self._told_second = calls
            for setting in calls:
                self._checker.validate(setting, self._ask("call", 1, setting.method, setting.params))

    def _repeat(self, step: Step) -> None:
        if self.held or "hold" in step.args:
            return
        first = len(self._events)
        for args in rounds(step):
            params = self._checker.resolve(step.call, args)
            if params is not None:
                del self._events[first:]
                self._send(step, Call(step.call, params))

    def _take_own(self, step: Step) -> None:
        if step.call == RELEASE:
            if self.held:
                self._release(step, self.held)
        elif step.call == KILL:
            if not self._window:
                self._kill(step, None)
        elif not self.held:
            event = self._begin_event(step, {})
            self._disturbance = DURABLE if step.call == REOPEN else self._model.aliasing_rule
            event.reply = self._ask("call", 0, step.call, {})
            self._bench.answered.add(step.call)
            if step.call == REOPEN:
                self._resume("reopens")

    def _release(self, step: Step, held: Call) -> None:
        call = Call(RELEASE, {"method": held.method, "params": held.params})
        event = self._begin_event(step, {})
        self.held, self._wrote_during_hold = None, False
        reply = event.reply = self._ask("call", 0, RELEASE, {})
        self._bench.answered.add(RELEASE)
        if not self._window:
            self._checker.judge(call, reply)
            return
        window, self._window = [*self._window, (event, call, self._checker.validate(call, reply))], []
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
        history = [Operation(call, event.reply, evasive, event.start, event.end) for event, call, evasive in calls]
        try:
            self._checker.observe_overlapping(history)
        except Wrong as wrong:
            self._place = self._index(calls[wrong.place or 0][0])
            raise
        return history

    def _overlap(self) -> None:
        steps, self._burst = self._burst, []
        lanes: dict[int, list[tuple[Event, Call]]] = {}
        chosen: list[Call] = []
        is_scheduled = any(step.stops is not None and not self._bench.lacks(step) for step in steps)
        for step in steps:
            if is_scheduled or self._is_local(step):
                step = replace(step, process=0)
            call = self._overlapping_call(step, chosen)
            if call:
                chosen.append(call)
                lanes.setdefault(step.client, []).append((self._begin_event(step, call.params), call))
                if step.process:
                    self._prepare_second()
        if not lanes:
            return
        self._disturbance, self._pending = LINEARIZABLE, "overlap"
        events = [[event for event, _ in lane] for lane in lanes.values()]
        try:
            if is_scheduled:
                self._schedule("switch", events)
            else:
                send_at_once(self._ask, events, self._clock)
        except Breakdown:
            # One call may have made another into one that no caller would make, of which nothing is demanded.
            if not self._checker.is_sendable_in_any_order(chosen):
                raise LostTrack from None
            raise
        sent = [pair for lane in lanes.values() for pair in lane]
        judged = []
        for event, call in sent:
            self._place = self._index(event)
            judged.append((event, call, self._checker.validate(call, event.reply)))
        decided = [one for one in self._judge_together(judged) if not one.evasive]
        if any(overlapping_writes(self._model, decided)):
            self.outcome.hits.append(LINEARIZABLE)
            self.outcome.counts["overlaps"] += 1
            self.outcome.counts["two_process_overlaps"] += len({event.step.process for event, _ in sent}) > 1

    def _schedule(self, mode: Mode, lanes: list[list[Event]]) -> None:
        self._clock, breakdown = send_scheduled(self._ask, mode, lanes)
        events = [event for lane in lanes for event in lane]
        self.outcome.counts["schedules"] += any(event.ran and event.ran.halts for event in events)
        if breakdown:
            self._place = self._index(next((event for event in events if event.reply is None), events[0]))
            raise breakdown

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
        if step.cancel:
            self.outcome.counts["cancellations"] += is_cut
            # A write that never suspends cannot be cancelled half-way, which keeps the rule too.
            self._awaits_cancelled = is_cut or not (step.stops or (event.ran and event.ran.points))
        elif is_cut:
            self._resume("kills")

    def _overlapping_call(self, step: Step, others: list[Call]) -> Call | None:
        plain = not step.times and self._staging.isdisjoint(step.args)
        if self.held or not plain or self._belongs_to_first(step) or self._bench.lacks(step):
            return None
        params = self._checker.resolve(step.call, step.args)
        if params is None or ("overlap", False) in self._bench.avoided:
            return None
        call = Call(step.call, params)
        return call if all(self._model.may_overlap(call, other) for other in others) else None

    def _kill(self, step: Step, call: Call | None) -> None:
        event = self._begin_event(step, call.params if call else {})
        self._disturbance = DURABLE
        held, self.held, self._wrote_during_hold = self.held, None, False
        early = self._ask("kill", call and call.method, event.params, step.kill_after_us or 0)
        if held:
            self._checker.observe(Call(RELEASE, {"method": held.method, "params": held.params}), None, True)
        if call:
            event.reply = early[0] if early else None
            self._checker.observe(call, event.reply, not early or self._checker.validate(call, event.reply))
        self._resume("kills")

    def _resume(self, counted_as: str) -> None:
        self.outcome.counts[counted_as] += 1
        self._awaits_durability = self._has_written
        self._checker.detach()
        for setting in self._settings():
            reply = self._ask("call", 0, setting.method, setting.params)
            self._checker.validate(setting, reply)


def run_trace(bench: Bench, trace: Trace, audited: bool = False) -> Outcome:
    """With `audited`, the store is read back at the start and after every step, so a fault shows at its cause."""
    case = Case(bench, trace.config)
    if audited:
        case.audit(max((step.process for step in trace.steps), default=0))
    for step in trace.steps:
        case.perform(step)
        if audited and not step.client and not _is_read_back(bench, case, step):
            case.audit(step.process)
    return case.finish(audit=audited)


def _is_read_back(bench: Bench, case: Case, step: Step) -> bool:
    model = bench.suite.model
    return step.call not in model.writes and any(step.call == call.method for call in model.audit(case.state))
