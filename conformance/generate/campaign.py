"""Runs one suite's sources phase by phase, and counts how much of its plan is done."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

from statecert.drive.accidents import retried
from statecert.drive.executor import run_trace
from statecert.drive.first_check import first_check
from statecert.drive.pool import Pool, Task
from statecert.generate.cost import measure_cost
from statecert.generate.material import Histories, Material
from statecert.generate.sources import EACH_ROUND, LAST, MIN_CALLS_IN_A_TRACE, SCENARIOS, SOURCES, Parallel, Sequential
from statecert.generate.tasks import directed, whole_trace
from statecert.judge.history import History
from statecert.models.trace import Trace
from statecert.reports.plan_done import RANDOM
from statecert.reports.result import PlanPart

_LONG_TRACE = 300
"""The calls that a random trace is taken to make, until some have been run. Few suites' traces make more."""

_Turns = Iterator[History | None]
"""Histories, among which None passes a turn. So all can hand in their tasks before any result is awaited."""


class Campaign:
    def __init__(self, material: Material, pool: Pool) -> None:
        self._material, self._context, self._pool = material, material.context, pool
        self.position = (0, 0)
        """The phase, and the histories that it has yielded. Suites that keep in step can share the pool."""
        self._done: Counter[str] = Counter()
        self._ended: set[str] = set()
        self._is_over = False

    @property
    def progress(self) -> float:
        """The share of the first round that is done. The sources take turns, so the random calls stand for all."""
        planned = sum(source.round(self._material, 0).budget for source in SOURCES if source.name == RANDOM)
        return 1.0 if self._is_over else 0.9 * min(self._done[RANDOM] / max(planned, 1), 1)

    def parts(self) -> list[PlanPart]:
        """Returns how far the first round has got. A budget may be a guess, so a part is whole only once it ends."""
        parts = []
        for name, budget in self._budgets.items():
            done = self._done[name]
            parts.append(PlanPart(name, done, done if name in self._ended else max(budget, done + 1) * bool(budget)))
        return [part for part in parts if part.planned]

    def histories(self, regressions: Histories) -> _Turns:
        """Yields the plan's histories, and None after each phase. A timed job's never end."""
        for number, phase in enumerate(self._phases(regressions)):
            for count in itertools.count(1):
                with self._pool.planned_work():
                    history = next(phase, None)
                self.position = (number, count) if history else (number + 1, 0)
                yield history
                if history is None:
                    break

    def end(self) -> None:
        self._is_over = True
        self._pool.abandon(self._context)

    def gathered(self) -> Histories:
        """Yields the traces that have been run, and were still to be yielded."""
        self._material.gathered.extend(filter(None, self._pool.abandon(self._context)))
        while self._material.gathered:
            yield self._material.gathered.popleft()

    @cached_property
    def _budgets(self) -> dict[str, int]:
        material, budgets = self._material, {}
        for source in (SCENARIOS, *SOURCES):
            if source.name and source.has_work(material):
                first = source.round(material, 0)
                budgets[source.name] = first.budget
                if isinstance(source, Parallel) and not source.budget:
                    budgets[source.name] = sum(1 for _ in source.tasks(material, first))
        return budgets

    def _phases(self, regressions: Histories) -> Iterator[Histories]:
        yield self._first_check(regressions)
        yield self._scenarios()
        yield self._first_round(SOURCES)
        yield self._first_round(LAST)
        if self._material.is_timed:
            yield self._later_rounds()

    def _first_check(self, regressions: Histories) -> Histories:
        history = first_check(self._context, self._material.scenarios[0])
        self._done[SCENARIOS.name] += 1
        yield history
        for history in regressions:
            yield retried(partial(run_trace, self._context, whole_trace(history)), first=history)

    def _scenarios(self) -> Histories:
        for history in filter(None, self._counted(SCENARIOS)):
            self._material.learn_from(history)
            yield history
        yield from measure_cost(self._material)

    def _first_round(self, sources: Iterable[Parallel | Sequential]) -> Histories:
        yield from _in_turn(self._started(sources, 0))

    def _later_rounds(self) -> Histories:
        rounds = ((self._started(EACH_ROUND, number), self._started(LAST, number)) for number in itertools.count(1))
        # The pool goes on with the next round while the last traces of one end.
        for (parts, last), _ in itertools.pairwise(rounds):
            yield from _in_turn(parts)
            yield from _in_turn(last)

    def _started(self, sources: Iterable[Parallel | Sequential], number: int) -> list[_Turns]:
        at_work = [source for source in sources if source.has_work(self._material)]
        parts = [self._turns(source, number) if number else self._counted(source) for source in at_work]
        for part in parts:
            next(part, None)
        return parts

    def _counted(self, source: Parallel | Sequential) -> _Turns:
        for history in self._turns(source, 0):
            if history:
                self._done[source.name] += _calls_of(history) if source.name == RANDOM else 1
            yield history
        self._ended.add(source.name)

    def _turns(self, source: Parallel | Sequential, number: int) -> _Turns:
        """Yields None once the source has started on a round, and then the round's histories."""
        material, round_ = self._material, source.round(self._material, number)
        if isinstance(source, Sequential):
            yield None
            yield from source.histories(material, round_)
        elif source.counts_calls:
            yield from self._in_batches(iter(source.tasks(material, round_)), round_.budget)
        else:
            results = self._pool.map(self._context, source.tasks(material, round_))
            yield None
            yield from self._unmasked(results) if source.is_directed else results

    def _in_batches(self, tasks: Iterator[Task[History | None]], calls: int) -> _Turns:
        """Runs as many tasks as are likely to make the calls that are left, until none are. No run is thrown away."""
        made = count = 0
        while made < calls:
            size = math.ceil((calls - made) / (made / count if count else _LONG_TRACE))
            results = self._pool.map(self._context, itertools.islice(tasks, size))
            yield None
            for history in filter(None, results):
                made, count = made + _calls_of(history), count + 1
                yield history

    def _unmasked(self, histories: Iterable[History | None]) -> Histories:
        """Yields each history. A trace that a common fault cut short is run again, with that rule left unjudged."""
        masking = self._material.masking
        for history in filter(None, histories):
            masking.observe(history)
            yield history
            config = self._context.suite.model.ignoring(history.config, masking.rules)
            if history.failure and history.failure.rule in masking.rules and config != history.config:
                again = directed(Trace(config, whole_trace(history).steps))(self._context)
                masking.observe(again)
                yield again


def _calls_of(history: History) -> int:
    return max(len(history.tape), MIN_CALLS_IN_A_TRACE)


def _in_turn(parts: list[_Turns]) -> Histories:
    """Yields a trace from each part in turn, so that a job cut short has done some of every kind."""
    left = deque(parts)
    while left:
        part = left.popleft()
        for history in itertools.islice(part, 1):
            left.append(part)
            if history:
                yield history
