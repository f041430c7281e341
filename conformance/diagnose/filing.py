"""Files a minimal failure under its bug, and brings back the bugs that earlier jobs saved."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.bugs import Bug, Bugs, Found, Sighting
from statecert.diagnose.causes import plainer_failure, same_lead_up, same_reply_without_an_ingredient
from statecert.diagnose.diagnosis import ATTEMPTS, Diagnosis, counted
from statecert.diagnose.explanations import explanations_of
from statecert.diagnose.findings import fingerprint_of
from statecert.diagnose.reproduction import reproduce
from statecert.diagnose.shrinker import Shrinker
from statecert.diagnose.signatures import (
    OF_ITEMS,
    SEVERAL,
    generalised,
    is_in_proportion,
    rough_signature,
    signature_of,
)
from statecert.diagnose.timing import is_down_to_luck
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.judge.history import Failure, History
from statecert.reports.signature import MANY, Signature, Variant
from statecert.reports.trace_file import TraceFile


class Filing:
    def __init__(
        self,
        bugs: Bugs,
        selected: Collection[str],
        skipped: Collection[str],
        describe: Callable[[Diagnosis], Found],
        explain: Callable[[History, Failure], Sighting | None],
    ) -> None:
        """`explain` examines another failure that an experiment has led to, and files that."""
        self._bugs, self._selected, self._skipped = bugs, selected, skipped
        self._describe, self._explain = describe, explain

    def file(self, context: RunContext, diagnosis: Diagnosis) -> Sighting:
        variant = variant_of(context, diagnosis)
        covering = self._bugs.covering(variant)
        if covering and _is_out_of_proportion(context, diagnosis, variant, covering):
            signature = replace(variant.signature, awkward=(*variant.signature.awkward, MANY))
            variant = replace(variant, signature=signature)
            covering = self._bugs.covering(variant)
        elif covering and _is_wrong_in_a_new_field(variant, covering):
            covering = []
        elif not covering and (derived := self._file_under_its_cause(context, diagnosis, variant)):
            return derived
        elif not covering and (known := self._known_cause(context, variant)):
            return self._add(known, variant, diagnosis, is_derived=True)
        if covering:
            # A known bug takes in only what no new one accounts for.
            like = min(covering, key=lambda one: bool(one.bug.saved))
            is_hidden = not like.bug.saved and not like.bug.is_shown
            return self._add(like.bug, variant, diagnosis, like.is_derived, is_reported=not is_hidden)
        return self._add(Bug(), variant, diagnosis)

    def recall(self, context: RunContext, saved: TraceFile, deadline: Deadline) -> Diagnosis | None:
        """Runs a saved bug's traces. Each variant explains this job's failures only if it still fails as it did.

        Returns the failure of the bug's own trace, if the bug is thereby shown.
        """
        own = Variant(saved.rule or "", saved.signature or Signature(), saved.config, saved.steps)
        if any(_is_saved_as(bug, saved) for bug in self._bugs.all):
            return None
        diagnosis = _rerun(context, saved, deadline)
        if not (_still_fails(context, own, diagnosis, is_exact=bool(saved.variants)) or is_down_to_luck(own.trace)):
            return None
        if diagnosis and not saved.variants and self._has_moved(context, saved, diagnosis, deadline):
            return diagnosis
        bug = Bug(saved)
        if diagnosis and _still_fails(context, own, diagnosis, is_exact=False):
            # The lines of a race may have moved, and an earlier release's signature may be put in other words.
            self._add(bug, variant_of(context, diagnosis), diagnosis)
        else:
            diagnosis = None
        for variant in saved.all_variants:
            self._recall_variant(context, bug, variant, diagnosis if variant.trace == own.trace else None)
        return diagnosis

    def _recall_variant(self, context: RunContext, bug: Bug, variant: Variant, shown: Diagnosis | None) -> None:
        rule = variant.rule.partition(".")[2]
        if variant.rule not in context.suite.rules or context.suite.fault_in(variant.trace):
            return
        if shown or is_down_to_luck(variant.trace) or "hang" in variant.signature.symptom:
            self._bugs.add(Sighting(bug, variant, shown.failure.rule if shown else rule))
        elif failure := (history := run_trace(context, variant.trace)).failure:
            diagnosis = Diagnosis(rule, history, failure, 1, 1, is_minimal=True)
            if _still_fails(context, variant, diagnosis, is_exact=True):
                self._add(bug, variant, diagnosis, is_derived=True)

    def _has_moved(self, context: RunContext, saved: TraceFile, diagnosis: Diagnosis, deadline: Deadline) -> bool:
        """Files an earlier release's bug under the rule that is at fault, if that is another than it was saved under.

        Its loose signature is then dropped, since that would excuse a real bug of its former rule.
        """
        history, failure = diagnosis.history, diagnosis.failure
        if failure.call_error or rough_signature(context, history, failure):
            return False
        shrinker = Shrinker(context, history, 1, deadline)
        shortest = shrinker.shrink()
        minimal = replace(diagnosis, history=shortest, failure=shortest.failure, neighbours=shrinker.neighbours)
        other = same_reply_without_an_ingredient(context, minimal)
        if not (other and other.failure and other.failure.rule != failure.rule):
            return False
        if not (cause := self._explain(other, other.failure)):
            return False
        if not cause.bug.saved:
            cause.bug.saved = replace(saved, signature=cause.variant.signature, variants=(cause.variant,))
        cause.bug.formerly.append(fingerprint_of(saved))
        self._add(cause.bug, variant_of(context, diagnosis), diagnosis, is_derived=True)
        return True

    def _file_under_its_cause(self, context: RunContext, diagnosis: Diagnosis, variant: Variant) -> Sighting | None:
        other = plainer_failure(context, diagnosis, may_guess=not self._bugs.has_saved)
        siblings = (one.variant for one in self._bugs.sightings() if one.variant.rule == variant.rule)
        other = other or same_lead_up(context, diagnosis, siblings)
        if not (other and (failure := other.failure)):
            return None
        if cause := self._explain(other, failure):
            is_hidden = not cause.bug.saved and not cause.bug.is_shown
            return self._add(cause.bug, variant, diagnosis, is_derived=True, is_reported=not is_hidden)
        if failure.rule in self._selected:
            return None
        # The cause is kept with the bug, so that a job which tests more rules still knows it.
        bug = Bug()
        self._add(bug, variant_of(context, Diagnosis(failure.rule, other, failure, 1, 1, is_minimal=True)), None)
        return self._add(bug, variant, diagnosis, is_derived=True, is_reported=failure.rule not in self._skipped)

    def _known_cause(self, context: RunContext, variant: Variant) -> Bug | None:
        """Returns a known bug with the variant's explanation or input. New bugs that share those are grouped later."""
        for one in (one for one in self._bugs.sightings() if one.bug.saved and one.bug.is_shown):
            known, new = one.variant.signature, variant.signature
            is_explained = known.accounts_for(new) or known.has_the_input_of(new)
            is_simpler = one.bug.is_deeper_than(variant.steps, context.suite.model.writes)
            if is_explained and not is_simpler and is_in_proportion(context, variant.trace, one.variant.trace):
                return one.bug
        return None

    def _add(
        self,
        bug: Bug,
        variant: Variant,
        diagnosis: Diagnosis | None,
        is_derived: bool = False,
        is_reported: bool = True,
    ) -> Sighting:
        sighting = Sighting(bug, variant, variant.rule.partition(".")[2], is_derived)
        if diagnosis:
            sighting.named = diagnosis.failure.rule
            bug.rules |= {sighting.rule, sighting.named}
            if is_reported and sighting.rule in self._selected:
                sighting.diagnosis, sighting.found = diagnosis, self._describe(diagnosis)
        return self._bugs.add(sighting)


def variant_of(context: RunContext, diagnosis: Diagnosis) -> Variant:
    history = diagnosis.history
    signature = signature_of(context, history, diagnosis.failure, diagnosis.incidental)
    is_exact = diagnosis.is_minimal and diagnosis.reproduced == diagnosis.attempts
    if is_exact and (explanations := explanations_of(context, history)):
        writes = {step.call for step in history.trace.steps} & context.suite.model.writes
        signature = replace(signature, explanations=explanations, writes=tuple(sorted(writes)))
    rule = f"{context.suite.name}.{diagnosis.rule}"
    return Variant(rule, generalised(signature, is_exact), history.config, history.trace.steps)


def _is_saved_as(bug: Bug, saved: TraceFile) -> bool:
    """Tells whether the file is another copy of a known bug, as when both the baseline and the corpus have it."""
    if not bug.saved:
        return False
    has_the_name = (bug.saved.rule, fingerprint_of(bug.saved)) == (saved.rule, fingerprint_of(saved))
    return has_the_name or any(one.variant.trace == saved.trace for one in bug.sightings)


def _is_out_of_proportion(
    context: RunContext, diagnosis: Diagnosis, variant: Variant, covering: Sequence[Sighting]
) -> bool:
    """Tells whether a second wrong item takes more than twice the data that the first does, as behind a cap."""
    if not diagnosis.is_minimal or SEVERAL not in variant.signature.wrong - _wrong_in(covering):
        return False
    return not any(is_in_proportion(context, variant.trace, one.variant.trace) for one in covering)


def _is_wrong_in_a_new_field(variant: Variant, covering: Sequence[Sighting]) -> bool:
    """Tells whether a known bug's own steps now get a field wrong that the job which saved it never saw wrong."""
    bug = covering[0].bug
    if not (bug.saved and bug.saved.variants) or any(not one.bug.saved for one in covering):
        return False
    seen = _wrong_in([one for other in covering for one in other.bug.sightings])
    return bool(variant.signature.wrong - seen - OF_ITEMS) and len(variant.steps) <= len(covering[0].variant.steps)


def _wrong_in(sightings: Sequence[Sighting]) -> set[str]:
    return {part for one in sightings for part in one.variant.signature.wrong}


def _rerun(context: RunContext, saved: TraceFile, deadline: Deadline) -> Diagnosis | None:
    rule = (saved.rule or "").partition(".")[2]
    if is_down_to_luck(saved.trace):
        again = reproduce(context, saved)
        return replace(again, rule=rule) if isinstance(again, Diagnosis) else None
    history = run_trace(context, saved.trace)
    if not (failure := history.failure):
        return None
    diagnosis = Diagnosis(rule, history, failure, 1, 1, is_minimal=saved.is_minimal)
    return diagnosis if failure.is_silence else counted(context, diagnosis, ATTEMPTS, deadline)


def _still_fails(context: RunContext, variant: Variant, diagnosis: Diagnosis | None, is_exact: bool) -> bool:
    if not diagnosis:
        return False
    then, now = variant.signature, signature_of(context, diagnosis.history, diagnosis.failure)
    is_same_race = not (then.lines and now.lines) or then.paused == now.paused
    return is_same_race and then.outline <= now.outline and (not is_exact or then.wrong <= now.wrong)
