"""Has a job's findings written as scripts, in a process of the store's own interpreter, and makes them safe to show."""

import ast
import json
import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, cast

from msgspec import Struct, field

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.privacy import followed
from statecert.diagnose.reproduction import rejudge
from statecert.errors import SetupError
from statecert.judge.history import Event
from statecert.models.rules import FAULT_FAMILIES
from statecert.models.step import Json
from statecert.models.trace import KILL, REOPEN, rounds
from statecert.reports.fault_words import fault_in_words
from statecert.reports.redaction import redact, spare
from statecert.reports.result import Script
from statecert.reports.text import clipped, printable
from statecert.reports.trace_file import TraceFile
from statecert.scripts.conditions import Expectations
from statecert.scripts.formatting import STRING, WIDTH
from statecert.scripts.outline import FROM_A_REPLY, Case, Step, reply_variable
from statecert.suite.foreign import ForeignData
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.programs import PROGRAM_CALLS, Programs
from statecert.suite.suite import Suite
from statecert.transports.interpreters import command_in

VERBATIM: Mapping[str, Callable[[Event], tuple[str, str]]] = {}
"""By the name of a step that is no call on the store: the source that it needs first, and the line that takes it."""

_SECONDS_FOR_A_SCRIPT = 120
_LONGEST_VALUE, _LONGEST_ERROR = 300, 3000
_TIME = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.+]+)?")
_ASSERTION = re.compile(r"(?m)^( *)assert .*(?:\n\1    .*)*")


class Writer(Struct, frozen=True):
    suite: Suite
    target: str
    """A reference to the factory of a framework's store, or to a bound backend."""
    subject: str
    """The store's name and version."""
    interface: Mapping[str, object] | None = None
    """What `drafts.Interface` has, for a framework's store."""
    python: str = sys.executable
    environment: Mapping[str, str] = {}
    folder: str = field(default_factory=os.getcwd)
    sides: Mapping[str, str] | None = None
    """What `halves.Sides` has, for an upgrade."""

    def __call__(self, traces: Sequence[TraceFile], is_disposable: bool) -> list[Script | None]:
        """Returns a script for each trace, if one was seen to show its fault."""
        diagnoses = {at: found for at, saved in enumerate(traces) if (found := self._diagnosis(saved))}
        cases = [asdict(_case(self.suite, traces[at], diagnosis)) for at, diagnosis in diagnoses.items()]
        replies = dict(zip(diagnoses, self._asked(cases, is_disposable) if cases else [], strict=False))
        return [
            _shown(self.suite, diagnoses[at], replies[at]) if replies.get(at) else None for at in range(len(traces))
        ]

    def _diagnosis(self, saved: TraceFile) -> Diagnosis | None:
        """Returns the failure in the trace, unless it has a kind of step that no script can take."""
        known = {*self.suite.interface.calls, KILL, REOPEN, *VERBATIM}
        if all(step.call in known and not (step.fault and step.call in PROGRAM_CALLS) for step in saved.steps):
            with suppress(SetupError):
                found = rejudge(self.suite, saved.redacted())
                return found if isinstance(found, Diagnosis) and found.failure.place is not None else None
        return None

    def _asked(self, cases: list[dict[str, Any]], is_disposable: bool) -> list[Any]:
        request = {
            "target": self.target,
            "subject": re.sub(r'["\\\n]', " ", printable(self.subject)).strip(),
            "interface": self.interface,
            "sides": self.sides,
            "is_disposable": is_disposable,
            "seconds": _SECONDS_FOR_A_SCRIPT,
            "cases": cases,
        }
        # Each of its own steps has a time limit. What the store prints there was printed in the job already.
        done = subprocess.run(
            command_in(self.python, "statecert.scripts.worker", None),
            input=json.dumps(request).encode(),
            stdout=subprocess.PIPE,
            stderr=None if "STATECERT_DEBUG" in os.environ else subprocess.DEVNULL,
            cwd=self.folder,
            env={**os.environ, **self.environment},
            check=False,
        )
        return [json.loads(line) for line in done.stdout.splitlines() if line.endswith((b"}", b"null"))]


def _case(suite: Suite, saved: TraceFile, diagnosis: Diagnosis) -> Case:
    model, events, failure = cast(DeclaredModel, suite.model), diagnosis.history.events, diagnosis.failure
    place, start = failure.place or 0, model.initial(saved.config, saved.level == "strict")
    error = failure.call_error.detail if failure.call_error else ""
    case = Case(str(saved.rule), [], place, error, failure.is_silence, [], [], [], [])
    if suite.programs and events[place].step.call in PROGRAM_CALLS:
        case = replace(case, steps=[_step(event, {}, False) for event in events])
        return case if error else _as_on_the_reference(case, suite.programs, events[place].reply["value"], start)
    expected = Expectations(model, start, events)
    case = replace(case, steps=[_step(one, expected.chosen, at in expected.refusable) for at, one in enumerate(events)])
    if error or failure.is_silence:
        return case
    if any(diagnosis.history.counts[family.stuck_counted_as] for family in FAULT_FAMILIES):
        # The harness went on with a new store object, on which no call raised.
        steps = [
            replace(one, breaks_the_object=True) if one.fault else replace(one, has_raised=False) for one in case.steps
        ]
        case = replace(case, steps=steps)
    conditions, subjects = expected.conditions()
    return replace(
        case, orders=expected.orders(), conditions=conditions, subjects=subjects, imports=[*expected.imports]
    )


def _as_on_the_reference(case: Case, programs: Programs, comparison: Json, start: Declared) -> Case:
    """Returns the case with the conditions on the observation at which its program went wrong."""
    at, reply = programs.first_difference(comparison, start.ignored) or 0, reply_variable(case.place)
    expected, observed = (
        f'[one["value"] for one in {reply}["{run}"][{at}:{at + 1}]]' for run in ("expected", "observed")
    )
    conditions = [f"{observed} == {expected}"]
    if "wanted" in comparison["expected"][at]:
        conditions.append(f'{observed} == [{reply}["expected"][{at}]["wanted"]]')
    return replace(case, conditions=conditions, error="" if comparison["observed"][at:] else comparison["error"])


def _step(event: Event, chosen: Mapping[Any, str], may_be_refused: bool) -> Step:
    def with_handles(written: Any, sent: Any) -> Any:
        """Where the trace has a symbol, the value that was sent is a handle."""
        if isinstance(written, list) and isinstance(sent, list):
            return list(map(with_handles, written, sent))
        if isinstance(written, dict) and isinstance(sent, dict) and written.keys() == sent.keys():
            return {key: with_handles(written[key], item) for key, item in sent.items()}
        return {FROM_A_REPLY: chosen[repr(sent)]} if written != sent and repr(sent) in chosen else sent

    step = event.step
    setup, source = VERBATIM[step.call](event) if step.call in VERBATIM else ("", "")
    return Step(
        call=step.call,
        args=step.args if step.times else with_handles(step.args, event.params),
        rounds=list(rounds(step)),
        client=step.client,
        process=step.process,
        stops=[(stop.file, stop.line, stop.visit) for stop in step.stops or ()],
        at_stop=step.at_stop,
        kill_after_us=step.kill_after_us,
        may_be_refused=may_be_refused,
        source=source,
        setup=setup,
        fault=(step.fault.kind, step.fault.at) if step.fault else None,
        fault_in_words=fault_in_words(step.fault, event.attempt.commands if event.attempt else ())
        if step.fault
        else "",
        has_raised=event.has_raised,
    )


def _shown(suite: Suite, diagnosis: Diagnosis, reply: dict[str, Any]) -> Script | None:
    """Returns the script with what came back, in which secrets are redacted and other people's data is masked."""
    data = followed(cast(DeclaredModel, suite.model), diagnosis.history.events)
    # The script holds only what the harness sends, so what looks like a secret in it is none.
    spare([reply["text"], reply["code"]])
    data.learn([_value_of(string) for source in (reply["text"], *reply["ours"]) for string in STRING.finditer(source)])
    got = [clipped(printable(_masked(value, data)).replace("\n", " "), _LONGEST_VALUE) for value in reply["got"]]
    comment = f"got {' and '.join(got)}" if got else ""

    expected = diagnosis.failure.violation.expected
    if " != " in reply["code"].rpartition("assert ")[2] and not re.search(r"[\[{\n]|null|true|false", expected):
        comment = f"expected {redact(expected)}, and {comment}"

    def commented(assertion: re.Match[str]) -> str:
        if not comment:
            return assertion[0]
        if len(assertion[0].rpartition("\n")[2]) + len(comment) + 4 <= WIDTH:
            return assertion[0] + f"  # {comment}"
        margin = f"{assertion[1]}# "
        return f"{assertion[0]}\n" + textwrap.fill(comment, WIDTH, initial_indent=margin, subsequent_indent=margin)

    text, code = (redact(_ASSERTION.sub(commented, reply[part], 1)) for part in ("text", "code"))
    correct = f", and passed on a correct one ({reply['passed_on']})" if reply["passed_on"] else ""
    raised = clipped(redact(data.masked_message(reply["raised"])), _LONGEST_ERROR)
    return Script(text, code, raised, f"The script was run: it failed on this store{correct}.")


def _masked(source: str, data: ForeignData) -> str:
    """Returns a value's source. If it has someone else's text, each text and number that is not ours is masked."""

    def masked(literal: re.Match[str]) -> str:
        text = _value_of(literal) if literal[2] else literal[0]
        mark = data.masked(text)
        return literal[0] if mark == text else f'"{mark}"'

    texts = (_value_of(string) for string in STRING.finditer(source))
    if not data.rows_in([text for text in texts if not _TIME.fullmatch(text)]):
        return source
    return re.sub(rf"{STRING.pattern}|(?<![\w.])\d[\d.]*", masked, source)


def _value_of(string: re.Match[str]) -> str:
    with suppress(SyntaxError, ValueError):
        return str(ast.literal_eval(string[2]))
    return string[2]
