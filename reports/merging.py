"""One result from several: those of a job's workers, or those of several jobs on one target."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from statecert.reports.result import (
    MAX_SAMPLES,
    Finding,
    Report,
    Result,
    RuleResult,
    Sample,
    Stats,
    Status,
    judged,
    stale_entry,
)
from statecert.reports.trace_file import TraceFile

_MAX_ENTRIES = 20
_MAX_ERRORS = 3
_STRONGEST_FIRST: tuple[Status, ...] = ("failed", "passed", "untested", "unsupported", "skipped")


def merged(results: Sequence[Result]) -> Result:
    """The first result that reached the target gives the seed, the versions and the backend's name."""
    reports = [result.report for result in results]
    minimum_hits = max(report.minimum_hits for report in reports)
    rules = _rules(reports, minimum_hits)
    findings, traces = _findings(results)
    found = {(finding.rule, finding.fingerprint) for finding in findings}
    fixed = dict.fromkeys(one for report in reports for one in report.fixed)
    # An entry that looked stale to one job is not, if another job broke its rule.
    needed = {stale_entry(rule.id) for rule in rules if rule.status == "failed"}
    problems = dict.fromkeys(problem for report in reports for problem in report.baseline_problems)
    errors = list(dict.fromkeys(report.error for report in reports if report.error))
    report = replace(
        next((report for report in reports if report.backend), reports[0]),
        capabilities={suite: can for report in reports for suite, can in report.capabilities.items()},
        level="strict" if all(report.level == "strict" for report in reports) else "core",
        minimum_hits=minimum_hits,
        rules=rules,
        findings=findings,
        stats=_stats([report.stats for report in reports]),
        incidents=bounded(incident for report in reports for incident in report.incidents),
        notes=bounded(_unlike(note for report in reports for note in report.notes)),
        error="\n".join(errors[:_MAX_ERRORS]) or None,
        fixed=[one for one in fixed if (one.rule, one.fingerprint) not in found],
        baseline_problems=[problem for problem in problems if problem not in needed],
        samples=_samples([report.samples for report in reports if report.samples]),
    )
    return Result(judged(report), traces)


def bounded(entries: Iterable[str]) -> list[str]:
    """Without repeats, and with a count in place of the last ones if there are many."""
    distinct = list(dict.fromkeys(entries))
    if len(distinct) <= _MAX_ENTRIES:
        return distinct
    return [*distinct[: _MAX_ENTRIES - 1], f"And {len(distinct) - _MAX_ENTRIES + 1:,} more."]


def _unlike(notes: Iterable[str]) -> Iterable[str]:
    """One of each note that differs from others only in its counts, or in the log that follows its first line."""
    return {re.sub(r"\([\d,]+ times\)", "", note.partition("\n")[0]): note for note in notes}.values()


def _rules(reports: Sequence[Report], minimum_hits: int) -> list[RuleResult]:
    by_id: dict[str, list[RuleResult]] = {}
    for report in reports:
        for rule in report.rules:
            by_id.setdefault(rule.id, []).append(rule)
    rules = []
    for parts in by_id.values():
        strongest = min(parts, key=lambda part: _STRONGEST_FIRST.index(part.status))
        # A job that skipped the rule would not have reported a failure, so its hits prove nothing.
        counted = [part for part in parts if part.status != "skipped"] or parts
        rule = replace(strongest, hits=sum(part.hits for part in counted))
        adds_up = rule.status == "untested" and not rule.needs and rule.hits >= minimum_hits
        rules.append(replace(rule, status="passed") if adds_up else rule)
    return rules


def _findings(results: Sequence[Result]) -> tuple[list[Finding], dict[str, TraceFile]]:
    """One for each bug, with the best of its traces. It is new, or unexcused, if it was so to any job."""
    bugs: dict[tuple[str, str], list[tuple[Finding, TraceFile | None]]] = {}
    for result in results:
        for finding in result.report.findings:
            bugs.setdefault((finding.rule, finding.fingerprint), []).append((finding, result.traces.get(finding.trace)))
    findings, traces = [], {}
    for sightings in bugs.values():
        best, saved = min(sightings, key=lambda pair: (not pair[0].reproduced, pair[0].steps))
        path, number = best.trace, 1
        while path in traces:
            number += 1
            path = f"{best.trace.removesuffix('.json')}.{number}.json"
        if saved:
            traces[path] = saved
        is_new = any(finding.novelty == "new" for finding, _ in sightings)
        excuse = best.excuse if all(finding.excuse for finding, _ in sightings) else ""
        findings.append(replace(best, trace=path, novelty="new" if is_new else "known", excuse=excuse))
    return findings, traces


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
