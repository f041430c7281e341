"""Explains a wrong reply by the small edits of its trace after which the model accepts it.

A store that ignores a filter answers as if it had been given none, whichever rule that breaks. So failures with one
explanation are likely to have one cause. Only the model is asked, and the store is not run.

- `IGNORES`, a call and an argument: that option of a read was left out, or the value under the keys that follow.
- `LOSES`, the last call and an earlier one: that write was left out, or one of its arguments. The fault may as well
  lie in the read, so that is named too.
- `CONFUSES` and a field: one text stood in place of another.
- `REFUSES`, a field and what is awkward in it: the reply is a refusal, and the shrinker had to keep that text.
"""

from collections.abc import Iterator
from itertools import islice, permutations
from typing import Any

from msgspec.structs import replace

from statecert.diagnose.signatures import refusal_due
from statecert.diagnose.values import Vocabulary, vocabulary_of
from statecert.drive.context import RunContext
from statecert.judge.history import History
from statecert.judge.worlds import is_indeterminate
from statecert.models.rules import WELL_FORMED
from statecert.models.step import Accepted, Call
from statecert.models.trace import Step, Trace
from statecert.reports.signature import CONFUSES, IGNORES, LOSES, REFUSES, Explanation
from statecert.transports.codec import encode

_MOST_STEPS, _MOST_BYTES, _MOST_EDITS, _MOST_STATES = 8, 4000, 150, 16

Steps = list[Step | None]
"""A trace's steps, with None for one that is left out."""
Edits = Iterator[tuple[tuple[str, ...], Steps]]
"""Each has the place that was edited."""


def explanations_of(context: RunContext, history: History) -> tuple[Explanation, ...]:
    """Returns the narrowest explanations of the last reply of a short trace of plain calls."""
    steps, calls = history.trace.steps, context.suite.interface.calls
    is_plain = all(step.call in calls and step == Step(step.call, step.args) for step in steps)
    is_short = len(steps) <= _MOST_STEPS and len(encode(history.trace)) <= _MOST_BYTES
    if not (is_plain and is_short and _has_decided_replies(history)):
        return ()
    vocabulary = vocabulary_of(context.suite, context.capabilities)

    def accepted(edits: Edits) -> set[tuple[str, ...]]:
        return {place for place, edited in islice(edits, _MOST_EDITS) if _is_accepted(context, history, edited)}

    if history.events[-1].reply.get("outcome") == "refused" and (awkward := _awkward_texts(vocabulary, steps[-1])):
        return awkward
    # Any call that must be refused becomes lawful without the part at fault, so that explains nothing.
    omitted = accepted(_omissions(steps, len(steps) - bool(history.failure and refusal_due(history.failure))))
    # A write or a key that is lost also looks as if it had had the value of the one before.
    is_lost = any(len(path) != 1 for _, *path in omitted)
    confused = accepted(_confusions(vocabulary, history.trace, must_be_odd=is_lost))
    narrowest = (
        one for one in omitted if not any(len(other) > len(one) and other[: len(one)] == one for other in omitted)
    )
    named = (_named(context, steps[-1], *one) for one in narrowest)
    return tuple(sorted({*named, *((CONFUSES, *field) for field in confused)}))


def _awkward_texts(vocabulary: Vocabulary, step: Step) -> tuple[Explanation, ...]:
    texts = (value for value in vocabulary.values_in(Trace({}, (step,))) if value.kind is str)
    return tuple((REFUSES, text.field, *sorted(traits)) for text in texts if (traits := vocabulary.traits_of(text)))


def _named(context: RunContext, last: Step, call: str, *path: str) -> Explanation:
    if call not in context.suite.model.writes and path:
        # Which part of a read's option the trace happens to have says nothing of the bug.
        return IGNORES, call, path[0]
    return (IGNORES, call, *path) if path[1:] else (LOSES, last.call, call, *path)


def _has_decided_replies(history: History) -> bool:
    """Tells whether each reply is one that a model can judge."""
    failure = history.failure
    if failure is None or failure.call_error or failure.rule == WELL_FORMED:
        return False
    return not any(is_indeterminate(event.reply) for event in history.events)


def _omissions(steps: tuple[Step, ...], count: int) -> Edits:
    """Yields the steps without one of the first `count`, or without a part of its arguments."""
    for place, step in reversed(list(enumerate(steps[:count]))):
        before, after = steps[:place], steps[place + 1 :]
        if after:
            yield (step.call,), [*before, None, *after]
        for path, args in _without_a_part(step.args):
            yield (step.call, *path), [*before, replace(step, args=args), *after]


def _without_a_part(value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yields the value with each part left out or null, and the keys that lead to that part."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield (), [*value[:at], *value[at + 1 :]]
            yield from ((path, [*value[:at], rest, *value[at + 1 :]]) for path, rest in _without_a_part(item))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (key,), {other: kept for other, kept in value.items() if other != key}
            if item is not None:
                yield (key,), value | {key: None}
            yield from (((key, *path), value | {key: rest}) for path, rest in _without_a_part(item))


def _confusions(vocabulary: Vocabulary, trace: Trace, must_be_odd: bool) -> Edits:
    """Yields the steps with one text in place of another of the same field, in one step at a time."""
    texts = [value for value in vocabulary.values_in(trace) if value.kind is str]
    for old, new in permutations(texts, 2):
        if old.field == new.field and (not must_be_odd or vocabulary.is_odd(old) or vocabulary.is_odd(new)):
            *_, swapped = vocabulary.swapped(trace, old, new)
            for place, step in enumerate(swapped.steps):
                if step != trace.steps[place]:
                    yield (old.field,), [*trace.steps[:place], step, *trace.steps[place + 1 :]]


def _is_accepted(context: RunContext, history: History, steps: Steps) -> bool:
    """Tells whether the model accepts the history's last reply after these steps. Earlier ones need not fit."""
    model = context.suite.model
    if context.suite.fault_in(Trace(history.config, tuple(filter(None, steps)))):
        return False
    states, fitting = [model.initial(history.config, context.strict)], list[Any]()
    for step, event in zip(steps, history.events, strict=True):
        sendable = [(state, model.resolve(state, step.call, step.args)) for state in states] if step else []
        calls = [(state, Call(event.step.call, params)) for state, params in sendable if params is not None]
        judged = (model.step(state, call, event.reply, ()) for state, call in calls)
        fitting = [state for one in judged if isinstance(one, Accepted) for state in (one.state, *one.others)]
        landed = (after for state, call in calls if call.method in model.writes for after in model.effects(state, call))
        states = (fitting or list(landed) or states)[:_MOST_STATES]
    return bool(fitting)
