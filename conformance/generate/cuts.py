"""Writes cut short by the scheduler: killed before a line, or cancelled at an await."""

import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack
from statecert.generate.aftermath import after_a_cut
from statecert.generate.prefixes import Prefix, Prefixes
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE
from statecert.models.trace import Step
from statecert.transports.scheduler.messages import LIKELY, UNLIKELY, Point

_WRITES_TO_KILL, _WRITES_TO_CANCEL = 12, 24
_WALKS = 2
_LEAST_CANCELLATIONS = 8


class _Cut(NamedTuple):
    prefix: Prefix
    point: Point
    place: int
    """Among the points of its write."""
    repeats: int
    """How many earlier writes of this method have the point too."""
    effects_left: int
    """Those of the write that are still to come."""


def line_kills(context: RunContext, prefixes: Prefixes, at_every_line: bool) -> Iterator[History]:
    """Each costs a new process. So the lines that follow an effect come first, and the others only on request."""
    killing = Step("", kill_after_us=0)
    cuts = yield from _surveyed(context, prefixes, killing, _WRITES_TO_KILL)
    # Where no effect can be seen, any line may have had one.
    at_every_line |= all(cut.point.priority < LIKELY for cut in cuts)
    # A write is likeliest to be torn just short of its last effect. Its first ones tend to be harmless preparations.
    for cut in sorted(cuts, key=lambda cut: (-cut.point.priority, cut.effects_left or math.inf)):
        if not cut.repeats and (at_every_line or cut.point.priority > UNLIKELY):
            yield _cut(context, cut, killing)


def cancellations(context: RunContext, prefixes: Prefixes) -> Iterator[History]:
    """Cancels writes at each of their awaits. The methods take turns, so that a short plan reaches them all."""
    cancelling = Step("", cancel=True)
    cuts = yield from _surveyed(context, prefixes, cancelling, _WRITES_TO_CANCEL)
    cuts.sort(key=lambda cut: (cut.repeats, cut.point.visit, cut.place))
    atomic = [cut for cut in cuts if cut.prefix.calls[0].call not in context.suite.model.not_atomic]
    # Only a write that must be atomic can earn a hit, so some of those come first, if need be more than once.
    first = list(itertools.islice(itertools.cycle(atomic), _LEAST_CANCELLATIONS))
    for write in itertools.islice(itertools.cycle(prefixes.directed_writes()), 0 if atomic else _LEAST_CANCELLATIONS):
        # None of them suspends, so none can be cancelled half-way. That keeps the rule too.
        history = write.run(context, *write.calls, ReadBack())
        history.hits += [] if history.failure else [CANCEL_SAFE]
        yield history
    for turn, cut in enumerate([*first, *(cut for cut in cuts if cut not in first)]):
        yield _cut(context, cut, cancelling, turn)


def _surveyed(context: RunContext, prefixes: Prefixes, how: Step, count: int) -> Generator[History, None, list[_Cut]]:
    writes, drawn = prefixes.directed_writes(), list[Prefix]()
    for _ in range(_WALKS):
        history, some, _ = prefixes.walk()
        drawn += some[::-1]
        yield history
    # A local call also changes what its caller has in memory, of which the model cannot say how much is left.
    calls = context.suite.interface.calls
    spared = {method for method, traits in calls.items() if traits.local or not context.may_cut_short(method)}
    writes, drawn = ([write for write in some if write.calls[0].call not in spared] for some in (writes, drawn))
    methods = Counter(write.calls[0].call for write in writes)
    while drawn and len(writes) < count:
        writes.append(drawn.pop(min(range(len(drawn)), key=lambda at: methods[drawn[at].calls[0].call])))
        methods[writes[-1].calls[0].call] += 1
    cuts, seen = list[_Cut](), Counter[tuple[str, Point]]()
    for write in writes:
        (step,) = write.calls
        history = write.run(context, replace(how, call=step.call, args=step.args, stops=()), ReadBack())
        yield history
        points = [point for event in history.events if event.ran and not history.failure for point in event.ran.points]
        effects_left = sum(point.priority == LIKELY for point in points)
        for place, point in enumerate(points):
            effects_left -= point.priority == LIKELY
            cuts.append(_Cut(write, point, place, seen[step.call, point], effects_left))
            seen[step.call, point] += 1
    return cuts


def _cut(context: RunContext, cut: _Cut, how: Step, turn: int = 0) -> History:
    (write,), sequel, writes = cut.prefix.calls, cut.prefix.sequel, context.suite.model.writes
    cut_short = replace(how, call=write.call, args=write.args, stops=(cut.point.stop,))
    reads, others = (
        [step for step in sequel if step.call not in writes],
        [step for step in sequel if step.call in writes],
    )
    return cut.prefix.run(context, cut_short, *reads, then=lambda store: after_a_cut(store, write, others, turn))
