"""Writes cut short by the scheduler: killed before a line, or cancelled at an await."""

import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from statecert.drive.bench import Bench
from statecert.generate.aftermath import follow_cut
from statecert.generate.situations import Situation, Situations
from statecert.judge.history import Outcome
from statecert.models.rules import CANCEL_SAFE
from statecert.models.trace import Step
from statecert.transports.scheduler.messages import LIKELY, UNLIKELY, Point

_WRITES_TO_KILL, _WRITES_TO_CANCEL = 12, 24
_WALKS = 2
_LEAST_CANCELLATIONS = 8


class _Cut(NamedTuple):
    situation: Situation
    point: Point
    place: int
    """Among the points of its write."""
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
            yield _cut(bench, cut, killing)


def cancellations(bench: Bench, situations: Situations) -> Iterator[Outcome]:
    """Cancels writes at each of their awaits. The methods take turns, so that a short plan reaches them all."""
    cancelling = Step("", cancel=True)
    cuts = yield from _surveyed(bench, situations, cancelling, _WRITES_TO_CANCEL)
    cuts.sort(key=lambda cut: (cut.repeats, cut.point.visit, cut.place))
    atomic = [cut for cut in cuts if cut.situation.calls[0].call not in bench.suite.model.not_atomic]
    # Only a write that must be atomic can earn a hit, so some of those come first, if need be more than once.
    first = list(itertools.islice(itertools.cycle(atomic), _LEAST_CANCELLATIONS))
    for write in itertools.islice(itertools.cycle(situations.directed_writes()), 0 if atomic else _LEAST_CANCELLATIONS):
        # None of them suspends, so none can be cancelled half-way. That keeps the rule too.
        outcome = write.played(bench, *write.calls).finish(audit=True)
        outcome.hits += [] if outcome.failure else [CANCEL_SAFE]
        yield outcome
    for turn, cut in enumerate([*first, *(cut for cut in cuts if cut not in first)]):
        yield _cut(bench, cut, cancelling, turn)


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
        (step,) = write.calls
        outcome = write.played(bench, replace(how, call=step.call, args=step.args, stops=())).finish(audit=True)
        yield outcome
        points = [point for event in outcome.events if event.ran and not outcome.failure for point in event.ran.points]
        effects_left = sum(point.promise == LIKELY for point in points)
        for place, point in enumerate(points):
            effects_left -= point.promise == LIKELY
            cuts.append(_Cut(write, point, place, seen[step.call, point], effects_left))
            seen[step.call, point] += 1
    return cuts


def _cut(bench: Bench, cut: _Cut, how: Step, turn: int = 0) -> Outcome:
    (write,), sequel, writes = cut.situation.calls, cut.situation.sequel, bench.suite.model.writes
    case = cut.situation.played(bench, replace(how, call=write.call, args=write.args, stops=(cut.point.stop,)))
    for read in (step for step in sequel if step.call not in writes):
        case.perform(read)
    follow_cut(bench, case, write, [step for step in sequel if step.call in writes], turn)
    return case.finish()
