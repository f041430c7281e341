"""Runs a source of steps on a new store, and has each reply judged.

A step that may not be sent, here and now, is skipped. So any subsequence of a trace can be run.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from statecert.drive.attribution import attributed
from statecert.drive.context import RunContext
from statecert.drive.faulty_calls import restart_if_cut_off
from statecert.drive.open_store import OpenStore
from statecert.drive.ops import op_of
from statecert.drive.ops.overlaps import send_burst
from statecert.judge.checker import Inconclusive, ViolationError
from statecert.judge.history import History
from statecert.models.step import Json
from statecert.models.trace import RELEASE, Step, Trace
from statecert.suite.releases import AcrossReleases
from statecert.transports.link import CallError
from statecert.transports.store_log import STORE_LOG

_ENDINGS = (ViolationError, CallError, Inconclusive)


class ReadBack(NamedTuple):
    """Stands for the reads with which the model would show the store."""

    process: int = 0


Steps = Iterator[Step | ReadBack]
Source = Callable[[OpenStore], Iterable[Step | ReadBack]]
"""Yields steps. Each is taken before the next is asked for, so a source can look at the model's state in between."""


def execute(context: RunContext, config: Json, source: Source, reads_back: bool = False) -> History:
    """Runs the source on a new store. With `reads_back`, the store is read once more before it is closed."""
    executor = Executor(context, config)
    for step in source(executor):
        if isinstance(step, Step):
            executor.perform(step)
        else:
            executor.read_back(step.process)
    history = executor.finish(reads_back)
    return attributed(context, history, run_trace) if isinstance(context.suite, AcrossReleases) else history


def run_trace(context: RunContext, trace: Trace, audited: bool = False) -> History:
    """Runs a fixed trace. With `audited`, the store is read back after every step, so a fault shows at its cause."""
    return execute(context, trace.config, partial(audited_steps, trace) if audited else lambda _: trace.steps, audited)


def audited_steps(trace: Trace, store: OpenStore) -> Steps:
    model = store.model
    yield ReadBack(max((step.process for step in trace.steps), default=0))
    for step in trace.steps:
        yield step
        if step.client:
            continue
        if step.call in model.writes or all(step.call != read.method for read in model.audit(store.state)):
            yield ReadBack(step.process)


class Executor(OpenStore):
    """Takes one step at a time. Only what is driven from outside, as Hypothesis's machines are, needs it directly."""

    def __init__(self, context: RunContext, config: Json) -> None:
        super().__init__(context, config)
        context.port.timing = context.timing
        self._log_position = STORE_LOG.position
        try:
            self.ask("open", self.model.suite, config)
        except CallError as error:
            self.end(error)

    def perform(self, step: Step) -> str | None:
        """Takes a step. Returns the reason if it is skipped."""
        if self.is_over:
            self.history.unsent.append(step)
            return "an earlier step has left the store in a state that the model cannot follow"
        op = op_of(step)
        try:
            if self.burst and not step.client:
                send_burst(self)
            return op.take(self)
        except _ENDINGS as problem:
            self.end(problem)
            return op.why_unavailable(self.context) if self.met_absence else None

    def read_back(self, process: int = 0) -> None:
        self.settle()
        taken = len(self.history.tape)
        for call in () if self.is_over else self.model.audit(self.state):
            self.perform(Step(call.method, call.params, process=process))
            if self.is_over:
                return
        if self.unconfirmed and len(self.history.tape) > taken and self.checker.is_specified:
            self.history.hits += sorted(self.unconfirmed)
            self.unconfirmed.clear()

    def settle(self) -> None:
        """Sends the overlapping steps that were gathered."""
        if self.burst and not self.is_over:
            try:
                send_burst(self)
            except _ENDINGS as problem:
                self.end(problem)

    def finish(self, reads_back: bool = False) -> History:
        """Releases a held call, closes the store and returns its history."""
        self.settle()
        if self.held:
            self.perform(Step(RELEASE))
        if reads_back:
            self.read_back()
        restart_if_cut_off(self)
        self.pending, self.place = "close", -1
        try:
            self.ask("close")
        except CallError as error:
            if self.history.failure is None and not self.met_absence:
                self.end(error)
        self.history.failure = self.history.failure or self.late_failure
        self.is_over = True
        if self.history.failure:
            self.history.log = STORE_LOG.since(self._log_position)
        return self.history
