"""The arguments that the suite langgraph-checkpoint sends: those that the runtime, or a user of it, could."""

from collections.abc import Callable
from typing import Any

from statecert import draw
from statecert.frameworks.langgraph.checkpoint_state import DELTA_COUNTERS, SNAPSHOT, SPECIAL_SLOTS, Args, Saver

ORDINARY_NAMESPACES = ("", "a", "a:1", "a:10", "a:1|b:2", "a:1|1")
_FOUR_LEVELS = "research_assistant:0b2f7c1e-5d0a-4c3b-9e6f-7a8b9c0d1e2f|" * 4
DEEP_NAMESPACES = tuple(f"{_FOUR_LEVELS}research_assistant:0b2f7c1e-5d0a-4c3b-9e6f-7a8b9c0d1e2{end}" for end in "01")
RUNTIME_CHANNELS = (
    "branch:to:a",
    "__start__",
    "__pregel_tasks",
    "__no_writes__",
    "__return__",
    "__error_source_node__",
    "join:research_assistant+billing_assistant+shipping_assistant+support_assistant:summary",
)


def _is_name(name: str) -> bool:
    return name.isprintable() and len(name) < 100


def _is_node(name: str) -> bool:
    return _is_name(name) and ":" not in name and "|" not in name


def is_namespace(name: str) -> bool:
    return _is_node(name) or name in (*ORDINARY_NAMESPACES, *DEEP_NAMESPACES)


def is_state_key(name: str) -> bool:
    return _is_name(name) and name.isidentifier() and not name.startswith("__")


def _namespaces(state: Saver, thread: str) -> list[str]:
    used = [ns for ns, one in state.of(thread).items() if one.checkpoints or one.writes]
    return [*used * 6, "", "", "", *ORDINARY_NAMESPACES]


def _stored(state: Saver, thread: str, ns: str) -> list[int]:
    return list(state.at(thread, ns).checkpoints)


def _stored_or_written_to(state: Saver, thread: str, ns: str) -> list[int]:
    return [*_stored(state, thread, ns), *state.at(thread, ns).writes]


def _awaited_or_deleted(state: Saver, thread: str, ns: str) -> list[int]:
    stored = state.at(thread, ns).checkpoints
    return [number for number, home in state.homes.items() if home == (thread, ns) and number not in stored]


def _skipped(state: Saver, thread: str, ns: str) -> list[int]:
    """Ids that a slower run on the same thread could have made, or a first id that leaves room for one."""
    if not state.homes:
        return [2]
    return [number - 1 for number in _stored(state, thread, ns) if number > 1 and number - 1 not in state.homes]


def _parents(state: Saver, thread: str, ns: str, id: int) -> list[int | None]:
    """None stands for the latest. Once there are older ones, about half of the puts fork from one."""
    older = [number for number in _stored(state, thread, ns) if number < id]
    return [*[None] * max(len(older) - 1, 1), *older[-1:], *older[:-1] * 2]


def _writers(state: Saver, thread: str, ns: str, id: int) -> list[int]:
    """The tasks that have written, and the one that sorts before the first by its path but after it by its id."""
    tasks = [task for task, _ in state.at(thread, ns).writes.get(id, {})]
    return tasks + [2] * tasks.count(1)


def _resent(state: Saver, thread: str, ns: str, id: int, task: int) -> list[list[Args]]:
    """A task's writes again, as after a retry; with one more, as the runtime sends its input; and changed."""
    held = sorted(state.at(thread, ns).writes.get(id, {}).items())
    again = [{"channel": write.channel, "value": write.values[0]} for (by, at), write in held if by == task and at >= 0]
    other = {"channel": "a", "value": "x"}
    return [again, [*again, other], [other, *again]] if again else []


def _specials(state: Saver, thread: str, ns: str, id: int, task: int) -> list[list[Args]]:
    """A write to every special slot, with a value that none of them has."""
    held = [write.values[0] for (by, _), write in state.at(thread, ns).writes.get(id, {}).items() if by == task]
    return [[{"channel": channel, "value": "y" if "x" in held else "x"} for channel in SPECIAL_SLOTS]]


def _filters(state: Saver, thread: str, ns: str) -> list[Args]:
    """Those that match something, and those of which only a part does."""
    held = [pair for one in state.at(thread, ns).checkpoints.values() for pair in one.metadata.items()][-12:]
    return [dict(pairs) for pairs in (*zip(held), *zip(held, held[1:] + held[:1], strict=True))]


def namespace_draw(allowed: Callable[[str], bool]) -> Any:
    """Returns the draw of a namespace. No id is empty, so the root graph's needs a draw of its own."""
    subgraph = draw.ids("a", "b", allowed=allowed, lookalikes=[DEEP_NAMESPACES])
    return draw.one_of(*[draw.known(_namespaces, subgraph)] * 7, draw.choice(""))


def writes_draw(channel: Any, value: Any) -> Any:
    """Returns the draw of a task's writes: ordinary ones, those it sent before, a mix, or special ones."""
    ordinary = draw.lists(draw.records(channel=channel, value=value), least=1)
    any_channel = draw.one_of(draw.choice(*SPECIAL_SLOTS), draw.choice(*SPECIAL_SLOTS), channel)
    mixed = draw.lists(draw.records(channel=any_channel, value=value), least=1, most=3)
    # This has no `value`, so a sweep of values never takes a way on which its value would be passed over.
    single = draw.choice([{"channel": "a", "value": "x"}], [{"channel": "__interrupt__", "value": "x"}])
    return draw.one_of(ordinary, draw.known(_resent, single), mixed, draw.known(_specials, single))


FLAVOUR = draw.choice("sync", "async")
"""Reads take it as `via`. No write has that argument, so only their `audit` makes read-backs, which keeps them few."""
THREAD = draw.ids("t", "u", "v", allowed=_is_name)
USED_THREAD = draw.known(lambda state: [thread for thread, _ in state.namespaces], THREAD)
NS = namespace_draw(is_namespace)
NEW = draw.serial()
STORED = draw.known(_stored, NEW)
REUSED = draw.known(_awaited_or_deleted, NEW)
RUN = draw.choice(1, 2, 3)
STATE_KEY = draw.ids("a", "b", "c", allowed=is_state_key)
CHANNEL = draw.one_of(STATE_KEY, STATE_KEY, STATE_KEY, draw.choice(*RUNTIME_CHANNELS))
JSON = draw.values(allowed=lambda value: not (isinstance(value, dict) and "python" in value))
"""That key is how a trace names an OBJECT."""
OBJECT = draw.choice(*({"python": kind} for kind in ("bytes", "message", "datetime", "set", "tool call")))
RUNTIME_OBJECT = draw.choice(
    *({"python": kind} for kind in ("send", "error", "overwrite")),
    *([{"python": kind}] for kind in ("send", "interrupt")),
    SNAPSHOT,
)
EMPTY = draw.choice(None, 0, False, "", [])
VALUE = draw.one_of(JSON, JSON, JSON, EMPTY, OBJECT, RUNTIME_OBJECT, draw.lists(OBJECT))
SCALAR = draw.one_of(draw.texts(), draw.choice(0, 1, 10, -1, 0.5, True, False))
NESTED = draw.choice(["x"], {"b": 1, "a": [2]}, ["\u00e9"], None)
METADATA_KEY = draw.choice("my_a", "my_b", "my-c")
USER_METADATA = draw.maps(METADATA_KEY, draw.by_level(SCALAR, draw.one_of(SCALAR, NESTED, draw.values())), most=2)
RUNTIME_METADATA = draw.choice(
    {"source": "update"},
    {"source": "fork"},
    {"parents": dict.fromkeys(("", _FOUR_LEVELS[:-1]), "1f0e6a4d-0000-6000-8000-000000000000")},
    {DELTA_COUNTERS: {"a": [1, 2]}},
)
METADATA = draw.one_of(USER_METADATA, USER_METADATA, USER_METADATA, RUNTIME_METADATA)
FILTER_KEY = draw.one_of(METADATA_KEY, draw.choice("step", "source", "run_id"))
FILTER = draw.known(_filters, draw.maps(FILTER_KEY, draw.one_of(SCALAR, draw.values("input", "loop")), most=2))
NEXT = draw.one_of(NEW, REUSED, REUSED, draw.by_level(NEW, draw.known(_skipped, NEW)))
PARENT = draw.known(_parents, draw.maybe(NEW))
WRITTEN_TO = draw.one_of(*[draw.known(_stored_or_written_to, NEW)] * 5, NEW)
TASK = draw.one_of(draw.choice(1, 2, 3, 0), draw.known(_writers, draw.choice(1, 2, 3, 0)))
ANY_WRITES = writes_draw(CHANNEL, VALUE)
