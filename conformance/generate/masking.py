"""Notices a fault that ends most traces, so that some can leave its rule unjudged and get to the faults behind it."""

from collections import Counter

from statecert.judge.history import Outcome

_LEAST_FAILURES = 5
_LEAST_SHARE = 0.2


class Masking:
    def __init__(self) -> None:
        self.rules: list[str] = []
        self._traces = 0
        self._failures: Counter[str] = Counter()

    def observe(self, outcome: Outcome) -> None:
        self._traces += 1
        if outcome.failure and not outcome.failure.breakdown:
            rule = outcome.failure.rule
            self._failures[rule] += 1
            if rule not in self.rules and self._failures[rule] >= max(_LEAST_FAILURES, _LEAST_SHARE * self._traces):
                self.rules.append(rule)
