"""Writes the part of the findings page that sets stores side by side, from the output folders of its rows."""

import platform
import sys
import tomllib
from pathlib import Path

from msgspec.structs import replace

from benchmarks.findings.stores import ROWS
from statecert.cli.compare import job_in
from statecert.errors import SetupError
from statecert.reports.comparison import tables_of
from statecert.reports.comparison_formats import markdown_table, write_comparison
from statecert.reports.wording import counted
from tests.frameworks.findings_page import HEADING_OF_THE_LISTS, PAGE
from tests.frameworks.listed import STORES

BRIEF_MARK = "brief"
_READINGS = tomllib.loads(Path(__file__).with_name("readings.toml").read_text())

_INTRODUCTION = """\
# Findings in real stores

These tables are [comparisons](../how-to/compare.md) of published stores, with seed 1, on Linux with Python {python}
and on local servers. They are at the core level unless a row says otherwise. A finding is listed only if its script
was run and showed the fault. The readings are model-labelled, and the stores' maintainers have not confirmed them. A
*brief* run had a small part of the default plan and no kills, so its "none found" and "held" are weak evidence. No
run was on a file system that ignores case, where a store that makes file names of its ids may confuse more of them. A
finding's harm comes from its rule, and may be worse than what its reading says was seen. One cause can have several
findings.

`python -m benchmarks.findings out --missing` runs every row and rewrites these tables. It needs MongoDB, and `--help`
says how to run a few rows. It also writes `out/comparison.html`, which has each finding's script.
`benchmarks/findings/` has the factories and releases of {listed} stores, of which {ran} were run for these tables.
"""


def write_pages(folder):
    jobs = list(_jobs(folder))
    if not jobs:
        sys.exit(f"{folder} has no output yet. Name some rows, or give --missing.")
    tables = tables_of(jobs)
    write_comparison(tables, folder)
    blocks = [_INTRODUCTION.format(python=platform.python_version(), listed=len(ROWS), ran=len(jobs)).rstrip()]
    for table in tables:
        blocks += [f"## `{table.suite}`", markdown_table(table), *map(_details, table.rows)]
    lists = PAGE.read_text().partition(HEADING_OF_THE_LISTS)[1:]
    PAGE.write_text("\n\n".join([*blocks, "".join(lists)]))


def _jobs(folder):
    for row in ROWS:
        if (folder / row.key).exists():
            try:
                # A row that bears its package's name is better known by its class.
                label = "" if row.requirements.startswith(row.name) else row.name
                yield _with_shown_findings(job_in(f"{label}={folder / row.key}"))
            except SetupError as error:
                print(f"Left out: {error}", file=sys.stderr)


def _with_shown_findings(job):
    """Leaves out each finding that no script has shown. Its rules then count as not tested."""
    shown = [finding for finding in job.report.findings if finding.script_check]
    rules = [replace(rule, status="untested") if rule.status == "failed" else rule for rule in job.report.rules]
    left_out = len(job.report.findings) - len(shown)
    incidents = [f"{counted(left_out, 'more finding')} had no script that showed it."] * bool(left_out)
    report = replace(job.report, findings=shown, rules=rules, incidents=[*incidents, *job.report.incidents])
    return job._replace(result=replace(job.result, report=report))


def _readings_of(name):
    """Returns a sentence for each rule, by the rule's name. The stores that CI lists have theirs in that list."""
    listed = (one for store in STORES if store.name == name for one in store.findings.items())
    return {rule.partition(".")[2]: reading for rule, reading in listed} | _READINGS.get(name, {})


def _details(row):
    (job,) = row.jobs
    kind = "A brief" if (job.folder / BRIEF_MARK).exists() else "A default"
    facts = [f"{kind} run of {counted(job.report.stats.operations, 'call')}."]
    facts += [trouble for trouble in row.troubles if "no script" in trouble]
    lines = [f'<a id="{row.anchor}"></a>**{row.name}.** {" ".join(facts)}', ""]
    readings = _readings_of(next(one.name for one in ROWS if one.key == job.folder.name))
    for rule in dict.fromkeys(entry.finding.rule for entry in row.entries):
        entries, name = [entry for entry in row.entries if entry.finding.rule == rule], rule.partition(".")[2]
        anchors = "".join(f'<a id="{entry.anchor}"></a>' for entry in entries)
        reading = readings.get(name, entries[0].finding.effect)
        lines.append(f"- {anchors}`{name}`, {entries[0].finding.harm}. {reading}")
    return "\n".join(lines).rstrip()
