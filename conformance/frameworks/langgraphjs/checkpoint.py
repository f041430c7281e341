"""The suite langgraphjs-checkpoint: the model of langgraph-checkpoint, with what LangGraph.js promises and sends."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from statecert import Suite, draw, expect
from statecert.frameworks.langgraph import checkpoint as model
from statecert.frameworks.langgraph import checkpoint_read_backs as read_backs
from statecert.frameworks.langgraph.checkpoint_draws import (
    FILTER,
    NEW,
    NEXT,
    PARENT,
    RUN,
    STORED,
    TASK,
    THREAD,
    USED_THREAD,
    WRITTEN_TO,
)
from statecert.frameworks.langgraph.checkpoint_scenarios import SCENARIOS
from statecert.frameworks.langgraph.checkpoint_state import TASKS_BY_PATH, Namespace, Saver, shown, writes_in_order
from statecert.frameworks.langgraphjs.checkpoint_draws import (
    CHANNEL,
    EXACT_VALUES,
    METADATA,
    NS,
    OBJECTS,
    UNDEFINED,
    VALUE,
    WRITES,
)
from statecert.frameworks.langgraphjs.programs import GRAPHS
from statecert.frameworks.langgraphjs.rules import CHECKPOINT_CORE, CHECKPOINT_HARMS, CHECKPOINT_STRICT
from statecert.frameworks.langgraphjs.sharing import Call, audit_from, scenarios_from

_ONLY_IN_PYTHON = ("missing_methods", "copy_thread", "prune", "delete_for_runs")


def _scenarios() -> Iterator[list[Call]]:
    """Yields Python's, and then each of JavaScript's own values as a channel's and as a write's."""
    yield from scenarios_from(SCENARIOS, lambda call, args: call not in _ONLY_IN_PYTHON)
    place = {"thread": "t", "ns": "", "id": 1}
    put = {**place, "parent": None, "values": {}, "emptied": [], "metadata": {}, "run": 1}
    for value in OBJECTS:
        yield [("put", put | {"values": {"a": value}})]
    for value in (*OBJECTS, UNDEFINED):
        yield [("put", put), ("put_writes", place | {"task": 1, "writes": [{"channel": "a", "value": value}]})]
    for value in EXACT_VALUES:
        yield [("round_trip", {"value": value})]


SUITE = Suite(
    "langgraphjs-checkpoint",
    initial=Saver(),
    rules=CHECKPOINT_CORE,
    strict_rules=CHECKPOINT_STRICT,
    harms=CHECKPOINT_HARMS,
    overlaps=model.overlaps,
    reopened=lambda state: state._replace(was_reopened=True),
    cost=8,
    shares_objects=True,
    scenarios=_scenarios(),
    programs=GRAPHS,
)

_ORDER = "pending writes in order"
_SOME = draw.maybe(draw.choice(1, 2, 3))
_STORED: dict[str, Any] = {"thread": USED_THREAD, "ns": NS, "id": STORED}

SUITE.write(
    "put",
    thread=draw.one_of(USED_THREAD, USED_THREAD, THREAD),
    ns=NS,
    id=NEXT,
    parent=PARENT,
    values=draw.maps(CHANNEL, VALUE),
    emptied=draw.one_of(draw.choice([]), draw.lists(CHANNEL, most=1)),
    metadata=METADATA,
    run=RUN,
)(model.put)
SUITE.write("pending-writes", thread=USED_THREAD, ns=NS, id=WRITTEN_TO, task=TASK, writes=WRITES)(model.put_writes)


def _shown(thread: str, ns: str, namespace: Namespace, number: int | None, rule: str | None = None) -> Any:
    """Returns a checkpoint tuple. JavaScript's has no updated channels, and no metadata from the config."""
    if number is None or number not in namespace.checkpoints:
        return None
    parts = shown(thread, ns, namespace, number, rule)
    written = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=number)
    parts["fields"] = expect.under("exact-fields", [4, f"{written:%Y-%m-%dT%H:%M:%S}.{number % 1000:03}Z"])
    del parts["from_config"]
    return parts


@SUITE.read("get", audit=audit_from(read_backs.older), read_back=3, **_STORED)
def get_tuple(state: Saver, thread: str, ns: str, id: int) -> Any:
    return model.read_reply(state, thread, ns, "get", _shown(thread, ns, state.at(thread, ns), id))


@SUITE.read("latest", audit=audit_from(lambda state: read_backs.last_used(state, 2)), thread=THREAD, ns=NS)
def get_latest(state: Saver, thread: str, ns: str) -> Any:
    """`getTuple` with no checkpoint id."""
    namespace = state.at(thread, ns)
    return model.read_reply(state, thread, ns, "latest", _shown(thread, ns, namespace, namespace.latest))


@SUITE.read("list-contents", audit=audit_from(lambda state: read_backs.with_writes(state, 1)), read_back=1, **_STORED)
def listed(state: Saver, thread: str, ns: str, id: int) -> Any:
    """One checkpoint as a listing gives it."""
    wanted = _shown(thread, ns, state.at(thread, ns), id, "list-contents")
    return expect.under("list-contents", wanted, tests=False) if wanted else expect.never_sent


SUITE.read("list", audit=audit_from(lambda state: read_backs.last_used(state, 1)[:2]), thread=THREAD, ns=NS)(
    model.history
)
SUITE.read(
    "list-filter",
    audit=audit_from(read_backs.queries),
    thread=USED_THREAD,
    ns=NS,
    filter=draw.one_of(draw.choice({}), FILTER, FILTER),
    before=draw.maybe(draw.one_of(STORED, STORED, draw.known(lambda state: list(state.homes), NEW))),
    limit=draw.maybe(draw.choice(1, 2, 3, 1000, 0)),
)(model.search)


@SUITE.read("write-order", audit=audit_from(lambda state: read_backs.with_writes(state, 2)), optional=_ORDER, **_STORED)
def write_order(state: Saver, thread: str, ns: str, id: int) -> Any:
    """The order of a step's writes."""
    namespace = state.at(thread, ns)
    held = namespace.writes.get(id, {})
    if id not in namespace.checkpoints or len(held) < 2:
        return expect.never_sent
    by_path, by_id = (writes_in_order(held, tasks) for tasks in (TASKS_BY_PATH, tuple(sorted(TASKS_BY_PATH))))
    orders = [[write[:2] for write in writes] for writes in (by_path, by_id)]
    is_telling = all([task for task, _ in held] != [task for task, _ in order] for order in orders)
    return expect.under("write-order", expect.one_of(*orders), tests=is_telling)


@SUITE.read("write-order", optional=_ORDER, read_back=0)
def parallel_writes(state: Saver) -> Any:
    """Ten tasks of one step, whose ids sort the other way round than their paths, and which arrive in neither order."""
    orders = (list(range(10)), list(reversed(range(10))))
    replies = [dict.fromkeys(("getTuple", "list", "getDeltaChannelHistory"), order) for order in orders]
    return expect.under("write-order", expect.one_of(*replies))


@SUITE.read("exact-values", read_back=0, value=draw.choice(*EXACT_VALUES))
def round_trip(state: Saver, value: Any) -> Any:
    """Puts a checkpoint with this value, and tells whether it comes back exactly."""
    return expect.under("exact-values", True)


SUITE.write("delete-thread", atomic=False, thread=USED_THREAD)(model.delete_thread)
SUITE.read("isolation", read_back=0)(model.long_names)
SUITE.read("delete-thread", read_back=0)(model.writes_after_deletion)
SUITE.read("pending-writes", read_back=0)(model.special_writes_twice)
SUITE.read("pending-writes", read_back=0)(model.pause_and_finish)
SUITE.write("put-again", **_STORED, metadata=METADATA)(model.put_again)
SUITE.read("list-by-id", read_back=0, **_STORED)(model.list_by_id)
SUITE.read("list-namespaces", read_back=0, thread=USED_THREAD, limit=_SOME)(model.list_thread)
SUITE.read("list-threads", optional="list without a thread", scans=True, limit=_SOME)(model.list_everything)
SUITE.read(
    "delta-history",
    audit=audit_from(read_backs.ancestry),
    optional="delta channels",
    thread=USED_THREAD,
    ns=NS,
    id=draw.maybe(STORED),
    channels=draw.lists(CHANNEL, most=3),
)(model.delta_history)
SUITE.read("graph-deltas", read_back=0, optional="delta channels")(model.use_delta_channels)
