"""A report as plain text."""

import shlex
from pathlib import Path

from statecert.reports.plan_done import account, shortfall
from statecert.reports.result import Finding, Report, RuleResult, ShownStep
from statecert.reports.schedule import stops_in_words
from statecert.reports.text import printable

_ALIGNED_WIDTH = 64


def reproduce_command(report: Report, finding: Finding, folder: Path) -> str:
    suite = ["--suite", finding.suite_reference] if finding.suite_reference else []
    return f"statecert repro {shlex.join([str(folder / finding.trace), *suite])} {report.target}"


def script_command(finding: Finding, folder: Path) -> str:
    return f"python {shlex.quote(str(folder / finding.script))}"


def show_report(report: Report, folder: Path | None) -> str:
    """`folder` is where the traces are, if they were saved."""
    blocks = []
    if report.backend:
        backend = f"{report.backend.name} {report.backend.version}".replace("\n", " ")
        blocks.append(f"{backend}   level {report.level}   seed {report.seed}")
    if report.rules:
        blocks.append(show_rules(report.rules))
    for finding in report.findings:
        command = f"\n\nReproduce: {reproduce_command(report, finding, folder)}" if folder else ""
        command += f"\nWithout statecert: {script_command(finding, folder)}" if folder and finding.script else ""
        blocks.append(show_finding(finding) + command + _standing(finding))
    for heading, entries in (
        ("Fixed", [f"{fixed.rule}   fingerprint {fixed.fingerprint}" for fixed in report.fixed]),
        ("The baseline fails the job", report.baseline_problems),
        ("Incomplete", report.incidents),
        ("Not tested", report.notes),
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
    statuses = [rule.status for rule in report.rules]
    counts = ", ".join(f"{statuses.count(s)} {s}" for s in ("failed", "untested", "passed") if s in statuses)
    excused = sum(bool(finding.excuse) for finding in report.findings)
    counts += f"; {excused} finding(s) excused by the baseline" if excused else ""
    counts += f"; {len(report.baseline_problems)} baseline problem(s)" if report.baseline_problems else ""
    stats = report.stats
    special = (
        ("overlapping histories", stats.overlaps),
        ("schedules", stats.schedules),
        ("reopens", stats.reopens),
        ("kills", stats.kills),
        ("cancellations", stats.cancellations),
    )
    work = "".join(f", {count:,} {name}" for name, count in special if count)
    effort = f"{stats.operations:,} calls{work}, {stats.seconds:.1f} s"
    partial = f" (partial: {shortfall(report)})" if report.verdict == "pass" and shortfall(report) else ""
    return f"{report.verdict.upper()}{partial}: rules {counts or 'not run'}; {effort}"


def show_rules(rules: list[RuleResult]) -> str:
    shown = [rule for rule in rules if rule.status != "skipped"] or rules
    width = max(len(rule.id) for rule in shown)
    lines = [f"  {'rule':<{width}}  {'status':<11}  {'hits':>7}"]
    for rule in shown:
        status = rule.status.upper() if rule.status in ("failed", "untested") else rule.status
        needs = f"  needs {rule.needs or ', '.join(rule.absent)}" if rule.needs or rule.absent else ""
        lines.append(f"  {rule.id:<{width}}  {status:<11}  {rule.hits:>7,}{needs}")
    return "\n".join(lines)


def show_finding(finding: Finding) -> str:
    reruns = f"reproduced {finding.reproduced} of {finding.attempts}" if finding.attempts else "not run again"
    blocks = [f"{'KNOWN' if finding.excuse else 'FAIL'} {finding.rule}   {reruns}\n{finding.statement}"]
    blocks.append(_show_steps(finding))
    for where, text, meanwhile in stops_in_words(finding):
        blocks.append("\n".join(filter(None, [where, text and f"    {text}", meanwhile])))
    if finding.problem:
        blocks.append(finding.problem)
    if finding.diff:
        blocks.append(_indented(finding.diff, 2))
    if finding.log.strip():
        blocks.append("The end of the adapter's log:\n" + _indented(finding.log.rstrip(), 2))
    if finding.in_adapter:
        blocks.append("This reply breaks the protocol: look at the adapter before the backend.")
    return printable("\n\n".join(filter(None, blocks)))


def who(step: ShownStep) -> str:
    """The client and process of a step, where they are not the usual ones."""
    return ", ".join([f"client {step.client}"] * bool(step.client) + ["process 2"] * step.process)


def _standing(finding: Finding) -> str:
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
