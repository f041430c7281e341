"""Takes the rows that the harness did not write out of a failure, before it is shown or saved."""

from collections.abc import Iterable

from msgspec.structs import replace

from statecert.diagnose.diagnosis import Diagnosis
from statecert.judge.history import Event
from statecert.models.trace import rounds
from statecert.suite.foreign import ForeignData
from statecert.suite.model import DeclaredModel
from statecert.suite.suite import Suite
from statecert.transports.link import CallError


def followed(model: DeclaredModel, events: Iterable[Event]) -> ForeignData:
    """Returns what has followed these events. Data that a later step deletes is still ours."""
    data = ForeignData(model)
    for event in events:
        for args in list(rounds(event.step))[:-1]:
            data.follow(event.step.call, args)
        data.follow(event.step.call, event.params, event.reply)
        if event.step.call in model.writes:
            data.learn_the_state()
    return data


def without_foreign_rows(suite: Suite, diagnosis: Diagnosis) -> tuple[Diagnosis, int]:
    """Returns the diagnosis with those rows masked, and the most of them that one reply had."""
    if not isinstance(suite.model, DeclaredModel):
        return diagnosis, 0
    history, failure = diagnosis.history, diagnosis.failure
    data = followed(suite.model, history.events)
    violation = failure.violation
    data.learn([violation.wanted, violation.expected, [entry.arguments for entry in history.tape]])
    values = [event.reply.get("value") for event in history.events if isinstance(event.reply, dict)]
    if suspect := [value for value in values if data.rows_in(value)]:
        data.learn_the_shapes()
    rows = max(map(data.rows_in, suspect), default=0)
    if rows:
        failure = replace(failure, violation=replace(violation, got=data.masked(violation.got), detail=""))
    if (broken := failure.call_error) is not None:
        texts = map(data.masked_message, (broken.detail, broken.log))
        failure = replace(failure, call_error=CallError(broken.kind, *texts))
    events = [replace(event, reply=data.masked_result(event.reply)) for event in history.events]
    tape = [
        replace(entry, result=data.masked_result(entry.result), call_error=data.masked_result(entry.call_error))
        for entry in history.tape
    ]
    history = replace(history, events=events, tape=tape, failure=failure, log=data.masked_message(history.log))
    return replace(diagnosis, history=history, failure=failure), rows
