"""The contract of `TaskStore` and `VersionedTaskStore`. A task is in the JSON form of the A2A protocol."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from statecert import Suite, draw, expect, refused
from statecert.frameworks.a2a.task_rules import HARMS, RULES, STRICT_RULES
from statecert.frameworks.names import are_plain, is_safe, nearest

Json = dict[str, Any]
Key = tuple[str, str]
"""An owner and a task id."""
Outcomes = Iterator[tuple["State", Any]]

_INVALID, _CONFLICT = refused("invalid"), refused("conflict")
_OPEN = ("TASK_STATE_WORKING", "TASK_STATE_INPUT_REQUIRED")
_TIMES = ("2026-01-01T09:00:00Z", "2026-01-01T10:00:00Z", "2026-02-01T00:00:00Z")
_PARTS = ({"raw": "AP8NCg==", "mediaType": "image/png", "filename": "a.png"}, {"url": "https://example.com/a.pdf"})
_EVERYTHING = dict.fromkeys(("context", "status", "since", "page_size"))


class State(NamedTuple):
    tasks: dict[Key, Json] = {}
    saves: dict[Key, int] = {}
    deleted: dict[Key, int] = {}
    """How often a task had been saved when it was last deleted."""
    last: Key | None = None
    """Where the last write went."""
    cause: str = "get"
    """The rule that answers for what it left there."""


def _may_overlap(first: tuple[str, Json], second: tuple[str, Json]) -> bool:
    """Nothing says that the pages and the total of a listing are one snapshot."""
    return first[0] != "list_tasks" or first[1]["owner"] != second[1]["owner"]


def _plain_save(id: str, time: str) -> Json:
    status = {"state": _OPEN[0], "timestamp": time}
    task = {"contextId": "c1", "status": status, "history": [], "artifacts": [], "metadata": {}}
    return {"owner": "alice", "id": id, "task": task}


def _listings() -> Iterator[tuple[str, Json]]:
    """Yields the saves of tasks whose ids are not in the order of their times, and listings in pages and by filters."""
    for number, time in enumerate((_TIMES[1], _TIMES[0], _TIMES[2], _TIMES[1])):
        yield "save", _plain_save(f"t{number + 1}", time)
    for size, since in ((1, None), (2, None), (1, _TIMES[1])):
        yield "list_tasks", _EVERYTHING | {"owner": "alice", "page_size": size, "since": since}
    for condition in ({"since": _TIMES[1]}, {"context": "c2"}, {"status": _OPEN[1]}):
        yield "list_tasks", _EVERYTHING | {"owner": "alice"} | condition


def _two_lives() -> Iterator[tuple[str, Json]]:
    """Yields the steps of a writer that is held up while its task is deleted and then saved as often again."""
    save = _plain_save("t1", _TIMES[0])
    yield "save_from_version", save | {"version": None}
    yield "delete", {"owner": "alice", "id": "t1"}
    yield "save", save
    yield "save_from_before_a_delete", save | {"version": {"$version": ["alice", "t1", 1]}}


SUITE = Suite(
    "a2a-task",
    initial=State(),
    rules=RULES,
    strict_rules=STRICT_RULES,
    harms=HARMS,
    overlaps=_may_overlap,
    scenarios=[_listings(), _two_lives()],
    cost=15,
    shares_objects=True,
)
VERSION = SUITE.handle("version", per=("owner", "id"), rising=True)

_OWNER = draw.ids("alice", "bob", allowed=is_safe)
# The SDK's tables have 36 characters for an id, and the calls put 8 before a task's.
_ID = draw.ids("t1", "t2", "t3", allowed=lambda name: is_safe(name) and len(name) <= 28)
_CONTEXT = draw.ids("c1", "c2", allowed=lambda name: is_safe(name) and len(name) <= 36)
_KEY: Json = {"owner": draw.known(lambda state: [owner for owner, _ in state.tasks], _OWNER), "id": _ID}
_STATE = draw.choice(*_OPEN, "TASK_STATE_COMPLETED", "TASK_STATE_FAILED")
_PART = draw.one_of(draw.records(text=draw.texts()), draw.records(data=draw.values()), draw.choice(*_PARTS))
_MESSAGE = draw.records(
    messageId=draw.choice("m1", "m2"), role=draw.choice("ROLE_USER", "ROLE_AGENT"), parts=draw.lists(_PART, 1, 2)
)
_TASK = draw.records(
    contextId=_CONTEXT,
    status=draw.one_of(*[draw.records(state=_STATE, timestamp=draw.choice(*_TIMES))] * 4, draw.records(state=_STATE)),
    history=draw.lists(_MESSAGE, 0, 2),
    artifacts=draw.lists(draw.records(artifactId=draw.choice("a1", "a2"), parts=draw.lists(_PART, 1, 1)), 0, 1),
    metadata=draw.maps(draw.choice("note", "id"), draw.values(), 1),
)


@SUITE.write("get", **_KEY, task=_TASK)
def save(state: State, owner: str, id: str, task: Json) -> Outcomes:
    """On a versioned store, it reads the version first, and tries again after a conflict."""
    if not _is_anothers(state, owner, id):
        yield _saved(state, (owner, id), task), expect.under("get", None, tests=False)
        yield from _refusal_of_a_name(state, owner, id)


@SUITE.write("same-id", owner=_OWNER, id=draw.known(lambda state: [id for _, id in state.tasks], _ID), task=_TASK)
def save_under_anothers_id(state: State, owner: str, id: str, task: Json) -> Outcomes:
    """A `save` under the id of another owner's task. The store may raise any error."""
    if _is_anothers(state, owner, id) and (owner, id) not in state.saves:
        yield _saved(state, (owner, id), task, "same-id"), expect.under("same-id", "saved", tests=False)
        yield state._replace(last=(owner, id), cause="same-id"), expect.under("same-id", "raised", tests=False)


@SUITE.write("delete", **_KEY)
def delete(state: State, owner: str, id: str) -> Outcomes:
    key = (owner, id)
    tasks = {other: task for other, task in state.tasks.items() if other != key}
    deleted = state.deleted | ({key: state.saves[key]} if key in state.tasks else {})
    yield State(tasks, state.saves, deleted, key, "delete"), expect.under("delete", None, tests=False)
    yield from _refusal_of_a_name(state, owner, id)


@SUITE.write("versions", optional="versions", **_KEY, task=_TASK, version=draw.maybe(VERSION.seen()))
def save_from_version(state: State, owner: str, id: str, task: Json, version: Any) -> Outcomes:
    """A `save` on a versioned store, with a current, stale or missing `prev_version`."""
    key = (owner, id)
    if _is_anothers(state, owner, id) or key in state.deleted:
        return
    if version == _version(state, key):
        after = _saved(state, key, task)
        yield after, _version(after, key)
    else:
        yield state._replace(last=key, cause="stale-save"), expect.under("stale-save", _CONFLICT)
    yield from _refusal_of_a_name(state, owner, id)


@SUITE.write("cancel", optional="versions", **_KEY, task=_TASK, version=draw.maybe(VERSION.seen()))
def save_as_canceled(state: State, owner: str, id: str, task: Json, version: Any) -> Outcomes:
    """A `save` on a versioned store, of a task that is canceled."""
    key = (owner, id)
    if key in state.deleted:
        return
    if key in state.tasks and state.tasks[key]["status"]["state"] in _OPEN:
        after = _saved(state, key, task | {"status": task["status"] | {"state": "TASK_STATE_CANCELED"}}, "cancel")
        yield after, _version(after, key)
    else:
        yield state._replace(last=key, cause="cancel"), _CONFLICT
        yield from _refusal_of_a_name(state, owner, id)


@SUITE.write("versions-after-delete", optional="versions", **_KEY, task=_TASK, version=VERSION.seen())
def save_from_before_a_delete(state: State, owner: str, id: str, task: Json, version: Any) -> Outcomes:
    """A `save` on a versioned store, with a version from before the task was deleted."""
    key = (owner, id)
    if version in [VERSION(*key, number + 1) for number in range(state.deleted.get(key, 0))]:
        yield state, expect.under("versions-after-delete", _CONFLICT, tests=key in state.tasks)


def _neighbours(state: State) -> list[Json]:
    """Returns the tasks that the last write is likeliest to have hit, and its own id as another owner's."""
    if state.last is None:
        return []
    owner, id = state.last
    namesakes = [key for key in state.tasks if key[1] == id and key[0] != owner]
    keys = [*nearest(state.tasks, state.last, 1), *(namesakes or [("bob" if owner == "alice" else "alice", id)])]
    return [{"owner": owner, "id": id} for owner, id in keys]


@SUITE.read("get", audit=_neighbours, **_KEY)
def get(state: State, owner: str, id: str) -> Any:
    key, last = (owner, id), state.last or (owner, id)
    task = state.tasks[key] | {"id": id} if key in state.tasks else None
    if key == last or (state.cause == "same-id" and id == last[1]):
        rule, tests = state.cause, key in state.saves
    else:
        rule, tests = "separate-tasks" if owner == last[0] else "separate-owners", bool(state.tasks)
    return expect.under(rule, _unless_refused(task, owner, id), tests=tests)


@SUITE.read("versions", optional="versions", read_back=1, **_KEY)
def get_version(state: State, owner: str, id: str) -> Any:
    """The version that `get` gives on a versioned store."""
    key = (owner, id)
    return _version(state, key) if key in state.tasks and key not in state.deleted else expect.never_sent


@SUITE.read(
    "list",
    read_back=1,
    audit=lambda state: [_EVERYTHING | {"owner": state.last[0]}] if state.last else [],
    owner=_KEY["owner"],
    context=draw.maybe(_CONTEXT),
    status=draw.maybe(_STATE),
    since=draw.maybe(draw.choice(*_TIMES)),
    page_size=draw.choice(None, 1, 2, 100),
)
def list_tasks(state: State, owner: str, context: Any, status: Any, since: Any, page_size: int | None) -> Any:
    """`list`, with or without filters, through all of its pages."""
    own = {id: task for (whose, id), task in state.tasks.items() if whose == owner}
    listed = {
        id: task["status"]
        for id, task in own.items()
        if context in (None, task["contextId"])
        and status in (None, task["status"]["state"])
        and task["status"].get("timestamp", "") >= (since or "")
    }
    times = sorted((one["timestamp"] for one in listed.values() if "timestamp" in one), reverse=True)
    size, is_filtered = page_size or 50, bool(context or status or since)
    rule = "list-pages" if len(listed) > size else "list-filter" if is_filtered else "list"
    wanted = {
        "tasks": expect.any_order({"id": id, "status": one} for id, one in listed.items()),
        "total_size": len(listed),
        "longest_page": expect.such_that(lambda length: length <= size, f"at most {size}"),
        "timestamps": expect.under("list-order", times, tests=len(set(times)) > 1),
    }
    tests = len(listed) < len(own) if rule == "list-filter" else bool(listed)
    return expect.under(rule, wanted if own else _unless_refused(wanted, owner), tests=tests)


def _saved(state: State, key: Key, task: Json, cause: str = "get") -> State:
    saves = state.saves | {key: state.saves.get(key, 0) + 1}
    return State(state.tasks | {key: task}, saves, state.deleted, key, cause)


def _version(state: State, key: Key) -> Any:
    return VERSION(*key, state.saves[key]) if key in state.tasks else None


def _is_anothers(state: State, owner: str, id: str) -> bool:
    return any(other == id and whose != owner for whose, other in state.tasks)


def _refusal_of_a_name(state: State, owner: str, id: str) -> Outcomes:
    """A store may have reserved names. But what it has accepted, it must keep."""
    if not are_plain(owner, id) and (owner, id) not in state.saves:
        yield state, expect.under("get", _INVALID, tests=False)


def _unless_refused(wanted: Any, *names: str) -> Any:
    return wanted if are_plain(*names) else expect.one_of(wanted, _INVALID)
