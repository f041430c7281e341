"""Takes restarts, overlap and needless luck out of a failing trace, to see whether they matter."""

import itertools
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.ops import op_of
from statecert.judge.history import Failure, History
from statecert.models.rules import DURABLE, LINEARIZABLE
from statecert.models.step import Json
from statecert.models.trace import ENGINE_STEPS, KILL, Step, Trace

_RACE_TRIES = 40
_MOST_PERMUTED = 4


def is_disturbing(step: Step) -> bool:
    return bool(step.process) or op_of(step).disturbs


def is_down_to_luck(trace: Trace) -> bool:
    return any(op_of(step).is_timed for step in trace.steps)


def is_scheduled(trace: Trace) -> bool:
    """Tells whether the trace has an overlap, a kill or a cancellation, and the scheduler decides them all."""
    bursts = (
        list(steps) for overlaps, steps in itertools.groupby(trace.steps, lambda step: bool(step.client)) if overlaps
    )
    cuts = ([step] for step in trace.steps if step.is_cut_short)
    decided = [any(step.stops is not None for step in steps) for steps in (*bursts, *cuts)]
    return bool(decided) and all(decided)


def sequential(history: History) -> Trace:
    """Returns the trace with one client, one process and no restart. Overlapping calls go in the order they ended."""
    events = sorted(history.events, key=lambda event: event.end if event.step.client else event.start)
    return _undisturbed(history.config, (event.step for event in events))


def sequential_orders(history: History) -> Iterator[Trace]:
    """Yields `sequential`, and then the other orders of the calls that overlapped, if they are few."""
    yield sequential(history)
    steps = list(history.trace.steps)
    places = [place for place, step in enumerate(steps) if step.client]
    if 1 < len(places) <= _MOST_PERMUTED:
        for order in itertools.permutations([steps[place] for place in places]):
            moved = dict(zip(places, order, strict=True))
            yield _undisturbed(history.config, (moved.get(place, step) for place, step in enumerate(steps)))


def _undisturbed(config: Json, steps: Iterable[Step]) -> Trace:
    return Trace(config, tuple(plain for step in steps for plain in op_of(step).undisturbed()))


def with_less_luck(context: RunContext, history: History, failure: Failure) -> History:
    """Returns a run that breaks the same rule and depends less on timing, or else this one."""
    if failure.is_silence or failure.rule not in (DURABLE, LINEARIZABLE) or is_scheduled(history.trace):
        return history
    if failure.rule == DURABLE:
        plainer, tries = _with_kills_between_calls(history.trace), 1
    else:
        plainer, tries = _with_only_the_last_overlap(context, history), _RACE_TRIES
    for _ in range(tries if plainer != history.trace else 0):
        again = run_trace(context, plainer)
        if again.failure and again.failure.rule == failure.rule and not again.failure.is_silence:
            return again
    return history


def _with_kills_between_calls(trace: Trace) -> Trace:
    steps: list[Step] = []
    for step in trace.steps:
        steps += [step] if step.kill_after_us is None else [replace(step, kill_after_us=None, stops=None), Step(KILL)]
    return Trace(trace.config, tuple(steps))


def _with_only_the_last_overlap(context: RunContext, history: History) -> Trace:
    """Returns the last overlap, after the earlier writes one by one in the order in which they ended."""
    events = history.events
    starts = (at for at, event in enumerate(events) if event.step.client and not (at and events[at - 1].step.client))
    start = max(starts, default=0)
    earlier = sorted(events[:start], key=lambda event: event.end if event.step.client else event.start)
    kept = context.suite.model.writes | ENGINE_STEPS
    lead_up = (replace(event.step, client=0) for event in earlier if event.step.call in kept)
    return Trace(history.config, (*lead_up, *(event.step for event in events[start:])))
