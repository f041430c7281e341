"""Runs one suite's sources in turn, and counts how much of its plan is done. A pool may have run a trace early."""

import itertools
from collections import Counter, deque
from functools import cached_property, partial

from statecert.drive.accidents import retried
from statecert.drive.executor import run_trace
from statecert.drive.first_check import first_check
from statecert.generate.material import Histories, Material
from statecert.generate.sources import SOURCES, RandomCalls, Source
from statecert.generate.tasks import whole_trace
from statecert.reports.plan_done import RANDOM
from statecert.reports.result import PlanPart


class Campaign:
    def __init__(self, material: Material) -> None:
        self._material, self._context = material, material.context
        self._scenarios, *self._others = (source(material) for source in SOURCES)
        self._done: Counter[str] = Counter()
        self._ended: set[str] = set()
        self._is_over = False

    @property
    def progress(self) -> float:
        """The share of the first round that is done. The sources take turns, so the random calls stand for all."""
        planned = max(RandomCalls(self._material).budget(), 1)
        return 1.0 if self._is_over else 0.9 * min(self._done[RANDOM] / planned, 1)

    def parts(self) -> list[PlanPart]:
        """Returns how far the first round has got. A budget may be a guess, so a part is whole only once it ends."""
        parts = []
        for name, budget in self._budgets.items():
            done = self._done[name]
            parts.append(PlanPart(name, done, done if name in self._ended else max(budget, done + 1) * bool(budget)))
        return [part for part in parts if part.planned]

    def look_ahead(self) -> None:
        """Lets the pool start on the plan, before its histories are asked for."""
        if self._material.pool.width > 1:
            _ = self._first_check, self._first_round

    def histories(self, regressions: Histories) -> Histories:
        """Yields the plan's histories, with `regressions` right after the first check. A timed job's never end."""
        for history in self._first_check:
            self._done[self._scenarios.name] += 1
            yield history
        absent, scenarios, others = self._first_round
        for history in regressions:
            yield retried(partial(run_trace, self._context, whole_trace(history)), first=history)
        yield from scenarios
        if len(self._context.absent) != absent:
            # What the pool has been given may need a call that has since turned out to be absent.
            self._material.ahead.drop_all()
            others = self._round(0)
        yield from _in_turn(others)
        # The pool goes on with the next round while the last traces of one end.
        for parts, _ in itertools.pairwise(map(self._round, itertools.count(1))) if self._material.is_timed else ():
            yield from _in_turn(parts)

    def end(self) -> None:
        self._is_over = True
        self._material.ahead.drop_all()

    def gathered(self) -> Histories:
        """Yields the traces that have been run, and were still to be yielded."""
        while self._material.gathered:
            yield self._material.gathered.popleft()
        yield from self._material.ahead.leftovers()

    @cached_property
    def _budgets(self) -> dict[str, int]:
        return {source.name: source.budget() for source in (self._scenarios, *self._others) if source.name}

    @cached_property
    def _first_check(self) -> Histories:
        return self._material.ahead.started([partial(first_check, smoke_test=self._material.scenarios[0])])

    @cached_property
    def _first_round(self) -> tuple[int, Histories, list[Histories]]:
        """How many calls were known to be absent when it was set up, its scenarios, and its other parts."""
        return len(self._context.absent), self._counted(self._scenarios, self._scenarios.round(0)), self._round(0)

    def _round(self, number: int) -> list[Histories]:
        if number:
            return [source.round(number) for source in self._others if source.repeats and source.has_work()]
        return [self._counted(source, source.round(0) if source.has_work() else iter(())) for source in self._others]

    def _counted(self, source: Source, histories: Histories) -> Histories:
        for history in histories:
            self._done[source.name] += source.cost(history)
            yield history
        self._ended.add(source.name)


def _in_turn(parts: list[Histories]) -> Histories:
    """Yields a trace from each part in turn, so that a job cut short has done some of every kind."""
    left = deque(parts)
    while left:
        part = left.popleft()
        for history in itertools.islice(part, 1):
            left.append(part)
            yield history
