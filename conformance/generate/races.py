"""Injects races: the two calls of a site are sent at once, or the scheduler switches between them.

For the scheduler, a pair is first run in both orders. That lists the points of each call, and shows whether the calls
bear on each other. Then comes one switch at every point, the likeliest first, and now and then two or three.
"""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack
from statecert.drive.schedules import sampled_stops
from statecert.generate.sites import Site, Sites
from statecert.judge.history import History
from statecert.models.trace import Step, Stop, Trace
from statecert.transports.scheduler.messages import LIKELY, Point, Ran

_FIRST_WALKS, _PAIRS_IN_A_WALK = 4, 6
_SWITCHES_FOR_A_WALK = 150
_SWITCHES_FOR_A_SAMPLE = 6
_HOLDS_OF_A_KIND = 4
_BRANCH, _INDEPENDENT, _TRIED, _LOCKED_OUT = -1, 2, 1, 4
"""How far each of these puts a switch back. One step of a point's priority counts for 1."""
_RETURNS_AT_A_BRANCH = 16
"""Each time that so many second switches have been tried after one point, the rest are put back by 1."""


def plain_races(sites: Sites, processes: int, seed: str) -> Iterator[Trace]:
    """Yields short traces that end in one overlap, without end. A narrow window shows in few tries of a hundred."""
    rng, (retries, readers, rivals, _) = random.Random(seed), sites.directed_pairs()
    kinds = [itertools.cycle(pairs) for pairs in (retries, readers, rivals) if pairs]
    for site in map(next, itertools.cycle(kinds)):
        write, other = site.calls
        if write == other:
            clients = [[write]] * rng.choice((2, 2, 3))
        elif site in readers:
            clients = [[write] * rng.choice((1, 2))] + [[other] * 2] * rng.choice((1, 3))
        else:
            clients = rng.sample([[write], [other]], 2)
        apart = rng.randrange(processes)
        steps = (replace(step, client=n + 1, process=apart * bool(n)) for n, own in enumerate(clients) for step in own)
        yield Trace(site.config, (*site.lead_up, *steps))


class _Pair(NamedTuple):
    """Its first call is the one that is stopped."""

    site: Site
    points: tuple[list[Point], list[Point]]
    kind: Hashable
    """Pairs of one kind take the same paths, as far as a few traits can tell."""
    conflicts: bool
    branches: Collection[Point] = ()
    """Where the first call has just acted on a check, since it would not have come there behind the other call."""


class Switches:
    def __init__(self, context: RunContext, sites: Sites, seed: str, as_hold: bool = False) -> None:
        """With `as_hold`, a stop stands for the first call's pause point."""
        self._context, self._sites, self._rng, self._as_hold = context, sites, random.Random(seed), as_hold
        self._pairs: list[_Pair] = []
        self._queue: list[tuple[int, float, int, tuple[Point, ...]]] = []
        """A heap of a point of the first call, and perhaps one of the second. A rank only grows while it waits."""
        self._tried: Counter[Hashable] = Counter()
        self._methods: Counter[frozenset[str]] = Counter()
        self._locked: set[tuple[str, Stop]] = set()
        self._locking: set[str] = set()
        """The points at which another call has had to wait, and the methods that have had to."""

    def histories(self, ignored: Sequence[str]) -> Iterator[History]:
        """Yields schedules without end, unless no call has a point. Its random traces leave `ignored` unjudged."""
        for site in itertools.chain(*self._sites.directed_pairs(), self._sites.first_pairs()):
            yield from self._survey(site)
            yield from self._switches(1)
        for _ in range(_FIRST_WALKS - 1):
            yield from self._walk(ignored)
        while True:
            yield from self._walk(ignored)
            if not self._pairs:
                return
            yield from self._switches(_SWITCHES_FOR_A_WALK)

    def held_races(self, rules: Collection[str]) -> Iterator[History]:
        """Yields the scenarios' races under these rules, with the held call stopped at each of its lines.

        A backend places its own pause points, and one that comes before the check which it is to test stages no race.
        """
        surveyed = Counter[tuple[str, ...]]()
        for site in self._sites.holds:
            kind = _names(site)
            if self._context.suite.model.hold_rule(*kind) in rules and surveyed[kind] < _HOLDS_OF_A_KIND:
                surveyed[kind] += 1
                history = self._race(site, [(), ()])
                yield history
                if len(ran := _ran(history)) == 2:
                    self._add(_Pair(site, (ran[0].points, []), kind, conflicts=True))
        while self._queue:
            yield self._switch(*self._next())

    def _walk(self, ignored: Sequence[str]) -> Iterator[History]:
        history, _, pairs = self._sites.walk(ignored)
        yield history
        first_calls = [pair for pair in pairs if not pair.lead_up]
        self._rng.shuffle(pairs)
        for some in (first_calls, *[pairs] * (_PAIRS_IN_A_WALK - 1)):
            if some:
                chosen = min(some, key=lambda pair: self._methods[frozenset(_names(pair))])
                pairs[:] = [pair for pair in pairs if pair is not chosen]
                yield from self._survey(chosen)

    def _survey(self, site: Site) -> Iterator[History]:
        self._methods[frozenset(_names(site))] += 1
        first, second = site.calls
        orders = [site] if first == second else [site, replace(site, calls=(second, first))]
        runs: list[list[Ran]] = []
        ends = []
        for order in orders:
            history = self._race(order, [(), ()])
            yield history
            runs.append(_ran(history))
            ends.append([event.reply for event in history.events if not event.ran])
            if len(runs[-1]) < 2:
                return
        for order, (ahead, other_behind), (other_ahead, behind) in zip(orders, runs, runs[::-1], strict=True):
            traits = _change(ahead, behind), _change(other_ahead, other_behind)
            conflicts = ends[0] != ends[-1] or any(moved or differs for *_, moved, differs in traits)
            kind = *_names(order), first == second, not site.lead_up, traits
            self._add(_Pair(order, (ahead.points, other_ahead.points), kind, conflicts, _branches(ahead, behind)))

    def _add(self, pair: _Pair) -> None:
        if pair.points[0]:
            self._pairs.append(pair)
        for point in pair.points[0]:
            self._enqueue(len(self._pairs) - 1, (point,))

    def _enqueue(self, index: int, points: tuple[Point, ...]) -> None:
        heapq.heappush(self._queue, (self._rank(self._pairs[index], points), self._rng.random(), index, points))

    def _rank(self, pair: _Pair, points: tuple[Point, ...]) -> int:
        (stopped, other), point = _names(pair.site), points[0]
        is_locked_out = (stopped, point.stop) in self._locked and other in self._locking
        tried = self._tried[pair.kind, points] + bool(self._tried[stopped, other, points])
        rank = LIKELY - points[-1].priority + _INDEPENDENT * (not pair.conflicts) + _TRIED * tried
        if len(points) > 1:
            return rank + self._tried[pair.kind, point] // _RETURNS_AT_A_BRANCH
        # A branch is often in a helper, such as the factory of a missing entry, whose lines count for less.
        return rank + _LOCKED_OUT * is_locked_out + (_BRANCH - LIKELY + point.priority) * (point in pair.branches)

    def _switches(self, count: int) -> Iterator[History]:
        for number in range(1, count + 1):
            if not self._queue:
                return
            yield self._sample() if number % _SWITCHES_FOR_A_SAMPLE == 0 else self._switch(*self._next())

    def _next(self) -> tuple[int, tuple[Point, ...]]:
        while True:
            rank, order, index, points = heapq.heappop(self._queue)
            if (now := self._rank(self._pairs[index], points)) == rank:
                return index, points
            heapq.heappush(self._queue, (now, order, index, points))

    def _switch(self, index: int, points: tuple[Point, ...]) -> History:
        pair, (point, *returns) = self._pairs[index], points
        stopped, other = _names(pair.site)
        self._tried.update([(pair.kind, points), (stopped, other, points), (pair.kind, point)])
        history = self._race(pair.site, [(point.stop,), tuple(one.stop for one in returns)])
        if returns:
            return history
        if any(event.ran and event.ran.waited and event.step.client == 2 for event in history.events):
            self._locked.add((stopped, point.stop))
            self._locking.add(other)
        elif point in pair.branches and self._context.suite.model.writes >= {stopped, other}:
            # Nothing guards that check. Both calls may now make, say, a lock, which does harm only if both are inside.
            for back in pair.points[1]:
                self._enqueue(index, (point, back))
        return history

    def _sample(self) -> History:
        (pair,) = self._rng.choices(self._pairs, [1 + 4 * pair.conflicts for pair in self._pairs])
        points = [
            [point for point in own if (step.call, point.stop) not in self._locked] or own
            for step, own in zip(pair.site.calls, pair.points, strict=True)
        ]
        return self._race(pair.site, sampled_stops(points, self._rng.choice((2, 2, 3)), self._rng))

    def _race(self, site: Site, stops: Sequence[tuple[Stop, ...]]) -> History:
        """Runs the calls, each with its stops. A retry follows, since no read shows a lock that is left held."""
        steps = [
            replace(step, client=place + 1, stops=stops[place], as_hold=self._as_hold)
            for place, step in enumerate(site.calls)
        ]
        retry: list[Step] = [step for step in site.calls if step.call in self._context.suite.model.writes][:1]
        return site.run(self._context, *steps, ReadBack(), *(retry if any(stops) else ()))


def _names(site: Site) -> tuple[str, ...]:
    return tuple(step.call for step in site.calls)


def _ran(history: History) -> list[Ran]:
    return [event.ran for event in history.events if event.ran and event.reply is not None and not history.failure]


def _lines(ran: Ran) -> set[tuple[str, int]]:
    return {(point.file, point.line) for point in ran.points}


def _change(ahead: Ran, behind: Ran) -> tuple[str, str, bool, bool]:
    """Returns what going second does to a call: its two outcomes, and whether its lines and its reply are others."""
    first, second = (str((ran.reply.get("outcome"), ran.reply.get("reason"))) for ran in (ahead, behind))
    return first, second, _lines(ahead) != _lines(behind), ahead.reply != behind.reply


def _branches(ahead: Ran, behind: Ran) -> list[Point]:
    """Returns the first point of each stretch that a call runs only when it goes first."""
    shared = _lines(behind)
    stretches = itertools.groupby(ahead.points, key=lambda point: (point.file, point.line) in shared)
    return [next(points) for is_shared, points in stretches if not is_shared]
