"""The distinct bugs of one suite: those that earlier jobs saved, and those that this one has found."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.findings import first_format_fingerprint
from statecert.diagnose.signatures import ODD
from statecert.judge.history import Failure
from statecert.models.trace import Trace
from statecert.reports.result import Finding
from statecert.reports.signature import Signature
from statecert.reports.trace_file import TraceFile

Found = tuple[Finding, TraceFile]

_MOST_UNDER_A_RULE = 8
_MOST_ODD_FIELDS = 3
"""A symptom that an odd value brings on in more fields than this is one bug, which minds no field in particular."""


@dataclass
class Bug:
    rule: str
    signature: Signature
    fingerprint: str = ""
    """Empty unless an earlier job gave it one."""
    is_known: bool = False
    """An earlier job saved it with this signature, which is therefore never widened."""
    diagnosis: Diagnosis | None = None
    found: Found | None = None
    """Both are None while a known race has not shown."""


class KnownBug(Struct, frozen=True):
    """A saved bug that has shown in this job."""

    rule: str
    signature: Signature
    trace: Trace
    failure: Failure


class Bugs:
    def __init__(self, taken: Collection[str], describe: Callable[[Diagnosis], Found]) -> None:
        """`taken` are the fingerprints of saved bugs, which no other may get."""
        self.inheritable: set[str] = set()
        """The fingerprints of traces that were saved without a signature, and still fail."""
        self._bugs: list[Bug] = []
        self._taken, self._describe = taken, describe

    def under(self, rule: str) -> list[Bug]:
        return [bug for bug in self._bugs if bug.rule == rule]

    def shown(self) -> list[Bug]:
        return [bug for bug in self._bugs if bug.found]

    def covering(self, rule: str, signature: Signature) -> Bug | None:
        return next((bug for bug in self.under(rule) if bug.signature.covers(signature)), None)

    def known(self) -> list[KnownBug]:
        shown = ((bug, bug.diagnosis) for bug in self._bugs if bug.is_known and bug.diagnosis)
        return [KnownBug(bug.rule, bug.signature, one.history.trace, one.failure) for bug, one in shown]

    def recall(self, rule: str, signature: Signature, fingerprint: str) -> Bug:
        self._bugs.append(Bug(rule, signature, fingerprint, is_known=True))
        return self._bugs[-1]

    def show(self, bug: Bug, diagnosis: Diagnosis) -> None:
        if bug.diagnosis is None or (not bug.is_known and _rank(diagnosis) < _rank(bug.diagnosis)):
            bug.diagnosis, bug.found = diagnosis, self._describe(diagnosis)

    def add(self, diagnosis: Diagnosis, signature: Signature) -> None:
        """Merges the failure with all the bugs of this job that it resembles, or else files it as a new one."""
        others = [bug for bug in self.under(diagnosis.rule) if not bug.is_known]
        alike = [bug for bug in others if bug.signature.resembles(signature)]
        by_field = [bug for bug in others if _differ_only_in_a_field(bug.signature, signature)]
        if not alike and len(by_field) >= _MOST_ODD_FIELDS:
            alike = by_field
        if not alike:
            if len(others) < _MOST_UNDER_A_RULE:
                self._begin(diagnosis, signature)
            return
        first, *rest = alike
        for other in rest:
            self._bugs.remove(other)
            first.signature = first.signature.shared_with(other.signature)
            first.fingerprint = first.fingerprint or other.fingerprint
            self.show(first, other.diagnosis or diagnosis)
        first.signature = first.signature.shared_with(signature)
        self.show(first, diagnosis)

    def widen(self, rule: str, signature: Signature) -> bool:
        """Adds a failure to a bug of this job that resembles it, without a diagnosis. Returns False if none does."""
        for bug in self.under(rule):
            if not bug.is_known and bug.signature.resembles(signature):
                bug.signature = bug.signature.shared_with(signature)
                return True
        return False

    def withdraw(self, is_wrong: Callable[[Diagnosis], bool]) -> list[Diagnosis]:
        """Removes the bugs of this job for which `is_wrong` holds, and returns their diagnoses."""
        gone = [bug for bug in self._bugs if not bug.is_known and bug.diagnosis and is_wrong(bug.diagnosis)]
        self._bugs = [bug for bug in self._bugs if bug not in gone]
        return [bug.diagnosis for bug in gone if bug.diagnosis]

    def findings(self) -> Iterator[Found]:
        taken = {*self._taken, *(bug.fingerprint for bug in self._bugs)}
        for bug in self._bugs:
            if bug.found:
                finding, saved = bug.found
                fingerprint = bug.fingerprint or new_fingerprint(finding.rule, bug.signature, taken)
                taken.add(fingerprint)
                yield (
                    replace(finding, fingerprint=fingerprint, novelty="known" if bug.is_known else "new"),
                    replace(saved, fingerprint=fingerprint, signature=bug.signature),
                )

    def _begin(self, diagnosis: Diagnosis, signature: Signature) -> None:
        found = self._describe(diagnosis)
        inherited = {first_format_fingerprint(found[1])} & self.inheritable
        self.inheritable -= inherited
        self._bugs.append(Bug(diagnosis.rule, signature, "".join(inherited), False, diagnosis, found))


def new_fingerprint(name: str, signature: Signature, taken: Collection[str] = ()) -> str:
    """Returns a digest, which is not yet taken, of the part of the signature that seldom depends on the seed."""
    text = f"{name}: {', '.join(signature.awkward) or signature.area}"
    while (fingerprint := blake2b(text.encode(), digest_size=4).hexdigest()) in taken:
        text += "'"
    return fingerprint


def _rank(diagnosis: Diagnosis) -> tuple[bool, int]:
    return diagnosis.reproduced < diagnosis.attempts, len(diagnosis.history.events)


def _differ_only_in_a_field(first: Signature, second: Signature) -> bool:
    are_odd = all(one.awkward and one.awkward[0].startswith(ODD) for one in (first, second))
    return are_odd and first.area == second.area
