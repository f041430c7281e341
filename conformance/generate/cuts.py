"""Writes cut short by the scheduler: killed before a line, or cancelled at an await."""

import math
from collections import Counter
from collections.abc import Generator, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from statecert.drive.bench import Bench
from statecert.generate.situations import Situation, Situations
from statecert.judge.history import Outcome
from statecert.models.trace import Step
from statecert.transports.scheduler.messages import LIKELY, UNLIKELY, Point

_WRITES_TO_KILL, _WRITES_TO_CANCEL = 12, 24
_WALKS = 2


class _Cut(NamedTuple):
    situation: Situation
    point: Point
    repeats: int
    """How many earlier writes of this method have the point too."""
    effects_left: int
    """Those of the write that are still to come."""


def line_kills(bench: Bench, situations: Situations, at_every_line: bool) -> Iterator[Outcome]:
    """Each costs a new process. So the lines that follow an effect come first, and the others only on request."""
    killing = Step("", kill_after_us=0)
    cuts = yield from _surveyed(bench, situations, killing, _WRITES_TO_KILL)
    # Where no effect can be seen, any line may have had one.
    at_every_line |= all(cut.point.promise < LIKELY for cut in cuts)
    # A write is likeliest to be torn just short of its last effect. Its first ones tend to be harmless preparations.
    for cut in sorted(cuts, key=lambda cut: (-cut.point.promise, cut.effects_left or math.inf)):
        if not cut.repeats and (at_every_line or cut.point.promise > UNLIKELY):
            yield _run(bench, cut.situation, killing, cut.point)


def cancellations(bench: Bench, situations: Situations) -> Iterator[Outcome]:
    cancelling = Step("", cancel=True)
    cuts = yield from _surveyed(bench, situations, cancelling, _WRITES_TO_CANCEL)
    for cut in sorted(cuts, key=lambda cut: (cut.repeats, cut.point.visit)):
        yield _run(bench, cut.situation, cancelling, cut.point)


def _surveyed(bench: Bench, situations: Situations, how: Step, count: int) -> Generator[Outcome, None, list[_Cut]]:
    writes, drawn = situations.directed_writes(), list[Situation]()
    for _ in range(_WALKS):
        outcome, some, _ = situations.walk()
        drawn += some[::-1]
        yield outcome
    # A local call also changes what its caller has in memory, of which the model cannot say how much is left.
    calls = bench.suite.interface.calls
    spared = {method for method, traits in calls.items() if traits.local or not bench.may_cut_short(method)}
    writes, drawn = ([write for write in some if write.calls[0].call not in spared] for some in (writes, drawn))
    methods = Counter(write.calls[0].call for write in writes)
    while drawn and len(writes) < count:
        writes.append(drawn.pop(min(range(len(drawn)), key=lambda at: methods[drawn[at].calls[0].call])))
        methods[writes[-1].calls[0].call] += 1
    cuts, seen = list[_Cut](), Counter[tuple[str, Point]]()
    for write in writes:
        outcome = _run(bench, write, how)
        yield outcome
        points = [point for event in outcome.events if event.ran and not outcome.failure for point in event.ran.points]
        effects_left = sum(point.promise == LIKELY for point in points)
        for point in points:
            effects_left -= point.promise == LIKELY
            cuts.append(_Cut(write, point, seen[write.calls[0].call, point], effects_left))
            seen[write.calls[0].call, point] += 1
    return cuts


def _run(bench: Bench, situation: Situation, how: Step, *points: Point) -> Outcome:
    (write,) = situation.calls
    stops = tuple(point.stop for point in points)
    return situation.run(bench, replace(how, call=write.call, args=write.args, stops=stops))
