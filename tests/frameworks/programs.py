"""Running only a suite's programs on a store, and recording what the store is sent."""

from contextlib import contextmanager

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.jobs.resolving import resolve_target
from statecert.models.trace import Step, Trace
from statecert.suite.catalogue import Catalogue
from statecert.suite.programs import RESUME, RUN, START


@contextmanager
def context_on(factory, level="core", claims=()):
    """`factory` is a function at the top of a module, or a target such as `agents:SQLiteSession`."""
    target, suites = factory if isinstance(factory, str) else f"{factory.__module__}:{factory.__name__}", Catalogue()
    with LivePort(replace(resolve_target(target, suites=suites, claims=claims), is_disposable=True), 60) as port:
        ((name, capabilities),) = port.hello.suites.items()
        yield RunContext(suites[name], port, level == "strict", frozenset(capabilities))


def programs_of(context, seeds=(1,), directed=True):
    """The directed programs, and as many random ones for each seed as a default run has."""
    programs = context.suite.programs
    fixed = [*programs.directed, *programs.resumable] if directed else []
    drawn = [programs.drawn(f"{seed}:{n}", context.strict) for seed in seeds for n in range(programs.random)]
    return [one for one in fixed if programs.program.admits(one, context.strict)] + drawn


def run_programs(factory, seeds=(1,), directed=True, level="core"):
    """Yields the history of each program. With `seeds=()`, only the directed ones run."""
    with context_on(factory, level) as context:
        for program in programs_of(context, seeds, directed):
            yield run_trace(context, Trace({}, (Step(RUN, {"program": program}),)))


def resume_programs(factory):
    """Yields a history for each write of each resumable program: it is stopped there, and resumed with no restart."""
    with context_on(factory) as context:
        for program in context.suite.programs.resumable:
            whole = run_trace(context, Trace({}, (Step(RUN, {"program": program}),)))
            for writes in range(1, comparison_in(whole)["writes"] + 1):
                yield run_trace(context, Trace({}, (Step(START, {"program": program, "writes": writes}), Step(RESUME))))


def comparison_in(history):
    """The reply to its program: `expected`, `observed`, `error`, `framework_faults` and `writes`."""
    return history.events[-1].reply["value"]
