"""One finding as plain text."""

import re
import shlex
import textwrap
from pathlib import Path

from statecert.reports.result import Finding, Report, ShownStep
from statecert.reports.schedule import stops_in_words
from statecert.reports.text import printable
from statecert.reports.wording import remarks

_ALIGNED_WIDTH = 64
_PROSE_WIDTH = 110
_INTERPRETER = re.compile(r"^(?!-- ).* --python ([\w@%+=:,./-]+|'[^']*')(?: --|$)")
"""Finds it in a target's label, as it is quoted for a shell."""
_NOT_MINIMAL = "This trace is not minimal: it may have steps that do not matter."


def reproduce_command(report: Report, finding: Finding, folder: Path) -> str:
    suite = ["--suite", finding.suite_reference] if finding.suite_reference else []
    return f"statecert repro {shlex.join([str(folder / finding.trace), *suite])} {report.target}"


def script_command(report: Report, finding: Finding, folder: Path) -> str:
    flag = " --disposable" if report.target.endswith(" --disposable") else ""
    named = _INTERPRETER.search(report.target)
    program = "node" if finding.script.endswith(".mjs") else named[1] if named else "python"
    return f"{program} {shlex.quote(str(folder / finding.script))}{flag}"


def finding_with_commands(report: Report, finding: Finding, folder: Path | None) -> str:
    """Returns the finding, and the commands that show it again if its files were saved in `folder`."""
    lines = []
    if folder and finding.script:
        lines.append(f"Run it: {script_command(report, finding, folder)}")
    if folder:
        lines.append(f"Reproduce: {reproduce_command(report, finding, folder)}")
    return "\n\n".join(filter(None, [show_finding(finding), "\n".join(lines)])) + standing(finding)


def show_finding(finding: Finding) -> str:
    body = [indented(finding.code, 4)] if finding.code else [_show_steps(finding)]
    if finding.diff and not finding.code:
        body.append(indented(finding.diff, 2))
    return printable("\n\n".join(filter(None, [heading(finding), *body, *explanations(finding)])))


def heading(finding: Finding) -> str:
    """Returns the first lines. For a library's own store they begin with the harm, and otherwise with the rule."""
    label, rule = "KNOWN" if finding.excuse else "FAIL", finding.rule + also_broken(finding)
    reruns = f"reproduced {finding.reproduced} of {finding.attempts}" if finding.attempts else "not run again"
    if not (finding.code or finding.script):
        return f"{label} {rule}   {reruns}\n{finding.statement}"
    margin = len(label) + 2
    details = [f"{rule}   {reruns}", *[finding.statement] * bool(finding.effect)]
    folded = (textwrap.fill(line, _PROSE_WIDTH, break_on_hyphens=False) for line in details)
    return f"{label}  {finding.harm}   {finding.effect or finding.statement}\n" + indented("\n".join(folded), margin)


def also_broken(finding: Finding) -> str:
    """Returns what follows the rule's id, if the same cause breaks other rules."""
    suite = finding.rule.partition(".")[0]
    names = [rule.removeprefix(f"{suite}.") for rule in finding.also_breaks]
    return f" (also breaks: {', '.join(names)})" if names else ""


def explanations(finding: Finding) -> list[str]:
    """Returns the paragraphs that follow the calls."""
    blocks = []
    for where, text, meanwhile in stops_in_words(finding):
        blocks.append("\n".join(filter(None, [where, text and f"    {text}", meanwhile])))
    blocks.append(finding.raised or finding.problem)
    blocks += (textwrap.fill(remark, _PROSE_WIDTH) for remark in caveats(finding))
    if finding.log.strip() and not finding.raised:
        blocks.append("The end of its log:\n" + indented(finding.log.rstrip(), 2))
    if finding.in_adapter and not finding.code:
        blocks.append("This reply breaks the protocol: look at the adapter before the backend.")
    return list(filter(None, blocks))


def caveats(finding: Finding) -> list[str]:
    return list(filter(None, [*remarks(finding), _NOT_MINIMAL * (not finding.is_minimal), finding.script_check]))


def who(step: ShownStep) -> str:
    """The client and process of a step, where they are not the usual ones."""
    return ", ".join([f"client {step.client}"] * bool(step.client) + ["process 2"] * step.process)


def standing(finding: Finding) -> str:
    excuse = f"; excused by the baseline: {indented(finding.excuse, 2).lstrip()}" if finding.excuse else ""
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


def indented(text: str, columns: int) -> str:
    return "\n".join(" " * columns + line for line in text.split("\n"))
