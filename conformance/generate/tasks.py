"""A given trace as a task for the pool."""

from functools import partial

from statecert.drive.accidents import retried
from statecert.drive.bench import Bench
from statecert.drive.case import played, run_trace
from statecert.drive.lookahead import Task
from statecert.generate.aftermath import follow_cut
from statecert.judge.history import Outcome
from statecert.models.trace import Step, Trace

_LONG_CALLS = 200


def running(trace: Trace, audited: bool = False) -> Task[Outcome]:
    return lambda bench: retried(partial(run_trace, bench, trace, audited))


def read_at_the_end(trace: Trace) -> Task[Outcome]:
    """For a trace that has its own reads."""
    return lambda bench: retried(lambda: played(bench, trace).finish(audit=True))


def followed(trace: Trace, cut: Step, turn: int = 0) -> Task[Outcome]:
    """Returns the task for a trace that ends by cutting this write short. Other writes then follow."""

    def run(bench: Bench) -> Outcome:
        case = played(bench, trace, audited=True)
        follow_cut(bench, case, cut, turn=turn)
        return case.finish()

    return lambda bench: retried(partial(run, bench))


def directed(trace: Trace) -> Task[Outcome]:
    """For a trace that matters more than speed does."""

    def run(bench: Bench) -> Outcome:
        bench.port.careful = True
        outcome = running(trace, audited=True)(bench)
        bench.port.careful = False
        return outcome

    return run


def is_long(trace: Trace) -> bool:
    """Then it would hold up the end of a job, unless it is among the first to start."""
    return sum(step.times or 1 for step in trace.steps) > _LONG_CALLS
