"""Wrong replies that do not come again. One random fault breaks many rules, and is reported once."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from statecert.diagnose.bugs import Found, new_fingerprint
from statecert.diagnose.diagnosis import Diagnosis, repeats
from statecert.diagnose.timing import is_disturbing
from statecert.drive.context import RunContext
from statecert.judge.history import Failure, History
from statecert.reports.result import FLAKY
from statecert.reports.signature import NOT_DETERMINISTIC


class Flaky:
    def __init__(self, suite: str, describe: Callable[[Diagnosis], Found]) -> None:
        self.best: Diagnosis | None = None
        """The plainest of them, once the backend is known not to be deterministic."""
        self.unconfirmed: list[Diagnosis] = []
        """Wrong replies that were seen once. A database that restarts and loses its data would explain them."""
        self.has_worked_since = False
        self._suite, self._describe = suite, describe
        self._found: Found | None = None
        self._rules: set[str] = set()
        self._count = 0

    def confirmed_with(self, diagnosis: Diagnosis, reported: Collection[str]) -> list[Diagnosis]:
        """Holds a wrong reply back until another is seen after the store has worked, and then returns them all."""
        earlier = [other for other in self.unconfirmed if other.rule not in reported]
        is_confirmed = self.best or (earlier and self.has_worked_since)
        self.unconfirmed, self.has_worked_since = [] if is_confirmed else [*earlier, diagnosis], False
        return [*earlier, diagnosis] if is_confirmed else []

    def absorbs(self, context: RunContext, history: History, failure: Failure) -> bool:
        """Counts a wrong reply in if it does not repeat. Once the backend is known to be flaky, two runs tell that."""
        diagnosis = Diagnosis(failure.rule, history, failure)
        if failure.call_error or self._is_improved_by(diagnosis):
            return False
        if any(repeats(context, history, failure) for _ in range(2)):
            return False
        self.add(diagnosis)
        return True

    def _is_improved_by(self, diagnosis: Diagnosis) -> bool:
        return self.best is None or _rank(diagnosis) < _rank(self.best)

    def add(self, diagnosis: Diagnosis) -> None:
        self._count += 1
        self._rules.add(diagnosis.rule)
        if self._is_improved_by(diagnosis):
            self.best, self._found = diagnosis, self._describe(diagnosis)

    def findings(self) -> list[Found]:
        if self._found is None:
            return []
        finding, saved = self._found
        problem = f"{FLAKY}: this reply was wrong, and the same steps then got a right one."
        if self._count > 1:
            rules = ", ".join(sorted(self._rules))
            problem += f" So it was with {self._count:,} traces, of which this is the plainest. They broke {rules}."
        fingerprint = new_fingerprint(self._suite, NOT_DETERMINISTIC)
        return [
            (
                replace(finding, problem=problem, fingerprint=fingerprint),
                replace(saved, fingerprint=fingerprint, signature=NOT_DETERMINISTIC),
            )
        ]


def _rank(diagnosis: Diagnosis) -> tuple[bool, int]:
    history = diagnosis.history
    return any(map(is_disturbing, history.trace.steps)), len(history.tape)
