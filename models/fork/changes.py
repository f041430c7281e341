"""How each write changes the fork model's state. A revision of None is one that no reply has shown yet."""

from msgspec.structs import replace

from statecert.models.fork.forking import identity_of
from statecert.models.fork.state import Forks, LastWrite, Receipt
from statecert.models.step import Json


def created(state: Forks, params: Json, revision: int | None) -> Forks:
    session = {**params, "revision": revision, "parent": None, "busy": False, "history": []}
    return replace(_with(state, session), earlier={**state.earlier, params["id"]: None})


def least_revision(state: Forks, session_id: str) -> int | None:
    """Returns the least revision that the session can have now, or None if no reply has shown one yet."""
    return state.floors.get(session_id, state.sessions[session_id]["revision"])


def is_inside_turns(history: list[Json], events: list[Json]) -> bool:
    """Tells whether the events neither begin nor end a turn. Maka's revision does not count every such event."""
    return not any(event["end"] for event in events) and {e["turn"] for e in events} <= {e["turn"] for e in history}


def appended(state: Forks, params: Json, revision: int | None) -> Forks:
    session_id = params["id"]
    session, least = state.sessions[session_id], least_revision(state, session_id)
    longer = {**session, "revision": revision, "history": session["history"] + params["events"]}
    earlier = state.earlier if session["revision"] is None else {**state.earlier, session_id: session["revision"]}
    floors = _floors_without(state, session_id)
    if revision is None and least is not None:
        must_grow = state.strict or not is_inside_turns(session["history"], params["events"])
        floors[session_id] = least + must_grow
    return replace(_with(state, longer, _independence(state, session)), earlier=earlier, floors=floors)


def marked(state: Forks, params: Json) -> Forks:
    """Returns the state after a mark, which may have raised the revision and does not show it."""
    session_id = params["id"]
    least = least_revision(state, session_id)
    floors = state.floors if least is None else {**state.floors, session_id: least}
    return replace(_with(state, {**state.sessions[session_id], "busy": params["busy"]}), floors=floors)


def deleted(state: Forks, session_id: str) -> Forks:
    session = state.sessions.get(session_id)
    if session is None:
        return replace(state, last=LastWrite(None, session_id))
    receipts = state.receipts
    operation = state.operations.get(session_id)
    if operation is not None:
        receipts = {**receipts, operation: replace(receipts[operation], session=None)}
    return replace(
        state,
        sessions={other: kept for other, kept in state.sessions.items() if other != session_id},
        receipts=receipts,
        floors=_floors_without(state, session_id),
        earlier={**state.earlier, session_id: session["revision"]},
        last=LastWrite(None, session_id, _independence(state, session)),
    )


def forked(state: Forks, params: Json, session: Json) -> Forks:
    operation, session_id = params["reference"]["id"], session["id"]
    return replace(
        _with(state, session, ("independent",)),
        receipts={**state.receipts, operation: Receipt(identity_of(params), session_id, params)},
        operations={**state.operations, session_id: operation},
        earlier={**state.earlier, session_id: None},
    )


def revealed(state: Forks, filed_as: str, shown: Json) -> Forks:
    """Returns the state once a reply has shown the id and revision of a session that a mark or a lost write touched."""
    session_id = shown["id"]
    session = {**state.sessions[filed_as], "id": session_id, "revision": shown["revision"]}
    if session_id == filed_as:
        return replace(state, sessions={**state.sessions, session_id: session}, floors=_floors_without(state, filed_as))
    operation = state.operations[filed_as]
    return replace(
        state,
        sessions={other: kept for other, kept in state.sessions.items() if other != filed_as} | {session_id: session},
        receipts={**state.receipts, operation: replace(state.receipts[operation], session=session_id)},
        operations={other: made for other, made in state.operations.items() if other != filed_as}
        | {session_id: operation},
        earlier={other: kept for other, kept in state.earlier.items() if other != filed_as} | {session_id: None},
    )


def _floors_without(state: Forks, session_id: str) -> dict[str, int]:
    return {other: floor for other, floor in state.floors.items() if other != session_id}


def _with(state: Forks, session: Json, hits: tuple[str, ...] = ()) -> Forks:
    return replace(
        state, sessions={**state.sessions, session["id"]: session}, last=LastWrite(None, session["id"], hits)
    )


def _independence(state: Forks, session: Json) -> tuple[str, ...]:
    related = session["parent"] in state.sessions or any(s["parent"] == session["id"] for s in state.sessions.values())
    return ("independent",) if related else ()
