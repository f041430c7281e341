"""One result from several: those of a job's workers, or those of several jobs on one target."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from statecert.reports.plan_done import OUT_OF_TIME, held_to_its_plan, summed
from statecert.reports.result import (
    MAX_SAMPLES,
    Finding,
    Report,
    Result,
    RuleResult,
    Sample,
    Stats,
    Status,
    stale_entry,
)
from statecert.reports.signature import NOT_DETERMINISTIC, Signature, Variant
from statecert.reports.trace_file import TraceFile

_MAX_ENTRIES = 20
_MAX_ERRORS = 3
STRONGEST_FIRST: tuple[Status, ...] = ("failed", "passed", "untested", "unsupported", "skipped")

_Sighting = tuple[Finding, TraceFile | None]


def merged(results: Sequence[Result]) -> Result:
    """The first result that reached the target gives the seed, the versions and the backend's name."""
    reports = [result.report for result in results]
    minimum_hits = max(report.minimum_hits for report in reports)
    findings, traces = _findings(results)
    joined = _broken(finding for report in reports for finding in report.findings) - _broken(findings)
    rules = _rules(reports, minimum_hits, joined)
    found = {(finding.rule, finding.fingerprint) for finding in findings}
    fixed = dict.fromkeys(one for report in reports for one in report.fixed)
    # An entry that looked stale to one job is not, if another job found its bug.
    needed = {stale_entry(rule.id) for rule in rules if rule.status == "failed"}
    needed |= {gone_entry(*name) for name in found}
    problems = dict.fromkeys(problem for report in reports for problem in report.baseline_problems)
    errors = list(dict.fromkeys(report.error for report in reports if report.error))
    timed = dict.fromkeys(suite for report in reports for suite in report.suite_seconds)
    report = replace(
        next((report for report in reports if report.backend), reports[0]),
        capabilities={suite: can for report in reports for suite, can in report.capabilities.items()},
        level="strict" if all(report.level == "strict" for report in reports) else "core",
        minimum_hits=minimum_hits,
        rules=rules,
        findings=findings,
        stats=_stats([report.stats for report in reports]),
        incidents=bounded(one for report in reports for one in report.incidents if not one.startswith(OUT_OF_TIME)),
        notes=bounded(_unlike(note for report in reports for note in report.notes)),
        error="\n".join(errors[:_MAX_ERRORS]) or None,
        fixed=[one for one in fixed if (one.rule, one.fingerprint) not in found],
        baseline_problems=[problem for problem in problems if problem not in needed],
        absent_calls=sorted({call for report in reports for call in report.absent_calls}),
        plan=summed(part for report in reports for part in report.plan),
        suite_seconds={suite: sum(report.suite_seconds.get(suite, 0) for report in reports) for suite in timed},
        samples=_samples([report.samples for report in reports if report.samples]),
    )
    return held_to_its_plan(Result(report, traces))


def gone_entry(rule: str, fingerprint: str) -> str:
    return f"The entry for {rule} ({fingerprint}) is stale: its bug is gone. `statecert baseline` removes the entry."


def bounded(entries: Iterable[str]) -> list[str]:
    """Without repeats, and with a count in place of the last ones if there are many."""
    distinct = list(dict.fromkeys(entries))
    if len(distinct) <= _MAX_ENTRIES:
        return distinct
    return [*distinct[: _MAX_ENTRIES - 1], f"And {len(distinct) - _MAX_ENTRIES + 1:,} more."]


def _unlike(notes: Iterable[str]) -> Iterable[str]:
    """One of each note that differs from others only in its counts, or in the log that follows its first line."""
    return {re.sub(r"\([\d,]+ times?\)", "", note.partition("\n")[0]): note for note in notes}.values()


def _rules(reports: Sequence[Report], minimum_hits: int, joined: Container[str]) -> list[RuleResult]:
    """The findings of the `joined` rules have become part of another rule's."""
    by_id: dict[str, list[RuleResult]] = {}
    for report in reports:
        for rule in report.rules:
            by_id.setdefault(rule.id, []).append(replace(rule, status="untested") if rule.id in joined else rule)
    rules = []
    for parts in by_id.values():
        strongest = min(parts, key=lambda part: STRONGEST_FIRST.index(part.status))
        # A job that skipped the rule would not have reported a failure, so its hits prove nothing.
        counted = [part for part in parts if part.status != "skipped"] or parts
        statement = next((part.statement for part in parts if part.statement), "")
        rule = replace(strongest, hits=sum(part.hits for part in counted), statement=statement)
        adds_up = rule.status == "untested" and not rule.needs and not rule.absent and rule.hits >= minimum_hits
        rules.append(replace(rule, status="passed") if adds_up else rule)
    return rules


def numbered_path(path: str, taken: Container[str]) -> str:
    """The second finding under a rule is `<rule>.2.json`."""
    stem = re.sub(r"(\.\d{1,3})?\.json$", "", path)
    numbered = (f"{stem}.{number}.json" for number in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if one not in taken)


def _findings(results: Sequence[Result]) -> tuple[list[Finding], dict[str, TraceFile]]:
    """One for each bug, with the best of its traces. It is new, or unexcused, if it was so to any job."""
    bugs: list[list[_Sighting]] = []
    for result in results:
        earlier = list(bugs)
        for finding in result.report.findings:
            sighting = finding, result.traces.get(finding.trace)
            namesakes = (bug for bug in bugs if any(_name(other) == _name(sighting) for other in bug))
            lookalikes = (bug for bug in earlier if _resemble(bug[0], sighting))
            if same := next(itertools.chain(namesakes, lookalikes), None):
                same.append(sighting)
            else:
                bugs.append([sighting])
    findings, traces = [], dict[str, TraceFile]()
    for sightings in bugs:
        best, saved = min(sightings, key=lambda pair: (not pair[0].reproduced, pair[0].steps))
        path = numbered_path(best.trace, traces)
        if saved:
            variants = [variant for _, one in sightings if one for variant in one.all_variants]
            distinct = {(variant.rule, variant.signature): variant for variant in variants}
            is_one = len(distinct) <= 1 or saved.signature == NOT_DETERMINISTIC
            traces[path] = saved if is_one else replace(saved, variants=tuple(distinct.values()))
        is_new = any(finding.novelty == "new" for finding, _ in sightings)
        excuse = best.excuse if all(finding.excuse for finding, _ in sightings) else ""
        finding = replace(best, trace=path, novelty="new" if is_new else "known", excuse=excuse)
        if _signature((best, saved)) != NOT_DETERMINISTIC:
            others = _broken(one for one, _ in sightings) - set(best.rules)
            finding = replace(finding, also_breaks=[*best.also_breaks, *sorted(others)])
        findings.append(finding)
    return findings, traces


def _broken(findings: Iterable[Finding]) -> set[str]:
    return {rule for finding in findings for rule in finding.rules}


def _signature(sighting: _Sighting) -> Signature | None:
    return sighting[1].signature if sighting[1] else None


def _name(sighting: _Sighting) -> tuple[str, str]:
    """Which rule a random fault is seen to break is chance."""
    return "" if _signature(sighting) == NOT_DETERMINISTIC else sighting[0].rule, sighting[0].fingerprint


def _resemble(first: _Sighting, second: _Sighting) -> bool:
    """As within one job, a known bug takes in no other."""
    (finding, saved), (other, theirs) = first, second
    if not (saved and theirs and theirs.rule and theirs.signature and finding.novelty == other.novelty == "new"):
        return False
    plainest = Variant(theirs.rule, theirs.signature, theirs.config, theirs.steps)
    return any(variant.resembles(plainest) for variant in saved.all_variants)


def _stats(parts: Sequence[Stats]) -> Stats:
    """The jobs are taken to have run side by side."""
    totals = {name: sum(getattr(part, name) for part in parts) for name in Stats.__struct_fields__}
    return replace(Stats(**totals), seconds=max(part.seconds for part in parts))


def _samples(series: Sequence[list[Sample]]) -> list[Sample]:
    """The totals at the moments of the longest job. Of findings, which jobs share, the most that one job had."""
    longest = max(series, key=lambda samples: samples[-1].seconds, default=[])
    joined = []
    for moment in longest[-MAX_SAMPLES:]:
        parts = [_at(samples, moment.seconds) for samples in series]
        hits: Counter[str] = Counter()
        for part in parts:
            hits.update(part.hits)
        operations, findings = sum(part.operations for part in parts), max(part.findings for part in parts)
        joined.append(Sample(moment.seconds, operations, dict(hits), findings))
    return joined


def _at(samples: list[Sample], seconds: float) -> Sample:
    """Between two samples, the totals are taken to have grown evenly."""
    before = Sample(0, 0, {}, 0)
    for after in samples:
        if after.seconds > seconds >= before.seconds:
            share = (seconds - before.seconds) / (after.seconds - before.seconds)
            hits = {suite: _between(before.hits.get(suite, 0), count, share) for suite, count in after.hits.items()}
            return Sample(seconds, _between(before.operations, after.operations, share), hits, before.findings)
        before = after
    return before


def _between(first: int, second: int, share: float) -> int:
    return first + int((second - first) * share)
