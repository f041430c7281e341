"""A suite's scenarios again, with restarts or a second process. What held without them must hold with them."""

import itertools
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from statecert.engine.outcome import Outcome
from statecert.engine.suite import Suite
from statecert.models.step import Json
from statecert.models.trace import KILL, RELEASE, REOPEN, SCRIBBLE, Step, Trace

_INTERRUPTIONS = (REOPEN, KILL, SCRIBBLE)
_MOST_PERMUTED = 4


def with_reopens(trace: Trace) -> Trace:
    return Trace(trace.config, tuple(one for step in trace.steps for one in (step, Step(REOPEN))))


def with_a_last_reopen(trace: Trace) -> Trace:
    return Trace(trace.config, (*trace.steps, Step(REOPEN)))


def with_a_kill(suite: Suite, trace: Trace) -> Iterator[Trace]:
    """The kill comes before the last write, since that is where a scenario asks what the store remembers."""
    writes = [place for place, step in enumerate(trace.steps) if step.call in suite.model.writes]
    if len(writes) > 1 and not any(step.call == RELEASE for step in trace.steps):
        yield Trace(trace.config, (*trace.steps[: writes[-1]], Step(KILL), *trace.steps[writes[-1] :]))


def with_a_kill_in_a_hold(scenarios: Iterable[Trace]) -> list[Trace]:
    """For each method that can be held: its first hold, a kill, and the same call again."""
    by_method: dict[str, Trace] = {}
    for trace in scenarios:
        place = next((place for place, step in enumerate(trace.steps) if step.args.get("hold")), None)
        if place is not None:
            held = trace.steps[place]
            steps = (*trace.steps[: place + 1], Step(KILL), unheld(held))
            by_method.setdefault(held.call, Trace(trace.config, steps))
    return list(by_method.values())


def unheld(step: Step) -> Step:
    return replace(step, args={name: value for name, value in step.args.items() if name != "hold"})


def with_a_second_process(trace: Trace) -> Iterator[Trace]:
    """Every other step goes through it, and then the rest."""
    for parity in (0, 1):
        yield Trace(
            trace.config, tuple(replace(s, process=(place + parity) % 2) for place, s in enumerate(trace.steps))
        )


def is_disturbing(step: Step) -> bool:
    return bool(step.call in _INTERRUPTIONS or step.client or step.process or step.kill_after_us is not None)


def calmed(outcome: Outcome) -> Trace:
    """The trace with one client, one process and no restart. Calls that overlapped go in the order they ended."""
    events = sorted(outcome.events, key=lambda event: event.end if event.step.client else event.start)
    return _calm(outcome.config, (event.step for event in events))


def calmed_in_each_order(outcome: Outcome) -> Iterator[Trace]:
    """As `calmed`, and then with the calls that overlapped in other orders, if they are few."""
    yield calmed(outcome)
    steps = list(outcome.trace.steps)
    places = [place for place, step in enumerate(steps) if step.client]
    if 1 < len(places) <= _MOST_PERMUTED:
        for order in itertools.permutations([steps[place] for place in places]):
            moved = dict(zip(places, order, strict=True))
            yield _calm(outcome.config, (moved.get(place, step) for place, step in enumerate(steps)))


def _calm(config: Json, steps: Iterable[Step]) -> Trace:
    kept = (step for step in steps if step.call not in _INTERRUPTIONS)
    return Trace(config, tuple(replace(step, client=0, process=0, kill_after_us=None) for step in kept))
