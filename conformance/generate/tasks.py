"""A given trace as a task for the pool."""

from functools import partial

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import played, run_trace
from statecert.drive.lookahead import Task
from statecert.generate.aftermath import follow_cut
from statecert.judge.history import History
from statecert.models.trace import Step, Trace

_LONG_CALLS = 200


def running(trace: Trace, audited: bool = False) -> Task[History]:
    return lambda context: retried(partial(run_trace, context, trace, audited))


def read_at_the_end(trace: Trace) -> Task[History]:
    """For a trace that has its own reads."""
    return lambda context: retried(lambda: played(context, trace).finish(audit=True))


def followed(trace: Trace, cut: Step, turn: int = 0) -> Task[History]:
    """Returns the task for a trace that ends by cutting this write short. Other writes then follow."""

    def run(context: RunContext) -> History:
        executor = played(context, trace, audited=True)
        follow_cut(context, executor, cut, turn=turn)
        return executor.finish()

    return lambda context: retried(partial(run, context))


def directed(trace: Trace) -> Task[History]:
    """For a trace that matters more than speed does."""

    def run(context: RunContext) -> History:
        context.port.long_settle = True
        history = running(trace, audited=True)(context)
        context.port.long_settle = False
        return history

    return run


def is_long(trace: Trace) -> bool:
    """Then it would hold up the end of a job, unless it is among the first to start."""
    return sum(step.times or 1 for step in trace.steps) > _LONG_CALLS
