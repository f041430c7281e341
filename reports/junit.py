"""A report as JUnit XML: a case for each rule. Only a pass is free of failures and errors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec import Struct
from msgspec.structs import replace

from statecert.reports.finding_text import finding_with_commands
from statecert.reports.plan_done import account, shortfall
from statecert.reports.result import Report, RuleResult
from statecert.reports.text import clipped, printable
from statecert.reports.wording import counted, headline, subject, suite_of, why_not_tested

_JOB = "job"
"""The suite of the cases that belong to no rule."""


class _Case(Struct, frozen=True):
    name: str
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    detail: str = ""
    output: str = ""
    is_run: bool = False
    fingerprints: tuple[str, ...] = ()


def junit_xml(report: Report, folder: Path) -> bytes:
    cases = list(_cases(report, folder))
    root = Element("testsuites", _totals(cases), name="statecert", time=f"{report.stats.seconds:.3f}")
    for name in dict.fromkeys(suite_of(case.name) for case in cases):
        root.append(_suite(report, name, [case for case in cases if suite_of(case.name) == name]))
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _cases(report: Report, folder: Path) -> Iterator[_Case]:
    # The rules with findings come first, the worst at the top.
    listed = {one.rule: RuleResult(one.rule, report.level, "failed", 0) for one in report.findings}
    listed |= {rule.id: rule for rule in report.rules}
    cases = [
        replace(
            _rule_case(report, rule, folder),
            is_run=rule.status not in ("skipped", "unsupported"),
            fingerprints=tuple(one.fingerprint for one in report.findings if one.rule == rule.id and one.fingerprint),
        )
        for rule in listed.values()
    ]
    yield from cases
    troubles: list[tuple[str, Literal["failure", "error"], list[str]]] = [
        ("baseline", "failure", report.baseline_problems),
        ("incidents", "error", report.incidents),
        ("error", "error", [report.error] if report.error else []),
    ]
    is_red = any(case.outcome in ("failure", "error") for case in cases)
    for name, outcome, entries in troubles:
        if entries:
            is_red = True
            yield _Case(f"{_JOB}.{name}", outcome, entries[0].partition("\n")[0], "\n\n".join(entries))
    if shortfall(report):
        yield _Case(f"{_JOB}.plan", "skipped", shortfall(report).capitalize(), account(report))
    if report.verdict != "pass" and not is_red:
        yield _Case(f"{_JOB}.verdict", "error", f"{report.verdict}: {headline(report)}", "\n\n".join(report.notes))


def _rule_case(report: Report, rule: RuleResult, folder: Path) -> _Case:
    findings = [finding for finding in report.findings if rule.id in finding.rules]
    unexcused = [finding for finding in findings if not finding.excuse]
    hits = counted(rule.hits, "hit")
    # Readers show one failure of a case at most, so that one holds every finding.
    accounts = "\n\n\n".join(finding_with_commands(report, finding, folder) for finding in unexcused or findings)
    if unexcused or (rule.status == "failed" and not findings):
        return _Case(rule.id, "failure", unexcused[0].statement if unexcused else "Broken", accounts, hits)
    if rule.status == "untested":
        reason = f"Untested. {why_not_tested(report, rule)}."
        notes = [note for note in report.notes if note.startswith(suite_of(rule.id))]
        return _Case(rule.id, "error", reason, "\n\n".join([reason, *notes]), hits)
    if findings:
        return _Case(rule.id, "skipped", f"Known failure: {findings[0].excuse}", accounts, hits)
    if rule.status == "passed":
        return _Case(rule.id, output=hits)
    return _Case(rule.id, "skipped", why_not_tested(report, rule))


def _totals(cases: list[_Case]) -> dict[str, str]:
    outcomes = [case.outcome for case in cases]
    return {
        "tests": str(len(cases)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
    }


def _seconds_of(report: Report, suite: str) -> float:
    if report.suite_seconds:
        return report.suite_seconds.get(suite, 0)
    # An older report has only the time of the whole job.
    run = [suite_of(rule.id) for rule in report.rules if rule.status not in ("skipped", "unsupported")]
    return report.stats.seconds * run.count(suite) / max(len(run), 1)


def _suite(report: Report, name: str, cases: list[_Case]) -> Element:
    """XML 1.0 cannot hold control characters, even escaped, so they are spelled out."""
    title = printable(f"statecert.{name}")
    skipped = sum(case.outcome == "skipped" for case in cases)
    seconds = _seconds_of(report, name)
    # The same traces test all the rules of a suite, so these share its time.
    share = seconds / max(sum(case.is_run for case in cases), 1)
    suite = Element("testsuite", _totals(cases), name=title, skipped=str(skipped), time=f"{seconds:.3f}")
    properties = SubElement(suite, "properties")
    facts = {"verdict": report.verdict, "backend": subject(report), "level": report.level, "seed": str(report.seed)}
    for key, value in facts.items():
        SubElement(properties, "property", name=key, value=printable(value))
    for case in cases:
        element = SubElement(suite, "testcase", classname=title, name=printable(case.name))
        element.set("time", f"{share * case.is_run:.3f}")
        if case.fingerprints:
            own = SubElement(element, "properties")
            for fingerprint in case.fingerprints:
                SubElement(own, "property", name="fingerprint", value=printable(fingerprint))
        if case.outcome:
            message = printable(clipped(case.message, 400))
            SubElement(element, case.outcome, message=message).text = printable(case.detail)
        if case.output:
            SubElement(element, "system-out").text = case.output
    return suite
