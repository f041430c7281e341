"""What has been learned about one suite: hits, findings and incidents."""

import time
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from statecert.engine.case import Bench
from statecert.engine.diagnosis import Diagnosis, investigate, locate
from statecert.engine.findings import finding_of, fingerprint_of, problem_of, trace_file_of
from statecert.engine.outcome import Failure, Outcome
from statecert.engine.selection import Selection
from statecert.models.rules import DURABLE, LINEARIZABLE, RESPONSIVE, WELL_FORMED
from statecert.models.trace import ENGINE_STEPS
from statecert.reports.result import Finding
from statecert.reports.trace_file import TraceFile

_MAX_INCIDENTS = 3
_MAX_BREAKDOWNS = 3
"""Of one call, before it is no longer sent. Each costs a deadline or a restart."""
_MAX_DETOURS = 3
_OVERTIME_SECONDS = 0.8
"""For minimising a finding that comes as the time runs out."""


class Ledger:
    def __init__(self, bench: Bench, selection: Selection, minimising_seconds: float) -> None:
        self.avoided: set[tuple[str, bool]] = set()
        self.bench = replace(bench, avoided=self.avoided)
        self.hits: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()
        self.findings: dict[str, tuple[Finding, TraceFile]] = {}
        """By the rule's name within its suite."""
        self.incidents: list[str] = []
        self.broken_but_skipped: set[str] = set()
        self.expects_hangs = False
        self.deadline = float("inf")
        self.unsettled: str | None = None
        """The rule of the failure that is being examined."""
        self.on_finding: Callable[[], None] = lambda: None
        """Called once a finding is kept: before it is minimised, and again after."""
        self._selection = selection
        self._minimising_seconds = minimising_seconds
        self._breakdowns: Counter[tuple[str, bool]] = Counter()
        self._detours: Counter[str] = Counter()
        self._rivals: dict[str, str | None] = {}
        self._is_following_up = False

    @property
    def is_hopeless(self) -> bool:
        return len(self.incidents) >= _MAX_INCIDENTS or any(method in ("open", "close") for method, _ in self.avoided)

    def is_selected(self, rule: str) -> bool:
        return f"{self.bench.suite.name}.{rule}" in self._selection.rules

    def record(self, outcome: Outcome) -> None:
        self.hits.update(outcome.hits)
        self.counts.update(outcome.counts)
        self.counts["traces"] += 1
        self.counts["calls"] += len(outcome.tape)
        failure = outcome.failure
        answered = len(outcome.events) - (failure is not None)
        self.hits.update({WELL_FORMED: max(answered, 0), RESPONSIVE: max(answered, 0)})
        if failure is None:
            return
        if failure.rule not in self.findings and failure.violation.rival not in self.findings:
            self.unsettled = failure.rule if self.is_selected(failure.rule) else None
            self._examine(outcome, failure)
            self.unsettled = None
        if failure.breakdown and failure.breakdown.kind != "error":
            self._breakdowns[failure.pending] += 1
            known = failure.rule in self.findings or self._detours[failure.rule] or not self.is_selected(failure.rule)
            if known and self._breakdowns[failure.pending] >= _MAX_BREAKDOWNS:
                self.avoided.add(failure.pending)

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
        if not self.is_selected(rule):
            self.broken_but_skipped.add(rule)
        return self.is_selected(rule) and rule not in self.findings and self._detours[rule] < _MAX_DETOURS

    def _report(self, bench: Bench, located: Diagnosis, proven: bool) -> None:
        if not located.failure.is_silence:
            # Should the job be stopped while it minimises, the finding is not lost.
            self._keep(located)
        deadline = min(time.monotonic() + self._minimising_seconds, self.deadline + _OVERTIME_SECONDS)
        diagnosis = investigate(bench, located, deadline)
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
        if rule != located.rule and self.is_selected(rule):
            self._detours[located.rule] += 1
        if self._is_an_echo(bench, diagnosis):
            self._detours[located.rule] += 1
        elif not self.is_selected(rule) and located.rule in (DURABLE, LINEARIZABLE):
            self.broken_but_skipped.add(rule)
        elif not self.is_selected(rule):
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
        saved = trace_file_of(suite, self._selection.level, diagnosis)
        finding = replace(finding_of(suite, diagnosis, self.counts["calls"]), fingerprint=fingerprint_of(saved))
        self.findings[diagnosis.rule] = (finding, saved)
        self.on_finding()
