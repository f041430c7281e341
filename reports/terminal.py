"""A report as plain text."""

import shlex
import textwrap
from collections import Counter
from pathlib import Path

from statecert.reports.plan_done import account
from statecert.reports.result import Finding, Report, ShownStep
from statecert.reports.schedule import stops_in_words
from statecert.reports.text import printable
from statecert.reports.wording import (
    Gap,
    broken_rules,
    by_suite,
    duration,
    effort,
    gaps,
    headline,
    remarks,
    status_of,
    subject,
)

_ALIGNED_WIDTH = 64
_PROSE_WIDTH = 110
_NAMED_RULES = 3
_STATUSES = ("failed", "untested", "passed", "excused", "unsupported", "skipped")


def reproduce_command(report: Report, finding: Finding, folder: Path) -> str:
    suite = ["--suite", finding.suite_reference] if finding.suite_reference else []
    return f"statecert repro {shlex.join([str(folder / finding.trace), *suite])} {report.target}"


def script_command(report: Report, finding: Finding, folder: Path) -> str:
    flag = " --disposable" if report.target.endswith(" --disposable") else ""
    return f"python {shlex.quote(str(folder / finding.script))}{flag}"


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
        command = f"\n\nReproduce: {reproduce_command(report, finding, folder)}" if folder else ""
        if folder and finding.script:
            command += f"\nWithout statecert: {script_command(report, finding, folder)}"
        blocks.append(show_finding(finding) + command + standing(finding))
    # After an error, its cause is the one reason why any rule is untested.
    untested = [] if report.error else [_show_gap(gap) for gap in gaps(report) if gap.status != "skipped"]
    for heading, entries in (
        ("Fixed", [f"{fixed.rule}   fingerprint {fixed.fingerprint}" for fixed in report.fixed]),
        ("The baseline fails the job", report.baseline_problems),
        ("Not tested", [*untested, *report.notes]),
        ("Incomplete", report.incidents),
    ):
        if entries:
            blocks.append("\n".join([f"{heading}:", *("  - " + _indented(entry, 4).lstrip() for entry in entries)]))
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
    rules = textwrap.fill(", ".join(gap.rules), _PROSE_WIDTH, break_on_hyphens=False, break_long_words=False)
    return f"{gap.reason} ({_loud(gap.status)}):\n{rules}"


def show_finding(finding: Finding) -> str:
    reruns = f"reproduced {finding.reproduced} of {finding.attempts}" if finding.attempts else "not run again"
    blocks = [f"{'KNOWN' if finding.excuse else 'FAIL'} {finding.rule}   {reruns}\n{finding.statement}"]
    blocks.append(_show_steps(finding))
    if finding.diff:
        blocks.append(_indented(finding.diff, 2))
    for where, text, meanwhile in stops_in_words(finding):
        blocks.append("\n".join(filter(None, [where, text and f"    {text}", meanwhile])))
    if finding.problem:
        blocks.append(finding.problem)
    blocks += (textwrap.fill(remark, _PROSE_WIDTH) for remark in remarks(finding))
    if finding.log.strip():
        blocks.append("The end of the adapter's log:\n" + _indented(finding.log.rstrip(), 2))
    if finding.in_adapter:
        blocks.append("This reply breaks the protocol: look at the adapter before the backend.")
    return printable("\n\n".join(filter(None, blocks)))


def who(step: ShownStep) -> str:
    """The client and process of a step, where they are not the usual ones."""
    return ", ".join([f"client {step.client}"] * bool(step.client) + ["process 2"] * step.process)


def standing(finding: Finding) -> str:
    excuse = f"; excused by the baseline: {_indented(finding.excuse, 2).lstrip()}" if finding.excuse else ""
    return f"\nFingerprint: {finding.fingerprint}, {finding.novelty}{excuse}" if finding.fingerprint else ""


def _show_steps(finding: Finding) -> str:
    first = finding.steps - len(finding.shown) + 1
    rows = [("", "open", finding.setup, "", "")] if finding.setup else []
    for number, step in enumerate(finding.shown, first):
        call = f"[{who(step)}] {step.call}" if who(step) else step.call
        fault = f"<- expected: {finding.expected}" if step.at_fault else ""
        rows.append((str(number), call, step.arguments, step.reply, fault))
    widths = [min(max((len(row[column]) for row in rows), default=0), _ALIGNED_WIDTH) for column in range(4)]
    lines = [f"  (the first {first - 1} steps are in the trace file)"] if first > 1 else []
    for label, call, arguments, reply, fault in rows:
        line = f"  {label:>{widths[0]}}  {call:<{widths[1]}}  {arguments:<{widths[2]}}   {reply:<{widths[3]}}   {fault}"
        lines.append(line.rstrip())
    return "\n".join(lines)


def _indented(text: str, columns: int) -> str:
    return "\n".join(" " * columns + line for line in text.split("\n"))
