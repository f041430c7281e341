"""Shrinks a machine's failure with our own shrinker, in place of Hypothesis's.

Hypothesis shrinks the choices that steps are drawn from. Dropping a step changes what the later choices mean, so it
needs thousands of runs. Our shrinker works on the steps themselves, and needs a few dozen.
"""

import traceback
from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import hypothesis
from hypothesis.control import current_build_context
from hypothesis.internal.conjecture import engine
from hypothesis.internal.conjecture.data import DataObserver
from hypothesis.internal.conjecture.engine import ConjectureRunner

from statecert.deadlines import Deadline
from statecert.diagnose.shrinker import Shrinker
from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack, Steps, execute
from statecert.drive.open_store import OpenStore
from statecert.generate.plan import DEFAULT
from statecert.judge.history import Failure, History
from statecert.models.trace import RELEASE, Step, Trace

_shortest: WeakKeyDictionary[Any, Trace | None] = WeakKeyDictionary()
"""For each run of Hypothesis that has had a failure: its shrunk steps, or None if Hypothesis shrinks it."""


def shrink_for_hypothesis(context: RunContext, history: History, failure: Failure) -> None:
    """Shrinks the first failure of Hypothesis's run, and ends its search. `shrunk_steps` then gives the result.

    Nothing is done if the settings ask for no shrinking, or if the store's calls alone do not bring the failure back.
    """
    runner = _runner()
    if runner is None or hypothesis.Phase.shrink not in runner.settings.phases or _test() in _shortest:
        return
    _shortest[_test()] = trace = _shrunk(context, history, failure)
    if trace:
        phases = set(runner.settings.phases) - {hypothesis.Phase.shrink, hypothesis.Phase.explain}
        runner.settings = hypothesis.settings(runner.settings, phases=phases, report_multiple_bugs=False)


def leave_to_hypothesis() -> None:
    """Notes a failure in the user's own code, which only Hypothesis can shrink."""
    if hypothesis.currently_in_test_context():
        _shortest.setdefault(_test(), None)


def shrunk_steps() -> Trace | None:
    """Returns the steps to take in place of the drawn ones, when Hypothesis runs its failure once more to print it."""
    is_final = hypothesis.currently_in_test_context() and current_build_context().is_final
    trace = _shortest.get(_test()) if is_final else None
    if trace:
        # Hypothesis would call the test flaky, since this run draws no steps.
        current_build_context().data.observer = DataObserver()
    return trace


def _shrunk(context: RunContext, history: History, failure: Failure) -> Trace | None:
    """Returns few steps on which a machine fails. They lack the reads that a machine makes by itself."""
    quick = context.with_timing(short_timeout=failure.is_silence)
    deadline = Deadline(DEFAULT.minimising_seconds)
    trace = Shrinker(quick, history, 1, deadline).shrink().trace

    def rule_broken_by(steps: Sequence[Step], context: RunContext = quick) -> str | None:
        again = execute(context, trace.config, partial(_as_a_machine, steps), reads_back=True)
        return again.failure and again.failure.rule

    steps = trace.steps
    if (rule := rule_broken_by(steps, context)) is None:
        return None
    for place in reversed(range(len(steps))):
        fewer = steps[:place] + steps[place + 1 :]
        # A pasted hold should show where it is released.
        if steps[place].call != RELEASE and not deadline.has_passed and rule_broken_by(fewer) == rule:
            steps = fewer
    return Trace(trace.config, steps)


def _as_a_machine(steps: Sequence[Step], store: OpenStore) -> Steps:
    yield ReadBack()
    for step in steps:
        yield step
        if step.call == RELEASE or step.call in store.model.writes:
            yield ReadBack()


def _test() -> Any:
    return current_build_context().wrapped_test


def _runner() -> ConjectureRunner | None:
    """Finds the search that is running this example. Hypothesis has no public way to tell it that shrinking is done."""
    if not hypothesis.currently_in_test_context() or current_build_context().is_final:
        return None
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_globals is vars(engine))
    owners = (frame.f_locals.get("self") for frame in frames)
    return next((owner for owner in owners if isinstance(owner, ConjectureRunner)), None)
