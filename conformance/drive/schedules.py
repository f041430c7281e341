"""The schedules of one trace: where its calls can be stopped, and the trace with other stops."""

import random
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.ops import op_of
from statecert.judge.history import History
from statecert.models.trace import Step, Stop, Trace
from statecert.transports.scheduler.messages import LIKELY, UNLIKELY, Point

_SAMPLES = 300


def sampled_stops(points: Sequence[Sequence[Point]], switches: int, rng: random.Random) -> list[tuple[Stop, ...]]:
    """Returns random stops for each call, which together make that many switches from one call to the next."""
    stops = []
    for place, own in enumerate(points):
        count = len(range(place, switches, len(points))) if own else 0
        chosen = rng.choices(range(len(own)), [1 + 3 * point.priority for point in own], k=count) if count else []
        stops.append(tuple(own[at].stop for at in sorted(set(chosen))))
    return stops


def other_schedules(context: RunContext, trace: Trace) -> Iterator[History]:
    """Runs the trace with its last overlap, kill or cancellation at each point in turn, the likeliest first.

    Then, if it is an overlap that does not stand for a hold, with two or three switches.
    """
    steps = trace.steps
    end = max((at + 1 for at, step in enumerate(steps) if _is_schedulable(step)), default=0)
    if not end or op_of(replace(steps[end - 1], stops=(), process=0)).lacks(context):
        return
    start = end - 1
    while start and steps[start].client and steps[start - 1].client:
        start -= 1
    surveys: list[tuple[list[Step], list[list[Point]]]] = []
    is_hold = steps[start].as_hold
    for order in [list(steps[start:end])] if is_hold else _orders(steps[start:end]):
        survey = run_trace(context, _with(trace, start, order, {}))
        yield survey
        ran = [event.ran for event in survey.events if event.ran][-len(order) :]
        if len(ran) == len(order):
            surveys.append((order, [one.points for one in ran]))
    singles = [
        (order, place, point)
        for order, points in surveys
        for place, step in enumerate(order)
        for point in points[place]
        if step.client == order[0].client
    ]
    if steps[start].kill_after_us is not None and any(point.priority == LIKELY for *_, point in singles):
        # Each kill costs a new process, and one that follows no effect leaves the same as the one before.
        singles = [single for single in singles if single[2].priority > UNLIKELY]
    for order, place, point in sorted(singles, key=lambda single: -single[2].priority):
        yield run_trace(context, _with(trace, start, order, {place: (point.stop,)}))
    rng = random.Random(0)
    for _ in range(_SAMPLES if singles and end - start > 1 and not is_hold else 0):
        order, points = rng.choice(surveys)
        stops = sampled_stops(points, max(rng.choice((2, 3)), len(order)), rng)
        yield run_trace(context, _with(trace, start, order, dict(enumerate(stops))))


def _is_schedulable(step: Step) -> bool:
    return bool(step.client or step.is_cut_short)


def _orders(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Yields the steps once for each client, with that client going first."""
    clients = list(dict.fromkeys(step.client for step in steps))
    for first in range(len(clients)):
        yield [step for client in clients[first:] + clients[:first] for step in steps if step.client == client]


def _with(trace: Trace, start: int, order: Sequence[Step], stops: Mapping[int, tuple[Stop, ...]]) -> Trace:
    scheduled = (
        replace(step, process=0, stops=stops.get(place, ()), kill_after_us=step.kill_after_us and 0)
        for place, step in enumerate(order)
    )
    return Trace(trace.config, (*trace.steps[:start], *scheduled, *trace.steps[start + len(order) :]))
