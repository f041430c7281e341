"""What `run` and `fuzz` share: doing a job, and handing over its result."""

import math
import secrets
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import click
from msgspec.structs import replace

from statecert.cli.options import Connection
from statecert.cli.order import Order, order_bytes
from statecert.cli.progress import progress_display
from statecert.engine.findings import fingerprinted
from statecert.engine.job import STOPPED, Job, Settings, failed_to_start, not_started
from statecert.engine.outcome import Outcome
from statecert.engine.plan import Plan
from statecert.engine.port import Port
from statecert.engine.selection import select
from statecert.engine.standing import NO_WIRE_CHECK
from statecert.errors import SetupError
from statecert.models.rules import Level
from statecert.nightly.baseline import read_baseline
from statecert.nightly.brake import Brake
from statecert.nightly.corpus import Corpus
from statecert.nightly.gateways import Gateway, gateways_for
from statecert.nightly.records import Records
from statecert.nightly.shift import News, Shift, seconds_left
from statecert.reports.folder import write_folder, write_traces
from statecert.reports.result import EXIT_CODES, Result, revised, with_incident
from statecert.reports.terminal import show_report
from statecert.reports.text import printable
from statecert.suites import SUITES
from statecert.transports.targets import Target

_WORKER_START_SECONDS = 60.0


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
    workers: int | None,
    tx: tuple[str, ...],
    corpus: Path | None,
    baseline: Path | None,
    checks_wire: bool = True,
) -> int:
    since = time.monotonic()
    selection, gateways = select(SUITES, level, suites, rules, skip), gateways_for(workers, tx)
    if gateways and connection.wire_log:
        raise SetupError("--wire-log records the messages of one worker.", "Leave out --workers and --tx.")
    known_failures = read_baseline(baseline) if baseline else None
    target = connection.resolve()
    seed = secrets.randbelow(10**9) if seed is None else seed
    settings = Settings(selection=selection, plan=plan, seed=seed, pace=target.pace, seconds=seconds)
    kept = Corpus(corpus) if corpus else None
    if kept:
        settings = kept.applied_to(settings)
        for sentence in kept.damaged:
            click.echo(printable(sentence), err=True)
    with Brake() as brake:
        records = Records(out, kept, known_failures)
        # A report left by an earlier job must not be taken for this one's.
        records.save_progress(not_started(target.label, settings))
        try:
            result = _work(connection, target, settings, gateways, brake, records, since)
        except SetupError as error:
            if out:
                write_folder(failed_to_start(target.label, settings, error), out)
            raise
        if target.check_wire and not checks_wire:
            result = revised(result, notes=[*result.report.notes, NO_WIRE_CHECK])
        elif target.check_wire and not brake.pulled:
            records.save_progress(result)
            brake.allow(math.inf)
            with suppress(KeyboardInterrupt), brake.interrupts():
                result = fingerprinted(target.check_wire(result, connection.timeout))
        if brake.pulled and STOPPED not in result.report.incidents:
            result = with_incident(result, STOPPED)
        return hand_over(records.concluded(result), out)


def _work(
    connection: Connection,
    target: Target,
    settings: Settings,
    gateways: Sequence[Gateway],
    brake: Brake,
    records: Records,
    since: float,
) -> Result:
    with progress_display() as update:

        def tell(news: News) -> None:
            report = news.result.report
            trouble = ", incomplete" if report.incidents or report.error else ""
            update(news.progress, f"{report.stats.operations:,} calls, {len(report.findings)} finding(s){trouble}")
            records.save_progress(news.result)

        if gateways:
            result = _spread(Order(connection, target.label, settings, None), gateways, brake, tell, since)
        else:
            result = Shift(target.label, settings, brake, tell).work(connection.port(target), since)
    report = result.report
    error = report.error and target.redact(report.error)
    if error and not report.backend:
        cause, _, next_step = error.rpartition("\n")
        raise SetupError(cause, next_step)
    return revised(result, error=error, stats=replace(report.stats, seconds=round(time.monotonic() - since, 3)))


def _spread(
    order: Order, gateways: Sequence[Gateway], brake: Brake, tell: Callable[[News], None], since: float
) -> Result:
    # Imported here, so that a job with one worker does not wait for pytest.
    from statecert.nightly.crew import Crew

    whole = order.settings
    with tempfile.TemporaryDirectory(prefix="statecert-", ignore_cleanup_errors=True) as scratch:

        def order_for(place: int) -> bytes:
            settings = replace(whole, worker=place, workers=len(gateways), seconds=seconds_left(whole.seconds, since))
            if gateways[place].is_local:
                return order_bytes(replace(order, settings=settings, scratch=Path(scratch)))
            return order_bytes(replace(order, settings=replace(settings, database=None)))

        crew = Crew(gateways, order_for, _WORKER_START_SECONDS + 3 * order.connection.timeout)
        result = crew.work("statecert.cli.worker", since + (whole.seconds or math.inf), brake, tell)
    return result or not_started(order.label, whole)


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
