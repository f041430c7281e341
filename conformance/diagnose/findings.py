"""A diagnosis as it is reported and saved."""

from hashlib import blake2b

from msgspec import UNSET

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.privacy import without_foreign_rows
from statecert.judge.checker import FITS_THE_SCHEMA
from statecert.judge.history import Event, Failure, History
from statecert.models.rules import DURABLE, LINEARIZABLE, WELL_FORMED, Level
from statecert.models.step import counted
from statecert.models.trace import ENGINE_STEPS, KILL, SCRIBBLE
from statecert.reports.diff import diff, first_difference, only_lacks
from statecert.reports.fault_words import fault_in_words
from statecert.reports.result import NO_REPLY, NOT_SENT, Finding, ShownStep, ShownStop
from statecert.reports.steps import describe_reply
from statecert.reports.text import clipped, word
from statecert.reports.trace_file import TraceFile
from statecert.suite.matching import is_refusal
from statecert.suite.programs import PROGRAM_CALLS
from statecert.suite.suite import Suite
from statecert.transports.link import POST

_SHOWN_STEPS = 40


def finding_of(suite: Suite, diagnosis: Diagnosis, calls_until_found: int = 0) -> Finding:
    diagnosis, foreign_rows = without_foreign_rows(suite, diagnosis)
    history, failure = diagnosis.history, diagnosis.failure
    hidden = f"A reply had {counted(foreign_rows, 'row')} with text that may be someone else's, which is not shown."
    rule = f"{suite.name}.{diagnosis.rule}"
    violation, call_error = failure.violation, failure.call_error
    at_fault = _place_at_fault(history, failure)
    shown = [_shown(suite, event, failure, place == at_fault) for place, event in enumerate(history.events)]
    detail = violation.detail or first_difference(violation.wanted, violation.got, violation.at, violation.expected)
    harm = suite.rules[rule].harm
    return Finding(
        rule=rule,
        statement=suite.rules[rule].statement,
        harm="data loss" if harm == "data leak" and only_lacks(violation.wanted, violation.got) else harm,
        effect=suite.rules[rule].effect,
        steps=len(shown),
        is_minimal=diagnosis.is_minimal,
        trace=f"traces/{rule}.json",
        reproduced=diagnosis.reproduced,
        attempts=diagnosis.attempts,
        setup=suite.describe("open", history.config) if history.config else "",
        shown=shown[-_SHOWN_STEPS:],
        expected=clipped("; ".join(filter(None, [violation.expected, detail])), 400),
        diff=diff(violation.wanted, violation.got, violation.at),
        problem=" ".join(filter(None, [problem_of(suite, diagnosis), hidden if foreign_rows else ""])),
        log=call_error.log if call_error and call_error.log else history.log,
        in_adapter=call_error.kind == "garbled" if call_error else violation.rule == WELL_FORMED,
        calls_until_found=calls_until_found,
        minimising_runs=diagnosis.runs,
        suite_reference=suite.reference or "",
    )


def problem_of(suite: Suite, diagnosis: Diagnosis) -> str:
    failure = diagnosis.failure
    call_error, method = failure.call_error, failure.pending[0]
    if call_error is None:
        event = diagnosis.history.events[failure.place] if failure.place is not None else None
        # A Python backend's None arrives as an empty object.
        if event and _is_malformed(failure) and event.reply in (None, {}):
            return f"{suite.wire_name(event.step.call)} gave no result. Is a `return` missing?"
        return ""
    pending = "overlapping calls" if method == "overlap" else suite.wire_name(method)
    return f"At {pending}: {clipped(call_error.detail, 600)}"


def trace_file_of(suite: Suite, level: Level, diagnosis: Diagnosis) -> TraceFile:
    history = without_foreign_rows(suite, diagnosis)[0].history
    return TraceFile(
        format=1,
        suite=suite.name,
        level=level,
        rule=f"{suite.name}.{diagnosis.rule}",
        is_minimal=diagnosis.is_minimal,
        config=history.config,
        steps=history.trace.steps,
        history=tuple(history.tape),
    )


def fingerprint_of(saved: TraceFile) -> str:
    return saved.fingerprint or first_format_fingerprint(saved)


def first_format_fingerprint(saved: TraceFile) -> str:
    """Returns a digest of the rule and the kind of symptom, which is how baselines of format 1 name a bug."""
    return blake2b(f"{saved.rule} {_symptom(saved)}".encode(), digest_size=4).hexdigest()


def is_about_the_wire(saved: TraceFile) -> bool:
    """Tells whether it is a finding of the OpenAPI check. The engine cannot send the request that failed then."""
    return any(exchange.action == POST for exchange in saved.history)


def _symptom(saved: TraceFile) -> str:
    if is_about_the_wire(saved):
        return "wire"
    call_error = next((exchange.call_error for exchange in saved.history if exchange.call_error), None)
    if call_error:
        return call_error[0]
    # Which reply gives a race or a lost write away is a matter of chance, and a malformed one has no kind.
    if str(saved.rule).partition(".")[2] in (LINEARIZABLE, DURABLE, WELL_FORMED):
        return "wrong"
    last = next((exchange.result for exchange in reversed(saved.history) if exchange.action != "close"), None)
    if not isinstance(last, dict) or "outcome" not in last:
        return "wrong"
    return "refused" if last["outcome"] == "refused" else "accepted"


def _is_malformed(failure: Failure) -> bool:
    """Tells whether a reply broke its schema. After a restart or an overlap, the failure's rule does not say so."""
    return failure.violation.expected.startswith(FITS_THE_SCHEMA)


def _place_at_fault(history: History, failure: Failure) -> int | None:
    """Returns the index of the step to mark. After a call error in an overlap, it is the first without a reply."""
    if not failure.call_error or failure.pending[0] != "overlap":
        return failure.place
    unanswered = (at for at, event in enumerate(history.events) if event.step.client and event.reply is None)
    return next((at for at in unanswered if history.events[at].is_sent), failure.place)


def _reply_in_words(event: Event, failure: Failure, at_fault: bool) -> str:
    if event.step.call == KILL:
        return ""
    if event.attempt and event.has_raised and (event.reply is None or (at_fault and failure.call_error)):
        return f"raised {event.attempt.error.partition(':')[0]}"
    if at_fault and _is_malformed(failure):
        return word(event.reply, 80)
    if event.reply is not None and event.step.call in PROGRAM_CALLS and not is_refusal(event.reply):
        return "differs" if at_fault else "done"
    if event.reply is not None:
        return describe_reply(event.reply)
    if event.step.cancel or event.step.kill_after_us is not None:
        return NO_REPLY if failure.call_error and at_fault else event.step.at_stop
    if not event.is_sent:
        return NOT_SENT
    # Of calls that overlap by chance, nothing tells which one an error answers.
    if at_fault and failure.call_error and not failure.is_silence and (event.ran or not event.step.client):
        return "an error" if failure.call_error.kind == "error" else "garbled"
    return "null" if event.step.client and not failure.call_error else NO_REPLY


def _shown(suite: Suite, event: Event, failure: Failure, at_fault: bool) -> ShownStep:
    step = event.step
    arguments = "" if step.call in ENGINE_STEPS else suite.describe(step.call, event.params)
    if step.call == SCRIBBLE:
        arguments = "(edits the objects that calls took and returned)"
    if step.times > 1:
        arguments += f"  (the last of {step.times} like it)"
    if step.kill_after_us is not None and step.stops is None:
        arguments += f"  (then a kill, within {step.kill_after_us / 1000:g} ms)"
    if step.fault:
        arguments += f"  ({fault_in_words(step.fault, event.attempt.commands if event.attempt else ())})"
    reply = _reply_in_words(event, failure, at_fault)
    if event.end > event.start + 1 and not step.client and not event.ran:
        reply += " (waited)"
    end = max(event.end, event.start + 1)
    return ShownStep(
        step.call, arguments, reply, event.start, end, step.client, step.process, at_fault, _stops(event) or UNSET
    )


def _stops(event: Event) -> list[ShownStop]:
    step, halts = event.step, event.ran.halts if event.ran else []
    return [
        ShownStop(step.at_stop, one.stop.file, one.stop.line, one.stop.visit, one.text, one.start, one.end)
        for one in halts
    ]
