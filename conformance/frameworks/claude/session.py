"""The contract of the Claude Agent SDK's `SessionStore`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from statecert import Suite, draw, expect, refused
from statecert.frameworks.claude.session_rules import HARMS, RULES, STRICT_RULES
from statecert.frameworks.names import are_plain, is_safe, nearest

Json = dict[str, Any]
Outcomes = Iterator[tuple["State", Any]]


class Key(NamedTuple):
    project: str
    session: str
    subpath: str | None = None

    @property
    def main(self) -> "Key":
        return self._replace(subpath=None)


class State(NamedTuple):
    transcripts: dict[Key, list[Json]] = {}
    last: Key | None = None
    """Where the last write went."""
    cause: str = "load"
    """The rule that answers for what it left there."""
    removed: tuple[Key, ...] = ()
    """What it removed, if it was a delete."""


def _may_overlap(first: tuple[str, Json], second: tuple[str, Json]) -> bool:
    """Appends may race for one session. Nothing says that a batch, a delete or a listing is atomic."""
    calls, one, other = {call.removesuffix("_more") for call, _ in (first, second)}, first[1], second[1]
    if one["project"] != other["project"] or calls.isdisjoint(("append", "append_in_turn", "delete")):
        return True
    if not calls <= {"append", "delete", "load"}:
        return False
    is_single = all(len(args.get("entries", ())) <= 1 for args in (one, other))
    return bool(one["session"] != other["session"] or (is_single and "delete" not in calls))


SUITE = Suite(
    "claude-session",
    initial=State(),
    rules=RULES,
    strict_rules=STRICT_RULES,
    harms=HARMS,
    overlaps=_may_overlap,
    cost=6,
    shares_objects=True,
)

_INVALID = refused("invalid")
_MILLISECONDS = expect.such_that(lambda time: type(time) in (int, float) and 1e12 < time < 1e14, "epoch milliseconds")

_PROJECT = draw.known(lambda state: [key.project for key in state.transcripts], draw.ids("p1", "p2", allowed=is_safe))
# The SDK's own session ids are UUIDs, and its conformance checks send words.
_SESSION = draw.by_level(
    draw.ids("s1", "s2", "s3", allowed=re.compile("[0-9a-z][0-9a-z-]{0,35}").fullmatch),
    draw.ids("s1", "s2", "s3", allowed=is_safe),
)
_SUBPATH = draw.ids("subagents/agent-1", "subagents/agent-2", allowed=is_safe)
_KEY: Json = {"project": _PROJECT, "session": _SESSION, "subpath": draw.maybe(_SUBPATH)}
_MAIN_KEY: Json = _KEY | {"subpath": draw.choice(None)}
_MESSAGE = draw.records(type=draw.choice("user", "assistant"), uuid=draw.serial(), message=draw.values())
_TITLE = draw.records(type=draw.choice("custom-title"), customTitle=draw.texts())
_ENTRY = draw.one_of(_MESSAGE, _MESSAGE, _TITLE)


@SUITE.write("load", atomic=False, **_MAIN_KEY, entries=draw.lists(_ENTRY, 1))
def append(state: State, entries: list[Json], strict: bool, **named: Any) -> Outcomes:
    key = Key(**named)
    stored = state.transcripts.get(key, [])
    unseen = _unseen(state, key, entries)
    if unseen is None or not (stored or entries) or (key.subpath and key.main not in state.transcripts):
        return
    is_retry = len(unseen) < len(entries)
    has_a_repeat = any("uuid" not in entry and entry in stored for entry in entries)
    cause = "retry" if is_retry and strict else "no-uuid" if has_a_repeat else "append-order" if stored else "load"
    for kept in [unseen, entries] if is_retry and not strict else [unseen]:
        yield State(state.transcripts | {key: stored + kept}, key, cause), expect.under("load", None, tests=False)
    if _may_refuse(state, key):
        yield state, expect.under("load", _INVALID, tests=False)


@SUITE.write("load", atomic=False, **_KEY, entries=draw.lists(_ENTRY, 0, 3))
def append_more(state: State, entries: list[Json], strict: bool, **named: Any) -> Outcomes:
    """Appends to a session that exists: perhaps to a subagent's transcript, and perhaps nothing."""
    if Key(**named).main in state.transcripts:
        yield from append(state, entries, strict, **named)


@SUITE.write("retry", atomic=False, **_KEY, entries=draw.lists(_MESSAGE, 1, 2))
def append_twice(state: State, entries: list[Json], **named: Any) -> Outcomes:
    """One batch sent twice, as the SDK does after an error."""
    for after, _ in append(state, entries, True, **named):
        if after is state:
            yield state, _INVALID
        else:
            yield after._replace(cause="retry"), expect.under("retry", None, tests=False)


@SUITE.write("mtime", optional=True, atomic=False, project=draw.choice("p1", "p2"))
def append_in_turn(state: State, project: str) -> tuple[State, Any]:
    """Appends to the sessions s1, s2 and s1, and names the one that a listing has as changed last."""
    transcripts = dict(state.transcripts)
    for key in (Key(project, "s1"), Key(project, "s2"), Key(project, "s1")):
        transcripts[key] = [*transcripts.get(key, []), {"type": "mode"}]
    return State(transcripts, key, "no-uuid"), expect.one_of("s1", "both")


@SUITE.write("delete", optional=True, atomic=False, **_KEY)
def delete(state: State, **named: Any) -> Outcomes:
    key = Key(**named)
    removed = tuple(other for other in state.transcripts if key in (other, other.main))
    transcripts = {other: entries for other, entries in state.transcripts.items() if other not in removed}
    yield State(transcripts, key, "delete", removed), expect.under("delete", None, tests=False)
    if _may_refuse(state, key):
        yield state, expect.under("delete", _INVALID, tests=False)


def _neighbours(state: State) -> list[Json]:
    """Returns what the last write removed, and the transcripts that it is likeliest to have hit."""
    keys = [*state.removed[:3], *nearest(state.transcripts, state.last, 3)] if state.last else []
    return [key._asdict() for key in keys]


@SUITE.read("load", audit=_neighbours, **_KEY)
def load(state: State, **named: Any) -> Any:
    key = Key(**named)
    last, entries = state.last or key, state.transcripts.get(key)
    if key in state.removed:
        return expect.under("delete" if key == last else "delete-subkeys", None)
    rule = state.cause if key == last else _separating(key, last)
    wanted = expect.one_of(entries, _INVALID) if _may_refuse(state, key) else entries
    return expect.under(rule, wanted, tests=bool(entries) or (key != last and last in state.transcripts))


def _projects(state: State) -> list[Json]:
    projects = dict.fromkeys(key[:1] for key in state.transcripts)
    return [{"project": project} for (project,) in nearest(projects, state.last[:1], 1)] if state.last else []


@SUITE.read("list-sessions", optional=True, audit=_projects, project=_PROJECT)
def list_sessions(state: State, project: str) -> Any:
    return _listing(state, Key(project, "s1"), "list-sessions", _sessions(state, project, {}))


@SUITE.read("summaries", optional=True, read_back=1, project=_PROJECT)
def list_session_summaries(state: State, project: str) -> Any:
    """Each summary is compared with the SDK's own fold of the transcript."""
    summaries = _sessions(state, project, {"is_the_fold_of_its_entries": True, "is_as_new_as_its_session": True})
    return _listing(state, Key(project, "s1"), "summaries", summaries)


@SUITE.read("list-subkeys", optional=True, read_back=2, project=_PROJECT, session=_SESSION)
def list_subkeys(state: State, project: str, session: str) -> Any:
    main = Key(project, session)
    subpaths = [key.subpath for key in state.transcripts if key.subpath and key.main == main]
    return _listing(state, main, "list-subkeys", subpaths)


def _sessions(state: State, project: str, more: Json) -> list[Json]:
    keys = (key for key in state.transcripts if key.project == project and not key.subpath)
    mtime = expect.under("mtime", _MILLISECONDS, tests=False)
    return [{"session_id": key.session, "mtime": mtime, **more} for key in keys]


def _listing(state: State, key: Key, rule: str, items: list[Any]) -> Any:
    wanted = expect.any_order(items)
    if not items and _may_refuse(state, key):
        wanted = expect.one_of(wanted, _INVALID)
    is_elsewhere = state.last and state.last.project != key.project
    return expect.under("separate-projects" if is_elsewhere else rule, wanted, tests=bool(items))


def _separating(read: Key, written: Key) -> str:
    """Returns the rule that keeps two transcripts apart. The store is read back after each write."""
    if read.project != written.project:
        return "separate-projects"
    return "separate-sessions" if read.session != written.session else "separate-subpaths"


def _unseen(state: State, key: Key, entries: list[Json]) -> list[Json] | None:
    """Returns the entries that are no retries. None if a uuid is used for two entries, which the SDK never does."""
    used = {one["uuid"]: (at, one) for at, stored in state.transcripts.items() for one in stored if "uuid" in one}
    uuids = [entry["uuid"] for entry in entries if "uuid" in entry]
    retries = [entry for entry in entries if entry.get("uuid") in used]
    if len(set(uuids)) < len(uuids) or any(repr(used[entry["uuid"]]) != repr((key, entry)) for entry in retries):
        return None
    return [entry for entry in entries if entry.get("uuid") not in used]


def _may_refuse(state: State, key: Key) -> bool:
    """A store may have reserved names. But what it has accepted, it must keep."""
    is_plain = are_plain(key.project, key.session, key.subpath and key.subpath.replace("subagents/agent-", "a"))
    return not is_plain and key not in state.transcripts
