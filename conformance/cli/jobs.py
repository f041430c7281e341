"""What `run` and `fuzz` share: doing a job, and handing over its result."""

import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from statecert.cli.options import Connection
from statecert.cli.progress import progress_display
from statecert.engine.job import Job, Settings, failed_to_start
from statecert.engine.outcome import Outcome
from statecert.engine.plan import Plan
from statecert.engine.port import Port
from statecert.engine.selection import select
from statecert.errors import SetupError
from statecert.models.rules import Level
from statecert.reports.folder import make_folder, write_folder, write_traces
from statecert.reports.result import EXIT_CODES, Result
from statecert.reports.terminal import show_report
from statecert.suites import SUITES


def do_job(
    plan: Plan,
    connection: Connection,
    suites: tuple[str, ...],
    level: Level,
    rules: tuple[str, ...],
    skip: tuple[str, ...],
    seed: int | None,
    seconds: float | None,
    out: Path | None,
) -> int:
    selection = select(SUITES, level, suites, rules, skip)
    target = connection.resolve()
    if out:
        make_folder(out)
    seed = secrets.randbelow(10**9) if seed is None else seed
    settings = Settings(selection=selection, plan=plan, seed=seed, pace=target.pace, seconds=seconds)
    try:
        with connection.port(target) as port:
            result = with_progress(port, target.label, settings)
        if target.check_wire:
            result = target.check_wire(result, connection.timeout)
    except SetupError as error:
        # A report left by an earlier job must not be taken for this one's.
        if out:
            write_folder(failed_to_start(target.label, settings, error), out)
        raise
    return hand_over(result, out)


def with_progress(
    port: Port, label: str, settings: Settings, on_outcome: Callable[[Outcome], None] | None = None
) -> Result:
    with progress_display() as update:

        def show(job: Job) -> None:
            update(job.progress, f"{job.current}: {port.operations:,} calls, {job.finding_count} finding(s)")

        return Job(SUITES, port, label, settings, on_outcome).run(show)


def hand_over(result: Result, out: Path | None) -> int:
    """Without `--out`, failing traces go to the system's temporary folder, so that they can still be reproduced."""
    folder = out or (Path(tempfile.mkdtemp(prefix="statecert-")) if result.traces else None)
    try:
        if folder:
            (write_folder if out else write_traces)(result, folder)
    finally:
        click.echo(show_report(result.report, folder))
    return EXIT_CODES[result.report.verdict]
