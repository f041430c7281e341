"""Sending the request of a saved wire finding again."""

from statecert.diagnose.diagnosis import ATTEMPTS
from statecert.drive.context import RunContext
from statecert.drive.port import Hello, Playback, TapeMismatch
from statecert.errors import SetupError
from statecert.protocol.calls import find_call
from statecert.reports.finding_text import show_finding
from statecert.reports.result import Verdict
from statecert.reports.trace_file import TraceFile
from statecert.suite.suite import Suite
from statecert.transports.link import POST
from statecert.wire_check.trial import Trial, Unarranged, finding_of

_RESTORE = "Restore it, or run the job that wrote it again."


def post_again(context: RunContext, saved: TraceFile, name: str) -> tuple[Verdict, str]:
    """Sends a saved request again, and returns the verdict and what to show."""
    return _concluded(context, saved, name, live=True)


def post_as_recorded(suite: Suite, saved: TraceFile) -> tuple[Verdict, str]:
    port = Playback(Hello("", "", {}), saved.history)
    try:
        return _concluded(
            RunContext(suite, port, False, frozenset({"hold", "faults"})), saved, "the recorded history", False
        )
    except (TapeMismatch, LookupError, TypeError, AttributeError) as error:
        raise SetupError(f"The recorded history does not belong to the trace's steps: {error}.", _RESTORE) from None


def _concluded(context: RunContext, saved: TraceFile, name: str, live: bool) -> tuple[Verdict, str]:
    method, body = _request_in(context.suite, saved)
    try:
        with Trial(context, saved.trace, method) as trial:
            misses, attempts = trial.repeat(body, ATTEMPTS if live else 1)
            if live and misses:
                trial.check_health(misses[0])
    except Unarranged:
        return "incomplete", "INCOMPLETE: a call before the request failed, so the request was not sent."
    if not trial.judged:
        return "incomplete", f"INCOMPLETE: the protocol demands nothing of {name} on this request."
    if not misses:
        return "pass", f"PASS: {name} answers this request as the protocol says."
    shown = show_finding(finding_of(context, misses[0], len(misses), attempts)[0])
    if len(misses) == 1 and misses[0].silence and live:
        return "incomplete", f"{shown}\n\nINCOMPLETE: that happened only once, which breaks no rule."
    return "fail", shown


def _request_in(suite: Suite, saved: TraceFile) -> tuple[str, str]:
    match next(exchange.arguments for exchange in saved.history if exchange.action == POST):
        case (str(method), str(body)) if find_call(method, {suite.name: suite.interface}):
            return method, body
    raise SetupError("The trace file is damaged: its `post` names no call of its suite, or has no body.", _RESTORE)
