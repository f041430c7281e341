"""Decides what each failure of one suite is: a new bug, one that is known, a duplicate of another, or an incident."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.bugs import Bug, Bugs, Found, Sighting
from statecert.diagnose.diagnosis import Diagnosis, blame, investigate, repeats, undisturbed_failure
from statecert.diagnose.effort import Effort
from statecert.diagnose.filing import Filing, variant_of
from statecert.diagnose.findings import finding_of, fingerprint_of, is_about_the_wire, problem_of, trace_file_of
from statecert.diagnose.flaky import Flaky
from statecert.diagnose.health import Health
from statecert.diagnose.recognition import recognised, same_race
from statecert.diagnose.resumption import resumed
from statecert.diagnose.signatures import rough_signature, signature_of
from statecert.diagnose.timing import is_down_to_luck, with_less_luck
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.judge.history import Failure, History
from statecert.models.rules import is_own
from statecert.models.step import counted
from statecert.models.trace import ENGINE_STEPS, Step
from statecert.reports.merging import numbered_path
from statecert.reports.signature import BY_TIMING, NOT_DETERMINISTIC, Signature, Variant
from statecert.reports.trace_file import TraceFile
from statecert.transports.codec import encode

_MAX_SILENT_INCIDENTS = 3
_MAX_INCIDENTS = 20
_MAX_CALL_ERRORS = 3
"""Of one call, before it is no longer sent. Each costs a deadline or a restart."""
_MAX_DEPTH = 4
"""Of a chain of failures, each of which is explained by a plainer one."""
_SHARE_IF_NOVEL, _SHARE_IF_FAMILIAR, _SHARE_FOR_RESUMING = 1.0, 0.4, 0.6
_FAILURES_FOR_A_CONTROL = 20
"""A failure that is recognised gets no control of its own, and an outage can look like a known bug."""
_AS_IN_AN_OUTAGE = " Calls that had worked earlier failed at that time too, as in a brief outage."


class Triage:
    def __init__(
        self,
        context: RunContext,
        selected: Collection[str],
        deadline: Callable[[], Deadline],
        on_finding: Callable[[], None],
        saved: Sequence[TraceFile] = (),
        skipped: Collection[str] = (),
    ) -> None:
        """Each finding gets a `deadline`. `on_finding` is called before it is minimised, and again after.

        `saved` are the traces of the bugs that earlier jobs found. A failure whose cause breaks one of the `skipped`
        rules is no finding, whatever other rule it breaks.
        """
        self._avoided: set[tuple[str, bool]] = set()
        self._hung: set[str] = set()
        self.context = replace(context, avoided=self._avoided, hung=self._hung)
        self.incidents: list[str] = []
        self.broken_but_skipped: set[str] = set()
        self.passed_over = 0
        """The failures that were not examined, since a new finding has their rule and symptom."""
        self.unexamined: Counter[str] = Counter()
        """For each rule, the failures that there was no time to tell from a known bug."""
        self.unsettled: str | None = None
        """The rule of the failure that is being examined."""
        self._selected, self._deadline, self._on_finding = selected, deadline, on_finding
        self._unrecalled = [one for one in saved if one.suite == context.suite.name and not is_about_the_wire(one)]
        # A trace without a signature is examined like any failure, so the others must be known by then.
        self._unrecalled.sort(key=lambda one: one.signature is None)
        self._bugs = Bugs(context.suite, selected, {fingerprint_of(one) for one in saved})
        self._filing = Filing(self._bugs, selected, skipped, self._describe, self._follow)
        self._explained: dict[int, Sighting] = {}
        """By a hash of the writes, the call at fault and the symptom."""
        self._flaky = Flaky(context.suite.name, self._describe)
        self._examining, self._resuming = Effort(context.port), Effort(context.port)
        self._health = Health(self.context)
        self._failures = self._planned_calls = self._depth = 0
        self._first_sighting: History | None = None
        """The run that is being examined. Any other run of its steps came after a control had passed."""
        self._provisional: Found | None = None
        self._silent_incidents = 0
        self._call_errors: Counter[tuple[str, bool]] = Counter()

    @property
    def findings(self) -> set[str]:
        """The names of the rules that have one, or that the cause of one breaks."""
        others = [*self._flaky.findings(), *filter(None, [self._provisional])]
        return self._bugs.broken_rules() | {_name(finding.rule) for finding, _ in others}

    @property
    def is_hopeless(self) -> bool:
        is_unreliable = self._silent_incidents >= _MAX_SILENT_INCIDENTS or len(self.incidents) >= _MAX_INCIDENTS
        return is_unreliable or any(method in ("open", "close") for method, _ in self._avoided)

    def in_order(self) -> list[Found]:
        """Returns the findings, the plainest first. One bug can break several rules, and that says most about it."""
        broad = self.context.suite.model.circumstantial

        def rank(found: Found) -> tuple[bool, bool, int]:
            name = _name(found[0].rule)
            return not is_own(found[0].rule), name in broad, found[0].steps

        found = [*self._bugs.findings(), *self._flaky.findings(), *filter(None, [self._provisional])]
        by_path: dict[str, Found] = {}
        for finding, saved in sorted(found, key=rank):
            path = numbered_path(finding.trace, by_path)
            by_path[path] = replace(finding, trace=path), saved
        return list(by_path.values())

    def doubts(self) -> Iterator[str]:
        """Yields an incident for each rule that seemed to be broken, and has no finding of that failure."""
        for rule in sorted({diagnosis.rule for diagnosis in self._flaky.unconfirmed} - self.findings):
            yield (
                f"{self.context.suite.name}.{rule}: a reply was wrong, and that did not happen again. "
                "A brief outage or a restart of the database would explain it, and so would a rare bug. Run again."
            )
        for rule, count in sorted(self.unexamined.items()):
            yield (
                f"{self.context.suite.name}.{rule}: there was no time to tell {counted(count, 'failure')} from a known "
                "bug, and a failure that was not examined is not excused. Run again, with more time if you gave --time."
            )

    @property
    def has_known_bugs(self) -> bool:
        return self._bugs.has_saved

    def obstacle(self) -> tuple[str, int] | None:
        """Returns the rule of the bug that has ended most traces early, and how many those were."""
        worst = max((bug for bug in self._bugs.all if bug.is_shown), key=lambda bug: bug.traces_ended, default=None)
        return (self._bugs.plainest(worst).variant.rule, worst.traces_ended) if worst and worst.traces_ended else None

    def observe(self, history: History) -> None:
        """Takes note of a trace that passed."""
        self._health.observe(history)
        if self._flaky.unconfirmed and not self._flaky.has_worked_since:
            self._flaky.has_worked_since = self._health.shows_health(history)

    def examine(self, history: History, failure: Failure, calls: int) -> list[str]:
        """Files a failure, which took `calls` calls to reach, and then goes on with the rest of its trace.

        Returns the hits of that rest. Raises SetupError if the store has stopped working.
        """
        self._planned_calls = calls
        self.unsettled = failure.rule if failure.rule in self._selected else None
        self._health.observe(history)
        self._health.failed_controls = 0
        self._failures += 1
        if self._unrecalled or self._failures % _FAILURES_FOR_A_CONTROL == 0:
            self._health.check(failure)
        while self._unrecalled:
            self._recall(self._unrecalled.pop(0))
        if sighting := self._consider(history, failure):
            sighting.bug.traces_ended += 1
        later, last = resumed(self.context, history), history
        while self._resuming.is_within(_SHARE_FOR_RESUMING, calls) and not self._deadline().has_passed:
            with self._resuming.counted():
                if not (past := next(later, None)):
                    break
                last = past
                if past.failure:
                    self._consider(past, past.failure)
        return list((Counter(last.hits) - Counter(history.hits)).elements())

    def _recall(self, saved: TraceFile) -> None:
        rules = {_name(rule) for rule in (saved.rule or "", *(variant.rule for variant in saved.variants))}
        if rules.isdisjoint(self._selected) or saved.signature == NOT_DETERMINISTIC:
            return
        context = self._context_for_diagnosis()
        if saved.signature is None:
            if failure := (history := run_trace(context, saved.trace)).failure:
                self._bugs.inheritable.add(fingerprint_of(saved))
                self._consider(history, failure)
        elif diagnosis := self._filing.recall(context, saved, self._deadline()):
            self._health.check(diagnosis.failure)
            self._note_silence(diagnosis.failure)
            self._on_finding()

    def _consider(self, history: History, failure: Failure) -> Sighting | None:
        """Returns the variant of a bug that the failure has proved to be, if any."""
        with self._examining.counted():
            sighting = self._explain(history, failure)
        self.unsettled = None
        if failure.call_error and failure.call_error.kind != "error":
            self._call_errors[failure.pending] += 1
            is_settled = sighting or failure.rule not in self._selected
            if is_settled and self._call_errors[failure.pending] >= _MAX_CALL_ERRORS:
                self._avoided.add(failure.pending)
        return sighting

    def _explain(self, history: History, failure: Failure) -> Sighting | None:
        signature = signature_of(self.context, history, failure)
        *earlier, last = history.trace.steps or [Step("")]
        changes = [step for step in earlier if step.call in self.context.suite.model.writes | ENGINE_STEPS]
        key = hash(encode([failure.rule, signature.symptom, history.config, changes, last]))
        sighting = self._explained.get(key)
        if not (sighting and sighting.bug in self._bugs.all):
            sighting = self._by_experiment(history, failure, signature)
        if sighting and not is_down_to_luck(history.trace):
            self._explained[key] = sighting
        return sighting

    def _by_experiment(self, history: History, failure: Failure, signature: Signature) -> Sighting | None:
        context, rule = self._context_for_diagnosis(), failure.rule
        quick = context.with_timing(short_timeout=context.timing.short_timeout or failure.is_silence)
        suspects = self._bugs.suspects(rule, signature)
        is_rough = rough_signature(context, history, failure) is not None
        if is_rough and (sighting := self._by_signature(rule, signature, suspects)):
            return sighting
        if not self._is_worth_it(failure, signature, suspects):
            return None
        self.unsettled = rule if rule in self._selected else self.unsettled
        if (calm := undisturbed_failure(quick, history)) and calm.failure:
            return self._explain(calm, calm.failure)
        if rule not in self._selected and not suspects:
            return self._of_another_rule(quick, history, failure)
        if signature.lines and (sighting := same_race(context, history, signature, self._bugs)):
            variant = Variant(f"{context.suite.name}.{rule}", signature, history.config, history.trace.steps)
            sighting.bug.rules.add(rule)
            return self._bugs.add(Sighting(sighting.bug, variant, rule, is_derived=True))
        if self._flaky.absorbs(self.context, history, failure):
            return None
        deadline = self._deadline()
        unseen = self._bugs.unseen_in(rule, signature)
        if suspects and not (is_rough or unseen):
            if isinstance(outcome := recognised(context, history, suspects, deadline), Sighting):
                return outcome
            history, failure = outcome, outcome.failure or failure
        self._health.check(failure)
        self._first_sighting = history
        history = with_less_luck(self.context, history, failure)
        located = blame(quick, history, history.failure or failure)
        return self._report(context, replace(located, keeping=unseen), deadline, suspects)

    def _by_signature(self, rule: str, signature: Signature, suspects: list[Sighting]) -> Sighting | None:
        """Recognises a hang, a race, a kill or an injected fault, for which each run is costly or a matter of luck."""
        if shown := [one for one in suspects if one.bug.is_shown]:
            return shown[0]
        return self._bugs.widen(rule, signature) if BY_TIMING in signature.symptom else None

    def _is_worth_it(self, failure: Failure, signature: Signature, suspects: list[Sighting]) -> bool:
        """Tells whether to examine a failure. Only one that could not change the verdict on its rule is passed over."""
        share = _SHARE_IF_FAMILIAR if suspects else _SHARE_IF_NOVEL
        # A failure that is to explain another must be examined, or that one would be taken for a bug of its own.
        has_calls_left = self._depth > 0 or self._examining.is_within(share, self._planned_calls)
        if failure.rule not in self._selected:
            return failure.rule not in self.broken_but_skipped or (has_calls_left and not failure.is_silence)
        new = (bug for bug in self._bugs.all if bug.is_shown and not bug.saved and failure.rule in bug.rules)
        if has_calls_left or not any(_has_the_symptom(bug, signature) for bug in new):
            return True
        self.passed_over += 1
        return False

    def _of_another_rule(self, context: RunContext, history: History, failure: Failure) -> Sighting | None:
        """Notes a failure of a rule that is not selected, unless a refused call of a selected one has caused it."""
        located = blame(context, history, failure)
        if located.rule in self._selected:
            self._health.check(failure)
            return self._report(self._context_for_diagnosis(), located, self._deadline(), [])
        self.broken_but_skipped.add(located.rule)
        return None

    def _context_for_diagnosis(self) -> RunContext:
        return replace(self.context, avoided=()).with_timing(long_settle=True)

    def _report(
        self, context: RunContext, located: Diagnosis, deadline: Deadline, suspects: list[Sighting]
    ) -> Sighting | None:
        if located.rule not in self._selected:
            self.broken_but_skipped.add(located.rule)
            return None
        is_first = located.rule not in self.findings and not (self._flaky.best or self._provisional)
        if is_first and not located.failure.call_error and self._recurs(context, located):
            # Should the job be stopped while it minimises, the finding is not lost.
            self._provisional = self._describe(located)
            self._on_finding()
        before, sighting = self._summary(), None
        diagnosis = investigate(context, located, deadline)
        self._health.check(diagnosis.failure)
        if diagnosis.failure.call_error and not self._is_proven(diagnosis):
            self._note_incident(diagnosis, proven=not context.timing.short_timeout)
        elif deadline.has_passed and not diagnosis.is_minimal and suspects:
            sighting = self._out_of_time(diagnosis, suspects)
        else:
            self._note_silence(diagnosis.failure)
            sighting = self._file(context, located.rule, diagnosis)
        self._provisional = None if is_first else self._provisional
        if self._summary() != before or is_first:
            self._on_finding()
        return sighting

    def _recurs(self, context: RunContext, located: Diagnosis) -> bool:
        has_recurred = repeats(context, located.history, located.failure)
        self._health.check(located.failure)
        return has_recurred

    def _out_of_time(self, diagnosis: Diagnosis, suspects: list[Sighting]) -> Sighting | None:
        """Leaves a failure to a new bug that it may be. A known one, which may be excused, does not get it."""
        if new := [one for one in suspects if not one.bug.saved]:
            return new[0]
        self.unexamined[diagnosis.rule] += 1
        return None

    def _is_proven(self, call_error: Diagnosis) -> bool:
        """Tells whether a call error is the store's own. After an outage, each stale connection fails once."""
        if not call_error.has_recurred or call_error.reproduced == call_error.attempts:
            return call_error.has_recurred
        return is_down_to_luck(call_error.history.trace) or self._health.confirms(
            call_error.history, call_error.failure
        )

    def _file(self, context: RunContext, first_rule: str, diagnosis: Diagnosis) -> Sighting | None:
        if diagnosis.rule not in self._selected:
            if not is_own(f"{context.suite.name}.{first_rule}"):
                self.broken_but_skipped.add(diagnosis.rule)
                return None
            diagnosis = replace(diagnosis, rule=first_rule)
        kept = [self._keep(context, confirmed) for confirmed in self._confirmed(diagnosis)]
        return kept[-1] if kept else None

    def _confirmed(self, diagnosis: Diagnosis) -> list[Diagnosis]:
        """Returns the diagnoses to keep now. A wrong reply that never came again may have to wait for another."""
        has_recurred = diagnosis.reproduced or diagnosis.history is not self._first_sighting
        is_race = is_down_to_luck(diagnosis.history.trace)
        is_known_race = is_race and self._bugs.covering(variant_of(self.context, diagnosis))
        return [diagnosis] if has_recurred or is_known_race else self._flaky.confirmed_with(diagnosis, self.findings)

    def _keep(self, context: RunContext, diagnosis: Diagnosis) -> Sighting | None:
        # A race or a kill is expected to show seldom, so by itself it does not prove a random fault.
        if not diagnosis.has_recurred and (self._flaky.best or not is_down_to_luck(diagnosis.history.trace)):
            for earlier in (*self._bugs.withdraw(lambda other: not other.has_recurred), diagnosis):
                self._flaky.add(earlier)
            return None
        return self._filing.file(context, diagnosis)

    def _follow(self, history: History, failure: Failure) -> Sighting | None:
        """Explains a failure that an experiment has led to."""
        if self._depth >= _MAX_DEPTH:
            return None
        self._depth += 1
        try:
            return self._explain(history, failure)
        finally:
            self._depth -= 1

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

    def _summary(self) -> list[tuple[str, int, list[str]]]:
        return [(finding.fingerprint, finding.steps, finding.also_breaks) for finding, _ in self.in_order()]

    def _describe(self, diagnosis: Diagnosis) -> Found:
        suite = self.context.suite
        saved = trace_file_of(suite, "strict" if self.context.strict else "core", diagnosis)
        finding = finding_of(suite, diagnosis, self._planned_calls)
        return replace(finding, fingerprint=fingerprint_of(saved)), saved


def _has_the_symptom(bug: Bug, signature: Signature) -> bool:
    return any(one.variant.signature.shows_like(signature) for one in bug.sightings)


def _name(rule_id: str) -> str:
    return rule_id.partition(".")[2]
