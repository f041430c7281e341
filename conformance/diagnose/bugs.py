"""The distinct bugs of one suite: those that earlier jobs saved, and those that this one has found."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from hashlib import blake2b
from typing import cast

from msgspec.structs import replace

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.findings import fingerprint_of, first_format_fingerprint
from statecert.models.rules import HARMS, is_own
from statecert.models.trace import Step
from statecert.reports.result import Finding
from statecert.reports.signature import BY_TIMING, IN_A_RACE, MANY, Signature, Variant
from statecert.reports.trace_file import TraceFile
from statecert.suite.programs import PROGRAM_CALLS
from statecert.suite.suite import Suite

Found = tuple[Finding, TraceFile]

_MOST_UNDER_A_RULE = 8
"""Of the new findings. The last takes in any further ones."""
_MOST_ODD_FIELDS = 3
"""A symptom that an odd value brings on in more fields than this is one bug, which minds no field in particular."""
_MOST_SAVED_VARIANTS = 100


@dataclass(eq=False)
class Bug:
    """Failures that experiments have shown to have one cause."""

    saved: TraceFile | None = None
    """What an earlier job saved of it. That is all that is known of it, and this job adds nothing."""
    formerly: list[str] = field(default_factory=list)
    sightings: list["Sighting"] = field(default_factory=list)
    rules: set[str] = field(default_factory=set)
    """The names of all those that it has broken in this job."""
    traces_ended: int = 0

    @property
    def is_shown(self) -> bool:
        """Whether it is a finding. A known race may not have shown yet, and a bug's rule may be skipped."""
        return any(one.found for one in self.sightings)

    @property
    def is_settled(self) -> bool:
        """Whether it is a finding whose trace no other would improve on."""
        return any(one.found and (self.saved or one.is_steady) for one in self.sightings)

    def is_deeper_than(self, steps: Sequence[Step], writes: Collection[str]) -> bool:
        """Tells whether it is known, and took more writes than these steps have in each way that it was seen."""
        saved = self.saved.variants if self.saved else ()
        own, *theirs = (sum(step.call in writes for step in some) for some in (steps, *(one.steps for one in saved)))
        return own < min(theirs, default=0)


@dataclass(eq=False)
class Sighting:
    bug: Bug
    variant: Variant
    named: str
    """The rule that the model names for its trace. Diagnosis may have put another in the variant."""
    is_derived: bool = False
    """Whether a plainer variant shows that its rule is not the one at fault."""
    diagnosis: Diagnosis | None = None
    found: Found | None = None
    """Both are None if it is not to be reported."""

    @property
    def rule(self) -> str:
        return self.variant.rule.partition(".")[2]

    @property
    def is_steady(self) -> bool:
        return self.diagnosis is not None and self.diagnosis.reproduced == self.diagnosis.attempts

    @property
    def is_a_program(self) -> bool:
        return any(step.call in PROGRAM_CALLS for step in self.variant.steps)


class Bugs:
    def __init__(self, suite: Suite, selected: Collection[str], taken: Collection[str]) -> None:
        """`taken` are the fingerprints of saved bugs, which no other may get."""
        self.inheritable: set[str] = set()
        """The fingerprints of traces that were saved without a signature, and still fail."""
        self.all: list[Bug] = []
        self._suite, self._selected, self._taken = suite, selected, taken

    @property
    def has_saved(self) -> bool:
        return any(bug.saved for bug in self.all)

    def sightings(self) -> Iterator[Sighting]:
        return (sighting for bug in self.all for sighting in bug.sightings)

    def broken_rules(self) -> set[str]:
        return {rule for bug in self.all if bug.is_shown for rule in bug.rules if rule in self._selected}

    def suspects(self, rule: str, signature: Signature) -> list[Sighting]:
        """Returns the variants that a failure may turn out to be, of the bugs that are known to break its rule."""
        return [one for one in self.sightings() if rule in one.bug.rules and one.variant.signature.may_cover(signature)]

    def unseen_in(self, rule: str, signature: Signature) -> set[str]:
        """Returns what is wrong in a reply, and was right in each variant that it would otherwise be like."""
        alike = self.suspects(rule, replace(signature, symptom=tuple(signature.outline)))
        return signature.wrong.difference(*(one.variant.signature.wrong for one in alike)) if alike else set()

    def covering(self, variant: Variant) -> list[Sighting]:
        """Returns the variants that cover a minimal one. Which rule a program breaks first is chance."""

        def covers(one: Sighting) -> bool:
            if one.bug.is_deeper_than(variant.steps, self._suite.model.writes):
                return False
            signature = one.variant.signature
            is_any_rule = one.is_a_program and signature.needs and not signature.error
            return signature.covers(variant.signature) if is_any_rule else one.variant.covers(variant)

        return list(filter(covers, self.sightings()))

    def add(self, sighting: Sighting) -> Sighting:
        bug = sighting.bug
        if bug not in self.all:
            self.all.append(bug)
        for other in bug.sightings:
            is_same = (other.variant.rule, other.variant.signature) == (
                sighting.variant.rule,
                sighting.variant.signature,
            )
            if is_same and self._adds_nothing(sighting, other):
                return other
        bug.sightings.append(sighting)
        return sighting

    def _adds_nothing(self, sighting: Sighting, other: Sighting) -> bool:
        is_better = sighting.found and (not other.found or self._rank(sighting) < self._rank(other))
        return not is_better and len(sighting.variant.steps) <= len(other.variant.steps)

    def widen(self, rule: str, race: Signature) -> Sighting | None:
        """Adds a race that came by timing to a new one that shares a call. Such a trace holds much by chance."""
        for one in self.sightings():
            known = one.variant.signature
            if one.named == rule and not one.bug.saved and BY_TIMING in known.symptom and known.shows_like(race):
                shared = tuple(need for need in known.needs if need in race.needs)
                if any(step.call in shared for step in one.variant.steps):
                    one.variant = replace(one.variant, signature=replace(known, needs=shared))
                    return one
        return None

    def withdraw(self, is_wrong: Callable[[Diagnosis], bool]) -> list[Diagnosis]:
        """Removes the new bugs of whose every diagnosis `is_wrong` holds, and returns those diagnoses."""
        diagnoses = {bug: [one.diagnosis for one in bug.sightings if one.diagnosis] for bug in self.all}
        gone = [bug for bug, own in diagnoses.items() if not bug.saved and own and all(map(is_wrong, own))]
        self.all = [bug for bug in self.all if bug not in gone]
        return [diagnosis for bug in gone for diagnosis in diagnoses[bug]]

    def findings(self) -> Iterator[Found]:
        """Yields one for each known bug, and one for each group of new bugs that are likely to have one cause."""
        shown = sorted((bug for bug in self.all if bug.is_shown), key=lambda bug: self._rank(self.plainest(bug)))
        taken = set(self._taken)
        for group in [[bug] for bug in shown if bug.saved] + self._grouped([bug for bug in shown if not bug.saved]):
            first, plainest = group[0], self.plainest(group[0])
            finding, trace_file = cast(Found, plainest.found)
            broken = {f"{self._suite.name}.{rule}" for bug in group for rule in bug.rules if rule in self._selected}
            others = [rule for rule in self._suite.rules if rule in broken - {finding.rule}]
            if first.saved:
                name, signature, variants = fingerprint_of(first.saved), first.saved.signature, first.saved.variants
            else:
                signature, name = plainest.variant.signature, first_format_fingerprint(trace_file)
                if name not in self.inheritable or name in taken - set(self._taken):
                    name = new_fingerprint(finding.rule, signature, taken)
                variants = _to_save([one for bug in group for one in bug.sightings])
            taken.add(name)
            yield (
                replace(finding, fingerprint=name, also_breaks=others, novelty="known" if first.saved else "new"),
                replace(
                    trace_file, fingerprint=name, signature=signature, variants=variants, formerly=(*first.formerly,)
                ),
            )

    def plainest(self, bug: Bug) -> Sighting:
        shown = [one for one in bug.sightings if one.found]
        return shown[0] if bug.saved else min(shown, key=self._rank)

    def _rank(self, sighting: Sighting) -> tuple[int, ...]:
        """Puts first what says most about a cause: direct calls that always fail, a narrow rule, the worst harm."""
        rule, steps = sighting.variant.rule, len(sighting.variant.steps)
        is_broad = not is_own(rule) or sighting.rule in self._suite.model.circumstantial
        harm = HARMS.index(self._suite.rules[rule].harm)
        return sighting.is_derived, sighting.is_a_program, not sighting.is_steady, is_broad, harm, steps

    def _grouped(self, bugs: list[Bug]) -> list[list[Bug]]:
        """Puts each bug with those that share its cause, or else into the first group that it resembles."""
        groups: list[list[Bug]] = []
        for bug in sorted(bugs, key=lambda bug: self.plainest(bug).rule in self._suite.rests_on):
            own = self.plainest(bug)
            alike = [group for group in groups if _any_pair(Variant.resembles, bug, group)]
            beneath = self._beneath(own, groups)
            explained = [group for group in alike if _any_pair(Variant.has_the_cause_of, bug, group)]
            rivals = [group for group in groups if self.plainest(group[0]).rule == own.rule]
            by_field = [group for group in rivals if _differ_only_in_a_field(own, self.plainest(group[0]))]
            if explained:
                homes = [*explained, *beneath[:1]]
            elif not (alike or beneath) and len(by_field) >= _MOST_ODD_FIELDS:
                homes = by_field
            else:
                # Resemblance is too lax to join two groups.
                homes = [*alike, *beneath, *rivals[_MOST_UNDER_A_RULE - 1 :]][:1]
            joined = [*(other for group in groups if group in homes for other in group), bug]
            place = min(map(groups.index, homes), default=len(groups))
            groups = [*groups[:place], joined, *(group for group in groups[place:] if group not in homes)]
        return list(map(self._with_the_cause_first, groups))

    def _with_the_cause_first(self, group: list[Bug]) -> list[Bug]:
        """Leads with the shortest trace that accounts for the first one, whatever harm each does."""
        variants = {bug: self.plainest(bug).variant for bug in group}
        causes = (bug for bug in group if variants[bug].signature.accounts_for(variants[group[0]].signature))
        first = min([group[0], *causes], key=lambda bug: len(variants[bug].steps))
        return [first, *(bug for bug in group if bug is not first)]

    def _beneath(self, own: Sighting, groups: list[list[Bug]]) -> list[list[Bug]]:
        """Returns the groups of more basic faults that would account for this one, the likeliest first.

        The engine does not see the calls of a program, or of a step that makes several. So the suite says which rules
        each rule rests on.
        """
        traits, kinds = own.variant.signature.traits, _kinds_of_explanation(own)
        direct = [(one, group) for group in groups for bug in group for one in bug.sightings if not one.is_a_program]
        if traits:
            return [group for one, group in direct if own.is_a_program and one.variant.signature.traits & traits]
        # A runtime writes many items, however short its program is.
        usual = {MANY} if own.is_a_program else set()
        plain = [(one, group) for one, group in direct if one.variant.signature.traits <= usual and not one.is_derived]
        fitting = [(one, group) for one, group in plain if not kinds or kinds & _kinds_of_explanation(one)]
        rules = (*[own.rule] * own.is_a_program, *self._suite.rests_on.get(own.rule, ()))
        return [group for rule in rules for one, group in fitting if one.rule == rule]


def _kinds_of_explanation(sighting: Sighting) -> set[str]:
    return {explanation[0] for explanation in sighting.variant.signature.explanations}


def new_fingerprint(name: str, signature: Signature, taken: Collection[str] = ()) -> str:
    """Returns a digest, which is not yet taken, of the part of the signature that seldom depends on the seed."""
    text = f"{name}: {', '.join(signature.awkward) or signature.area}"
    while (fingerprint := blake2b(text.encode(), digest_size=4).hexdigest()) in taken:
        text += "'"
    return fingerprint


def _to_save(sightings: list[Sighting]) -> tuple[Variant, ...]:
    """Returns the variants. Where plain calls show a symptom in several ways, what those share stands for all such."""
    kinds: dict[tuple[str, str], list[Variant]] = {}
    for one in sightings:
        signature = one.variant.signature
        if not (one.is_derived or one.is_a_program or signature.awkward or IN_A_RACE in signature.symptom):
            kinds.setdefault((one.rule, signature.area), []).append(one.variant)
    shared = (
        replace(first, signature=reduce(Signature.shared_with, (one.signature for one in rest), first.signature))
        for first, *rest in kinds.values()
        if rest
    )
    return (*(one.variant for one in sightings[:_MOST_SAVED_VARIANTS]), *shared)


def _any_pair(are_related: Callable[[Variant, Variant], bool], bug: Bug, group: list[Bug]) -> bool:
    ones, *others = ([one.variant for one in some.sightings if not one.is_derived] for some in (bug, *group))
    return any(are_related(one, other) for theirs in others for one in ones for other in theirs)


def _differ_only_in_a_field(first: Sighting, second: Sighting) -> bool:
    one, other = first.variant.signature, second.variant.signature
    return one.area == other.area and all(some.awkward and not some.traits for some in (one, other))
