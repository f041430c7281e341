from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from statecert.cli.options import TargetCommand, suites_option
from statecert.cli.release_options import release_options
from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.findings import finding_of, is_about_the_wire, trace_file_of
from statecert.diagnose.health import Health
from statecert.diagnose.reproduction import context_for, load_trace, rejudge, reproduce, why_inconclusive
from statecert.diagnose.timing import is_down_to_luck
from statecert.drive.context import RunContext
from statecert.drive.first_check import learn_calls
from statecert.drive.live_port import LivePort
from statecert.drive.ops import op_of
from statecert.drive.release_port import port_to
from statecert.jobs.resolving import Connection
from statecert.jobs.upgrading import Upgrade
from statecert.judge.history import History
from statecert.models.step import counted
from statecert.models.trace import Stop, Trace
from statecert.reports.finding_text import show_finding
from statecert.reports.result import EXIT_CODES
from statecert.reports.text import printable
from statecert.reports.trace_file import TraceFile
from statecert.suite.catalogue import Catalogue
from statecert.suite.releases import across_releases, spans_releases
from statecert.suite.suite import Suite
from statecert.transports.targets import Target

_UNCONFIRMED = "that did not happen again, so it breaks no rule. A brief outage would explain it."


@click.command(cls=TargetCommand, params=release_options())
@click.argument("trace", type=click.Path(path_type=Path))
@click.option("--recorded", is_flag=True, help="Judge the replies saved in the file, without a backend.")
@suites_option
def repro(
    trace: Path, recorded: bool, suites: Catalogue, connection: Connection, old: str | None, **commands: Any
) -> int:
    """Run a saved trace again, ten times. It takes the targets of `run` and of `upgrade`."""
    if recorded and (connection.target or connection.command):
        raise click.UsageError("--recorded uses no backend. Leave the target out.")
    trace = trace.absolute()  # A backend may move to another folder.
    # First, since a backend may bring the trace's suite with it.
    target = Upgrade(old=old, **commands).resolve(connection, suites) if old else connection.resolve(suites)
    saved = load_trace(trace, suites)
    suite = suites[saved.suite]
    if spans_releases(saved.trace) and (old or recorded):
        suite = across_releases(suite)
    elif old or any(commands.values()):
        raise click.UsageError("--from, with any --migrate and --reset, is for the trace of an upgrade.")
    if is_about_the_wire(saved):
        return _post_again(suite, saved, recorded, target, connection)
    result: Diagnosis | History | str
    if recorded:
        result, name = rejudge(suite, saved), "the recorded history"
    else:
        with port_to(target, connection.timeout, connection.wire_log) as port:
            context = context_for(suite, saved, port)
            result, name = _lacking(context, saved) or _reproduce(context, saved), target.label.removeprefix("-- ")
            if isinstance(result, Diagnosis) and not _is_confirmed(context, saved, result):
                _heading, _, account = show_finding(finding_of(suite, result)).partition("\n\n")
                click.echo(f"{account}\n\nINCOMPLETE: {_UNCONFIRMED}")
                return EXIT_CODES["incomplete"]
    if isinstance(result, str):
        click.echo(f"INCOMPLETE: to run this trace, the target needs {result}.")
        return EXIT_CODES["incomplete"]
    if not isinstance(result, Diagnosis):
        return _no_failure(saved, result, printable(name))
    finding = finding_of(suite, result)
    if target.script and not recorded:
        # The script is not saved, but its calls are what the store's author understands.
        (script,) = target.script([trace_file_of(suite, saved.level, result)], target.is_disposable)
        finding = replace(finding, code=script.code, raised=script.raised) if script else finding
    click.echo(show_finding(finding))
    if not _stops_of(result.history.trace) <= _stops_of(saved.trace):
        click.echo("\nThe saved schedule no longer fails, but this one does. The code may have moved.")
    return EXIT_CODES["fail"]


def _is_confirmed(context: RunContext, saved: TraceFile, found: Diagnosis) -> bool:
    """Returns whether the failure is the store's own. Raises SetupError if the store does not work at all."""
    health, failure = Health(context), found.failure
    health.observe(found.history)
    # A race shows seldom, and the job that saved it has seen it already.
    is_the_saved_race = is_down_to_luck(saved.trace) and saved.rule == f"{saved.suite}.{found.rule}"
    if is_the_saved_race and not failure.call_error:
        health.check(failure)
        return True
    return health.confirms(found.history, failure)


def _stops_of(trace: Trace) -> set[Stop]:
    return {stop for step in trace.steps for stop in step.stops or ()}


def _lacking(context: RunContext, saved: TraceFile) -> str | None:
    return next(filter(None, (op_of(step).lacks(context) for step in saved.steps)), None)


def _reproduce(context: RunContext, saved: TraceFile) -> Diagnosis | History | str:
    """Returns the failure, the last run if there was none, or else in words what the target lacks."""
    result = reproduce(context, saved)
    if context.absent:
        # The trace may be about a call that works at first, and then claims to be absent.
        context.absent.clear()
        learn_calls(context)
        result = reproduce(context, saved)
    return _lacking(context, saved) or result


def _post_again(suite: Suite, saved: TraceFile, recorded: bool, target: Target, connection: Connection) -> int:
    """Reproduces a finding of the check against the OpenAPI document, and returns the exit code."""
    from statecert.wire_check.reproduction import post_again, post_as_recorded

    if recorded:
        verdict, text = post_as_recorded(suite, saved)
    elif target.is_http:
        with LivePort(target, connection.timeout, connection.wire_log) as port:
            verdict, text = post_again(context_for(suite, saved, port), saved, target.label)
    else:
        verdict, text = "incomplete", "INCOMPLETE: to run this trace, the target needs to be an HTTP adapter."
    click.echo(printable(text))
    return EXIT_CODES[verdict]


def _no_failure(saved: TraceFile, history: History, name: str) -> int:
    if why := why_inconclusive(saved, history):
        click.echo(f"INCOMPLETE: {name} breaks no rule, but {why}.")
        return EXIT_CODES["incomplete"]
    others = history.counts["other_schedules"]
    searched = f", under the saved schedule or {others:,} others" if others else ""
    click.echo(f"PASS: {name} breaks no rule on the trace's {counted(len(history.events), 'step')}{searched}.")
    return EXIT_CODES["pass"]
