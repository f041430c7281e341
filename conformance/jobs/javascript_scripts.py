"""Has the Node worker write a script for each finding. It gets the steps, and what went wrong in them."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.reproduction import rejudge
from statecert.judge.history import Event
from statecert.models.step import Json
from statecert.models.trace import KILL, REOPEN, Step, rounds
from statecert.reports.redaction import redact
from statecert.reports.result import Script
from statecert.reports.trace_file import TraceFile
from statecert.suite.catalogue import find_suite
from statecert.suite.matching import is_refusal
from statecert.suite.programs import RUN
from statecert.suite.suite import Suite

_MOST_STEPS = 60
_SECONDS_FOR_EACH = 300
_SYMPTOMS = {"error": "threw", "crash": "died", "hang": "hung", "garbled": "wrong"}
_CHECK = "The script was run: it fails on this store, and its calls pass on a plain reference store."


def scripts_for(
    traces: Sequence[TraceFile], command: Sequence[str], environment: Mapping[str, str]
) -> list[Script | None]:
    """Returns a script for each trace, or None where none could be written that shows the fault."""
    findings = [_finding(find_suite(saved.suite), saved) for saved in traces]
    lines: list[bytes] = []
    if any(findings):
        with tempfile.TemporaryDirectory(prefix="statecert-", ignore_cleanup_errors=True) as folder:
            lines = _output_of(command, {**os.environ, **environment, "TMPDIR": folder}, findings).split(b"\n")[:-1]
    scripts = [_script(json.loads(line)) for line in lines]
    return scripts + [None] * (len(traces) - len(scripts))


def _output_of(command: Sequence[str], environment: Mapping[str, str], findings: list[Json | None]) -> bytes:
    given, seconds = json.dumps(findings).encode(), _SECONDS_FOR_EACH * len(findings)
    try:
        return subprocess.run(command, input=given, env=environment, capture_output=True, timeout=seconds).stdout
    except subprocess.TimeoutExpired as late:
        return late.stdout or b""


def _script(written: Json | None) -> Script | None:
    if written is None:
        return None
    text, code, raised = (redact(written[part]) for part in ("text", "code", "raised"))
    return Script(text, code, raised, _CHECK, ".mjs")


def _finding(suite: Suite, saved: TraceFile) -> Json | None:
    """Returns the `Finding` of the worker's scripts/drafts.mjs, or None if a script cannot take these steps."""
    diagnosis = rejudge(suite, saved)
    if not isinstance(diagnosis, Diagnosis):
        return None
    failure, events = diagnosis.failure, diagnosis.history.events
    at_fault = events[failure.place] if failure.place is not None else None
    # A call that was rightly refused has changed nothing.
    taken = [event for event in events if event is at_fault or not is_refusal(event.reply)]
    steps = [(event, step) for event in taken for step in _steps_of(event)]
    can_be_written = all(_can_be_written(suite, event.step) for event in taken)
    if not can_be_written or not 0 < len(steps) <= _MOST_STEPS or sum(one.step.call == KILL for one in taken) > 1:
        return None
    finding = {
        "title": f"{saved.rule}: {suite.rules[str(saved.rule)].statement}",
        "steps": [step for _, step in steps],
        "place": max((at for at, (event, _) in enumerate(steps) if event is at_fault), default=len(steps) - 1),
        "field": re.split(r"\W", failure.violation.at)[0],
        "symptom": "threw" if at_fault and is_refusal(at_fault.reply) else "wrong",
        "hasForeignRows": "<not ours" in repr([exchange.result for exchange in saved.history]),
    }
    if error := failure.call_error:
        return finding | {"symptom": _SYMPTOMS[error.kind], "evidence": error.detail + error.log}
    if suite.programs and at_fault and at_fault.step.call == RUN:
        comparison = at_fault.reply["value"]
        at = finding["observation"] = suite.programs.first_difference(comparison, ()) or 0
        if at >= len(comparison["observed"]):
            return finding | {"symptom": "threw", "evidence": comparison["error"]}
    return finding


def _steps_of(event: Event) -> list[Json]:
    step = event.step
    sendings = rounds(step) if step.times else [step.args]
    return [{"call": step.call, "args": args, "client": step.client, "process": step.process} for args in sendings]


def _can_be_written(suite: Suite, step: Step) -> bool:
    """A script makes calls, overlaps them and restarts between two. It does nothing to a call that is under way."""
    is_known = step.call in (*suite.interface.direct_calls, RUN, KILL, REOPEN)
    return is_known and step == Step(step.call, step.args, step.times, step.client, step.process)
