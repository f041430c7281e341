"""The contract of `BaseSessionService`."""

import itertools
from collections.abc import Iterator
from typing import Any

from statecert import Suite, draw, expect, refused
from statecert.frameworks.adk.common import APP, USER
from statecert.frameworks.adk.harms import SESSION_HARMS
from statecert.frameworks.adk.programs import SESSION_PROGRAMS
from statecert.frameworks.adk.session_events import (
    DELTA,
    EVENT,
    NEEDED_FIELDS,
    PLAIN_EVENT,
    RIVAL_EVENT,
    WHOLE_EVENT,
    event_of,
    values_of,
)
from statecert.frameworks.adk.session_state import Handle, Json, Key, State, in_scope, scope_of, stored
from statecert.frameworks.names import are_plain, is_safe, nearest

Outcomes = Iterator[tuple[State, Any]]

SUITE = Suite(
    "adk-session",
    initial=State(),
    rules={
        "create": "A new session must have the ids and the state that it was given, and no events "
        "(docstring of create_session).",
        "unique-id": "Creating a session under an id that is in use must be refused, and change nothing "
        "(cli/api_server.py turns the refusal into a 409).",
        "generated-id": "A session created without an id must get one of its own, under which it is found "
        "(docstring of create_session).",
        "append": "An append through a current session object must be accepted, and show in that object "
        "(BaseSessionService.append_event; the runner keeps one object for an invocation).",
        "history": "A session must have each appended event once, in order (docstring of Session.events).",
        "event-fields": "An event must keep its content, whatever the text, and every other field that is read back "
        "(the runner builds requests, compacts, resumes and rewinds from them).",
        "earlier-timestamp": "An event must be kept though its timestamp is no later than the last one's "
        "(the runner appends a request for confirmation before the older response that caused it).",
        "tool-results": "An event must be stored though it has a NUL, bytes that are not UTF-8, or a datetime "
        "(the runner appends whatever a tool returns, and an append that raises ends the run).",
        "partial-events": "A partial event must change nothing (BaseSessionService.append_event).",
        "state": "A delta must replace the value of each of its keys, and leave the other keys alone "
        "(BaseSessionService._update_session_state).",
        "exact-values": "Any JSON in the state must come back as it went in (tools and instructions read it).",
        "null-values": "A key that is set to None must stay, with that value "
        "(BaseSessionService._update_session_state; a rewind sets keys to None).",
        "app-state": "A key that starts with app: must be shared by just the sessions of its app "
        "(the State guide, Organizing State with Prefixes).",
        "user-state": "A key that starts with user: must be shared by just one user's sessions of one app "
        "(the State guide, Organizing State with Prefixes; docstring of get_user_state).",
        "get-user-state": "A user's state must be given without its prefix, and be empty if there is none "
        "(docstring of get_user_state).",
        "temp-state": "A key that starts with temp: must reach the session object, and never storage "
        "(docstrings of BaseSessionService._apply_temp_state and _trim_temp_delta_state).",
        "recent-events": "num_recent_events must keep that many of the last events, and 0 none "
        "(docstring of GetSessionConfig).",
        "events-since": "after_timestamp must keep the events from that time on, inclusive "
        "(docstring of GetSessionConfig).",
        "filtered-append": "An append through a session that was loaded with only its recent events must keep the "
        "others (the runner loads with RunConfig.get_session_config).",
        "stale-append": "An append through a superseded session object must be refused and change nothing, or else "
        "lose nothing that was stored since (the docstring of append_event allows the refusal; the State guide says "
        "that a session's events are its full history).",
        "stale-policy": "A store that refuses an append through a superseded session object must not accept the same "
        "append when it overlaps its rival (docstring of StaleSessionError; a fix of SqliteSessionService in "
        "google-adk 2.14.0).",
        "batch": "A batch must have the effect of its events appended in turn (docstring of append_events).",
        "list": "A listing must have each session of the user, or of the app, once (docstring of list_sessions).",
        "list-order": "A listing must run from the least to the most recently updated session "
        "(docstring of list_sessions, since google-adk 2.7).",
        "delete": "A deleted session must be gone, with its events and its own state (docstring of delete_session).",
        "separate-sessions": "A write must leave the events and the own state of every other session alone "
        "(each call names a session by app, user and id).",
        "linearizable": "Overlapping invocations must lose none of each other's events or keys, and one of two "
        "creations of an id must be refused (the API server runs requests at once).",
        "durable": "What was acknowledged and flushed must outlast a reopen or a kill, and an event that is cut short "
        "must land with its delta or not at all (what --durable claims).",
    },
    strict_rules={
        "cancel-safe": "A write whose task is cancelled must happen wholly or not at all (runs get cancelled).",
        "uniform-staleness": "A store that refuses one superseded session object must refuse all, whatever is "
        "appended through them (the first-party services agree).",
        "deleted-session": "An append to a deleted session must be refused, and change nothing "
        "(the first-party services agree).",
        "padded-id": "A session created under an id with outer spaces must be found under that id "
        "(the first-party services agree).",
        "exact-events": "The fields of an event that the runtime does not read must come back as they went in "
        "(the first-party services agree).",
        "no-aliasing": "Editing an event that was appended, or a session that was loaded, must not edit the store "
        "(the first-party services agree).",
    },
    harms=SESSION_HARMS,
    overlaps=lambda first, second: _may_overlap(*first, *second),
    reopened=lambda state: state._replace(handles={}),
    cost=25,
    shares_objects=True,
    programs=SESSION_PROGRAMS,
)
SUITE.policy_rules = ("uniform-staleness",)
SUITE.rests_on |= {"user-state": ["app-state"], "get-user-state": ["user-state"], "filtered-append": ["stale-append"]}

_INVALID, _EXISTS = refused("invalid"), refused("exists")
_SHORT = 12
"""Events in a session. The calls that load it several times learn nothing from a longer one."""

_SESSION = draw.ids("s1", "s2", allowed=is_safe)
_NEW: Json = {
    "app": draw.one_of(APP, draw.known(lambda state: [key.app for key in state.sessions], APP)),
    "user": draw.one_of(USER, draw.known(lambda state: [key.user for key in state.sessions], USER)),
    "session": _SESSION,
}
_APP = draw.known(lambda state: [key.app for key in state.sessions], APP)
_USER = draw.known(lambda state, app: [key.user for key in state.sessions if key.app == app], USER)
_KNOWN: Json = {
    "app": _APP,
    "user": _USER,
    "session": draw.known(
        lambda state, app, user: [key.session for key in state.sessions if key[:2] == (app, user)], _SESSION
    ),
}
_PLAIN: Json = {"app": draw.choice("app1"), "user": draw.choice("u1"), "session": draw.choice("s1", "s1", "s2")}
"""For the calls that are not about ids, so that they meet often."""
_HANDLE = draw.choice(1, 2)
_HELD = draw.known(lambda state: state.handles, _HANDLE)
_COUNT = draw.choice(None, 0, 1, 2, 20)


@SUITE.write("create", **_NEW, initial=DELTA)
def create_session(state: State, initial: Json, strict: bool, **ids: str) -> Outcomes:
    key = Key(**ids)
    if key in state.sessions:
        refusal = _EXISTS if strict else expect.one_of(_EXISTS, _INVALID)
        yield state.written(key, "unique-id"), expect.under("unique-id", refusal)
        return
    given = {name: value for name, value in initial.items() if scope_of(name) != "temp"}
    values = values_of(given)
    # A value that is given for a shared key must replace the one that other sessions have left.
    if replaced := [name for name in given for owner in (key[:1], key[:2]) if name in state.shared.get(owner, {})]:
        values = expect.under(f"{scope_of(replaced[0])}-state", values, tests=False)
    created = {"ids": list(key), "events": 0, "state": values}
    rule = "separate-sessions" if state.sessions and not are_plain(*key) else "create"
    yield state.with_session(key, initial).written(key), expect.under(rule, created, tests=bool(given))
    if not are_plain(*key):
        yield state, expect.under(rule, _INVALID)


@SUITE.write("append", **_KNOWN, event=EVENT)
def append_event(state: State, event: Json, **ids: str) -> Any:
    """An invocation of one event: it loads the session and appends, and starts again if it is told that it is stale."""
    key = Key(**ids)
    if key not in state.sessions:
        return expect.never_sent
    after = state.with_events(key, [event]).written(key, None if stored([event]) else "partial-events")
    return after, expect.under("append", True, tests=False)


@SUITE.write("delete", **_KNOWN)
def delete_session(state: State, **ids: str) -> Any:
    key = Key(**ids)
    if key not in state.sessions and state.cause == "delete":
        return expect.never_sent
    # Nothing says what deleting an absent session does.
    reply = None if key in state.sessions else expect.one_of(None, _INVALID)
    after = state.without(key).written(key, "delete" if key in state.sessions else None)
    return after, expect.under("delete", reply, tests=False)


@SUITE.write("create", local=True, handle=_HANDLE, **_PLAIN, recent=draw.choice(None, None, None, 0, 1))
def hold_session(state: State, handle: int, recent: int | None, **ids: str) -> Outcomes:
    """The start of an invocation: it loads the session, or creates it, and keeps the object."""
    key = Key(**ids)
    if session := state.sessions.get(key):
        is_filtered = recent is not None and recent < len(session.events)
        held = state.holding(handle, Handle(key, len(session.events), is_filtered))
        if held.handles != state.handles:
            yield held, expect.under(_blamed(state, key, "state"), _state_of(state, key), tests=False)
        return
    created = state.with_session(key, {}).with_newest(key).holding(handle, Handle(key, 0, False)).written(key)
    yield created, expect.under("create", _state_of(created, key), tests=False)


@SUITE.write("append", local=True, handle=_HELD, event=PLAIN_EVENT)
def append_to_held(state: State, handle: int, event: Json, strict: bool) -> Outcomes:
    """`append_event` through a kept object, which may be stale by now."""
    return _appended(state, handle, [event], "append", strict)


@SUITE.write("batch", local=True, optional="append_events", handle=_HELD, events=draw.lists(PLAIN_EVENT, least=1))
def append_batch_to_held(state: State, handle: int, events: list[Json], strict: bool) -> Outcomes:
    """`append_events` through a kept object."""
    return _appended(state, handle, events, "batch", strict)


@SUITE.write("stale-policy", local=True, **_PLAIN, first=WHOLE_EVENT, second=RIVAL_EVENT, late=RIVAL_EVENT)
def append_as_rivals(state: State, first: Json, second: Json, late: Json, strict: bool, **ids: str) -> Outcomes:
    """Three invocations load a session. Two append at once, and then the third. The reply says whose were accepted."""
    key = Key(**ids)
    if (
        key not in state.sessions
        or len(state.sessions[key].events) > _SHORT
        or _conflict(first["delta"], second["delta"])
    ):
        return
    # A store may refuse by what is appended. So only among equal deltas does the third show what the loser was due.
    are_alike = first["delta"] == second["delta"] == late["delta"]
    is_uniform = strict and not (are_alike and state.refuses_stale is None)
    rule = "uniform-staleness" if is_uniform else "stale-policy" if are_alike else "stale-append"
    for winner, loser in ((first, second), (second, first)):
        for refuses_loser, refuses_late in itertools.product((True, False), repeat=2):
            if is_uniform and not (refuses_loser == refuses_late and state.refuses_stale in (None, refuses_late)):
                continue
            if are_alike and refuses_late and not refuses_loser:
                continue
            accepted = [winner, *[loser] * (not refuses_loser), *[late] * (not refuses_late)]
            after = state.with_events(key, accepted)._replace(refuses_stale=refuses_loser)
            reply = [any(event is one for one in accepted) for event in (first, second, late)]
            yield after.written(key, "stale-append"), expect.under(rule, reply)


@SUITE.write("generated-id", local=True, app=_PLAIN["app"], user=_PLAIN["user"])
def create_without_ids(state: State, app: str, user: str) -> Any:
    """Two calls of `create_session` with no id. The sessions are deleted again."""
    if state.cause == "generated-id":
        return expect.never_sent
    return state.written(Key(app, user, "s1"), "generated-id"), {"distinct": 2, "found": 2}


@SUITE.write("unique-id", local=True, **_PLAIN)
def create_with_padded_id(state: State, **ids: str) -> Any:
    """`create_session` with an id that ends in a space, which a store may trim, keep or refuse."""
    key = Key(**ids)
    if state.cause == "unique-id":
        return expect.never_sent
    if key in state.sessions:
        apart = {"is_trimmed": False, "is_found": expect.under("padded-id", True)}
        return state.written(key, "unique-id"), expect.one_of(_EXISTS, _INVALID, apart)
    return state, expect.under("padded-id", expect.one_of({"is_trimmed": expect.anything, "is_found": True}, _INVALID))


@SUITE.write("no-aliasing", local=True, **_PLAIN, number=draw.serial())
def append_and_edit(state: State, number: int, **ids: str) -> Any:
    """An append, after which the caller edits its event, and all the state that a load and a listing give."""
    key = Key(**ids)
    if key not in state.sessions or len(state.sessions[key].events) > _SHORT:
        return expect.never_sent
    event = {"number": number, "fields": {"author": "agent"}, "delta": {"k": ["x"], "app:k": ["x"], "user:k": ["x"]}}
    return state.with_events(key, [event]).written(key, "no-aliasing"), None


@SUITE.write("event-fields", local=True)
def append_every_field(state: State) -> Any:
    """One event with every field and kind of part that the installed release has, and a `temp:` credential."""
    needed = expect.such_that(lambda got: set(NEEDED_FIELDS).isdisjoint(got), f"none of {', '.join(NEEDED_FIELDS)}")
    return _on_a_new_store(state, {"lost_fields": needed, "lost_paths": expect.under("exact-events", [])})


@SUITE.write("earlier-timestamp", local=True)
def append_with_earlier_times(state: State) -> Any:
    """Four events whose timestamps fall, repeat and rise. A store may sort by them."""
    return _on_a_new_store(state, ["i0", "i1", "i2", "i3"])


@SUITE.write("tool-results", local=True)
def append_tool_results(state: State) -> Any:
    """Events with a tool's result that has a NUL, bytes that are not UTF-8, or a datetime."""
    kinds = ("nul", "bytes", "datetime")
    return _on_a_new_store(state, {kind: {"is_stored": True, "error": None} for kind in kinds})


def _on_a_new_store(state: State, reply: Any) -> Any:
    """Returns the outcome of a call that has a session of its own. It is sent only first, since it is always alike."""
    return expect.never_sent if state.last else (state.written(Key("app1", "u1", "s1")), reply)


def _neighbours(state: State) -> list[Json]:
    if state.last is None:
        return []
    others = nearest(state.sessions, state.last, 5 if state.cause == "delete" else 2)
    return [key._asdict() for key in (state.last, *others)]


def _all_users(state: State) -> list[Json]:
    has_others = state.last and any(key.user != state.last.user for key in state.sessions)
    return [{"app": state.last.app, "user": None}] if state.last and has_others else []


@SUITE.read("history", audit=_neighbours, **_KNOWN)
def get_session(state: State, **ids: str) -> Any:
    key = Key(**ids)
    if key not in state.sessions:
        return _under(state, key, "history", _or_refused(key, None), tests=False)
    events = [event_of(event) for event in state.sessions[key].events]
    wanted = {"ids": list(key), "events": events, "state": _state_of(state, key)}
    return _under(state, key, "history", wanted, tests=len(events) > 1)


@SUITE.read("recent-events", **_KNOWN, recent=_COUNT, since=draw.choice(None, None, 0, 1, 2))
def get_some_events(state: State, recent: int | None, since: int | None, **ids: str) -> Any:
    """`get_session` with `num_recent_events`, or the timestamp of event number `since`, or both."""
    key = Key(**ids)
    session = state.sessions.get(key)
    if session is None or len(session.events) <= (since or 0) or (recent, since) == (None, None):
        return expect.never_sent
    events = [f"i{event['number']}" for event in session.events[since:]]
    kept = events if recent is None else events[max(len(events) - recent, 0) :]
    wanted: Any = {"events": kept, "has_all_state": True}
    is_cut = recent is not None and recent < len(events)
    if since is not None:
        # Events whose appends overlapped may have timestamps that do not rise. The call then gives None.
        wanted = expect.one_of(expect.under("events-since", wanted, tests=since > 0 and not is_cut), None)
    return expect.under("recent-events", wanted, tests=is_cut)


@SUITE.read("list", audit=_all_users, app=_APP, user=draw.one_of(_USER, _USER, draw.choice(None)))
def list_sessions(state: State, app: str, user: str | None) -> Any:
    listed = [list(key) for key in state.sessions if key.app == app and user in (key.user, None)]
    wanted = expect.any_order(listed)
    wanted = wanted if listed or are_plain(app, user) else expect.one_of(wanted, _INVALID)
    return expect.under("list", wanted, tests=0 < len(listed) < len(state.sessions))


@SUITE.read(
    "list-order",
    optional="sessions listed in order",
    audit=lambda state: [{"app": "app1", "user": "u1"}],
    app=_APP,
    user=draw.maybe(_USER),
)
def list_in_order(state: State, app: str, user: str | None) -> Any:
    """`list_sessions`, for its order, which google-adk documents from 2.7."""
    order = [list(key) for key in state.recency if key.app == app and user in (key.user, None)]
    if len(order) < 2:
        return expect.never_sent

    def is_in_order(got: list[Any]) -> bool:
        places = [order.index(ids) for ids in got if ids in order]
        return all(itertools.starmap(int.__le__, itertools.pairwise(places)))

    # A store that lists by id, or in the order of creation, must be wrong here.
    is_telling = order not in (sorted(order), [list(key) for key in state.sessions if list(key) in order])
    return expect.under("list-order", expect.such_that(is_in_order, f"in the order {order}"), tests=is_telling)


@SUITE.read("get-user-state", optional=True, read_back=1, app=_APP, user=_USER)
def get_user_state(state: State, app: str, user: str) -> Any:
    values = state.shared.get((app, user), {})
    wanted = values_of({name.removeprefix("user:"): value for name, value in values.items()})
    wanted = wanted if values else _or_refused(Key(app, user, "s1"), wanted)
    return expect.under("get-user-state", wanted, tests=bool(values))


def _appended(state: State, number: int, events: list[Json], rule: str, strict: bool) -> Outcomes:
    handle, whole = state.handles.get(number), stored(events)
    if handle is None:
        return
    key, dropped = handle.key, state.holding(number, None)
    if key not in state.sessions:
        if whole:
            yield dropped.written(key, "deleted-session"), expect.under("deleted-session", _INVALID)
        return
    numbers = {event["number"] for event in events}
    if any(event["number"] in numbers for event in state.sessions[key].events):
        return  # The reply tells events apart by their numbers.
    delta = {name: value for event in whole for name, value in event["delta"].items()}
    temp = handle.temp | in_scope(delta, "temp")
    reply = {
        "events": [f"i{event['number']}" for event in whole],
        "state": values_of({name: value for name, value in delta.items() if name not in temp}),
        "temp": expect.under("temp-state", values_of(temp)) if temp else {},
    }
    after = state.with_events(key, events)
    if handle.seen == len(state.sessions[key].events):
        after = after.holding(number, handle._replace(seen=handle.seen + len(whole), temp=temp))
        cause = "partial-events" if not whole else "filtered-append" if handle.is_filtered else None
        cause = cause or ("batch" if len(whole) > 1 else None)
        after = (after.with_newest(key) if whole else after).written(key, cause)
        yield after, expect.under(rule, reply, tests=len(whole) > (rule == "batch"))
    elif whole:
        policy = state.refuses_stale if strict else None
        rule = "stale-append" if policy is None else "uniform-staleness"
        if policy is not False:
            yield dropped._replace(refuses_stale=True).written(key, "stale-append"), expect.under(rule, _INVALID)
        if policy is not True:
            # Such a store may or may not bring the object up to date, so it is used no more.
            after = after.holding(number, None)._replace(refuses_stale=False)
            yield after.written(key, "stale-append"), expect.under(rule, expect.anything)


def _state_of(state: State, key: Key) -> Json:
    """By scope, since each is another promise."""
    session = state.sessions[key]
    deltas = [event["delta"] for event in session.events]
    is_overwritten = sum(bool(in_scope(delta, "session")) for delta in deltas) > 1
    wanted = {"session": _under(state, key, "state", values_of(session.state), tests=is_overwritten)}
    for scope, owner in (("app", key[:1]), ("user", key[:2])):
        # Only a key that another session wrote can show that keys are shared too little, or too much.
        others = (other.events for name, other in state.sessions.items() if name != key)
        is_telling = any(in_scope(event["delta"], scope) for events in others for event in events)
        values = values_of(state.shared.get(owner, {}))
        rule = state.cause if state.cause in ("no-aliasing", "partial-events") else f"{scope}-state"
        wanted[scope] = expect.under(rule, values, rule == "no-aliasing" or (is_telling and rule != "partial-events"))
    return wanted | {"temp": expect.under("temp-state", {}, tests=any(in_scope(delta, "temp") for delta in deltas))}


def _under(state: State, key: Key, rule: str, wanted: Any, tests: bool) -> Any:
    """Returns the reply under the rule that is to blame. `tests` is for the reader's own rule."""
    blamed = _blamed(state, key, rule)
    if blamed == "separate-sessions":
        tests = key in state.sessions
    elif blamed != rule:
        tests = blamed != "generated-id"
    return expect.under(blamed, wanted, tests=tests)


def _blamed(state: State, key: Key, rule: str) -> str:
    """The store is read back after each write, so a wrong reply is the fault of the last one."""
    return (state.cause or rule) if state.last in (key, None) else "separate-sessions"


def _or_refused(key: Key, wanted: Any) -> Any:
    """A store may refuse an id that it could not hold."""
    return wanted if are_plain(*key) else expect.one_of(wanted, _INVALID)


def _conflict(delta: Json, other: Json) -> bool:
    return any(repr(delta[name]) != repr(other[name]) for name in delta.keys() & other.keys())


def _may_overlap(call: str, args: Json, other_call: str, other_args: Json) -> bool:
    """Invocations overlap. Nothing says that a read is a snapshot, or that the scopes of a delta land together."""
    writes = ("create_session", "append_event", "delete_session")
    if call not in writes:
        return call.startswith(("get_", "list_"))
    if args["app"] != other_args.get("app"):
        return True
    if other_call not in writes:
        return False
    is_same = (args["user"], args["session"]) == (other_args["user"], other_args["session"])
    if "delete_session" in (call, other_call):
        return not is_same
    delta, other = (given.get("event", {}).get("delta", given.get("initial")) for given in (args, other_args))
    return (is_same and call == other_call == "create_session") or not _conflict(delta, other)
