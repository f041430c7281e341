"""Decides what each failure of one suite is: a new finding, an echo of a known one, or an incident."""

from collections import Counter
from collections.abc import Callable, Collection

from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.diagnosis import Diagnosis, investigate, locate
from statecert.diagnose.findings import finding_of, fingerprint_of, problem_of, trace_file_of
from statecert.diagnose.timing import with_less_luck
from statecert.drive.case import Bench
from statecert.judge.history import Failure, Outcome
from statecert.models.rules import DURABLE, LINEARIZABLE
from statecert.models.trace import ENGINE_STEPS
from statecert.reports.result import Finding
from statecert.reports.trace_file import TraceFile

_MAX_INCIDENTS = 3
_MAX_BREAKDOWNS = 3
"""Of one call, before it is no longer sent. Each costs a deadline or a restart."""
_MAX_DETOURS = 3


class Triage:
    def __init__(
        self, bench: Bench, selected: Collection[str], deadline: Callable[[], Deadline], on_finding: Callable[[], None]
    ) -> None:
        """Each finding gets a `deadline`. `on_finding` is called before it is minimised, and again after."""
        self._avoided: set[tuple[str, bool]] = set()
        self.bench = replace(bench, avoided=self._avoided)
        self.findings: dict[str, tuple[Finding, TraceFile]] = {}
        """By the rule's name within its suite."""
        self.incidents: list[str] = []
        self.broken_but_skipped: set[str] = set()
        self.expects_hangs = False
        self.unsettled: str | None = None
        """The rule of the failure that is being examined."""
        self._selected, self._deadline, self._on_finding = selected, deadline, on_finding
        self._calls = 0
        self._breakdowns: Counter[tuple[str, bool]] = Counter()
        self._detours: Counter[str] = Counter()
        self._rivals: dict[str, str | None] = {}
        self._is_following_up = False

    @property
    def is_hopeless(self) -> bool:
        return len(self.incidents) >= _MAX_INCIDENTS or any(method in ("open", "close") for method, _ in self._avoided)

    def examine(self, outcome: Outcome, failure: Failure, calls: int) -> None:
        """`calls` is how many it took to get here."""
        self._calls = calls
        if failure.rule not in self.findings and failure.violation.rival not in self.findings:
            if failure.rule in self._selected:
                self.unsettled = failure.rule
                outcome = with_less_luck(self.bench, outcome, failure)
            self._examine(outcome, outcome.failure or failure)
            self.unsettled = None
        if failure.breakdown and failure.breakdown.kind != "error":
            self._breakdowns[failure.pending] += 1
            known = failure.rule in self.findings or self._detours[failure.rule] or failure.rule not in self._selected
            if known and self._breakdowns[failure.pending] >= _MAX_BREAKDOWNS:
                self._avoided.add(failure.pending)

    def _examine(self, outcome: Outcome, failure: Failure) -> None:
        port, bench = self.bench.port, replace(self.bench, avoided=())
        was_hurried, was_careful = port.hurried, port.careful
        try:
            port.hurried, port.careful = was_hurried or failure.is_silence, True
            located = locate(bench, outcome, failure)
            port.hurried = was_hurried
            if self._is_news(located.rule):
                self._report(bench, located, proven=not was_hurried)
        finally:
            port.hurried, port.careful = self.expects_hangs, was_careful

    def _is_news(self, rule: str) -> bool:
        if rule not in self._selected:
            self.broken_but_skipped.add(rule)
        return rule in self._selected and rule not in self.findings and self._detours[rule] < _MAX_DETOURS

    def _report(self, bench: Bench, located: Diagnosis, proven: bool) -> None:
        if not located.failure.is_silence:
            # Should the job be stopped while it minimises, the finding is not lost.
            self._keep(located)
        diagnosis = investigate(bench, located, self._deadline())
        self.findings.pop(located.rule, None)
        breakdown = diagnosis.failure.breakdown
        if diagnosis.failure.is_silence and breakdown:
            if not diagnosis.reproduced:
                if proven or breakdown.kind == "crash":
                    log = f"\nThe end of its log:\n{breakdown.log.rstrip()}" if breakdown.log.strip() else ""
                    self.incidents.append(f"{problem_of(bench.suite, diagnosis)}. It did not happen again.{log}")
                return
            self.expects_hangs |= breakdown.kind == "hang"
        rule = diagnosis.rule
        if rule != located.rule and rule in self._selected:
            self._detours[located.rule] += 1
        if self._is_an_echo(bench, diagnosis):
            self._detours[located.rule] += 1
        elif rule not in self._selected and located.rule in (DURABLE, LINEARIZABLE):
            self.broken_but_skipped.add(rule)
        elif rule not in self._selected:
            self._keep(replace(diagnosis, rule=located.rule))
        elif rule not in self.findings:
            for echo in [name for name, rival in self._rivals.items() if rival == rule]:
                self.findings.pop(echo, None)
            self._keep(diagnosis)
            self._rivals[rule] = diagnosis.failure.violation.rival

    def _is_an_echo(self, bench: Bench, diagnosis: Diagnosis) -> bool:
        """A wrong read is blamed on the last write. If a simpler trace breaks another rule, that was a wrong guess."""
        simpler, rival = diagnosis.instead, diagnosis.failure.violation.rival
        if rival in self.findings:
            return True
        is_read = diagnosis.failure.pending[0] not in bench.suite.model.writes | ENGINE_STEPS
        if not (is_read and simpler and simpler.failure) or simpler.failure.rule == diagnosis.rule:
            return False
        if simpler.failure.rule not in self.findings and not self._is_following_up:
            self._is_following_up = True
            try:
                self._examine(simpler, simpler.failure)
            finally:
                self._is_following_up = False
        return simpler.failure.rule in self.findings

    def in_order(self) -> list[tuple[Finding, TraceFile]]:
        """One bug can break several rules. The one with the plainest trace says most about it, and comes first."""
        broad = self.bench.suite.model.circumstantial
        rank = {
            name: (name in (DURABLE, LINEARIZABLE), name in broad, finding.steps)
            for name, (finding, _) in self.findings.items()
        }
        return [self.findings[name] for name in sorted(rank, key=rank.__getitem__)]

    def _keep(self, diagnosis: Diagnosis) -> None:
        suite = self.bench.suite
        saved = trace_file_of(suite, "strict" if self.bench.strict else "core", diagnosis)
        finding = replace(finding_of(suite, diagnosis, self._calls), fingerprint=fingerprint_of(saved))
        self.findings[diagnosis.rule] = (finding, saved)
        self._on_finding()
