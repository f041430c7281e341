"""What the sources of one suite's traces share: its target, its plan, and what the earlier traces have shown."""

import random
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from statecert.drive.context import RunContext
from statecert.drive.ops.base import Op
from statecert.generate.dictionary import Learner
from statecert.generate.faults import Injector
from statecert.generate.masking import Masking
from statecert.generate.plan import Plan
from statecert.generate.sites import Sites
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE, OF_FAULTS, RESPONSIVE, WELL_FORMED
from statecert.models.trace import Trace
from statecert.strategies.generator import Limits

Histories = Iterator[History]

T = TypeVar("T")


class Material:
    def __init__(
        self,
        context: RunContext,
        rules: Collection[str],
        plan: Plan,
        seed: str,
        database: Path | None,
        words: Sequence[str],
        is_timed: bool,
    ) -> None:
        """`rules` are the names of the selected ones. `database` is the folder of Hypothesis's examples."""
        self.context, self.suite = context, context.suite
        self.plan, self.seed, self.database, self.words, self.is_timed = plan, seed, database, words, is_timed
        at_level = {rule.name for rule in self.suite.rules.values() if context.strict or rule.level == "core"}
        self.tested = set(rules) if {WELL_FORMED, RESPONSIVE}.isdisjoint(rules) else at_level
        """The rules whose traces are run. Any trace can raise or hang, so the two rules for that need them all."""
        self.skipped = at_level - {*rules, LINEARIZABLE, DURABLE, CANCEL_SAFE, WELL_FORMED, RESPONSIVE, *OF_FAULTS}
        """The model's own rules that are left out, and must not hide the faults behind them."""
        self.limits = Limits(context.strict, context.capabilities, plan.sizes, context.absent)
        self.sites = Sites(context, self.limits, f"{seed}:{self.suite.name}")
        self.learner, self.masking = Learner(context), Masking(self.skipped)
        self.gathered: deque[History] = deque()
        """Histories that are still to be yielded. Hypothesis runs many traces before it returns."""
        self.broken_by_faults: set[str] = set()
        """The rules on faults beneath the store that a direct call has broken."""
        self._ongoing: dict[object, Iterator[Any]] = {}

    @cached_property
    def scenarios(self) -> list[Trace]:
        return list(self.suite.generator.scenarios(self.limits))

    @cached_property
    def injector(self) -> Injector:
        return Injector(self.context, self.sites, self.seed, self.masking.skipped)

    def seed_of(self, round_number: int) -> str:
        return f"{self.seed}:{self.suite.name}:{round_number}"

    def can(self, rule: str, kind: type[Op], *more: str) -> bool:
        """Tells whether the rule is tested, and the target takes that kind of step and meets the further needs."""
        return rule in self.tested and kind.is_available(self.context, *more)

    def share_of(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        draw = random.Random(self.seed).random
        return (trace for trace in traces if draw() < self.plan.share)

    def learn_from(self, scenario: History) -> None:
        self.sites.consider(scenario)
        if self.plan.learns:
            self.learner.listen(scenario)

    def ongoing(self, start: Callable[["Material"], Iterator[T]]) -> Iterator[T]:
        """Returns the same `start(self)` in every round, so that a round goes on where the last one ended."""
        if start not in self._ongoing:
            self._ongoing[start] = start(self)
        return self._ongoing[start]
