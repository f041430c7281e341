"""Directed traces for the registry suite."""

from collections.abc import Iterator
from itertools import product

from statecert.models.step import Json
from statecert.models.trace import RELEASE, SCRIBBLE, Step, Trace
from statecert.strategies import awkward
from statecert.strategies.generator import Limits
from statecert.strategies.registry.steps import (
    PARAMETERS,
    append_prompt,
    content,
    ids,
    many,
    put_agent,
    put_tool,
    remove,
    replace,
    snapshot,
    tool,
    update,
)

_START = content({"a": "p"}, {"t": tool("d", {"type": "object"})})
_OTHER = content({"b": "q"}, {"u": tool("e", {"required": ["x"]})})
_EDITS = (append_prompt("a"), put_agent("b"), put_tool("t", "e", {"v": 1}), remove("agent", "a"), remove("tool", "t"))
_RELEASE, _VERSION = Step(RELEASE), Step("version")


def _trace(start: Json, *steps: Step) -> Trace:
    return Trace({"content": start}, steps)


def scenarios(limits: Limits) -> Iterator[Trace]:
    append, look = update(append_prompt("a")), ids("a", "t")
    held = update(append_prompt("a", "h"), hold=True)
    yield _trace(_START, _VERSION, snapshot(), look, append, held, _RELEASE, update(fail=True), replace(_OTHER))
    yield _trace(content(), replace(content()), update(), _VERSION, replace(_START), replace(_START), append)
    yield _trace(_START, replace(content()), replace(_START), update(*_EDITS[3:]), append)
    yield _trace(_START, Step(SCRIBBLE), replace(_OTHER), Step(SCRIBBLE), update(_EDITS[2]), Step(SCRIBBLE))
    for edit in _EDITS:
        yield _trace(_START, look, snapshot(), update(edit), look, ids("a", "t", "k1"), _VERSION, append)
        yield _trace(_START, update(edit, fail=True), _VERSION, look, update(put_agent("c")), replace(_OTHER), look)
    writes = (append, update(put_agent("c")), update(put_agent("c"), fail=True), update(), replace(_OTHER))
    for fail in (False, True):
        held = update(append_prompt("a", "h"), put_tool("t", "h"), fail=fail, hold=True)
        yield _trace(_START, held, _VERSION, look, snapshot(), _RELEASE, look, ids("a", "t", "k1"), append)
        for write in writes:
            yield _trace(_START, held, write, _VERSION, _RELEASE, append)


def _writes_behind_holds() -> Iterator[Trace]:
    """Yields every kind of write behind every kind of update. One that changes nothing may take a short cut."""
    updates = [(), (put_agent("a", "p"),), *((edit,) for edit in _EDITS)]
    writes = [*(update(*edits) for edits in updates), *map(replace, (content(), _START))]
    for edits, write in product(updates, writes):
        yield _trace(_START, update(*edits, hold=True), write, _RELEASE)


def _nearly_equal_texts() -> Iterator[Trace]:
    for length, place in ((3, 1), (300, 0), (300, 150), (300, 299)):
        steps: list[Step] = []
        for letter in "ab":
            text = "x" * place + letter + "x" * (length - place - 1)
            steps += update(put_agent("a", text), put_tool("t", text, {"v": text})), ids("a", "t")
        yield _trace(_START, *steps)


def sweeps(limits: Limits) -> Iterator[Trace]:
    if "hold" in limits.capabilities:
        yield from _writes_behind_holds()
    yield from _nearly_equal_texts()
    for family in awkward.FAMILIES:
        first, second, third = family
        yield _trace(
            content({first: "p"}, {first: tool()}),
            *(ids(name, name) for name in family),
            update(append_prompt(second), put_tool(second, "e", dict.fromkeys(family, 1))),
            update(append_prompt(third), put_tool(third)),
            *(ids(name, name) for name in family),
            update(remove("agent", first), remove("tool", first)),
            update(remove("agent", third), remove("tool", third)),
            replace(content(dict(zip(family, family, strict=True)), {name: tool(name) for name in family})),
            update(put_agent(first, second), put_tool(first, second)),
            ids(first, first),
        )
    for parameters, following in zip(PARAMETERS, PARAMETERS[1:] + PARAMETERS[:1], strict=True):
        start, look = content({}, {"t": tool("d", parameters)}), ids("a", "t")
        yield _trace(start, look, update(put_tool("t", "d", following)), look, replace(start), look)
    for text in (*awkward.TEXTS, awkward.HUGE_TEXT):
        look = ids("a", "t")
        yield _trace(
            content({"a": text}, {"t": tool(text)}),
            look,
            update(append_prompt("a", text), append_prompt("b", text), put_agent("c", text), put_tool("t", text)),
            look,
        )
    for size in limits.sizes[-3:]:
        last = size - 1
        look = ids(f"a{last}", f"t{last}")
        yield _trace(many(size), snapshot(), look, update(put_agent("a")), replace(_OTHER), replace(many(size)), look)
        yield _trace(_START, update(*(append_prompt("a", str(n % 10)) for n in range(size))))
        wide = {"enum": list(range(size)), "properties": {f"p{n}": {} for n in reversed(range(size))}}
        yield _trace(_START, update(put_tool("t", "d", wide)), ids("a", "t"))
        writes = Step("update", update(append_prompt("a")).args, times=min(size, 1030))
        yield _trace(_START, snapshot(), writes, ids("a", "t", "k1"))
