"""Which calls of `openai-session` overlap, and the little that the SDK promises when they do."""

from collections.abc import Sequence
from typing import Any

from statecert import expect
from statecert.frameworks.openai.history import Item, State, dialogue

Call = tuple[str, dict[str, Any]]

_ADDS = {"start_session", "add_items", "add_dialogue"}
_MADE_BY_RUNS = {*_ADDS, "pop_item", "clear_session", "get_items", "get_latest"}


def may_overlap(first: Call, second: Call) -> bool:
    if first[0] == "start_session" and first[1]["session"] == second[1]["session"]:
        return False
    return first[0] in _MADE_BY_RUNS


def promised(state: State, call: Call, writes: list[Call]) -> Any:
    """Returns what the core level allows a call that these writes overlapped, or None if that is just as usual."""
    method, session = call[0], call[1]["session"]
    rivals = [(name, args) for name, args in writes if args["session"] == session]
    names = {name for name, _ in rivals}
    if not rivals or {method, *names} <= _ADDS or {method, *names} == {"clear_session"}:
        return None
    conversation = state.sessions[session]
    items = conversation.items
    if {method, *names} == {"pop_item"}:
        # A pop that loses its item to another may give up, and need not take the next.
        popped = state.after("pop", session, conversation.holding(items[:-1]))
        return [(popped, items[-1]), (state, None)] if items else None
    if method == "get_items" and names <= _ADDS:
        batches = [dialogue(args["count"]) if name == "add_dialogue" else args["items"] for name, args in rivals]
        return expect.such_that(
            lambda got: isinstance(got, list) and differ_by_whole_batches(got, items, batches),
            "the history, with all or nothing of each batch that is being added",
        )
    return expect.never_sent


def differ_by_whole_batches(first: Sequence[Item], second: Sequence[Item], batches: list[list[Item]]) -> bool:
    """Tells whether two histories are equal once some of the batches are cut out, each whole and once from each."""
    histories = list(first), list(second)
    unused = frozenset(range(len(batches)))
    # A node holds, for each history, how much of it is matched and which batches may still be cut from it.
    todo, seen = [((0, unused), (0, unused))], set()
    while todo:
        node = todo.pop()
        if node in seen:
            continue
        seen.add(node)
        (i, left), (j, right) = node
        if (i, j) == (len(first), len(second)):
            return True
        todo += [((i + len(batches[n]), left - {n}), node[1]) for n in left if _is_at(histories[0], i, batches[n])]
        todo += [(node[0], (j + len(batches[n]), right - {n})) for n in right if _is_at(histories[1], j, batches[n])]
        if i < len(first) and j < len(second) and first[i] == second[j]:
            todo.append(((i + 1, left), (j + 1, right)))
    return False


def _is_at(history: list[Item], place: int, batch: list[Item]) -> bool:
    return history[place : place + len(batch)] == batch
