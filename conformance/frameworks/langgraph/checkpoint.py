"""The suite langgraph-checkpoint: what LangGraph asks of a BaseCheckpointSaver."""

import re
from collections.abc import Iterator
from typing import Any

from statecert import Suite, draw, expect, refused
from statecert.frameworks.langgraph import checkpoint_read_backs as read_backs
from statecert.frameworks.langgraph import flavours
from statecert.frameworks.langgraph.checkpoint_draws import (
    ANY_WRITES,
    CHANNEL,
    FILTER,
    FLAVOUR,
    METADATA,
    NEW,
    NEXT,
    NS,
    ORDINARY_NAMESPACES,
    PARENT,
    RUN,
    STORED,
    TASK,
    THREAD,
    USED_THREAD,
    VALUE,
    WRITTEN_TO,
)
from statecert.frameworks.langgraph.checkpoint_rules import CORE, STRICT
from statecert.frameworks.langgraph.checkpoint_runtime import PROGRAMS
from statecert.frameworks.langgraph.checkpoint_scenarios import SCENARIOS
from statecert.frameworks.langgraph.checkpoint_state import (
    SPECIAL_SLOTS,
    TASKS_BY_PATH,
    Args,
    Checkpoint,
    Namespace,
    Saver,
    Write,
    is_scalar,
    shown,
    with_last,
    writes_in_order,
)
from statecert.frameworks.langgraph.harms import CHECKPOINT_HARMS

Outcomes = Iterator[tuple[Saver, Any]]

_ORDINARY_NAME = re.compile(r"[A-Za-z0-9_-]*")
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
    rules=CORE | flavours.RULE,
    strict_rules=STRICT,
    harms=CHECKPOINT_HARMS,
    overlaps=overlaps,
    reopened=lambda state: state._replace(was_reopened=True),
    cost=8,
    shares_objects=True,
    scenarios=SCENARIOS,
    programs=PROGRAMS,
)


def _may_be_refused(state: Saver, thread: str, ns: str | None = None) -> bool:
    """A saver may turn down an unusual name, unless it has taken it before."""
    if ns is not None and ns not in ORDINARY_NAMESPACES and not _ORDINARY_NAME.fullmatch(ns):
        return not state.at(thread, ns).checkpoints
    return not _ORDINARY_NAME.fullmatch(thread) and not any(one.checkpoints for one in state.of(thread).values())


def _outcomes(before: Saver, after: Saver, reply: Any, *names: tuple[str, str | None]) -> Outcomes:
    yield after, reply
    if any(_may_be_refused(before, *name) for name in names):
        yield before, refused("invalid")


def _unless_nested(state: Saver, ns: str, rule: str) -> str:
    """A saver that cannot take a nested subgraph's namespace fails each first call on one. That is one fault."""
    taken = (name for (_, name), one in state.namespaces.items() if one.checkpoints or one.writes)
    return "nested-namespaces" if "|" in ns and ns not in taken else rule


def _done(rule: str) -> Any:
    """Returns the reply of a write that gives nothing. Only the reads after it test its rule."""
    return expect.under(rule, None, tests=False)


def read_reply(state: Saver, thread: str, ns: str, rule: str, wanted: Any) -> Any:
    """`wanted`, under the rule that is likeliest to be at fault if the reply is another."""
    namespace = state.at(thread, ns)
    is_apart = not namespace.checkpoints and any(one.checkpoints for one in state.namespaces.values())
    if _may_be_refused(state, thread, ns):
        wanted = expect.one_of(wanted, refused("invalid"))
    rule = _unless_nested(state, ns, "isolation" if is_apart else rule)
    if cause := state.cause or namespace.cause:
        return expect.under(cause, wanted, tests=namespace.writes if cause == "copy-thread" else namespace.cause)
    return expect.under(rule, wanted, tests=is_apart if rule == "isolation" else len(namespace.checkpoints) > 1)


@SUITE.write(
    "put",
    thread=draw.one_of(USED_THREAD, USED_THREAD, THREAD),
    ns=NS,
    id=NEXT,
    parent=PARENT,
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
    """One step of a run: it loads `parent` or else the latest checkpoint, takes the next version, and puts."""
    namespace = state.at(thread, ns)
    if id in namespace.checkpoints or not state.may_use(thread, ns, id) or not values.keys().isdisjoint(emptied):
        return expect.never_sent
    # A run whose id is below the latest began before that was put, so it found the thread empty.
    parent = parent or (namespace.latest if id > (namespace.latest or 0) else None)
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
    is_fresh_start = not namespace.checkpoints and (id not in state.homes or id in namespace.writes)
    changed = Namespace(
        {**namespace.checkpoints, id: checkpoint},
        namespace.writes,
        namespace.is_forked or parent != namespace.latest,
        "id-order" if is_late else None if is_fresh_start else namespace.cause,
    )
    reply = expect.under("id-order" if is_late else _unless_nested(state, ns, "put"), [thread, ns, id])
    return list(_outcomes(state, state.storing(thread, ns, id, changed), reply, (thread, ns)))


@SUITE.write(
    "pending-writes",
    thread=USED_THREAD,
    ns=NS,
    id=WRITTEN_TO,
    task=TASK,
    writes=ANY_WRITES,
    flavour=FLAVOUR,
)
def put_writes(state: Saver, thread: str, ns: str, id: int, task: int, writes: list[Args]) -> Any:
    """Before or after its checkpoint, perhaps repeated, and with errors, interrupts and resumes."""
    namespace = state.at(thread, ns)
    slots = [SPECIAL_SLOTS.get(write["channel"], position) for position, write in enumerate(writes)]
    if not state.may_use(thread, ns, id) or len(set(slots)) < len(slots):
        return expect.never_sent
    held, rule = dict(namespace.writes.get(id, {})), _unless_nested(state, ns, "pending-writes")
    for slot, write in zip(slots, writes, strict=True):
        old, new = held.get((task, slot)), Write(write["channel"], (write["value"],))
        if old is None or max(slots) < 0:
            is_seen_to_replace = old is not None and old != new and id in namespace.checkpoints
            held[task, slot], rule = new, "special-writes" if is_seen_to_replace else rule
        elif slot < 0:
            held[task, slot] = Write(new.channel, (*old.values, *new.values))
        elif repr(old[:2]) != repr(new[:2]):
            held[task, slot], rule = old._replace(was_contested=True), "first-write-wins"
    after = state.storing(thread, ns, id, namespace._replace(writes=with_last(namespace.writes, id, held)))
    return list(_outcomes(state, after, _done(rule), (thread, ns)))


@SUITE.read("get", audit=read_backs.older, thread=USED_THREAD, ns=NS, id=STORED, via=FLAVOUR)
def get_tuple(state: Saver, thread: str, ns: str, id: int) -> Any:
    namespace = state.at(thread, ns)
    wanted = shown(thread, ns, namespace, id) if id in namespace.checkpoints else None
    return read_reply(state, thread, ns, "get", wanted)


@SUITE.read("latest", audit=lambda state: read_backs.last_used(state, 2), thread=THREAD, ns=NS, via=FLAVOUR)
def get_latest(state: Saver, thread: str, ns: str) -> Any:
    """`get_tuple` with no checkpoint id."""
    namespace = state.at(thread, ns)
    return read_reply(state, thread, ns, "latest", namespace.latest and shown(thread, ns, namespace, namespace.latest))


@SUITE.read("list", audit=lambda state: read_backs.last_used(state, 1)[:2], thread=THREAD, ns=NS, via=FLAVOUR)
def history(state: Saver, thread: str, ns: str) -> Any:
    """The ids that `list` gives for one namespace."""
    numbers = sorted(state.at(thread, ns).checkpoints, reverse=True)
    return read_reply(state, thread, ns, "list", [[thread, ns, number] for number in numbers])


@SUITE.read(
    "list-contents",
    audit=lambda state: read_backs.with_writes(state, 1),
    thread=USED_THREAD,
    ns=NS,
    id=STORED,
    via=FLAVOUR,
)
def listed(state: Saver, thread: str, ns: str, id: int) -> Any:
    """One checkpoint as a listing gives it."""
    namespace = state.at(thread, ns)
    if id not in namespace.checkpoints:
        return expect.never_sent
    return expect.under("list-contents", shown(thread, ns, namespace, id, "list-contents"), tests=False)


def _matches(held: Any, wanted: Any) -> bool | None:
    """None where savers differ: on null, on whether True is 1, and on a part of a list or an object."""
    if is_scalar(wanted) and (held is None or is_scalar(held)):
        return None if held == wanted and isinstance(held, bool) != isinstance(wanted, bool) else bool(held == wanted)
    return None if wanted is None else False if held is None else repr(held) == repr(wanted) or None


@SUITE.read(
    "list-filter",
    audit=read_backs.queries,
    thread=USED_THREAD,
    ns=NS,
    filter=draw.one_of(draw.choice({}), FILTER, FILTER),
    before=draw.maybe(draw.one_of(STORED, STORED, draw.known(lambda state: list(state.homes), NEW))),
    limit=draw.maybe(draw.choice(1, 2, 3, 1000, 0)),
    via=FLAVOUR,
)
def search(state: Saver, thread: str, ns: str, filter: Args, before: int | None, limit: int | None) -> Any:
    """`list` with options. In the replay of a subgraph, the runtime gives `before` a parent graph's id."""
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
    older = [number for number in numbers if before is None or number < before]
    # The argument must leave something out, and something in.
    uncut = {"list-limit": older, "list-before": numbers}.get(rule, list(checkpoints))
    is_telling = older if rule in ("list-zero", "list-nested-filter") else 0 < len(older[:limit]) < len(uncut)
    return expect.under(rule, older[:limit], tests=is_telling)


@SUITE.read(
    "write-order",
    audit=lambda state: read_backs.with_writes(state, 2),
    optional="pending writes in order",
    thread=USED_THREAD,
    ns=NS,
    id=STORED,
    via=FLAVOUR,
)
def write_order(state: Saver, thread: str, ns: str, id: int) -> Any:
    """The order of a step's writes, if the release has `writes_sort_key` and the saver takes `task_path`."""
    namespace = state.at(thread, ns)
    held = namespace.writes.get(id, {})
    if id not in namespace.checkpoints or len(held) < 2:
        return expect.never_sent
    writes, by_arrival = writes_in_order(held), [task for task, _ in held]
    is_telling = [task for task, *_ in writes] not in (by_arrival, sorted(by_arrival))
    return expect.under("write-order", [write[:2] for write in writes], tests=is_telling)


@SUITE.read("write-order", optional="pending writes in order", via=FLAVOUR)
def parallel_writes(state: Saver) -> Any:
    """Ten tasks of one step, whose paths sort otherwise than their ids and than their arrival."""
    order = expect.under("write-order", list(range(10)))
    return {"get_tuple": order, "list": order, "get_delta_channel_history": order}


@SUITE.read("isolation", optional=True, via=FLAVOUR)
def long_names(state: Saver) -> Any:
    """Two thread ids of 600 characters that differ in the last. A saver may raise, but not confuse them."""
    return 0


@SUITE.write("delete-thread", atomic=False, thread=USED_THREAD, flavour=FLAVOUR)
def delete_thread(state: Saver, thread: str) -> Outcomes:
    emptied = {(thread, ns): Namespace(cause="delete-thread") for ns in state.of(thread)}
    yield from _outcomes(state, state.changing(emptied, "delete-thread"), _done("delete-thread"), (thread, None))


@SUITE.read("delete-thread", optional=True, via=FLAVOUR)
def writes_after_deletion(state: Saver) -> Any:
    """Deletes a thread with writes, and puts its checkpoint again, to see whether the writes are gone."""
    return []


@SUITE.read("pending-writes", optional=True, via=FLAVOUR)
def special_writes_twice(state: Saver) -> Any:
    """A task writes its error, its interrupt and its resume twice each."""
    return expect.under("special-writes", [[1, channel, "second"] for channel in sorted(SPECIAL_SLOTS)])


@SUITE.read("pending-writes", optional=True, via=FLAVOUR)
def pause_and_finish(state: Saver) -> Any:
    """A task is interrupted, is resumed and fails, and then finishes. No write may take the place of another."""
    left = {"__error__": "error", "__interrupt__": "question", "__resume__": "answer", "a": "x", "b": "y"}
    return expect.under("special-writes", [[1, channel, value] for channel, value in left.items()])


@SUITE.write("copy-thread", atomic=False, optional=True, source=USED_THREAD, target=THREAD, flavour=FLAVOUR)
def copy_thread(state: Saver, source: str, target: str) -> Any:
    is_taken = any(one.checkpoints or one.writes for one in state.of(target).values())
    if source == target or is_taken or any(one.awaited for one in state.of(source).values()):
        return expect.never_sent
    copies = {(target, ns): one._replace(cause="copy-thread") for ns, one in state.of(source).items()}
    after = state.changing(copies, "copy-thread")
    return list(_outcomes(state, after, _done("copy-thread"), (source, None), (target, None)))


@SUITE.write(
    "prune",
    atomic=False,
    optional=True,
    threads=draw.lists(USED_THREAD, most=2),
    strategy=draw.choice("keep_latest", "delete"),
    flavour=FLAVOUR,
)
def prune(state: Saver, threads: list[str], strategy: str) -> Any:
    named = {place: one for place, one in state.namespaces.items() if place[0] in threads}
    if any(one.awaited or (one.has_deltas and strategy == "keep_latest") for one in named.values()):
        return expect.never_sent
    pruned = {
        place: one.keeping({one.latest} if one.latest and strategy == "keep_latest" else set(), "prune")
        for place, one in named.items()
    }
    return list(
        _outcomes(state, state.changing(pruned, "prune"), _done("prune"), *((thread, None) for thread in threads))
    )


@SUITE.write("delete-for-runs", atomic=False, optional=True, runs=draw.lists(RUN, most=2), flavour=FLAVOUR)
def delete_for_runs(state: Saver, runs: list[int]) -> Any:
    changed = {}
    for place, namespace in state.namespaces.items():
        kept = {number for number, one in namespace.checkpoints.items() if one.metadata["run_id"] not in runs}
        if len(kept) < len(namespace.checkpoints):
            if namespace.has_deltas:
                return expect.never_sent
            changed[place] = namespace.keeping({*kept, *namespace.awaited}, "delete-for-runs")
    return state.changing(changed, "delete-for-runs"), _done("delete-for-runs")


@SUITE.write("put-again", thread=USED_THREAD, ns=NS, id=STORED, metadata=METADATA, flavour=FLAVOUR)
def put_again(state: Saver, thread: str, ns: str, id: int, metadata: Args) -> Any:
    """`put` of an id that is stored already."""
    namespace = state.at(thread, ns)
    if id not in namespace.checkpoints:
        return expect.never_sent
    checkpoint = namespace.checkpoints[id]._replace(metadata={**namespace.checkpoints[id].metadata, **metadata})
    changed = namespace._replace(checkpoints={**namespace.checkpoints, id: checkpoint}, cause="put-again")
    return state.storing(thread, ns, id, changed), expect.under("put-again", [thread, ns, id], tests=False)


@SUITE.read("list-by-id", thread=USED_THREAD, ns=NS, id=STORED, via=FLAVOUR)
def list_by_id(state: Saver, thread: str, ns: str, id: int) -> Any:
    """`list` with a checkpoint id."""
    checkpoints = state.at(thread, ns).checkpoints
    if not checkpoints:
        return expect.never_sent
    return expect.under("list-by-id", [id] * (id in checkpoints), tests=checkpoints.keys() - {id})


@SUITE.read("list-namespaces", thread=USED_THREAD, limit=draw.maybe(draw.choice(1, 2, 3)), via=FLAVOUR)
def list_thread(state: Saver, thread: str, limit: int | None) -> Any:
    """`list` with no namespace."""
    held = [[thread, ns, number] for ns, one in state.of(thread).items() for number in one.checkpoints]
    if not held:
        return expect.never_sent
    is_telling = not limit and any(ns for _, ns, _ in held)
    return expect.under("list-namespaces", expect.some_of(held, limit or len(held)), tests=is_telling)


@SUITE.read(
    "list-threads", optional="list without a config", scans=True, limit=draw.maybe(draw.choice(1, 2, 3)), via=FLAVOUR
)
def list_everything(state: Saver, limit: int | None) -> Any:
    """`list` with no config, which a saver may refuse with `NotImplementedError` or `ValueError`."""
    held = [[*place, number] for place, one in state.namespaces.items() for number in one.checkpoints]
    is_telling = not limit and len({thread for thread, *_ in held}) > 1
    return expect.under("list-threads", expect.some_of(held, limit or len(held)), tests=is_telling)


@SUITE.read(
    "delta-history",
    audit=read_backs.ancestry,
    optional="delta channels",
    thread=USED_THREAD,
    ns=NS,
    id=draw.maybe(STORED),
    channels=draw.lists(CHANNEL, most=3),
    via=FLAVOUR,
)
def delta_history(state: Saver, thread: str, ns: str, id: int | None, channels: list[str]) -> Any:
    """`get_delta_channel_history`."""
    namespace = state.at(thread, ns)
    is_broken = any(one.parent not in (None, *namespace.checkpoints) for one in namespace.checkpoints.values())
    if is_broken or len(set(channels)) < len(channels) or _may_be_refused(state, thread, ns):
        return expect.never_sent
    histories = {channel: _history(namespace, id or namespace.latest, channel) for channel in channels}
    # To a delta channel a stored None is no value, so a saver may walk past it.
    if any(one.get("seed", "") is None for one in histories.values()):
        return expect.never_sent
    return expect.under("delta-history", histories, tests=False)


@SUITE.read("graph-deltas", read_back=0, optional="delta channels")
def use_delta_channels(state: Saver) -> Any:
    """Finds out whether the runtime has `DeltaChannel`. If not, `graph-deltas` is unsupported."""
    return _done("graph-deltas")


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
    return {"writes": expect.under("delta-history", expect.one_of(*orders), tests=orders[0]), **seed}


flavours.declare_flavours(SUITE)
