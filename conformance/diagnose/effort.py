"""Bounds what a job spends on failures that look like those it has examined, and spends it on the least alike."""

from collections.abc import Iterator
from contextlib import contextmanager

from statecert.diagnose.signatures import needs_of, reply_kind
from statecert.diagnose.values import vocabulary_of
from statecert.drive.context import RunContext
from statecert.judge.history import Failure, History
from statecert.models.trace import ENGINE_STEPS, Step, Trace
from statecert.transports.codec import encode

_FREE_CALLS = 3_000
_SHARE_IF_NOVEL = 1.0
_SHARE_IF_FAMILIAR = 0.4
"""Of the free calls and of those that the plan has made. Effort is counted, so a seed repeats on a slower machine."""


class Effort:
    def __init__(self, context: RunContext) -> None:
        self.planned_calls = 0
        self._context = context
        self._spent = 0
        self._examined: set[int] = set()
        self._seen: dict[tuple[str, str, str], set[str]] = {}
        """For each symptom, all that was in the last write of a failure that was examined."""

    @property
    def has_calls_left(self) -> bool:
        return self._is_within(_SHARE_IF_NOVEL)

    def admits(self, rule: str, history: History, failure: Failure) -> bool:
        """Tells whether the failure is worth a diagnosis. A symptom that is new to the rule always is."""
        symptom = rule, failure.pending[0], reply_kind(history, failure)
        if symptom in self._seen and not self.has_calls_left:
            return False
        steps = history.trace.steps[: None if failure.place is None else failure.place + 1]
        writes = [step for step in steps if step.call in self._context.suite.model.writes]
        vocabulary = vocabulary_of(self._context.suite, self._context.capabilities)
        needs, _ = needs_of(vocabulary, Trace({}, (*writes[-1:], *steps[-1:])))
        is_novel = symptom not in self._seen or not needs <= self._seen[symptom]
        self._seen.setdefault(symptom, set()).update(needs)
        return is_novel or self._is_within(_SHARE_IF_FAMILIAR)

    def is_a_repeat(self, rule: str, history: History, failure: Failure) -> bool:
        """Tells whether the same writes have failed in this way before, and remembers these for next time."""
        *earlier, last = history.trace.steps or [Step("")]
        changes = [step for step in earlier if step.call in self._context.suite.model.writes | ENGINE_STEPS]
        key = hash(encode([rule, reply_kind(history, failure), history.config, changes, last]))
        is_seen = key in self._examined
        self._examined.add(key)
        return is_seen

    @contextmanager
    def counted(self) -> Iterator[None]:
        before = self._context.port.operations
        yield
        self._spent += self._context.port.operations - before

    def _is_within(self, share: float) -> bool:
        return self._spent < share * (_FREE_CALLS + self.planned_calls)
