"""Wrong replies that do not come again. One random fault breaks many rules, and is reported once."""

from collections.abc import Callable

from msgspec.structs import replace

from statecert.diagnose.bugs import Found, new_fingerprint
from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.timing import is_disturbing
from statecert.reports.result import FLAKY
from statecert.reports.signature import NOT_DETERMINISTIC


class Flaky:
    def __init__(self, suite: str, describe: Callable[[Diagnosis], Found]) -> None:
        self.best: Diagnosis | None = None
        self._suite, self._describe = suite, describe
        self._found: Found | None = None
        self._rules: set[str] = set()
        self._count = 0

    def is_improved_by(self, diagnosis: Diagnosis) -> bool:
        return self.best is None or _rank(diagnosis) < _rank(self.best)

    def add(self, diagnosis: Diagnosis) -> None:
        self._count += 1
        self._rules.add(diagnosis.rule)
        if self.is_improved_by(diagnosis):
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
