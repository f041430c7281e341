"""Reads a signature off a failing trace. Everything that is left in a minimal one has proved to matter."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from statecert.diagnose.values import Vocabulary, vocabulary_of
from statecert.drive.context import RunContext
from statecert.judge.history import Failure, History
from statecert.models.rules import LINEARIZABLE
from statecert.models.step import same_json
from statecert.models.trace import KILL, Trace
from statecert.reports.signature import Signature

ODD = "an odd "
_ITEM = "an item of "
_MANY = "many items"
_MANY_FROM = 11
_MOST_COUNTED = 3
_ITEMS = ("missing items", "extra items")
_GIST_WORDS = 8
_QUOTED = re.compile(r"""(['"`]).*?\1""")
_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")


def signature_of(context: RunContext, history: History, failure: Failure) -> Signature:
    if rough := rough_signature(context, history, failure):
        return rough
    vocabulary, violation, call = (
        vocabulary_of(context.suite, context.capabilities),
        failure.violation,
        failure.pending[0],
    )
    reply = reply_kind(history, failure)
    kind = reply if failure.call_error else _kind(reply)
    places = set(_differences(vocabulary, "", violation.wanted, violation.got))
    symptom = {kind, reply, f"at {call}", *([f"in {_listed(places)}"] if places else [])}
    if kind == "accepted" and (due := refusal_due(failure)):
        symptom.add(f"instead of {due}")
    area = [kind, _listed(places.difference(_ITEMS))]
    if failure.call_error:
        area.append(_gist(failure.call_error.detail))
    elif kind == "wrong" and failure.place is not None:
        area.append(f"{call}({_listed(history.events[failure.place].params)})")
    # A field that is wrong says more about a bug than the calls that happened to put the data there.
    needs, awkward = needs_of(vocabulary, history.trace, with_calls=not places.difference(_ITEMS))
    if any(step.args.get("hold") for step in history.trace.steps):
        # A staged race is a matter of its calls, which only need some data or other to show it.
        needs = {one for one in needs if not one.startswith(_ITEM)}
    if kind in ("wrong", "refused"):
        # Here an odd value has often only to differ from another, or to get some earlier call refused.
        awkward = {one for one in awkward if not one.startswith(ODD)}
    return Signature(
        tuple(sorted(symptom)), tuple(sorted(needs)), "; ".join(filter(None, area)), tuple(sorted(awkward))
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
        racing = [step.call for step in steps if step.client]
        writes = sum(call in context.suite.model.writes for call in racing)
        needs = {*racing, *["two writes"] * (writes > 1), *["a read"] * (writes < len(racing))}
        return Signature((kind, "in a race"), tuple(sorted(needs)), area=f"{kind}; in a race")
    if any(step.call == KILL or step.kill_after_us is not None for step in steps):
        return Signature((kind, "after a kill"), area=f"{kind}; after a kill")
    return None


def generalised(signature: Signature, is_minimal: bool) -> Signature:
    """Returns the signature without what other traces of the same bug are unlikely to need.

    Awkward input does its harm by whichever call it comes in. A trace that is not minimal holds much by chance.
    """
    if not is_minimal and _MANY not in signature.needs:
        return replace(signature, needs=(), awkward=())
    if signature.awkward and not signature.awkward[0].startswith(ODD):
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


def needs_of(vocabulary: Vocabulary, trace: Trace, with_calls: bool = True) -> tuple[set[str], set[str]]:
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
        elif not vocabulary.is_plain(value) and vocabulary.is_a_choice(value):
            needs.add(f"{value.field} is {value.value}")
    size = {_MANY} if max(parts.values(), default=0) >= _MANY_FROM else set()
    return needs | traits | odd | size, size or traits or odd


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
            if not vocabulary.is_name(key):
                yield _ITEM + field
            yield from _items(vocabulary, vocabulary.field_below(field, key), item)


def _differences(vocabulary: Vocabulary, field: str, wanted: Any, got: Any) -> Iterator[str]:
    """Yields the fields that differ. Of a list or a map with too few or too many items, it says only that."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in wanted.keys() | got.keys():
            if key in wanted and key in got:
                yield from _differences(vocabulary, vocabulary.field_below(field, key), wanted[key], got[key])
            else:
                yield key if vocabulary.is_name(key) else _ITEMS[key in got]
    elif isinstance(wanted, list) and isinstance(got, list):
        if len(wanted) != len(got):
            yield _ITEMS[len(got) > len(wanted)]
        else:
            for left, right in zip(wanted, got, strict=True):
                yield from _differences(vocabulary, field, left, right)
    elif not same_json(wanted, got):
        yield field or "the value"
