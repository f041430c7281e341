"""A report as plain text."""

import textwrap
from collections import Counter
from pathlib import Path

from statecert.reports.finding_text import finding_with_commands, indented
from statecert.reports.plan_done import account
from statecert.reports.result import Report
from statecert.reports.text import printable
from statecert.reports.wording import (
    DURABILITY,
    NO_FAULTS,
    Gap,
    broken_rules,
    by_suite,
    duration,
    effort,
    gaps,
    headline,
    status_of,
    subject,
)

_PROSE_WIDTH = 110
_NAMED_RULES = 3
_STATUSES = ("failed", "untested", "passed", "excused", "unsupported", "skipped")


def show_report(report: Report, folder: Path | None, verbose: bool = False) -> str:
    """`folder` is where the traces are, if they were saved. `verbose` adds a row for each rule."""
    blocks = []
    if report.backend:
        blocks.append(f"{subject(report)}   level {report.level}   seed {report.seed}".replace("\n", " "))
    if report.rules:
        blocks += [_show_rules(report)] * verbose
        blocks.append(_show_suites(report))
    if effort(report):
        blocks.append(f"In {duration(report.stats.seconds)}: {', '.join(effort(report))}.")
    for finding in report.findings:
        blocks.append(finding_with_commands(report, finding, folder))
    # After an error, its cause is the one reason why any rule is untested.
    shown_gaps = (gap for gap in gaps(report) if gap.status != "skipped" and not gap.is_for_want_of_a_call)
    untested = [] if report.error else list(map(_show_gap, shown_gaps))
    for heading, entries in (
        ("Fixed", [f"{fixed.rule}   fingerprint {fixed.fingerprint}" for fixed in report.fixed]),
        ("The baseline fails the job", report.baseline_problems),
        ("Not tested", [*untested, *report.notes]),
        ("Incomplete", report.incidents),
    ):
        if entries:
            blocks.append("\n".join([f"{heading}:", *("  - " + indented(entry, 4).lstrip() for entry in entries)]))
    if report.plan:
        blocks.append(account(report))
    if report.error:
        blocks.append(f"Error: {report.error}")
    blocks.append(summary(report))
    return printable("\n\n".join(blocks))


def summary(report: Report) -> str:
    broken = broken_rules(report)
    names = f": {', '.join(broken)}" if report.verdict == "fail" and 0 < len(broken) <= _NAMED_RULES else ""
    return f"{report.verdict.upper()}: {headline(report)}{names}."


def _show_suites(report: Report) -> str:
    suites = by_suite(report.rules)
    width = max(map(len, suites))
    lines = []
    for suite, rules in suites.items():
        counts = Counter(status_of(report, rule) for rule in rules)
        tally = ", ".join(f"{counts[status]} {_loud(status)}" for status in _STATUSES if counts[status])
        lines.append(f"  {suite:<{width}}  {tally}")
    return "\n".join(lines)


def _show_rules(report: Report) -> str:
    shown = [rule for rule in report.rules if rule.status != "skipped"] or report.rules
    width = max(len(rule.id) for rule in shown)
    lines = [f"  {'rule':<{width}}  {'status':<11}  {'hits':>7}"]
    for rule in shown:
        needs = f"  needs {rule.needs or ', '.join(rule.absent)}" if rule.needs or rule.absent else ""
        lines.append(f"  {rule.id:<{width}}  {_loud(status_of(report, rule)):<11}  {rule.hits:>7,}{needs}")
    return "\n".join(lines)


def _loud(status: str) -> str:
    return status.upper() if status in ("failed", "untested") else status


def _show_gap(gap: Gap) -> str:
    if gap.status == "unsupported" and gap.reason.startswith((DURABILITY, NO_FAULTS)):
        return f"{gap.reason}."
    rules = textwrap.fill(", ".join(gap.rules), _PROSE_WIDTH, break_on_hyphens=False, break_long_words=False)
    return f"{gap.reason} ({_loud(gap.status)}):\n{rules}"
