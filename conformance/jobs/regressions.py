"""The saved traces that a job runs first, and which of them break no rule any more."""

from collections.abc import Generator, Iterator, Sequence

from statecert.diagnose.diagnosis import ATTEMPTS
from statecert.diagnose.findings import fingerprint_of, is_about_the_wire
from statecert.diagnose.reproduction import why_inconclusive
from statecert.diagnose.timing import is_down_to_luck
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.schedules import other_schedules
from statecert.judge.history import History
from statecert.models.rules import Level
from statecert.reports.result import Finding, Fixed, RuleResult
from statecert.reports.trace_file import TraceFile


class Regressions:
    def __init__(self, saved: Sequence[TraceFile], level: Level) -> None:
        self._saved, self._level = saved, level
        self._is_clean = [False] * len(saved)

    def histories(self, context: RunContext) -> Iterator[History]:
        for place, saved in enumerate(self._saved):
            if saved.suite == context.suite.name:
                self._is_clean[place] = yield from _run_again(context, saved)

    def fixed(self, rules: list[RuleResult], findings: list[Finding]) -> list[Fixed]:
        tested = {rule.id for rule in rules if rule.status in ("passed", "failed")}
        cleared: set[tuple[str, str]] = set()
        standing = {(finding.rule, finding.fingerprint) for finding in findings}
        for saved, is_clean in zip(self._saved, self._is_clean, strict=True):
            if saved.rule and saved.rule in tested:
                is_clear = is_clean and self._level in (saved.level, "strict")
                (cleared if is_clear else standing).add((saved.rule, fingerprint_of(saved)))
        return [Fixed(*key) for key in sorted(cleared - standing)]


def _run_again(context: RunContext, saved: TraceFile) -> Generator[History, None, bool]:
    """Yields the reruns, and returns whether the bug is gone. A race may be rare, or have moved to another line."""
    is_clean = not is_about_the_wire(saved)
    for _ in range(ATTEMPTS if is_down_to_luck(saved.trace) else 1):
        history = run_trace(context, saved.trace)
        is_clean &= not (history.failure or why_inconclusive(saved, history))
        yield history
    if is_clean and any(step.stops for step in saved.steps):
        for history in other_schedules(context, saved.trace):
            yield history
            if history.failure:
                return False
    return is_clean
