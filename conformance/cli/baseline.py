from datetime import datetime
from pathlib import Path

import click

from statecert.cli.options import loaded_suites_option
from statecert.errors import SetupError
from statecert.jobs.accepting import accept
from statecert.jobs.baseline import MAX_REASON
from statecert.jobs.merge import read_jobs
from statecert.reports.merging import merged
from statecert.reports.text import printable
from statecert.suite.catalogue import Catalogue


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--reason", help="Why the new findings are accepted.")
@click.option("--expires", type=click.DateTime(["%Y-%m-%d"]), help="The last day on which their entries count.")
@click.option("--fingerprint", "only", multiple=True, help="Accept only this finding. [default: all]")
@loaded_suites_option
def baseline(
    file: Path,
    folders: tuple[Path, ...],
    reason: str | None,
    expires: datetime | None,
    only: tuple[str, ...],
    suites: Catalogue,
) -> None:
    """Accept the findings in jobs' output folders: add them to FILE, renew its old entries and drop stale ones."""
    if reason is not None and not (reason.strip() and len(reason) <= MAX_REASON):
        raise SetupError(f"A reason takes 1 to {MAX_REASON:,} characters.", "Give another --reason.")
    lines = accept(file, merged(read_jobs(folders)), suites, reason, expires.date() if expires else None, only)
    click.echo(printable("\n".join(lines or [f"{file} is up to date."])))
