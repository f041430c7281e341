"""A given trace as a task for the pool."""

from functools import partial

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import execute, run_trace
from statecert.drive.pool import Task
from statecert.judge.history import History
from statecert.models.trace import Trace


def running(trace: Trace, audited: bool = False) -> Task[History]:
    return lambda context: retried(partial(run_trace, context, trace, audited))


def read_at_the_end(trace: Trace) -> Task[History]:
    """Returns a task that reads the store back only at the end of the trace."""
    return lambda context: retried(partial(execute, context, trace.config, lambda _: trace.steps, reads_back=True))


def directed(trace: Trace) -> Task[History]:
    """Returns a task that reads the store back after every step, and is patient with calls that wait."""
    return lambda context: running(trace, audited=True)(context.with_timing(long_settle=True))


def if_offered(scenario: Trace) -> Task[History | None]:
    """Returns a directed task, which opens no store if the scenario needs an optional call that the target lacks."""

    def run(context: RunContext) -> History | None:
        is_offered = (context.absent & context.suite.optional).isdisjoint(step.call for step in scenario.steps)
        return directed(scenario)(context) if is_offered else None

    return run


def whole_trace(history: History) -> Trace:
    """Returns the history's trace, with the steps that its failure left unsent."""
    return Trace(history.config, (*history.trace.steps, *history.unsent))
