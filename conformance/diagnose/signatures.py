"""Reads a signature off a failing trace. Everything that is left in a minimal one has proved to matter."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from statecert.diagnose.values import Value, Vocabulary, vocabulary_of
from statecert.drive.context import RunContext
from statecert.judge.history import Failure, History
from statecert.models.rules import LINEARIZABLE
from statecert.models.step import same_json
from statecert.models.trace import KILL, SCRIBBLE, Trace
from statecert.reports.redaction import redact
from statecert.reports.signature import BY_TIMING, IN_A_RACE, MANY, ODD, Signature
from statecert.suite.model import IGNORING
from statecert.suite.programs import PROGRAM_CALLS
from statecert.transports.codec import encode

MISSING, EXTRA, SEVERAL = "missing items", "extra items", "several items"
OF_ITEMS = frozenset({MISSING, EXTRA, SEVERAL})
FIELD = "field "
_VALUE, _ORDER = "the value", "the order"
_ITEM = "an item of "
_MANY_FROM = 11
_MOST_COUNTED = 3
_SPARE_ITEMS = 2
_GIST_WORDS, _LEAST_TELLING_WORDS = 8, 3
_FIRST_NAME = re.compile(r"\w+")
_QUOTED = re.compile(r"""(['"`]).*?\1""")
_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")


def signature_of(
    context: RunContext, history: History, failure: Failure, incidental: Collection[Value] = ()
) -> Signature:
    """Returns the failure's signature. The `incidental` values are known not to matter."""
    if rough := rough_signature(context, history, failure):
        return rough
    vocabulary, call = vocabulary_of(context.suite, context.capabilities), failure.pending[0]
    reply, is_program = reply_kind(history, failure), call in PROGRAM_CALLS
    kind = reply if failure.call_error else _kind(reply)
    # Where a program first parts from the reference, or an edit first shows, depends more on the data than on the bug.
    is_edited = any(step.call == SCRIBBLE for step in history.trace.steps)
    wrong = set() if is_program or is_edited else wrong_in(context, history, failure)
    symptom = {kind, reply, f"at {call}", *([f"in {_listed(wrong)}"] if wrong else [])}
    if kind == "accepted" and (due := refusal_due(failure)):
        symptom.add(f"instead of {due}")
    field = _field_at_fault(vocabulary, history, failure)
    symptom.update([FIELD + field] if field else [])
    fields = wrong - OF_ITEMS - {_VALUE}
    area = [kind, field * (kind != "wrong"), _listed(fields)]
    if failure.call_error:
        area.append(_gist(failure.call_error.detail))
    elif kind == "wrong" and failure.place is not None:
        area.append(f"{call}({_listed(history.events[failure.place].params)})")
    # A field that is wrong says more about a bug than the calls that happened to put the data there.
    needs, awkward = needs_of(vocabulary, history.trace, not (fields or is_program), incidental)
    odd_fields = sorted(one.removeprefix(ODD) for one in needs if one.startswith(ODD))
    held = sorted({step.call for step in history.trace.steps if step.args.get("hold")})
    if held:
        # A staged race is a matter of its calls, which only need some data or other to show it.
        needs = {one for one in needs if not one.startswith(_ITEM)}
    if kind in ("wrong", "refused"):
        # Here an odd value has often only to differ from another, or to get some earlier call refused.
        awkward = {one for one in awkward if not one.startswith(ODD)}
    return Signature(
        symptom=tuple(sorted(symptom)),
        needs=tuple(sorted(needs)),
        area="; ".join(filter(None, area)),
        awkward=tuple(sorted(awkward)),
        odd_fields=tuple(odd_fields),
        paused=tuple(held),
        error=_exception_in(failure),
    )


def wrong_in(context: RunContext, history: History, failure: Failure) -> set[str]:
    """Returns what is wrong in the reply at fault: the fields that differ, and whether items are missing or extra."""
    violation = failure.violation
    if violation.wanted is not None or violation.got is not None:
        vocabulary = vocabulary_of(context.suite, context.capabilities)
        return set(_differences(vocabulary, "", violation.wanted, violation.got))
    if violation.at:
        return {_VALUE}
    reply = None if failure.place is None else history.events[failure.place].reply
    if reply == {"outcome": "ok", "value": None} and not refusal_due(failure):
        return {MISSING}
    return {EXTRA} if violation.expected.startswith("null") and reply_kind(history, failure) == "ok" else set()


def _field_at_fault(vocabulary: Vocabulary, history: History, failure: Failure) -> str:
    """Returns the reply's top field in which the fault lies, unless that is a key which the trace has written."""
    name = _FIRST_NAME.match(failure.violation.at)
    return name[0] if name and all(value.value != name[0] for value in vocabulary.values_in(history.trace)) else ""


def _race(context: RunContext, history: History, failure: Failure, kind: str) -> Signature:
    racing = [event.step.call for event in history.events if event.step.client]
    writes = sum(call in context.suite.model.writes for call in racing)
    needs = {*racing, *["two writes"] * (writes > 1), *["a read"] * (writes < len(racing))}
    halts = [(event.step.call, halt.text) for event in history.events if event.ran for halt in event.ran.halts]
    paused = sorted({call for call, _ in halts})
    return Signature(
        symptom=(kind, IN_A_RACE) if halts else (kind, IN_A_RACE, BY_TIMING),
        needs=tuple(sorted(needs)),
        area="; ".join([kind, IN_A_RACE, *paused]),
        paused=tuple(paused),
        lines=tuple(sorted({redact(text) for _, text in halts})),
        error=_exception_in(failure),
    )


def rough_signature(context: RunContext, history: History, failure: Failure) -> Signature | None:
    """Returns the signature of a hang, a race or a kill, and otherwise None. These allow few reruns."""
    kind = reply_kind(history, failure) if failure.call_error else "wrong"
    steps = history.trace.steps
    if faulty := next((step for step in steps if step.fault), None):
        # An object that stays broken does so whichever call broke it, and whichever call shows that.
        symptom = "hang" if failure.is_silence else "error" if failure.call_error else kind
        is_write = faulty.call in context.suite.model.writes
        where = "after a fault" if failure.call_error else f"after a fault in {faulty.call if is_write else 'a read'}"
        return Signature((symptom, where), area=f"{symptom}; {where}")
    if failure.is_silence:
        return Signature((kind, f"at {failure.pending[0]}"), area=kind)
    if failure.rule == LINEARIZABLE or any(step.client for step in steps):
        return _race(context, history, failure, kind)
    if any(step.call == KILL or step.kill_after_us is not None for step in steps):
        return Signature((kind, "after a kill"), area=f"{kind}; after a kill")
    return None


def generalised(signature: Signature, is_minimal: bool) -> Signature:
    """Returns the signature without what other traces of the same bug are unlikely to need.

    Awkward input does its harm by whichever call it comes in. A trace that is not minimal holds much by chance.
    """
    if IN_A_RACE in signature.symptom:
        return signature
    if not is_minimal and MANY not in signature.needs:
        return replace(signature, needs=(), awkward=())
    if signature.traits:
        return replace(signature, needs=signature.awkward)
    return signature


def reply_kind(history: History, failure: Failure) -> str:
    if call_error := failure.call_error:
        exception = _EXCEPTION.search(call_error.detail) if call_error.kind == "error" else None
        return f"error ({exception[0]})" if exception else call_error.kind
    reply: Any = None if failure.place is None else history.events[failure.place].reply
    answer = reply.get("outcome") if isinstance(reply, dict) else None
    if answer == "refused":
        return f"refused ({reply.get('reason')})"
    return answer if isinstance(answer, str) else "wrong"


def refusal_due(failure: Failure) -> str | None:
    expected = failure.violation.expected
    return expected if expected.startswith("refused") else None


def is_in_proportion(context: RunContext, trace: Trace, other: Trace) -> bool:
    """Tells whether the trace writes at most about twice as much as the other."""
    return _size_of(context, trace) <= 2 * _size_of(context, other) + _SPARE_ITEMS


def _size_of(context: RunContext, trace: Trace) -> int:
    """Returns how much the trace puts into a store: its writes, and the items in their lists and maps."""
    vocabulary, writes = vocabulary_of(context.suite, context.capabilities), context.suite.model.writes
    written = [step for step in trace.steps if step.call in writes or step.call in PROGRAM_CALLS]
    items = [item for args in (trace.config, *(step.args for step in written)) for item in _items(vocabulary, "", args)]
    return len(items) + sum(step.times or 1 for step in written)


def needs_of(
    vocabulary: Vocabulary, trace: Trace, with_calls: bool = True, incidental: Collection[Value] = ()
) -> tuple[set[str], set[str]]:
    """Returns all that is in the trace and is not plain, and the awkward part of that."""
    parts = Counter(_items(vocabulary, "", trace.config))
    for step in trace.steps:
        parts[step.call] += step.times or 1
        parts.update({f"{step.call} with {name}" for name in vocabulary.options_of(step)} - parts.keys())
        parts.update(_items(vocabulary, "", step.args))
    needs = {f"{part} x{n}" for part, count in parts.items() for n in range(2, min(count, _MOST_COUNTED) + 1)}
    needs = needs.union(parts) if with_calls else set()
    traits, odd = set[str](), set[str]()
    for value in vocabulary.values_in(trace):
        if vocabulary.is_odd(value):
            traits |= vocabulary.traits_of(value)
            odd.add(ODD + value.field)
            needs.update([f"an empty {value.field}"] * (value.value == ""))
        elif not vocabulary.is_plain(value) and vocabulary.is_a_choice(value) and value not in incidental:
            needs.add(f"{value.field} is {value.value}")
    size = {MANY} if max(parts.values(), default=0) >= _MANY_FROM else set()
    return needs | traits | odd | size, (size | traits) or odd


def _exception_in(failure: Failure) -> str:
    """Returns the gist of what the store raised, in a direct call or in a program, if that says enough."""
    text = failure.call_error.detail if failure.call_error else failure.violation.detail
    gist = _gist(text.partition(" raised ")[2])
    return gist if len(gist.split()) >= _LEAST_TELLING_WORDS else ""


def _gist(message: str) -> str:
    """Returns the first words of an error's message, without what is likely to be data."""
    words = _QUOTED.sub("", message.partition("\n")[0]).split()
    return " ".join([word for word in words if word.rstrip(":,.").isalpha()][:_GIST_WORDS])


def _kind(reply: str) -> str:
    return "refused" if reply.startswith("refused") else "wrong" if reply == "wrong" else "accepted"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def _items(vocabulary: Vocabulary, field: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield _ITEM + field
            yield from _items(vocabulary, field, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == IGNORING and not field:
                continue
            if not vocabulary.is_name(key):
                yield _ITEM + field
            yield from _items(vocabulary, vocabulary.field_below(field, key), item)


def _differences(vocabulary: Vocabulary, field: str, wanted: Any, got: Any) -> Iterator[str]:
    """Yields the fields that differ. Of a list or a map with too few or too many items, it says only that."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in wanted.keys() & got.keys():
            yield from _differences(vocabulary, vocabulary.field_below(field, key), wanted[key], got[key])
        for direction, keys in ((MISSING, wanted.keys() - got.keys()), (EXTRA, got.keys() - wanted.keys())):
            yield from filter(vocabulary.is_name, keys)
            yield from _surplus(direction, sum(not vocabulary.is_name(key) for key in keys))
    elif isinstance(wanted, list) and isinstance(got, list):
        if len(wanted) != len(got):
            yield from _surplus(EXTRA if len(got) > len(wanted) else MISSING, abs(len(got) - len(wanted)))
        elif wanted != got and sorted(map(encode, wanted)) == sorted(map(encode, got)):
            yield _ORDER
        else:
            for left, right in zip(wanted, got, strict=True):
                yield from _differences(vocabulary, field, left, right)
    elif not same_json(wanted, got):
        yield field or _VALUE


def _surplus(direction: str, count: int) -> list[str]:
    return [direction, SEVERAL][:count]
