"""Decides what each failure of one suite is: a new bug, one that is known, a duplicate of another, or an incident."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.bugs import Bugs, Found
from statecert.diagnose.diagnosis import ATTEMPTS, Diagnosis, counted, investigate, locate
from statecert.diagnose.effort import Effort
from statecert.diagnose.findings import finding_of, fingerprint_of, is_about_the_wire, problem_of, trace_file_of
from statecert.diagnose.flaky import Flaky
from statecert.diagnose.health import Health
from statecert.diagnose.relatives import follows_from
from statecert.diagnose.resumption import resumed
from statecert.diagnose.signatures import generalised, rough_signature, signature_of
from statecert.diagnose.timing import is_down_to_luck, with_less_luck
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.judge.history import Failure, History
from statecert.models.rules import DURABLE, LINEARIZABLE
from statecert.models.trace import ENGINE_STEPS
from statecert.reports.merging import numbered_path
from statecert.reports.signature import NOT_DETERMINISTIC, Signature
from statecert.reports.trace_file import TraceFile

_MAX_SILENT_INCIDENTS = 3
_MAX_INCIDENTS = 20
_MAX_CALL_ERRORS = 3
"""Of one call, before it is no longer sent. Each costs a deadline or a restart."""
_MAX_MISATTRIBUTED = 3
"""How often a rule's failures may turn out to be another's, before they count as familiar."""
_FAILURES_FOR_A_CONTROL = 20
"""A failure that looks familiar is not examined, and an outage can look familiar."""
_AS_IN_AN_OUTAGE = " Calls that had worked earlier failed at that time too, as in a brief outage."


class Triage:
    def __init__(
        self,
        context: RunContext,
        selected: Collection[str],
        deadline: Callable[[], Deadline],
        on_finding: Callable[[], None],
        saved: Sequence[TraceFile] = (),
    ) -> None:
        """Each finding gets a `deadline`. `on_finding` is called before it is minimised, and again after.

        `saved` are the traces of the bugs that earlier jobs found.
        """
        self._avoided: set[tuple[str, bool]] = set()
        self._hung: set[str] = set()
        self.context = replace(context, avoided=self._avoided, hung=self._hung)
        self.incidents: list[str] = []
        self.broken_but_skipped: set[str] = set()
        self.unsettled: str | None = None
        """The rule of the failure that is being examined."""
        self._selected, self._deadline, self._on_finding = selected, deadline, on_finding
        self._unrecalled = [one for one in saved if one.suite == context.suite.name and not is_about_the_wire(one)]
        self._bugs = Bugs({fingerprint_of(one) for one in saved}, self._describe)
        self._flaky = Flaky(context.suite.name, self._describe)
        self._effort = Effort(context)
        self._health = Health(self.context)
        self._failures = 0
        self._first_sighting: History | None = None
        """The run that is being examined. Any other run of its steps came after a control had passed."""
        self._provisional: Found | None = None
        self._silent_incidents = 0
        self._call_errors: Counter[tuple[str, bool]] = Counter()
        self._misattributed: Counter[str] = Counter()
        """For each rule, how many of its failures turned out to be those of another rule or of a known bug."""
        self._is_following_up = False

    @property
    def findings(self) -> set[str]:
        """The names of the rules that have one."""
        others = [*self._flaky.findings(), *filter(None, [self._provisional])]
        return {bug.rule for bug in self._bugs.shown()} | {_name(finding.rule) for finding, _ in others}

    @property
    def is_hopeless(self) -> bool:
        is_unreliable = self._silent_incidents >= _MAX_SILENT_INCIDENTS or len(self.incidents) >= _MAX_INCIDENTS
        return is_unreliable or any(method in ("open", "close") for method, _ in self._avoided)

    def in_order(self) -> list[Found]:
        """Returns the findings, the plainest first. One bug can break several rules, and that says most about it."""
        broad = self.context.suite.model.circumstantial

        def rank(found: Found) -> tuple[bool, bool, int]:
            name = _name(found[0].rule)
            return name in (DURABLE, LINEARIZABLE), name in broad, found[0].steps

        found = [*self._bugs.findings(), *self._flaky.findings(), *filter(None, [self._provisional])]
        by_path: dict[str, Found] = {}
        for finding, saved in sorted(found, key=rank):
            path = numbered_path(finding.trace, by_path)
            by_path[path] = replace(finding, trace=path), saved
        return list(by_path.values())

    def doubts(self) -> Iterator[str]:
        """Yields an incident for each rule that seemed to be broken once, and has no finding."""
        for rule in sorted({diagnosis.rule for diagnosis in self._flaky.unconfirmed} - self.findings):
            yield (
                f"{self.context.suite.name}.{rule}: a reply was wrong, and that did not happen again. "
                "A brief outage or a restart of the database would explain it, and so would a rare bug. Run again."
            )

    def observe(self, history: History) -> None:
        """Takes note of a trace that passed."""
        self._health.observe(history)
        if self._flaky.unconfirmed and not self._flaky.has_worked_since:
            self._flaky.has_worked_since = self._health.shows_health(history)

    def examine(self, history: History, failure: Failure, calls: int) -> None:
        """Files a failure, which took `calls` calls to reach. Raises SetupError if the store has stopped working."""
        self._effort.planned_calls = calls
        self.unsettled = failure.rule if failure.rule in self._selected else None
        self._health.observe(history)
        self._health.failed_controls = 0
        self._failures += 1
        if self._unrecalled or self._failures % _FAILURES_FOR_A_CONTROL == 0:
            self._health.check(failure)
        while self._unrecalled:
            self._recall(self._unrecalled.pop(0))
        with self._effort.counted():
            self._consider(history, failure)
        later = resumed(self.context, history)
        while self._effort.has_calls_left and not self._deadline().has_passed:
            with self._effort.counted():
                if not ((past := next(later, None)) and past.failure):
                    break
                self._consider(past, past.failure)

    def _recall(self, saved: TraceFile) -> None:
        """Runs a saved bug's trace. The bug explains this job's failures only if that still fails as it did."""
        rule, signature, fingerprint = _name(saved.rule or ""), saved.signature, fingerprint_of(saved)
        is_recalled = any(bug.fingerprint == fingerprint for bug in self._bugs.under(rule))
        if rule not in self._selected or signature == NOT_DETERMINISTIC or is_recalled:
            return
        if signature and is_down_to_luck(saved.trace):
            self._bugs.recall(rule, signature, fingerprint)
            return
        context = self._context_for_diagnosis()
        history = run_trace(context, saved.trace)
        if not (failure := history.failure):
            return
        if signature is None:
            self._bugs.inheritable.add(fingerprint)
            self._consider(history, failure)
        elif set(signature.symptom) <= set(signature_of(context, history, failure).symptom):
            diagnosis = Diagnosis(rule, history, failure, 1, 1, is_minimal=saved.is_minimal)
            if not failure.is_silence:
                diagnosis = counted(context, diagnosis, ATTEMPTS, self._deadline())
            self._health.check(failure)
            self._bugs.show(self._bugs.recall(rule, signature, fingerprint), diagnosis)
            self._note_silence(failure)
            self._on_finding()

    def _consider(self, history: History, failure: Failure) -> None:
        if not self._is_its_rivals(failure) and self._is_worth_it(failure.rule, history, failure):
            if failure.rule in self._selected:
                self.unsettled = failure.rule
            self._health.check(failure)
            self._first_sighting = history
            if failure.rule not in self._selected:
                self._examine(history, failure)
            elif not self._flaky.absorbs(self.context, history, failure):
                history = with_less_luck(self.context, history, failure)
                self._examine(history, history.failure or failure)
        self.unsettled = None
        if failure.call_error and failure.call_error.kind != "error":
            self._call_errors[failure.pending] += 1
            known = (
                failure.rule in self.findings or self._misattributed[failure.rule] or failure.rule not in self._selected
            )
            if known and self._call_errors[failure.pending] >= _MAX_CALL_ERRORS:
                self._avoided.add(failure.pending)

    def _is_its_rivals(self, failure: Failure) -> bool:
        """Tells whether another rule, which may as well be at fault, has a finding already."""
        return failure.violation.rival in self.findings - {failure.rule}

    def _is_worth_it(self, rule: str, history: History, failure: Failure) -> bool:
        if rough := rough_signature(self.context, history, failure):
            bug = self._bugs.covering(rule, rough)
            if (bug and bug.found) or (not bug and self._bugs.widen(rule, rough)):
                return False
        if self._misattributed[rule] >= _MAX_MISATTRIBUTED:
            return not failure.is_silence and self._effort.admits(rule, history, failure)
        is_a_repeat = self._effort.is_a_repeat(rule, history, failure)
        if not any(bug.found for bug in self._bugs.under(rule)):
            return True
        return not is_a_repeat and self._effort.admits(rule, history, failure)

    def _context_for_diagnosis(self) -> RunContext:
        return replace(self.context, avoided=()).with_timing(long_settle=True)

    def _examine(self, history: History, failure: Failure) -> None:
        context = self._context_for_diagnosis()
        was_short = context.timing.short_timeout
        located = locate(context.with_timing(short_timeout=was_short or failure.is_silence), history, failure)
        if located.rule not in self._selected:
            self.broken_but_skipped.add(located.rule)
        elif located.rule == failure.rule or self._is_worth_it(located.rule, located.history, located.failure):
            self._report(context, located, proven=not was_short)

    def _report(self, context: RunContext, located: Diagnosis, proven: bool) -> None:
        is_first = located.rule not in self.findings and not self._misattributed[located.rule] and not self._flaky.best
        if is_first and not located.failure.call_error and located.history is not self._first_sighting:
            # Should the job be stopped while it minimises, the finding is not lost.
            self._health.check(located.failure)
            self._provisional = self._describe(located)
            self._on_finding()
        before = self._summary()
        deadline = self._deadline()
        diagnosis = investigate(context, located, deadline)
        self._health.check(diagnosis.failure)
        self._provisional = None
        if diagnosis.failure.call_error and not self._is_proven(diagnosis):
            self._note_incident(diagnosis, proven)
        elif not (deadline.has_passed and self._may_be_known(diagnosis)):
            self._note_silence(diagnosis.failure)
            self._file(context, located.rule, diagnosis)
        if self._summary() != before or is_first:
            self._on_finding()

    def _is_proven(self, call_error: Diagnosis) -> bool:
        """Tells whether a call error is the store's own. After an outage, each stale connection fails once."""
        if not call_error.has_recurred or call_error.reproduced == call_error.attempts:
            return call_error.has_recurred
        return is_down_to_luck(call_error.history.trace) or self._health.confirms(
            call_error.history, call_error.failure
        )

    def _may_be_known(self, diagnosis: Diagnosis) -> bool:
        """Tells whether a trace that is not minimal may show a known bug, at another call or in more fields."""
        signature = signature_of(self.context, diagnosis.history, diagnosis.failure)
        return not diagnosis.is_minimal and any(
            bug.found and bug.signature.may_cover(signature) for bug in self._bugs.under(diagnosis.rule)
        )

    def _file(self, context: RunContext, first_rule: str, diagnosis: Diagnosis) -> None:
        rule = diagnosis.rule
        if rule != first_rule and rule in self._selected:
            self._misattributed[first_rule] += 1
        if self._is_a_duplicate(context, diagnosis) or self._follows_from_a_known_bug(context, diagnosis):
            self._misattributed[first_rule] += 1
        elif rule not in self._selected and first_rule in (DURABLE, LINEARIZABLE):
            self.broken_but_skipped.add(rule)
        else:
            named = diagnosis if rule in self._selected else replace(diagnosis, rule=first_rule)
            for confirmed in self._confirmed(named):
                self._keep(confirmed)

    def _confirmed(self, diagnosis: Diagnosis) -> list[Diagnosis]:
        """Returns the diagnoses to keep now. A wrong reply that never came again may have to wait for another."""
        has_recurred = diagnosis.reproduced or diagnosis.history is not self._first_sighting
        signature = signature_of(self.context, diagnosis.history, diagnosis.failure)
        is_known_race = is_down_to_luck(diagnosis.history.trace) and self._bugs.covering(diagnosis.rule, signature)
        return [diagnosis] if has_recurred or is_known_race else self._flaky.confirmed_with(diagnosis, self.findings)

    def _keep(self, diagnosis: Diagnosis) -> None:
        rule, history = diagnosis.rule, diagnosis.history
        # A race or a kill is expected to show seldom, so by itself it does not prove a random fault.
        if not diagnosis.has_recurred and (self._flaky.best or not is_down_to_luck(history.trace)):
            for earlier in (*self._bugs.withdraw(lambda other: not other.has_recurred), diagnosis):
                self._flaky.add(earlier)
            return
        signature = signature_of(self.context, history, diagnosis.failure)
        if bug := self._bugs.covering(rule, signature):
            self._bugs.show(bug, diagnosis)
            return
        is_exact = diagnosis.is_minimal and diagnosis.reproduced == diagnosis.attempts
        self._bugs.withdraw(lambda other: other.failure.violation.rival == rule != other.rule)
        self._bugs.add(diagnosis, generalised(signature, is_exact))

    def _is_a_duplicate(self, context: RunContext, diagnosis: Diagnosis) -> bool:
        """Tells whether the failure is better reported under the rule that a simpler trace breaks.

        A wrong read is first blamed on the last write, and a wrong reply amid a hold on the race. Both are guesses.
        """
        simpler = diagnosis.instead
        if self._is_its_rivals(diagnosis.failure):
            return True
        is_read = diagnosis.failure.pending[0] not in context.suite.model.writes | ENGINE_STEPS
        if not (simpler and simpler.failure) or simpler.failure.rule == diagnosis.rule:
            return False
        if not is_read and not (_has_hold(diagnosis.history) and not _has_hold(simpler)):
            return False
        if simpler.failure.rule not in self.findings and not self._is_following_up:
            self._is_following_up = True
            try:
                self._examine(simpler, simpler.failure)
            finally:
                self._is_following_up = False
        return any(bug.found for bug in self._bugs.under(simpler.failure.rule))

    def _follows_from_a_known_bug(self, context: RunContext, diagnosis: Diagnosis) -> bool:
        history, failure = diagnosis.history, diagnosis.failure
        if failure.call_error or is_down_to_luck(history.trace):
            return False
        is_filed = self._bugs.covering(diagnosis.rule, signature_of(context, history, failure))
        return not is_filed and follows_from(context, diagnosis, self._bugs.known())

    def _note_silence(self, failure: Failure) -> None:
        if failure.call_error and failure.call_error.kind == "hang":
            self._hung.add(failure.pending[0])

    def _note_incident(self, diagnosis: Diagnosis, proven: bool) -> None:
        """Records a call error that did not recur, unless it was a hang that only the short deadline showed."""
        call_error = diagnosis.failure.call_error
        if call_error and (proven or call_error.kind != "hang"):
            log = f"\nThe end of its log:\n{call_error.log.rstrip()}" if call_error.log.strip() else ""
            problem = problem_of(self.context.suite, diagnosis).removesuffix(".")
            outage = _AS_IN_AN_OUTAGE if self._health.failed_controls else ""
            self.incidents.append(f"{problem}. It did not happen again.{outage}{log}")
            self._silent_incidents += diagnosis.failure.is_silence

    def _summary(self) -> list[tuple[Signature, int]]:
        return [(saved.signature or Signature(), finding.steps) for finding, saved in self.in_order()]

    def _describe(self, diagnosis: Diagnosis) -> Found:
        suite = self.context.suite
        saved = trace_file_of(suite, "strict" if self.context.strict else "core", diagnosis)
        finding = finding_of(suite, diagnosis, self._effort.planned_calls)
        return replace(finding, fingerprint=fingerprint_of(saved)), saved


def _has_hold(history: History) -> bool:
    return any(event.step.args.get("hold") for event in history.events)


def _name(rule_id: str) -> str:
    return rule_id.partition(".")[2]
