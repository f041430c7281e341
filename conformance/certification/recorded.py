"""Running a history with no generator: each recorded call is taken as a step, and so is judged as it was live."""

from collections.abc import Collection, Iterator
from itertools import takewhile, tee

from msgspec.structs import replace

from statecert.certification.verdict import Refusal
from statecert.drive.context import RunContext
from statecert.drive.executor import Executor
from statecert.drive.ops.calls import is_a_setting
from statecert.drive.port import Playback
from statecert.judge.checker import ViolationError
from statecert.judge.history import History
from statecert.models.step import Call, Json
from statecert.models.trace import KILL, Step
from statecert.reports.trace_file import Exchange
from statecert.suite.model import DeclaredModel


class _RecordedExecutor(Executor):
    broken: str | None = None
    """The rule as the model names it. After a restart or an overlap, a failure is named for that."""

    def follow(self, entry: Exchange) -> None:
        taken, calls = len(self.history.tape), self.context.suite.interface.calls
        for step in _steps_of(entry):
            if step.process and is_a_setting(self, step):
                self.prepare_second_process()
            elif step.call in calls and self.checker.is_specified:
                self.perform(replace(step, args=self.model.unresolved(self.state, Call(step.call, step.args))))
            else:
                self.perform(step)
        self.settle()
        # The executor skips what is never sent. Closing it then shows where the history parts from it.
        self.is_over |= len(self.history.tape) == taken
        is_read = entry.action == "call" and entry.arguments[1] in calls.keys() - self.model.writes
        if is_read:
            self.history.hits += self.unconfirmed
            self.unconfirmed.clear()

    def resolve(self, method: str, args: Json) -> Call | None:
        """Also allows a read that some world forbids, since plans 1 and 2 chose their read-backs in one world."""
        if not self.checker.is_specified:
            # The model has come to demand nothing here, where that of the history's plan went on.
            return Call(method, args)
        if method in self.model.writes:
            return super().resolve(method, args)
        params = self.model.resolve(self.state, method, args)
        if params is None and self.disturbance and isinstance(self.model, DeclaredModel):
            params = args
        return None if params is None else Call(method, params)

    def pass_over(self, entries: Iterator[Exchange]) -> None:
        """Takes the rest of a trace unjudged, since a model has no state to go on from after a violation."""
        self.history.failure = None
        self.history.counts[f"later:{self.broken}"] += 1
        for entry in entries:
            self.ask(entry.action, *entry.arguments)

    def end(self, problem: Exception) -> None:
        self.broken = problem.violation.rule if isinstance(problem, ViolationError) else None
        super().end(problem)


def recorded_histories(context: RunContext, port: Playback, later_rules: Collection[str]) -> Iterator[History]:
    """Judges and yields each recorded trace. It may break `later_rules`, which its plan did not have."""
    ahead, port.tape = tee(port.tape)
    # One step can take several entries, as a kill takes the settings that follow it.
    entries = (entry for number, entry in enumerate(ahead, 1) if number > port.played)
    for opening in entries:
        executor = _RecordedExecutor(context, opening.arguments[-1])
        calls = takewhile(lambda entry: entry.action != "close", entries)
        for entry in calls:
            executor.follow(entry)
            if executor.broken in later_rules:
                executor.pass_over(calls)
            elif executor.is_over:
                break
        history = executor.finish()
        if fault := context.suite.fault_in(history.trace, explain=True):
            raise Refusal(f"has a trace that the harness never sends, before entry {port.played}: {fault}")
        yield history


def _steps_of(entry: Exchange) -> list[Step]:
    match entry.action, entry.arguments:
        case "call" | "begin", (process, method, params):
            return [Step(method, params, process=process)]
        case "kill", (method, params, microseconds):
            return [Step(method or KILL, params, kill_after_us=microseconds)]
        case "overlap", (lanes,):
            return [
                Step(method, params, client=client, process=process)
                for client, lane in enumerate(lanes, 1)
                for process, method, params in lane
            ]
    return []
