"""When a new fork is refused, and what it looks like if it is not."""

import unicodedata

from statecert.models.fork.state import Forks, Identity
from statecert.models.step import Json

ACCESS_LEVELS = ("read_only", "workspace_write", "full")

RULE_OF_REASON = {"revision_conflict": "revision-checked", "history_unavailable": "copies-prefix"}


def identity_of(params: Json) -> Identity:
    return params["source"], params["expectedRevision"], params["turn"]


def cut(history: list[Json], turn: str | None) -> list[Json] | None:
    """Returns the history up to the turn's last event, or None if the turn is absent or a turn is unfinished there."""
    length = len(history)
    if turn is not None:
        while length and history[length - 1]["turn"] != turn:
            length -= 1
        if not length:
            return None
    events = history[:length]
    finished = {event["turn"]: event["end"] for event in events}
    return events if all(finished.values()) else None


def is_invalid(text: str) -> bool:
    return not text.strip(" ") or (not text.isprintable() and any(unicodedata.category(c) == "Cc" for c in text))


def invalid_metadata(params: Json) -> str:
    """Says which text is invalid, and why. Returns an empty string if none is."""
    for index, text in enumerate([params["title"], *params["labels"]]):
        if is_invalid(text):
            name = f"labels[{index - 1}]" if index else "the title"
            return f"{name} {'holds a control character' if text.strip(' ') else 'is blank'}"
    return ""


def refusal_reasons(state: Forks, params: Json) -> dict[str, str]:
    """Returns every reason that is true of a new fork, with its rule."""
    source = state.sessions.get(params["source"])
    reasons = []
    if invalid_metadata(params):
        reasons.append("metadata_invalid")
    if state.host["closing"]:
        reasons.append("closed")
    if params.get("cancelled"):
        reasons.append("cancelled")
    if source is None:
        reasons.append("session_unavailable")
    else:
        if source["workspace"] in state.host["lostWorkspaces"]:
            reasons.append("workspace_unavailable")
        if source["managed"]:
            reasons.append("managed_session")
        if source["busy"]:
            reasons.append("busy")
        if source["revision"] != params["expectedRevision"]:
            reasons.append("revision_conflict")
        if cut(source["history"], params["turn"]) is None:
            reasons.append("history_unavailable")
    return {reason: RULE_OF_REASON.get(reason, "preconditions") for reason in reasons}


def guard_reasons(state: Forks, params: Json) -> tuple[str, ...]:
    """Returns the reasons for which Maka turns a call away before it reads any receipt."""
    # A host that stops cancels all of its work.
    return ("closed", "cancelled") if state.host["closing"] else ("cancelled",) if params.get("cancelled") else ()


def new_fork(state: Forks, params: Json, session_id: str, revision: int | None) -> Json:
    source, host = state.sessions[params["source"]], state.host
    offered = set(host["tools"])
    return {
        "id": session_id,
        "revision": revision,
        "parent": params["source"],
        "title": params["title"],
        "labels": params["labels"],
        "workspace": source["workspace"],
        "access": min(source["access"], host["access"], key=ACCESS_LEVELS.index),
        "requestPermissions": source["requestPermissions"] and host["requestPermissions"],
        "tools": None if source["tools"] is None else [name for name in source["tools"] if name in offered],
        "managed": False,
        "busy": False,
        "history": cut(source["history"], params["turn"]),
    }
