"""Schedules of two calls: one switch at every point, the likeliest first, and now and then two or three.

A pair is first run in both orders. That lists the points of each call, and shows whether the calls bear on each other.
"""

import heapq
import random
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from statecert.drive.bench import Bench
from statecert.drive.schedules import sampled_stops
from statecert.generate.situations import Situation, Situations
from statecert.judge.history import Outcome
from statecert.models.trace import Stop
from statecert.transports.scheduler.messages import LIKELY, Point, Ran

_FIRST_WALKS, _PAIRS_IN_A_WALK = 4, 6
_SWITCHES_FOR_A_WALK = 150
_SWITCHES_FOR_A_SAMPLE = 6
_INDEPENDENT, _TRIED, _LOCKED_OUT = 2, 1, 4
"""How far each of these puts a switch back. One step of a point's promise counts for 1."""


class _Pair(NamedTuple):
    """Its first call is the one that is stopped."""

    situation: Situation
    points: tuple[list[Point], list[Point]]
    kind: Hashable
    """Pairs of one kind take the same paths, as far as a few traits can tell."""
    conflicts: bool


class Switches:
    def __init__(self, bench: Bench, situations: Situations, seed: str) -> None:
        self._bench, self._situations, self._rng = bench, situations, random.Random(seed)
        self._pairs: list[_Pair] = []
        self._queue: list[tuple[int, float, int, Point]] = []
        """A heap. A switch's rank only grows, so it is worked out again when the switch comes to the top."""
        self._tried: Counter[Hashable] = Counter()
        self._methods: Counter[frozenset[str]] = Counter()
        self._locked: set[tuple[str, Stop]] = set()
        self._locking: set[str] = set()
        """The points at which another call has had to wait, and the methods that have had to."""

    def outcomes(self) -> Iterator[Outcome]:
        """Without end, unless no call has a point."""
        for situation in self._situations.directed_pairs():
            yield from self._survey(situation)
            yield from self._switches(1)
        for _ in range(_FIRST_WALKS - 1):
            yield from self._walk()
        while True:
            yield from self._walk()
            if not self._pairs:
                return
            yield from self._switches(_SWITCHES_FOR_A_WALK)

    def _walk(self) -> Iterator[Outcome]:
        outcome, _, pairs = self._situations.walk()
        yield outcome
        first_calls = [pair for pair in pairs if not pair.lead_up]
        self._rng.shuffle(pairs)
        for some in (first_calls, *[pairs] * (_PAIRS_IN_A_WALK - 1)):
            if some:
                chosen = min(some, key=lambda pair: self._methods[_methods_of(pair)])
                pairs[:] = [pair for pair in pairs if pair is not chosen]
                yield from self._survey(chosen)

    def _survey(self, situation: Situation) -> Iterator[Outcome]:
        self._methods[_methods_of(situation)] += 1
        first, second = situation.calls
        orders = [situation] if first == second else [situation, replace(situation, calls=(second, first))]
        runs: list[list[Ran]] = []
        ends = []
        for order in orders:
            outcome = order.race(self._bench, [(), ()])
            yield outcome
            runs.append([event.ran for event in outcome.events if event.ran and event.reply is not None])
            ends.append([event.reply for event in outcome.events if not event.ran])
            if outcome.failure or len(runs[-1]) < 2:
                return
        for order, (ahead, other_behind), (other_ahead, behind) in zip(orders, runs, runs[::-1], strict=True):
            traits = _change(ahead, behind), _change(other_ahead, other_behind)
            conflicts = ends[0] != ends[-1] or any(moved or differs for *_, moved, differs in traits)
            kind = order.calls[0].call, order.calls[1].call, first == second, not situation.lead_up, traits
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
            LIKELY - point.promise + _INDEPENDENT * (not pair.conflicts) + _TRIED * tried + _LOCKED_OUT * is_locked_out
        )

    def _switches(self, count: int) -> Iterator[Outcome]:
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

    def _single(self, pair: _Pair, point: Point) -> Outcome:
        self._tried.update([(pair.kind, point.stop), (_names(pair), point.stop)])
        outcome = pair.situation.race(self._bench, [(point.stop,), ()])
        if any(event.ran and event.ran.waited and event.step.client == 2 for event in outcome.events):
            stopped, other = _names(pair)
            self._locked.add((stopped, point.stop))
            self._locking.add(other)
        return outcome

    def _sample(self) -> Outcome:
        (pair,) = self._rng.choices(self._pairs, [1 + 4 * pair.conflicts for pair in self._pairs])
        points = [
            [point for point in own if (step.call, point.stop) not in self._locked] or own
            for step, own in zip(pair.situation.calls, pair.points, strict=True)
        ]
        return pair.situation.race(self._bench, sampled_stops(points, self._rng.choice((2, 2, 3)), self._rng))


def _names(pair: _Pair) -> tuple[str, ...]:
    return tuple(step.call for step in pair.situation.calls)


def _methods_of(situation: Situation) -> frozenset[str]:
    return frozenset(step.call for step in situation.calls)


def _change(ahead: Ran, behind: Ran) -> tuple[str, str, bool, bool]:
    """What going second does to a call: its two outcomes, and whether it takes other lines and gives another reply."""
    lines = [{(point.file, point.line) for point in ran.points} for ran in (ahead, behind)]
    first, second = (str((ran.reply.get("outcome"), ran.reply.get("reason"))) for ran in (ahead, behind))
    return first, second, lines[0] != lines[1], ahead.reply != behind.reply
