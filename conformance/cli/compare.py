import os
from pathlib import Path

import click
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.jobs.merge import read_job
from statecert.reports.comparison import Job, suites_of, tables_of
from statecert.reports.comparison_formats import show_comparison, write_comparison
from statecert.reports.result import Finding
from statecert.reports.text import clipped
from statecert.reports.wording import suite_of
from statecert.suite.catalogue import Catalogue


@click.command()
@click.argument("folders", metavar="[NAME=]DIR...", nargs=-1, required=True)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Write comparison.md and comparison.html here."
)
def compare(folders: tuple[str, ...], out: Path | None) -> int:
    """Set the output folders of several stores side by side, with a row for each store and release.

    Folders are of one store if they have the same NAME, or else the same target. The command gives no verdict.
    """
    tables = tables_of(list(map(job_in, folders)))
    if out:
        write_comparison(tables, out)
    click.echo(show_comparison(tables))
    return 0


def job_in(argument: str) -> Job:
    """Reads the folder that `DIR` or `NAME=DIR` names."""
    has_a_name = "=" in argument and not os.path.exists(argument)
    label, path = argument.split("=", 1) if has_a_name else ("", argument)
    if not (path and os.path.exists(Path(path) / "report.json")):
        cause = f"{path or argument} is not the output folder of a job, since it has no report.json."
        raise SetupError(cause, "Name the folder that `statecert run` was given as --out.")
    result = read_job(Path(path))
    if not (result.report.backend and suites_of(result.report)):
        why = f" {clipped(result.report.error, 300)}" if result.report.error else ""
        raise SetupError(f"The job in {path} tested no store.{why}", "Run that job again, or leave its folder out.")
    report = replace(result.report, findings=list(map(_with_its_harm, result.report.findings)))
    return Job(Path(path), replace(result, report=report), label.strip())


def _with_its_harm(finding: Finding) -> Finding:
    """Gives a finding of a report that names no harms the harm of its rule, if its suite is installed."""
    suite = None if finding.effect else Catalogue().get(suite_of(finding.rule))
    rule = suite.rules.get(finding.rule) if suite else None
    return replace(finding, harm=rule.harm, effect=rule.effect) if rule else finding
