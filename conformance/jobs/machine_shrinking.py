"""Shrinks a machine's failure with our own shrinker, in place of Hypothesis's.

Hypothesis shrinks the choices that steps are drawn from. Dropping a step changes what the later choices mean, so it
needs thousands of runs. Our shrinker works on the steps themselves, and needs a few dozen.
"""

import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import hypothesis
from hypothesis.control import current_build_context
from hypothesis.internal.conjecture import engine
from hypothesis.internal.conjecture.data import DataObserver
from hypothesis.internal.conjecture.engine import ConjectureRunner

from statecert.deadlines import Deadline
from statecert.diagnose.shrinker import Shrinker
from statecert.drive.context import RunContext
from statecert.drive.executor import Executor
from statecert.generate.plan import DEFAULT
from statecert.judge.history import Failure, History
from statecert.models.step import Violation
from statecert.models.trace import RELEASE, Step, Trace

INVARIANT = "invariant"
"""Stands for the rule in a failure of one of the user's invariants."""

Watch = Callable[[Executor], AbstractContextManager[Callable[[], bool]]]
"""Gives, while a store is open, a function that tells whether the failing invariant fails on it now."""


class Shrunk(NamedTuple):
    trace: Trace
    rule: str


_shortest: WeakKeyDictionary[Any, Shrunk | None] = WeakKeyDictionary()
"""For each run of Hypothesis that has had a failure: its shrunk steps, or None if Hypothesis shrinks it."""


def shrink_for_hypothesis(context: RunContext, history: History, watch: Watch | None = None) -> None:
    """Shrinks the first failure of Hypothesis's run, and ends its search. `shrunk_steps` then gives the result.

    Nothing is done if the settings ask for no shrinking, or if the store's calls alone do not bring the failure back.
    """
    runner = _runner()
    if runner is None or hypothesis.Phase.shrink not in runner.settings.phases or _test() in _shortest:
        return
    _shortest[_test()] = shrunk = _shrunk(context, history, watch)
    if shrunk:
        phases = set(runner.settings.phases) - {hypothesis.Phase.shrink, hypothesis.Phase.explain}
        runner.settings = hypothesis.settings(runner.settings, phases=phases, report_multiple_bugs=False)


def leave_to_hypothesis() -> None:
    """Notes a failure that may depend on the user's own rules, which only Hypothesis can shrink."""
    if hypothesis.currently_in_test_context():
        _shortest.setdefault(_test(), None)


def shrunk_steps() -> Shrunk | None:
    """Returns the steps to take in place of the drawn ones, when Hypothesis runs its failure once more to print it."""
    is_final = hypothesis.currently_in_test_context() and current_build_context().is_final
    shrunk = _shortest.get(_test()) if is_final else None
    if shrunk:
        # Hypothesis would call the test flaky, since this run draws no steps.
        current_build_context().data.observer = DataObserver()
    return shrunk


def _shrunk(context: RunContext, history: History, watch: Watch | None) -> Shrunk | None:
    """Returns few steps on which a machine fails. They lack the reads that a machine makes by itself."""
    run, deadline = partial(_run, watch=watch), Deadline(DEFAULT.minimising_seconds)
    first = history if history.failure else run(context, history.trace)
    if first.failure is None:
        return None
    quick = context.with_timing(short_timeout=first.failure.is_silence)
    trace = Shrinker(quick, first, 1, deadline, run).shrink().trace

    def rule_broken_by(steps: tuple[Step, ...], context: RunContext = quick) -> str | None:
        failure = run(context, Trace(trace.config, steps), reads_back=True).failure
        return failure.rule if failure else None

    steps, rule = trace.steps, rule_broken_by(trace.steps, context)
    if rule is None or (watch and rule != INVARIANT):
        return None
    for place in reversed(range(len(steps))):
        fewer = steps[:place] + steps[place + 1 :]
        # A pasted hold should show where it is released.
        is_kept = steps[place].call == RELEASE and not watch
        if not is_kept and not deadline.has_passed and rule_broken_by(fewer) == rule:
            steps = fewer
    return Shrunk(Trace(trace.config, steps), rule)


def _run(context: RunContext, trace: Trace, watch: Watch | None, reads_back: bool = False) -> History:
    """Runs a trace as a machine would, with its invariants. Only with `reads_back` does it read as a machine does."""
    executor, has_failed = Executor(context, trace.config), False
    with watch(executor) if watch else nullcontext(lambda: False) as invariant_fails:
        for step in (None, *trace.steps):
            if step:
                executor.perform(step)
            if reads_back and (step is None or step.call == RELEASE or step.call in executor.model.writes):
                executor.read_back()
            if has_failed := not executor.is_over and invariant_fails():
                break
    history = executor.finish(reads_back)
    if has_failed:
        history.failure = Failure(Violation(INVARIANT, ""), None, ("", False))
    return history


def _test() -> Any:
    return current_build_context().wrapped_test


def _runner() -> ConjectureRunner | None:
    """Finds the search that is running this example. Hypothesis has no public way to tell it that shrinking is done."""
    if not hypothesis.currently_in_test_context() or current_build_context().is_final:
        return None
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_globals is vars(engine))
    owners = (frame.f_locals.get("self") for frame in frames)
    return next((owner for owner in owners if isinstance(owner, ConjectureRunner)), None)
