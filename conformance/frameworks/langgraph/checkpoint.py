"""The suite langgraph-checkpoint: what LangGraph asks of a BaseCheckpointSaver."""

import re
from collections.abc import Iterator
from typing import Any

from statecert import Suite, draw, expect, refused
from statecert.frameworks.langgraph.checkpoint_rules import CORE, STRICT
from statecert.frameworks.langgraph.checkpoint_state import (
    SPECIAL_SLOTS,
    TASKS_BY_PATH,
    Checkpoint,
    Namespace,
    Saver,
    Write,
    is_scalar,
    shown,
    with_last,
    writes_in_order,
)

Args = dict[str, Any]
Outcomes = Iterator[tuple[Saver, Any]]

_ORDINARY_NAME = re.compile(r"[A-Za-z0-9_-]*")
_ORDINARY_NAMESPACES = ("", "a", "a:1", "a:10", "a:1|b:2", "a:1|1")
_CALLS_OF_A_RUN = {"put", "put_writes", "get_tuple", "get_latest"}


def overlaps(first: tuple[str, Args], second: tuple[str, Args]) -> bool:
    """Threads are independent. In one, subgraphs run side by side, and a run's tasks write while it saves."""
    (one, these), (other, those) = first, second
    if "thread" not in these or "thread" not in those:
        return False
    if these["thread"] != those["thread"]:
        return True
    if not {one, other} <= _CALLS_OF_A_RUN:
        return False
    if these["ns"] != those["ns"]:
        return True
    if one == other == "put_writes":
        return bool(these["task"] != those["task"])
    # Nothing promises that a reader sees all of a task's writes or none.
    return (one == "put") != (other == "put") or {one, other} <= {"get_tuple", "get_latest"}


SUITE = Suite(
    "langgraph-checkpoint",
    initial=Saver(),
    rules=CORE,
    strict_rules=STRICT,
    overlaps=overlaps,
    reopened=lambda state: state._replace(was_reopened=True),
    cost=8,
)


def _is_name(name: str) -> bool:
    return name.isprintable() and len(name) < 100


def _is_node(name: str) -> bool:
    return _is_name(name) and ":" not in name and "|" not in name


def _is_state_key(name: str) -> bool:
    return _is_name(name) and name.isidentifier() and not name.startswith("__")


def _namespaces(state: Saver, thread: str) -> list[str]:
    used = [ns for ns, one in state.of(thread).items() if one.checkpoints or one.writes]
    return [*used * 6, "", "", "", *_ORDINARY_NAMESPACES]


def _stored(state: Saver, thread: str, ns: str) -> list[int]:
    return list(state.at(thread, ns).checkpoints)


def _stored_or_awaited(state: Saver, thread: str, ns: str) -> list[int]:
    return [*_stored(state, thread, ns), *state.at(thread, ns).awaited]


def _awaited_or_deleted(state: Saver, thread: str, ns: str) -> list[int]:
    stored = state.at(thread, ns).checkpoints
    return [number for number, home in state.homes.items() if home == (thread, ns) and number not in stored]


def _skipped(state: Saver, thread: str, ns: str) -> list[int]:
    """Ids that a slower run on the same thread could have made."""
    return [number - 1 for number in _stored(state, thread, ns)[1:] if number - 1 not in state.homes]


def _parents(state: Saver, thread: str, ns: str, id: int) -> list[int | None]:
    """None stands for the latest, and is the likeliest."""
    older = [number for number in _stored(state, thread, ns) if number < id]
    return [*[None] * (len(older) + 1) * (id > (state.at(thread, ns).latest or 0)), *older]


def _resent(state: Saver, thread: str, ns: str, id: int, task: int) -> list[list[Args]]:
    """A task's writes again, as after a retry, and with one more, as the runtime sends those of its input."""
    held = sorted(state.at(thread, ns).writes.get(id, {}).items())
    again = [{"channel": write.channel, "value": write.values[0]} for (by, at), write in held if by == task and at >= 0]
    return [again, [*again, {"channel": "a", "value": "x"}]] if again else []


def _filters(state: Saver, thread: str, ns: str) -> list[Args]:
    """Those that match something, and those of which only a part does."""
    held = [pair for one in state.at(thread, ns).checkpoints.values() for pair in one.metadata.items()][-12:]
    return [dict(pairs) for pairs in (*zip(held), *zip(held, held[1:] + held[:1], strict=True))]


def _last_used(state: Saver, count: int) -> list[Args]:
    """The namespaces to read back: the last few that were written to, or all after what could harm any."""
    places = list(state.namespaces)[::-1][: None if state.cause or state.was_reopened else count]
    via = ("sync", "sync", "async")[len(state.homes) % 3]
    return [{"thread": thread, "ns": ns, "via": via} for thread, ns in places]


def _older(state: Saver) -> list[Args]:
    """In the last namespace: the checkpoint before the latest, and the one that last got writes."""
    found = []
    for args in _last_used(state, 1)[:1]:
        namespace = state.at(args["thread"], args["ns"])
        numbers = [*sorted(namespace.checkpoints)[-2:-1], *list(namespace.writes)[-1:]]
        found += [args | {"id": number} for number in numbers if number != namespace.latest]
    return found


FLAVOUR = draw.choice("sync", "async")
"""Reads take it as `via`. No write has that argument, so only their `audit` makes read-backs, which keeps them few."""
THREAD = draw.ids("t", "u", "v", allowed=_is_name)
USED_THREAD = draw.known(lambda state: [thread for thread, _ in state.namespaces], THREAD)
NS = draw.known(_namespaces, draw.ids("a", "b", allowed=lambda name: _is_node(name) or name in _ORDINARY_NAMESPACES))
NEW = draw.serial()
STORED = draw.known(_stored, NEW)
REUSED = draw.known(_awaited_or_deleted, NEW)
RUN = draw.choice(1, 2, 3)
STATE_KEY = draw.ids("a", "b", "c", allowed=_is_state_key)
CHANNEL = draw.one_of(STATE_KEY, STATE_KEY, STATE_KEY, draw.choice("branch:to:a", "__start__"))
JSON = draw.values()
OBJECT = draw.choice(*({"python": kind} for kind in ("bytes", "message", "datetime", "set")))
VALUE = draw.one_of(JSON, JSON, JSON, draw.choice(None, 0, False, "", []), OBJECT)
SCALAR = draw.one_of(draw.texts(), draw.choice(0, 1, 10, -1, 0.5, True, False))
NESTED = draw.choice(["x"], {"b": 1, "a": [2]}, ["\u00e9"], None)
METADATA_KEY = draw.choice("my_a", "my_b", "my-c")
METADATA = draw.maps(METADATA_KEY, draw.by_level(SCALAR, draw.one_of(SCALAR, NESTED, draw.values())), most=2)
WRITES = draw.lists(draw.records(channel=CHANNEL, value=VALUE), least=1)
ANY_CHANNEL = draw.one_of(draw.choice(*SPECIAL_SLOTS), draw.choice(*SPECIAL_SLOTS), CHANNEL)
MIXED_WRITES = draw.lists(draw.records(channel=ANY_CHANNEL, value=VALUE), least=1, most=3)
FILTER_KEY = draw.one_of(METADATA_KEY, draw.choice("step", "source", "run_id"))
FILTER = draw.known(_filters, draw.maps(FILTER_KEY, draw.one_of(SCALAR, draw.values("input", "loop")), most=2))


def _may_be_refused(state: Saver, thread: str, ns: str | None = None) -> bool:
    """A saver may turn down an unusual name, unless it has taken it before."""
    if ns is not None and ns not in _ORDINARY_NAMESPACES and not _ORDINARY_NAME.fullmatch(ns):
        return not state.at(thread, ns).checkpoints
    return not _ORDINARY_NAME.fullmatch(thread) and not any(one.checkpoints for one in state.of(thread).values())


def _outcomes(before: Saver, after: Saver, reply: Any, *names: tuple[str, str | None]) -> Outcomes:
    yield after, reply
    if any(_may_be_refused(before, *name) for name in names):
        yield before, refused("invalid")


def _read(state: Saver, thread: str, ns: str, rule: str, wanted: Any) -> Any:
    """`wanted`, under the rule that is likeliest to be at fault if the reply is another."""
    namespace = state.at(thread, ns)
    is_apart = not namespace.checkpoints and any(one.checkpoints for one in state.namespaces.values())
    if _may_be_refused(state, thread, ns):
        wanted = expect.one_of(wanted, refused("invalid"))
    return expect.under(namespace.cause or state.cause or ("isolation" if is_apart else rule), wanted)


@SUITE.write(
    "put",
    thread=THREAD,
    ns=NS,
    id=draw.one_of(NEW, REUSED, REUSED, draw.by_level(NEW, draw.known(_skipped, NEW))),
    parent=draw.known(_parents, draw.maybe(NEW)),
    values=draw.maps(CHANNEL, VALUE),
    emptied=draw.one_of(draw.choice([]), draw.lists(CHANNEL, most=1)),
    metadata=METADATA,
    run=RUN,
    flavour=FLAVOUR,
)
def put(
    state: Saver,
    thread: str,
    ns: str,
    id: int,
    parent: int | None,
    values: Args,
    emptied: list[str],
    metadata: Args,
    run: int,
) -> Any:
    """One step of a run, from `parent` or else the latest checkpoint."""
    namespace = state.at(thread, ns)
    if id in namespace.checkpoints or not state.may_use(thread, ns, id) or not values.keys().isdisjoint(emptied):
        return expect.never_sent
    parent = parent or namespace.latest
    if parent is not None and (parent not in namespace.checkpoints or parent > id):
        return expect.never_sent
    # Its children would name it as their parent again, if the saver had kept the link.
    if any(one.parent == id for one in namespace.checkpoints.values()):
        return expect.never_sent
    before = namespace.checkpoints[parent] if parent else Checkpoint()
    updated = dict.fromkeys([*values, *emptied], max(before.versions.values(), default=0) + 1)
    usual = {"source": "loop" if parent else "input", "step": before.metadata["step"] + 1, "run_id": run}
    checkpoint = Checkpoint(
        parent,
        {channel: value for channel, value in {**before.values, **values}.items() if channel not in emptied},
        {**before.versions, **updated},
        before.versions,
        tuple(sorted(updated)),
        usual | metadata,
        id in namespace.writes,
    )
    is_late = id < (namespace.latest or 0)
    changed = Namespace(
        {**namespace.checkpoints, id: checkpoint},
        namespace.writes,
        namespace.is_forked or parent != namespace.latest,
        "id-order" if is_late else namespace.cause,
    )
    reply = expect.under("id-order" if is_late else "put", [thread, ns, id])
    return list(_outcomes(state, state.storing(thread, ns, id, changed), reply, (thread, ns)))


@SUITE.write(
    "pending-writes",
    thread=USED_THREAD,
    ns=NS,
    id=draw.one_of(*[draw.known(_stored_or_awaited, NEW)] * 5, NEW),
    task=draw.choice(1, 2, 3, 0),
    writes=draw.one_of(WRITES, draw.known(_resent, WRITES), MIXED_WRITES),
    flavour=FLAVOUR,
)
def put_writes(state: Saver, thread: str, ns: str, id: int, task: int, writes: list[Args]) -> Any:
    namespace = state.at(thread, ns)
    slots = [SPECIAL_SLOTS.get(write["channel"], position) for position, write in enumerate(writes)]
    if not state.may_use(thread, ns, id) or len(set(slots)) < len(slots):
        return expect.never_sent
    held, rule = dict(namespace.writes.get(id, {})), "pending-writes"
    for slot, write in zip(slots, writes, strict=True):
        old, new = held.get((task, slot)), Write(write["channel"], (write["value"],))
        if old is None or max(slots) < 0:
            held[task, slot] = new
        elif slot < 0:
            held[task, slot] = Write(new.channel, (*old.values, *new.values))
        elif repr(old[:2]) != repr(new[:2]):
            held[task, slot], rule = old._replace(was_contested=True), "first-write-wins"
    after = state.storing(thread, ns, id, namespace._replace(writes=with_last(namespace.writes, id, held)))
    return list(_outcomes(state, after, expect.under(rule, None), (thread, ns)))


@SUITE.read("get", audit=_older, thread=USED_THREAD, ns=NS, id=STORED, via=FLAVOUR)
def get_tuple(state: Saver, thread: str, ns: str, id: int) -> Any:
    namespace = state.at(thread, ns)
    return _read(state, thread, ns, "get", shown(thread, ns, namespace, id) if id in namespace.checkpoints else None)


@SUITE.read("latest", audit=lambda state: _last_used(state, 2), thread=THREAD, ns=NS, via=FLAVOUR)
def get_latest(state: Saver, thread: str, ns: str) -> Any:
    namespace = state.at(thread, ns)
    return _read(state, thread, ns, "latest", namespace.latest and shown(thread, ns, namespace, namespace.latest))


@SUITE.read("list", audit=lambda state: _last_used(state, 1)[:2], thread=THREAD, ns=NS, via=FLAVOUR)
def history(state: Saver, thread: str, ns: str) -> Any:
    numbers = sorted(state.at(thread, ns).checkpoints, reverse=True)
    return _read(state, thread, ns, "list", [[thread, ns, number] for number in numbers])


@SUITE.read("list-contents", thread=USED_THREAD, ns=NS, id=STORED, via=FLAVOUR)
def listed(state: Saver, thread: str, ns: str, id: int) -> Any:
    """One checkpoint as a listing gives it."""
    namespace = state.at(thread, ns)
    return shown(thread, ns, namespace, id, "list-contents") if id in namespace.checkpoints else expect.never_sent


def _matches(held: Any, wanted: Any) -> bool | None:
    """None where savers differ: on null, on whether True is 1, and on a part of a list or an object."""
    if is_scalar(wanted) and (held is None or is_scalar(held)):
        return None if held == wanted and isinstance(held, bool) != isinstance(wanted, bool) else bool(held == wanted)
    return None if wanted is None else False if held is None else repr(held) == repr(wanted) or None


@SUITE.read(
    "list-filter",
    thread=USED_THREAD,
    ns=NS,
    filter=draw.one_of(draw.choice({}), FILTER, FILTER),
    before=draw.maybe(draw.one_of(STORED, STORED, draw.known(lambda state: list(state.homes), NEW))),
    limit=draw.maybe(draw.choice(1, 2, 3, 1000, 0)),
    via=FLAVOUR,
)
def search(state: Saver, thread: str, ns: str, filter: Args, before: int | None, limit: int | None) -> Any:
    """The runtime also gives `before` the id of a parent graph's checkpoint, when it replays a subgraph."""
    checkpoints = state.at(thread, ns).checkpoints
    verdicts = {
        number: [_matches(one.metadata.get(key), wanted) for key, wanted in filter.items()]
        for number, one in checkpoints.items()
    }
    is_unclear = any(None in some for some in verdicts.values()) or None in filter.values()
    if is_unclear or not checkpoints or type(filter.get("run_id", 1)) is not int:
        return expect.never_sent
    numbers = sorted((number for number in checkpoints if all(verdicts[number])), reverse=True)
    rules = {
        "list-zero": limit == 0,
        "list-nested-filter": not all(map(is_scalar, filter.values())),
        "list-limit": limit,
        "list-before": before,
        "list-filter": filter,
        "list": True,
    }
    rule = next(rule for rule, applies in rules.items() if applies)
    return expect.under(rule, [number for number in numbers if before is None or number < before][:limit])


@SUITE.read("write-order", optional=True, thread=USED_THREAD, ns=NS, id=STORED, via=FLAVOUR)
def write_order(state: Saver, thread: str, ns: str, id: int) -> Any:
    namespace = state.at(thread, ns)
    writes = writes_in_order(namespace.writes.get(id, {}))
    return [write[:2] for write in writes] if id in namespace.checkpoints and writes[1:] else expect.never_sent


@SUITE.write("delete-thread", thread=USED_THREAD, flavour=FLAVOUR)
def delete_thread(state: Saver, thread: str) -> Outcomes:
    emptied = {(thread, ns): Namespace(cause="delete-thread") for ns in state.of(thread)}
    yield from _outcomes(state, state.changing(emptied, "delete-thread"), None, (thread, None))


@SUITE.write("copy-thread", optional=True, source=USED_THREAD, target=THREAD, flavour=FLAVOUR)
def copy_thread(state: Saver, source: str, target: str) -> Any:
    is_taken = any(one.checkpoints or one.writes for one in state.of(target).values())
    if source == target or is_taken or any(one.awaited for one in state.of(source).values()):
        return expect.never_sent
    copies = {(target, ns): one._replace(cause="copy-thread") for ns, one in state.of(source).items()}
    return list(_outcomes(state, state.changing(copies, "copy-thread"), None, (source, None), (target, None)))


@SUITE.write(
    "prune",
    optional=True,
    threads=draw.lists(USED_THREAD, most=2),
    strategy=draw.choice("keep_latest", "delete"),
    flavour=FLAVOUR,
)
def prune(state: Saver, threads: list[str], strategy: str) -> Any:
    named = {place: one for place, one in state.namespaces.items() if place[0] in threads}
    if any(one.awaited for one in named.values()):
        return expect.never_sent
    pruned = {
        place: one.keeping({one.latest} if one.latest and strategy == "keep_latest" else set(), "prune")
        for place, one in named.items()
    }
    return list(_outcomes(state, state.changing(pruned, "prune"), None, *((thread, None) for thread in threads)))


@SUITE.write("delete-for-runs", optional=True, runs=draw.lists(RUN, most=2), flavour=FLAVOUR)
def delete_for_runs(state: Saver, runs: list[int]) -> Any:
    changed = {}
    for place, namespace in state.namespaces.items():
        kept = {number for number, one in namespace.checkpoints.items() if one.metadata["run_id"] not in runs}
        if len(kept) < len(namespace.checkpoints):
            changed[place] = namespace.keeping({*kept, *namespace.awaited}, "delete-for-runs")
    return state.changing(changed, "delete-for-runs"), None


@SUITE.write("put-again", thread=USED_THREAD, ns=NS, id=STORED, metadata=METADATA, flavour=FLAVOUR)
def put_again(state: Saver, thread: str, ns: str, id: int, metadata: Args) -> Any:
    namespace = state.at(thread, ns)
    if id not in namespace.checkpoints:
        return expect.never_sent
    checkpoint = namespace.checkpoints[id]._replace(metadata={**namespace.checkpoints[id].metadata, **metadata})
    changed = namespace._replace(checkpoints={**namespace.checkpoints, id: checkpoint}, cause="put-again")
    return state.storing(thread, ns, id, changed), [thread, ns, id]


@SUITE.read("list-by-id", thread=USED_THREAD, ns=NS, id=STORED, via=FLAVOUR)
def list_by_id(state: Saver, thread: str, ns: str, id: int) -> Any:
    checkpoints = state.at(thread, ns).checkpoints
    return [id] * (id in checkpoints) if checkpoints else expect.never_sent


@SUITE.read("list-namespaces", thread=USED_THREAD, limit=draw.maybe(draw.choice(1, 2, 3)), via=FLAVOUR)
def list_thread(state: Saver, thread: str, limit: int | None) -> Any:
    held = [[thread, ns, number] for ns, one in state.of(thread).items() for number in one.checkpoints]
    return expect.some_of(held, limit or len(held)) if held else expect.never_sent


@SUITE.read("list-threads", optional=True, limit=draw.maybe(draw.choice(1, 2, 3)), via=FLAVOUR)
def list_everything(state: Saver, limit: int | None) -> Any:
    held = [[*place, number] for place, one in state.namespaces.items() for number in one.checkpoints]
    return expect.some_of(held, limit or len(held))


@SUITE.read(
    "delta-history",
    optional=True,
    thread=USED_THREAD,
    ns=NS,
    id=draw.maybe(STORED),
    channels=draw.lists(CHANNEL, most=3),
    via=FLAVOUR,
)
def delta_history(state: Saver, thread: str, ns: str, id: int | None, channels: list[str]) -> Any:
    namespace = state.at(thread, ns)
    is_broken = any(one.parent not in (None, *namespace.checkpoints) for one in namespace.checkpoints.values())
    if is_broken or len(set(channels)) < len(channels) or _may_be_refused(state, thread, ns):
        return expect.never_sent
    return {channel: _history(namespace, id or namespace.latest, channel) for channel in channels}


def _history(namespace: Namespace, number: int | None, channel: str) -> Args:
    ancestors: list[int] = []
    seed: Args = {}
    checkpoint = namespace.checkpoints.get(number or 0, Checkpoint())
    while checkpoint.parent and not seed:
        ancestors.insert(0, checkpoint.parent)
        checkpoint = namespace.checkpoints[checkpoint.parent]
        seed = {"seed": checkpoint.values[channel]} if channel in checkpoint.values else {}
    # Releases before writes_sort_key sort by task id alone.
    orders = [
        [one for at in ancestors for one in writes_in_order(namespace.writes.get(at, {}), tasks) if one[1] == channel]
        for tasks in (TASKS_BY_PATH, tuple(sorted(TASKS_BY_PATH)))
    ]
    return {"writes": expect.one_of(*orders), **seed}
