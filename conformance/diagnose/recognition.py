"""Tells in a few runs whether a failure is one that was seen before, so that no bug is minimised twice.

A like symptom only makes a variant a suspect. The failure is the variant's once its own trace, cut down to the
variant's size, still fails in that way.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.bugs import Bugs, Sighting
from statecert.diagnose.shrinker import Shrinker
from statecert.diagnose.signatures import is_in_proportion, signature_of
from statecert.diagnose.values import Value, vocabulary_of
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.judge.history import Failure, History
from statecert.models.trace import Step, Trace
from statecert.reports.signature import MANY, ODD, Signature, Variant

_MOST_TRIED = 3
"""Of the suspects. The shrinker then looks for all of them at once."""


def recognised(
    context: RunContext, history: History, suspects: Sequence[Sighting], deadline: Deadline
) -> Sighting | History:
    """Returns the suspect that the failure is, or else the shortest failing run that was found."""

    def match(run: History) -> Sighting | None:
        if not (failure := run.failure):
            return None
        fitting = [one for one in suspects if failure.rule == one.named and _is_as_small(context, run, one.variant)]
        fitting = [one for one in fitting if not one.bug.is_deeper_than(run.trace.steps, context.suite.model.writes)]
        signature = signature_of(context, run, failure) if fitting else Signature()
        return next((one for one in fitting if one.variant.signature.covers(signature)), None)

    if found := match(history):
        return found
    tried = [history.trace]
    for trace in _shortcuts(context, history.trace, [one.variant for one in suspects]):
        if trace not in tried and not context.suite.fault_in(trace):
            tried.append(trace)
            if found := match(run := run_trace(context, trace)):
                return found
            if run.failure and history.failure and _is_the_same_failure(run.failure, history.failure):
                history = run
                break
    shortest = Shrinker(context, history, 1, deadline, until=lambda run: match(run) is not None).shrink()
    return match(shortest) or shortest


def same_race(context: RunContext, history: History, signature: Signature, bugs: Bugs) -> Sighting | None:
    """Returns a race of the same call whose window this one shares: either trace fails at the other's line too."""
    rivals = [one for one in bugs.sightings() if one.variant.signature.lines and one.bug.is_settled]
    for sighting in [one for one in rivals if one.variant.signature.paused == signature.paused][:_MOST_TRIED]:
        ours, theirs = history.trace, sighting.variant.trace
        for trace in (_with_the_stops_of(theirs, ours), _with_the_stops_of(ours, theirs)):
            run = run_trace(context, trace)
            if run.failure and signature_of(context, run, run.failure).paused == signature.paused:
                return sighting
    return None


def _is_as_small(context: RunContext, history: History, variant: Variant) -> bool:
    if MANY in variant.signature.needs:
        return True
    return len(history.events) <= len(variant.steps) and is_in_proportion(context, history.trace, variant.trace)


def _is_the_same_failure(first: Failure, second: Failure) -> bool:
    return (first.rule, first.pending, bool(first.call_error)) == (second.rule, second.pending, bool(second.call_error))


def _shortcuts(context: RunContext, trace: Trace, variants: Sequence[Variant]) -> Iterator[Trace]:
    """Yields the trace's last calls of each variant's kinds, and then all of it, without odd values that none needs."""
    vocabulary = vocabulary_of(context.suite, context.capabilities)
    needs = {need for variant in variants for need in variant.signature.needs}

    def is_needed(value: Value) -> bool:
        return ODD + value.field in needs or not needs.isdisjoint(vocabulary.traits_of(value))

    shapes = dict.fromkeys(tuple(step.call for step in variant.steps) for variant in variants)
    for wanted in map(list, sorted(shapes, key=len)[:_MOST_TRIED]):
        kept: list[Step] = []
        for step in reversed(trace.steps):
            if step.call in wanted[-1:]:
                wanted.pop()
                kept.insert(0, step)
        if not wanted:
            yield vocabulary.tamed(Trace(trace.config, tuple(kept)), is_needed)
    yield vocabulary.tamed(trace, is_needed)


def _with_the_stops_of(other: Trace, trace: Trace) -> Trace:
    stops = {step.call: step.stops for step in other.steps if step.client and step.stops}
    steps = (replace(step, stops=stops.get(step.call, ())) if step.stops else step for step in trace.steps)
    return Trace(trace.config, tuple(steps))
