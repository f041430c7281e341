"""Notices a fault that ends most traces, so that some can leave its rule unjudged and get to the faults behind it."""

from collections import Counter
from collections.abc import Collection

from statecert.judge.history import History

_LEAST_FAILURES = 5
_LEAST_SHARE = 0.2


class Masking:
    def __init__(self, skipped: Collection[str]) -> None:
        """One failure is enough for a rule that is `skipped`, since nobody wants to hear more of it."""
        self.rules: list[str] = []
        self._skipped = skipped
        self._traces = 0
        self._failures: Counter[str] = Counter()

    @property
    def skipped(self) -> list[str]:
        """The skipped rules that are known to be broken."""
        return [rule for rule in self.rules if rule in self._skipped]

    def observe(self, history: History) -> None:
        self._traces += 1
        if history.failure and not history.failure.call_error:
            rule = history.failure.rule
            self._failures[rule] += 1
            is_common = self._failures[rule] >= max(_LEAST_FAILURES, _LEAST_SHARE * self._traces)
            if rule not in self.rules and (is_common or rule in self._skipped):
                self.rules.append(rule)
