"""Which fork calls may be sent, and what their symbols stand for.

`{"$fork": operation}` is the id of the session that the operation made. `{"$revision": which}` is a revision of the
source: `current`, `earlier` (before its last append), `next`, `below`, `receipt` (the one in the operation's
receipt, if it has one, else the current one), or `far` (that, plus 2^32).
"""

from typing import Any

from statecert.models.fork.forking import is_invalid
from statecert.models.fork.state import UNSEEN, Forks
from statecert.models.step import Call, Json

MAX_LABELS = 32
MAX_METADATA_BYTES = 128
MAX_REVISION = 2**53 - 1

# White space to some languages' trim and not to Python's.
_DISPUTED_SPACE = dict.fromkeys(map(ord, "\ufeff\u180e\u200b"))


def resolve(state: Forks, method: str, args: Json) -> Json | None:
    if method == "sessions":
        return args
    if method == "fork":
        return _fork(state, args)
    if method == "receipt":
        return args if args["reference"]["scope"] and args["reference"]["method"] else None
    if method == "configure":
        host = args["host"]
        return None if state.hold or not _are_names(host["tools"]) or not _are_names(host["lostWorkspaces"]) else args
    session_id = _session_id(state, args["id"])
    if not session_id:
        return None
    if method == "create":
        allowed = _may_create(state, session_id, args)
    elif method == "delete":
        allowed = True
    elif session_id not in state.sessions:
        allowed = False
    else:
        allowed = not state.hold if method == "mark" else _may_append(state.sessions[session_id], args["events"])
    return {**args, "id": session_id} if allowed else None


def may_overlap(first: Call, second: Call) -> bool:
    methods = {first.method, second.method}
    if methods & {"configure", "mark", "create"}:
        return False
    if "append" not in methods or first.params.get("id") != second.params.get("id"):
        return True
    if methods != {"append"}:
        return False
    return not {event["turn"] for event in first.params["events"]} & {e["turn"] for e in second.params["events"]}


def is_sendable_metadata(text: str) -> bool:
    only_space = not text.translate(_DISPUTED_SPACE).strip()
    return len(text.encode()) <= MAX_METADATA_BYTES and not (only_space and text.strip(" "))


def _has_sendable_metadata(args: Json) -> bool:
    labels = args["labels"]
    return len(set(labels)) == len(labels) <= MAX_LABELS and all(map(is_sendable_metadata, [args["title"], *labels]))


def _are_names(names: list[str]) -> bool:
    return "" not in names and len(set(names)) == len(names)


def _may_create(state: Forks, session_id: str, args: Json) -> bool:
    # A lost fork has an id that the harness does not know, and so could be this one.
    if session_id in state.earlier or any(known.startswith(UNSEEN) for known in state.sessions):
        return False
    valid = _has_sendable_metadata(args) and not any(map(is_invalid, [args["title"], *args["labels"]]))
    return valid and bool(args["workspace"]) and _are_names(args["tools"] or [])


def _may_append(session: Json, events: list[Json]) -> bool:
    ended = {event["turn"] for event in session["history"] if event["end"]}
    for event in events:
        if not event["turn"] or event["turn"] in ended:
            return False
        if event["end"]:
            ended.add(event["turn"])
    return bool(events)


def _session_id(state: Forks, name: Any) -> str | None:
    if isinstance(name, str):
        return name
    operation = name.get("$fork")
    found = next((session_id for session_id, made_by in state.operations.items() if made_by == operation), None)
    return None if found is None or found.startswith(UNSEEN) else found


def _fork(state: Forks, args: Json) -> Json | None:
    reference = args["reference"]
    if not reference["id"] or (reference["scope"], reference["method"]) != ("local", "fork"):
        return None
    source = _session_id(state, args["source"])
    if not source or args["turn"] == "" or not _has_sendable_metadata(args):
        return None
    session = state.sessions.get(source)
    current = session["revision"] if session else state.earlier.get(source) or 1
    if current is None:
        return None
    revision = args["expectedRevision"]
    if isinstance(revision, dict):
        receipt = state.receipts.get(reference["id"])
        used = receipt.identity[1] if receipt else current
        revision = {
            "current": current,
            "earlier": state.earlier.get(source),
            "next": current + 1 if current < MAX_REVISION else None,
            "below": current - 1 if current > 1 else None,
            "receipt": used,
            "far": used + 2**32 if used + 2**32 <= MAX_REVISION else None,
        }.get(revision["$revision"])
    return None if revision is None else {**args, "source": source, "expectedRevision": revision}
