"""Schedules of two calls: one switch at every point, the likeliest first, and now and then two or three.

A pair is first run in both orders. That lists the points of each call, and shows whether the calls bear on each other.
"""

import heapq
import random
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.schedules import sampled_stops
from statecert.generate.prefixes import Prefix, Prefixes
from statecert.judge.history import History
from statecert.models.trace import Stop
from statecert.transports.scheduler.messages import LIKELY, Point, Ran

_FIRST_WALKS, _PAIRS_IN_A_WALK = 4, 6
_SWITCHES_FOR_A_WALK = 150
_SWITCHES_FOR_A_SAMPLE = 6
_INDEPENDENT, _TRIED, _LOCKED_OUT = 2, 1, 4
"""How far each of these puts a switch back. One step of a point's promise counts for 1."""


class _Pair(NamedTuple):
    """Its first call is the one that is stopped."""

    prefix: Prefix
    points: tuple[list[Point], list[Point]]
    kind: Hashable
    """Pairs of one kind take the same paths, as far as a few traits can tell."""
    conflicts: bool


class Switches:
    def __init__(self, context: RunContext, prefixes: Prefixes, seed: str) -> None:
        self._context, self._prefixes, self._rng = context, prefixes, random.Random(seed)
        self._pairs: list[_Pair] = []
        self._queue: list[tuple[int, float, int, Point]] = []
        """A heap. A switch's rank only grows, so it is worked out again when the switch comes to the top."""
        self._tried: Counter[Hashable] = Counter()
        self._methods: Counter[frozenset[str]] = Counter()
        self._locked: set[tuple[str, Stop]] = set()
        self._locking: set[str] = set()
        """The points at which another call has had to wait, and the methods that have had to."""

    def histories(self) -> Iterator[History]:
        """Without end, unless no call has a point."""
        for prefix in self._prefixes.directed_pairs():
            yield from self._survey(prefix)
            yield from self._switches(1)
        for _ in range(_FIRST_WALKS - 1):
            yield from self._walk()
        while True:
            yield from self._walk()
            if not self._pairs:
                return
            yield from self._switches(_SWITCHES_FOR_A_WALK)

    def _walk(self) -> Iterator[History]:
        history, _, pairs = self._prefixes.walk()
        yield history
        first_calls = [pair for pair in pairs if not pair.lead_up]
        self._rng.shuffle(pairs)
        for some in (first_calls, *[pairs] * (_PAIRS_IN_A_WALK - 1)):
            if some:
                chosen = min(some, key=lambda pair: self._methods[_methods_of(pair)])
                pairs[:] = [pair for pair in pairs if pair is not chosen]
                yield from self._survey(chosen)

    def _survey(self, prefix: Prefix) -> Iterator[History]:
        self._methods[_methods_of(prefix)] += 1
        first, second = prefix.calls
        orders = [prefix] if first == second else [prefix, replace(prefix, calls=(second, first))]
        runs: list[list[Ran]] = []
        ends = []
        for order in orders:
            history = order.race(self._context, [(), ()])
            yield history
            runs.append([event.ran for event in history.events if event.ran and event.reply is not None])
            ends.append([event.reply for event in history.events if not event.ran])
            if history.failure or len(runs[-1]) < 2:
                return
        for order, (ahead, other_behind), (other_ahead, behind) in zip(orders, runs, runs[::-1], strict=True):
            traits = _change(ahead, behind), _change(other_ahead, other_behind)
            conflicts = ends[0] != ends[-1] or any(moved or differs for *_, moved, differs in traits)
            kind = order.calls[0].call, order.calls[1].call, first == second, not prefix.lead_up, traits
            self._add(_Pair(order, (ahead.points, other_ahead.points), kind, conflicts))

    def _add(self, pair: _Pair) -> None:
        for point in pair.points[0]:
            heapq.heappush(self._queue, (self._rank(pair, point), self._rng.random(), len(self._pairs), point))
        if pair.points[0]:
            self._pairs.append(pair)

    def _rank(self, pair: _Pair, point: Point) -> int:
        stopped, other = _names(pair)
        is_locked_out = (stopped, point.stop) in self._locked and other in self._locking
        tried = self._tried[pair.kind, point.stop] + bool(self._tried[_names(pair), point.stop])
        return (
            LIKELY - point.priority + _INDEPENDENT * (not pair.conflicts) + _TRIED * tried + _LOCKED_OUT * is_locked_out
        )

    def _switches(self, count: int) -> Iterator[History]:
        for number in range(1, count + 1):
            if not self._queue:
                return
            yield self._sample() if number % _SWITCHES_FOR_A_SAMPLE == 0 else self._single(*self._next())

    def _next(self) -> tuple[_Pair, Point]:
        while True:
            rank, order, index, point = heapq.heappop(self._queue)
            if (now := self._rank(self._pairs[index], point)) == rank:
                return self._pairs[index], point
            heapq.heappush(self._queue, (now, order, index, point))

    def _single(self, pair: _Pair, point: Point) -> History:
        self._tried.update([(pair.kind, point.stop), (_names(pair), point.stop)])
        history = pair.prefix.race(self._context, [(point.stop,), ()])
        if any(event.ran and event.ran.waited and event.step.client == 2 for event in history.events):
            stopped, other = _names(pair)
            self._locked.add((stopped, point.stop))
            self._locking.add(other)
        return history

    def _sample(self) -> History:
        (pair,) = self._rng.choices(self._pairs, [1 + 4 * pair.conflicts for pair in self._pairs])
        points = [
            [point for point in own if (step.call, point.stop) not in self._locked] or own
            for step, own in zip(pair.prefix.calls, pair.points, strict=True)
        ]
        return pair.prefix.race(self._context, sampled_stops(points, self._rng.choice((2, 2, 3)), self._rng))


def _names(pair: _Pair) -> tuple[str, ...]:
    return tuple(step.call for step in pair.prefix.calls)


def _methods_of(prefix: Prefix) -> frozenset[str]:
    return frozenset(step.call for step in prefix.calls)


def _change(ahead: Ran, behind: Ran) -> tuple[str, str, bool, bool]:
    """What going second does to a call: its two outcomes, and whether it takes other lines and gives another reply."""
    lines = [{(point.file, point.line) for point in ran.points} for ran in (ahead, behind)]
    first, second = (str((ran.reply.get("outcome"), ran.reply.get("reason"))) for ran in (ahead, behind))
    return first, second, lines[0] != lines[1], ahead.reply != behind.reply
