"""The file of known failures, which do not fail a job.

An entry names its bug's trace file, which has the bug's signature. An entry without one, as all are in format 1, cannot
tell its bug from others under its rule. It excuses nothing, and only keeps its reason until it is renewed.
"""

import os
import shlex
import tomllib
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from statecert.diagnose.findings import fingerprint_of, first_format_fingerprint
from statecert.diagnose.reproduction import load_trace
from statecert.diagnose.signatures import OF_ITEMS
from statecert.errors import SetupError
from statecert.jobs.job import Settings
from statecert.jobs.selection import matching
from statecert.models.rules import WELL_FORMED
from statecert.reports.files import read_text
from statecert.reports.merging import gone_entry
from statecert.reports.result import NO_WIRE_CHECK, Finding, Fixed, Report, Result, revised, stale_entry
from statecert.reports.signature import Variant
from statecert.reports.trace_file import Fingerprint, TraceFile
from statecert.suite.catalogue import Catalogue
from statecert.suite.releases import every_rule_of
from statecert.suite.suite import Suite

FORMAT = 2
MAX_REASON = 1000
_MAX_CHARACTERS = 1 << 20
_FORM = "Each [[known]] table has a rule, a reason and a trace, and may have a fingerprint and `expires = YYYY-MM-DD`."


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    rule: str
    reason: Annotated[str, Meta(pattern=r"\S", max_length=MAX_REASON)]
    fingerprint: Fingerprint | None = None
    expires: date | None = None
    """The last day, in UTC, on which it excuses the failure."""
    trace: str | None = None
    """The path of its bug's trace file, from the baseline's folder."""

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    format: int = 1
    known: list[Entry] = []


class Baseline(Struct, frozen=True):
    known: list[Entry] = []
    traces: dict[str, TraceFile] = {}
    """By `Entry.trace`."""
    path: str = "FILE"
    """How a command that is run from the working folder names the file."""

    def with_traces(self, settings: Settings) -> Settings:
        """Adds its traces before the corpus's, so that a bug which is in both has the signature that was accepted."""
        return replace(settings, saved=[*self.traces.values(), *settings.saved])

    def applied_to(self, result: Result, today: date | None = None, gone: Collection[Fixed] = ()) -> Result:
        """Returns the result with this baseline's excuses, and no other's. `gone` are the saved traces that passed."""
        report, today = result.report, today or datetime.now(UTC).date()
        stale = self.stale(result, gone)
        problems = []
        for entry in self.known:
            if entry in stale:
                problems.append(self._staleness(entry))
            elif entry.has_expired(today):
                problems.append(f"The entry for {entry.rule} expired on {entry.expires}. Fix the bug, or renew it.")
        findings = []
        for finding in report.findings:
            entries = [entry for entry in self.covering(finding, result) if entry not in stale]
            traced = [entry for entry in entries if entry.trace]
            excuse = next((entry.reason.strip() for entry in traced if not entry.has_expired(today)), "")
            findings.append(replace(finding, excuse=excuse, novelty="known" if traced else finding.novelty))
            if entries and not traced:
                problems.append(
                    f"The entry for {finding.rule} excuses nothing, since it has no trace to tell its bug from others. "
                    f"Renew it with `statecert baseline {shlex.quote(self.path)} DIR`, where DIR is the output folder "
                    "of this job (--out)."
                )
        return revised(result, findings=findings, baseline_problems=list(dict.fromkeys(problems)))

    def covering(self, finding: Finding, result: Result) -> list[Entry]:
        """Returns the entries for the finding's bug, and after them those without a trace that may be meant for it.

        Entries with a signature count only if, between them, they cover every way in which the bug has shown.
        """
        found = result.traces.get(finding.trace)
        moved = {name for saved in result.traces.values() for name in saved.formerly}
        entries, signed = [], list[tuple[Entry, TraceFile]]()
        for entry in self.known:
            accepted = self.traces.get(entry.trace or "")
            fingerprint = fingerprint_of(accepted) if accepted else entry.fingerprint
            if not (accepted and accepted.signature):
                names = (None, finding.fingerprint, found and first_format_fingerprint(found))
                entries += [entry] * (entry.rule in finding.rules and fingerprint in names)
            elif fingerprint in moved and not accepted.variants:
                entries += [entry] * bool(found and fingerprint in found.formerly)
            else:
                signed.append((entry, accepted))
        covers = [[entry for entry, one in signed if _covers(one, variant)] for variant in _variants_of(found)]
        entries += [entry for some in covers for entry in some] if all(covers) else []
        return sorted(dict.fromkeys(entries), key=lambda entry: (not entry.trace, not entry.fingerprint))

    def stale(self, result: Result, gone: Collection[Fixed] = ()) -> list[Entry]:
        """Returns the entries whose trace passed, here or in a job that was merged, or whose whole rule held."""
        report, held = result.report, _held(result.report)
        stale = []
        for entry in self.known:
            saved = self.traces.get(entry.trace or "")
            has_passed = saved and Fixed(entry.rule, fingerprint_of(saved)) in (*gone, *report.fixed)
            was_stale = saved and self._staleness(entry) in report.baseline_problems
            could_show = not saved or report.level in (saved.level, "strict")
            if has_passed or was_stale or (entry.rule in held and could_show):
                stale.append(entry)
        return stale

    def _staleness(self, entry: Entry) -> str:
        saved = self.traces.get(entry.trace or "")
        return gone_entry(entry.rule, fingerprint_of(saved)) if saved else stale_entry(entry.rule)


def _variants_of(found: TraceFile | None) -> tuple[Variant, ...]:
    return found.all_variants if found else ()


def _covers(accepted: TraceFile, found: Variant) -> bool:
    """Tells whether the accepted bug accounts for a variant. It must also have been seen to get as much wrong."""
    if found in accepted.all_variants:
        return True
    seen = {part for variant in accepted.variants for part in variant.signature.wrong}
    is_as_wrong = not accepted.variants or found.signature.wrong - OF_ITEMS <= seen
    return is_as_wrong and any(variant.covers(found) for variant in accepted.all_variants)


def _held(report: Report) -> set[str]:
    is_whole = not report.incidents and not report.error
    held = {rule.id for rule in report.rules if rule.status == "passed" and is_whole}
    return {rule for rule in held if not (NO_WIRE_CHECK in report.notes and rule.endswith(f".{WELL_FORMED}"))}


def read_baseline(path: Path, suites: Mapping[str, Suite]) -> Baseline:
    text = read_text(path, "baseline")
    if len(text) > _MAX_CHARACTERS:
        raise SetupError(f"The baseline {path} is past the limit of {_MAX_CHARACTERS >> 20} MiB.", "Check its path.")
    try:
        tables = tomllib.loads(text)
        if isinstance(tables.get("format"), int) and tables["format"] > FORMAT:
            raise SetupError(f"The baseline {path} is in a format that is not known here.", "Upgrade statecert.")
        known = msgspec.convert(tables, _File).known
    except RecursionError:
        raise SetupError(f"The baseline {path} is nested too deeply.", _FORM) from None
    except ValueError as error:
        raise SetupError(f"The baseline {path} is wrong: {error}.", _FORM) from None
    traces = {}
    for entry in known:
        _check_rule(entry.rule, path, suites)
        if entry.trace:
            traces[entry.trace] = _trace_of(entry, path.parent / entry.trace, suites)
    return Baseline(known, traces, os.path.relpath(path))


def _trace_of(entry: Entry, path: Path, suites: Mapping[str, Suite]) -> TraceFile:
    if not path.is_file():
        cause = f"The baseline's entry for {entry.rule} names the trace file {path}, which is not there."
        raise SetupError(cause, "Keep the baseline's folder of traces beside it, or remove the entry.")
    saved = load_trace(path, suites)
    if saved.rule != entry.rule:
        cause = f"The baseline's entry for {entry.rule} names the trace file {path}, which is of another rule."
        raise SetupError(cause, "Remove the entry, and write it again with `statecert baseline`.")
    return saved


def _check_rule(name: str, path: Path, suites: Mapping[str, Suite]) -> None:
    try:
        matches = matching(
            name, [rule for suite in Catalogue.of(suites).mentioned_by([name]) for rule in every_rule_of(suite)]
        )
    except SetupError as error:
        own = " Load a suite of your own with --suite." * (name.partition(".")[0] not in suites and "." in name)
        raise SetupError(f"The baseline {path} is wrong. {error.cause}", error.next_step + own) from None
    if name not in matches:
        raise SetupError(f"The baseline {path} names {name} without its suite.", f"Write it as in {min(matches)}.")
