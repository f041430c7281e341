from pathlib import Path

import click

from statecert.cli.job_options import baseline_option
from statecert.cli.jobs import hand_over
from statecert.cli.options import loaded_suites_option, verbose_option
from statecert.errors import SetupError
from statecert.jobs.baseline import read_baseline
from statecert.jobs.merge import merged_jobs
from statecert.reports.folder import check_folder
from statecert.reports.redaction import spare
from statecert.suite.catalogue import Catalogue


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Write the joint reports here."
)
@baseline_option
@loaded_suites_option
@verbose_option
def merge(folders: tuple[Path, ...], out: Path, baseline: Path | None, suites: Catalogue, verbose: bool) -> int:
    """Join the output folders of several jobs on one target into one report, and exit with its verdict."""
    if out.resolve() in {folder.resolve() for folder in folders}:
        raise SetupError(f"{out} is one of the jobs to merge, and would be overwritten.", "Choose another --out.")
    result = merged_jobs(folders)
    spare(result.report.target)  # Its own job has redacted it.
    check_folder(out, {finding.rule for finding in result.report.findings}.__contains__)
    return hand_over(read_baseline(baseline, suites).applied_to(result) if baseline else result, out, verbose)
