"""The file of known failures, which do not fail a job."""

import tomllib
from collections.abc import Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.jobs.selection import matching
from statecert.models.rules import WELL_FORMED
from statecert.reports.files import read_text
from statecert.reports.result import NO_WIRE_CHECK, Finding, Result, revised, stale_entry
from statecert.suite.suite import Suite

_MAX_CHARACTERS = 1 << 20
_FORM = "Each [[known]] table has a rule and a reason, and may have a fingerprint and `expires = YYYY-MM-DD`."


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    rule: str
    reason: Annotated[str, Meta(pattern=r"\S", max_length=1000)]
    fingerprint: Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}\Z")] | None = None
    expires: date | None = None
    """The last day, in UTC, on which it excuses the failure."""

    def covers(self, finding: Finding) -> bool:
        return self.rule == finding.rule and self.fingerprint in (None, finding.fingerprint)

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today


class Baseline(Struct, frozen=True, forbid_unknown_fields=True):
    format: int = 1
    known: list[Entry] = []

    def applied_to(self, result: Result, today: date | None = None) -> Result:
        """Whatever another baseline made of the result is replaced."""
        report, today = result.report, today or datetime.now(UTC).date()
        is_whole = not report.incidents and not report.error
        held = {rule.id for rule in report.rules if rule.status == "passed" and is_whole}
        if NO_WIRE_CHECK in report.notes:
            held = {rule for rule in held if not rule.endswith(f".{WELL_FORMED}")}
        problems = []
        for entry in self.known:
            if entry.rule in held:
                problems.append(stale_entry(entry.rule))
            elif entry.has_expired(today):
                problems.append(f"The entry for {entry.rule} expired on {entry.expires}. Fix the bug, or renew it.")
        findings = [self._excused(finding, today) for finding in report.findings]
        return revised(result, findings=findings, baseline_problems=list(dict.fromkeys(problems)))

    def _excused(self, finding: Finding, today: date) -> Finding:
        entries = [entry for entry in self.known if entry.covers(finding)]
        excuse = next((entry.reason.strip() for entry in entries if not entry.has_expired(today)), "")
        return replace(finding, excuse=excuse, novelty="known" if entries else finding.novelty)


def read_baseline(path: Path, suites: Mapping[str, Suite]) -> Baseline:
    text = read_text(path, "baseline")
    if len(text) > _MAX_CHARACTERS:
        raise SetupError(f"The baseline {path} is past the limit of {_MAX_CHARACTERS >> 20} MiB.", "Check its path.")
    try:
        tables = tomllib.loads(text)
        if isinstance(tables.get("format"), int) and tables["format"] > 1:
            raise SetupError(f"The baseline {path} is in a format that is not known here.", "Upgrade statecert.")
        baseline = msgspec.convert(tables, Baseline)
    except RecursionError:
        raise SetupError(f"The baseline {path} is nested too deeply.", _FORM) from None
    except ValueError as error:
        raise SetupError(f"The baseline {path} is wrong: {error}.", _FORM) from None
    for entry in baseline.known:
        _check_rule(entry.rule, path, suites)
    return baseline


def _check_rule(name: str, path: Path, suites: Mapping[str, Suite]) -> None:
    try:
        matches = matching(name, [rule for suite in suites.values() for rule in suite.rules])
    except SetupError as error:
        raise SetupError(f"The baseline {path} is wrong. {error.cause}", error.next_step) from None
    if name not in matches:
        raise SetupError(f"The baseline {path} names {name} without its suite.", f"Write it as in {min(matches)}.")
