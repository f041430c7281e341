"""Edits that make an outline plainer. Each is kept only if the script then still shows the fault."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from statecert.scripts.outline import Outline, Statement, variables_in
from statecert.scripts.values import Node, is_same

_SHORT_ARGUMENT, LARGE_ARGUMENT = 40, 400

Change = Callable[[Outline], Outline]


def simplifications(incidental: Sequence[str]) -> Iterator[Change]:
    def without(is_unwanted: Any) -> Change:
        def change(outline: Outline) -> Outline:
            statements = [replace(one, node=one.node.without(is_unwanted)) for one in outline.statements]
            return replace(outline, statements=statements)

        return change

    yield lambda outline: replace(outline, has_short_ids=True)
    yield without(lambda part: part.origin == "generated")
    for key in incidental:
        yield without(lambda part, key=key: isinstance(part.key, str) and part.key.startswith(key))
    yield lambda outline: replace(outline, statements=[one for one in outline.statements if one.role != "edit"])
    yield _without_finished_trials
    yield _without_unchecked_fields
    yield without_idle_reads
    yield _with_shared_arguments


def _without_finished_trials(outline: Outline) -> Outline:
    """A step may try several things in turn, and delete what it wrote after each. This keeps its last try."""
    statements, place = outline.statements, outline.statements[-1].place
    own = [at for at, one in enumerate(statements) if one.place == place]
    deletions = [at for at in own[:-2] if statements[at].role == "call" and "delete" in statements[at].node.text]
    if not deletions or outline.steps[place].rounds:
        return outline
    return replace(outline, statements=[*statements[: own[0]], *statements[deletions[-1] + 1 :]])


def _without_unchecked_fields(outline: Outline) -> Outline:
    """Keeps of a large object the fields that the assertion names, and those that it cannot do without."""
    names = set(re.findall(r"\w+", outline.check.condition)) if outline.check else set()

    def pruned(node: Node) -> Node:
        is_named = node.kind == "object" and any(part.key in names for part in node.parts)
        kept = (part for part in node.parts if not (is_named and part.origin == "optional" and part.key not in names))
        return replace(node, parts=tuple(replace(part, node=pruned(part.node)) for part in kept))

    large = (one for one in outline.statements if one.role == "argument" and len(str(one.node)) > LARGE_ARGUMENT)
    nodes = {one.target: pruned(one.node) for one in large}
    return replace(
        outline, statements=[replace(one, node=nodes.get(one.target, one.node)) for one in outline.statements]
    )


def without_idle_reads(outline: Outline) -> Outline:
    kept, used = [], set(variables_in(outline.check))
    for one in reversed(outline.statements):
        is_at_fault = one is outline.statements[-1] and not outline.check
        is_a_read = one.role in ("read", "observation") and not outline.steps[one.place].client
        if one.target in used or is_at_fault or not (is_a_read or one.role == "argument"):
            kept.append(one)
            used.update(variables_in(one.node))
    return replace(outline, statements=kept[::-1])


def _with_shared_arguments(outline: Outline) -> Outline:
    """Uses an earlier argument or result in place of an equal argument."""
    earlier, same, kept = dict[str, Node](), dict[str, str](), list[Statement]()
    for one in outline.statements:
        step, node = outline.steps[one.place], one.node.renamed(same)
        twin = next((name for name, value in earlier.items() if is_same(value, node)), None)
        if twin and one.role == "argument" and one.target not in variables_in(outline.check):
            if twin.startswith("result_") and twin not in same.values() and twin not in variables_in(outline.check):
                # The argument has the better name.
                kept = [replace(other, target=one.target) if other.target == twin else other for other in kept]
                earlier[one.target] = earlier.pop(twin)
            else:
                same[one.target] = twin
            continue
        value = node if one.role == "argument" else one.result
        if step.kills:
            earlier.clear()
        elif value and len(str(value)) > _SHORT_ARGUMENT and not (step.client or step.stops or step.rounds):
            earlier[one.target] = value
        kept.append(replace(one, node=node))
    return replace(outline, statements=kept)


def changed(outline: Outline, changes: Sequence[Change]) -> Outline:
    for change in changes:
        outline = change(outline)
    return outline
