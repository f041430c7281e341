"""Running a saved trace again, live or from its recorded history."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from statecert.diagnose.diagnosis import ATTEMPTS, Diagnosis, blame
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.port import Hello, Playback, Port, TapeMismatch
from statecert.drive.schedules import other_schedules
from statecert.errors import SetupError
from statecert.judge.history import History
from statecert.models.step import counted
from statecert.models.trace import RELEASE, SCRIBBLE, Trace
from statecert.reports.files import read_json
from statecert.reports.trace_file import TraceFile
from statecert.suite.suite import Suite
from statecert.transports.scheduler.messages import SCHEDULE

_EVERY_CAPABILITY = ["hold", "concurrent", "durable", "shared", "faults", "cancellable", "proxy", "disk"]
_PROBES = [SCRIBBLE, SCHEDULE]


def load_trace(path: Path, suites: Mapping[str, Suite]) -> TraceFile:
    saved = read_json(path, TraceFile, "trace file")
    if saved.suite not in suites:
        cause = f"The trace file {path} is for the suite {saved.suite!r}, which is not loaded."
        raise SetupError(cause, "Name it with --suite package.module:NAME, or install its package.")
    if fault := suites[saved.suite].fault_in(saved.trace, explain=True):
        raise SetupError(
            f"The trace file {path} is damaged: {fault}.", "Restore it, or run the job that wrote it again."
        )
    for step in (*saved.steps, *(step for variant in saved.variants for step in variant.steps)):
        suites[saved.suite].model.trust(step.call, step.args)
    return saved


def context_for(suite: Suite, saved: TraceFile, port: Port) -> RunContext:
    if suite.name not in port.hello.suites:
        raise SetupError(
            f"The target does not declare the suite {suite.name}.", "Name the target that the trace is for."
        )
    return RunContext(suite, port, saved.level == "strict", frozenset(port.hello.suites[suite.name]))


def reproduce(context: RunContext, saved: TraceFile) -> Diagnosis | History:
    """Returns the failure with how often it showed, or else the last run.

    A stop names a line, and any edit may have moved the fault to another. So a trace with stops that no longer fails
    is tried with every other schedule.
    """
    context = context.with_timing(long_settle=True)
    result = _attempted(context, saved.trace)
    if isinstance(result, History) and any(step.stops for step in saved.steps):
        for history in other_schedules(context, saved.trace):
            if failure := history.failure:
                if isinstance(again := _attempted(context, history.trace), Diagnosis):
                    return replace(again, is_minimal=saved.is_minimal)
                return Diagnosis(failure.rule, history, failure, 1, 1 + ATTEMPTS, is_minimal=saved.is_minimal)
            result.counts["other_schedules"] += history.counts["schedules"]
    return replace(result, is_minimal=saved.is_minimal) if isinstance(result, Diagnosis) else result


def _attempted(context: RunContext, trace: Trace) -> Diagnosis | History:
    found: list[Diagnosis] = []
    attempts = 0
    while attempts < ATTEMPTS:
        attempts += 1
        history = run_trace(context, trace)
        if history.failure:
            found.append(Diagnosis(history.failure.rule, history, history.failure))
            if history.failure.is_silence and len(found) > 1:
                break
    if not found:
        return history
    first = found[0]
    alike = sum(other.rule == first.rule for other in found)
    return replace(blame(context, first.history, first.failure), reproduced=alike, attempts=attempts)


def why_inconclusive(saved: TraceFile, history: History) -> str | None:
    """Returns why a run of the saved trace that broke no rule does not show that its bug is gone, if anything does."""
    unsent = Counter(step.call for step in saved.steps) - Counter(event.step.call for event in history.events)
    # A call that is refused at once needs no release.
    del unsent[RELEASE]
    holds = {event.reply.get("outcome") for event in history.events if event.step.args.get("hold")}
    if unsent:
        return f"{counted(unsent.total(), 'step')} could not be sent, the first a {next(iter(unsent))}"
    if any(count for key, count in history.counts.items() if key.startswith("evaded:") or key == "undecided"):
        return "some replies decided nothing"
    if "held" not in holds and holds - {"refused"}:
        return "the call with `hold` never paused"
    return None if history.events else "the trace has no steps"


def rejudge(suite: Suite, saved: TraceFile) -> Diagnosis | History:
    """Judges the replies that were observed when the trace was saved. No backend is needed."""
    port = Playback(Hello("", "", {suite.name: _EVERY_CAPABILITY}, killable=True, probes=_PROBES), saved.history)
    try:
        history = run_trace(context_for(suite, saved, port), saved.trace)
    except (TapeMismatch, LookupError, TypeError, ValueError) as error:
        cause = f"The recorded history does not belong to the trace's steps: {error}."
        raise SetupError(cause, "Use the file as it was saved, or leave --recorded out.") from None
    if not (failure := history.failure):
        return history
    return Diagnosis(failure.rule, history, failure, 1, 1, is_minimal=saved.is_minimal)
