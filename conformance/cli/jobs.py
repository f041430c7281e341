"""What the commands that do a job share: turning options into a session, and handing over its result."""

import tempfile
from pathlib import Path
from typing import Any

import click

from statecert.cli.progress import progress_display
from statecert.deadlines import Budget
from statecert.errors import SetupError
from statecert.jobs.gateways import gateways_for
from statecert.jobs.home import working_folder
from statecert.jobs.resolving import Connection
from statecert.jobs.selection import select
from statecert.jobs.session import Session
from statecert.jobs.streams import output_logged
from statecert.jobs.upgrading import Upgrade
from statecert.models.rules import Level
from statecert.reports.folder import write_folder, write_traces
from statecert.reports.log_file import LogFile
from statecert.reports.result import EXIT_CODES, Result
from statecert.reports.terminal import show_report
from statecert.reports.text import printable
from statecert.suite.catalogue import Catalogue
from statecert.transports.targets import Target


def do_job(
    suites: tuple[str, ...],
    level: Level,
    rules: tuple[str, ...],
    skip: tuple[str, ...],
    seconds: float | None,
    workers: int | None,
    tx: tuple[str, ...],
    connection: Connection,
    verbose: bool,
    upgrade: Upgrade | None = None,
    **options: Any,
) -> int:
    budget, home = Budget(seconds, signals=True), working_folder()
    catalogue, gateways = Catalogue(suites), gateways_for(workers, tx)
    if upgrade:
        target: Target = upgrade.resolve(connection, catalogue)
        selection = upgrade.select(catalogue, level, rules, skip)
    else:
        target = connection.resolve(catalogue)
        selection = select(catalogue, level, catalogue.named, rules, skip)
    options["uses_spare_cores"] = workers is None
    session = Session(connection=connection, selection=selection, gateways=gateways, home=home, **options)
    if gateways and connection.wire_log:
        raise SetupError("--wire-log records the messages of one worker.", "Leave out --workers and --tx.")
    log = LogFile(session.out and home / session.out)
    with budget:
        with output_logged(log.append) as stderr, progress_display(stderr) as show:
            result = session.run(target, budget, lambda sentence: click.echo(printable(sentence), stderr), show)
        if log.path.exists():
            click.echo(printable(f"What the store logged is in {log.path}"), err=True)
        return hand_over(result, session.out, verbose)


def hand_over(result: Result, out: Path | None, verbose: bool = False) -> int:
    """Writes and prints the result, and returns the exit code. Without `out`, traces go to a temporary folder."""
    folder = out or (Path(tempfile.mkdtemp(prefix="statecert-")) if result.traces else None)
    try:
        if folder:
            (write_folder if out else write_traces)(result, folder)
    finally:
        click.echo(show_report(result.report, folder, verbose))
    return EXIT_CODES[result.report.verdict]
