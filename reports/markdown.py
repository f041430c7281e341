"""A report as GitHub-flavoured Markdown, for a job summary or a comment.

Text from a backend or a user appears only as code, where no markup, link or mention has any effect.
"""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from statecert.reports.finding_text import explanations, heading, reproduce_command, script_command, show_finding
from statecert.reports.plan_done import account
from statecert.reports.result import Finding, Report, worst_first
from statecert.reports.text import clipped, printable
from statecert.reports.wording import by_suite, counted, duration, effort, gaps, headline, subject

# With these, a summary stays under the 1 MiB that GitHub takes.
_FINDINGS_IN_FULL = 10
_BLOCK_CHARACTERS = 6000

_STATUSES = ("passed", "failed", "untested", "unsupported", "skipped")


def summary_markdown(report: Report, folder: Path) -> str:
    return "\n\n".join(_blocks(report, folder)) + "\n"


def _blocks(report: Report, folder: Path) -> Iterator[str]:
    yield f"## statecert {report.verdict.upper()}: {headline(report)}"
    facts = [as_code(subject(report)), f"level {report.level}", f"seed {report.seed}", duration(report.stats.seconds)]
    yield " · ".join([*facts, *effort(report)])
    troubles = {
        "Error": [report.error] if report.error else [],
        "Baseline problems": report.baseline_problems,
        "Incidents": report.incidents,
        "Plan": [account(report)] if report.plan else [],
    }
    for title, entries in troubles.items():
        if entries:
            yield from (f"### {title}", _entries(entries))
    if report.rules:
        yield _suite_table(report)
    if gaps(report) or report.notes:
        yield "### Not tested"
        yield from _not_tested(report)
    findings = worst_first(report.findings)
    for finding in findings[:_FINDINGS_IN_FULL]:
        yield from _finding(report, finding, folder)
    if rest := findings[_FINDINGS_IN_FULL:]:
        yield f"### {counted(len(rest), 'more finding')}, in report.html"
        yield "\n".join(f"- {_title(finding)}" for finding in rest)
    if report.fixed:
        yield "### Fixed"
        yield "\n".join(f"- {as_code(fixed.rule)} {as_code(fixed.fingerprint)}" for fixed in report.fixed)


def _suite_table(report: Report) -> str:
    lines = [f"| Suite | {' | '.join(map(str.title, _STATUSES))} |", "|---|" + "--:|" * len(_STATUSES)]
    for suite, rules in by_suite(report.rules).items():
        counts = [str(sum(rule.status == status for rule in rules)) for status in _STATUSES]
        lines.append("| " + " | ".join([as_code(suite).replace("|", r"\|"), *counts]) + " |")
    return "\n".join(lines)


def _not_tested(report: Report) -> Iterator[str]:
    if found := gaps(report):
        yield "\n".join(
            f"- **{gap.status}** ({_plain(gap.reason)}): {', '.join(map(as_code, gap.rules))}" for gap in found
        )
    if report.notes:
        yield _entries(report.notes)


def _finding(report: Report, finding: Finding, folder: Path) -> Iterator[str]:
    yield f"### {_title(finding)}"
    if finding.excuse:
        yield f"The baseline excuses it: {as_code(finding.excuse)}"
    if finding.code:
        yield fenced(heading(finding), "text")
        yield fenced(finding.code, "python")
        if paragraphs := explanations(finding):
            yield fenced("\n\n".join(paragraphs), "text")
    else:
        yield fenced(show_finding(replace(finding, diff="")), "text")
        if finding.diff:
            yield fenced(finding.diff, "diff")
    commands = [script_command(report, finding, folder)] if finding.script else []
    yield fenced("\n".join([*commands, reproduce_command(report, finding, folder)]), "sh")


def _title(finding: Finding) -> str:
    label = "Excused" if finding.excuse else f"{finding.novelty.title()} finding"
    fingerprint = f" ({as_code(finding.fingerprint)})" if finding.fingerprint else ""
    return f"{label}: {as_code(finding.rule)}{fingerprint}"


def _entries(entries: list[str]) -> str:
    """Code blocks do not wrap, so long lines are folded here."""
    folded = ["\n".join(textwrap.fill(line, 100) for line in printable(entry).split("\n")) for entry in entries]
    return fenced("\n\n".join(folded), "text")


def _plain(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9, ]+", text) else as_code(text)


def as_code(text: str) -> str:
    text = clipped(printable(text).replace("\n", r"\n"), 300) or " "
    ticks = _more_ticks_than(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def fenced(text: str, language: str) -> str:
    text = clipped(printable(text), _BLOCK_CHARACTERS)
    fence = _more_ticks_than(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _more_ticks_than(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
