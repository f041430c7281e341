"""A report as one HTML page."""

import math
from pathlib import Path

from statecert.reports import finding_text, plan_done, wording
from statecert.reports.plot import plot_of
from statecert.reports.result import Report, worst_first
from statecert.reports.schedule import stops_in_words
from statecert.reports.templating import render
from statecert.reports.timeline import timeline_of


def report_html(report: Report, folder: Path) -> str:
    findings = worst_first(report.findings)
    most_hits = max([1, *(rule.hits for rule in report.rules)])
    return render(
        "report.html.j2",
        report=report,
        findings=findings,
        suites=wording.by_suite([rule for rule in report.rules if rule.status != "skipped"]),
        plot=plot_of(report.samples),
        wording=wording,
        plan_done=plan_done,
        text=finding_text,
        stops_in_words=stops_in_words,
        timeline_of=timeline_of,
        command_of=lambda finding: finding_text.reproduce_command(report, finding, folder),
        # A rule's row leads to the first of its findings.
        anchors={rule: number for number, one in reversed(list(enumerate(findings, 1))) for rule in one.rules},
        # Hits span several orders of magnitude, so their bars are logarithmic.
        bar_percent=lambda hits: round(100 * math.log1p(max(hits, 0)) / math.log1p(most_hits)),
    )
