"""The faults that one state can have. Each maps a refusal reason to the rule that demands it, and to what is wrong."""

import re
from collections.abc import Iterator

from statecert.models.replay.documents import fields, fingerprint, has_repeats, ids_of, trim
from statecert.models.replay.paths import is_path_key
from statecert.models.step import Json

Faults = dict[str, tuple[str, str]]

# Most states have none of these, and searching their JSON is far quicker than walking it.
_SUSPECT = re.compile(rb'"(/|file://|workspaceId")')


def own_faults(state: Json) -> Iterator[tuple[str, str, str]]:
    """Returns the faults that depend on no registration: each one's reason, its rule, and what is wrong."""
    if flaw := _flaw_in_graph(state):
        yield "state_invalid", "validates-first", flaw
    elif flaw := unrestorable(state["sessions"]):
        yield "state_invalid", "restores-all-valid", flaw
    if flaw := _unportable(state):
        yield "not_portable", "profile-enforced", flaw


def _flaw_in_graph(state: Json) -> str:
    sessions, root = state["sessions"], state["rootSessionId"]
    if state["schemaVersion"] != 1:
        return "schemaVersion is not 1"
    if root not in ids_of(sessions):
        return "rootSessionId names no session"
    for index, session in enumerate(sessions):
        if (session["parentId"] is None) != (session["id"] == root):
            return f"sessions[{index}] {'is the root, and has a' if session['id'] == root else 'has no'} parentId"
    return broken_link(sessions)


def broken_link(sessions: list[Json]) -> str:
    """Describes a session that is not whole, or that names a missing parent or turn. Empty if there is none."""
    ids = ids_of(sessions)
    if has_repeats(ids):
        return "two sessions have one id"
    parents = {None, *ids}
    for index, session in enumerate(sessions):
        if flaw := _flaw_in_session(session) if session["parentId"] in parents else "a parentId that names no session":
            return f"sessions[{index}] has {flaw}"
    return ""


def _flaw_in_session(session: Json) -> str:
    turns = ids_of(session["turns"])
    if "activeTurnId" in session:
        return "an activeTurnId"
    if has_repeats(turns):
        return "two turns with one id"
    names = {
        "id": [session["id"]],
        "agentTargetId": [session["agentTargetId"]],
        "turn id": turns,
        "message id": ids_of(session["messages"]),
    }
    for field, values in names.items():
        if not all(map(trim, values)):
            return f"a blank {field}"
    is_linked = {message["turnId"] for message in session["messages"]} <= {None, *turns}
    return "" if is_linked else "a message whose turnId names no turn"


def unrestorable(sessions: list[Json]) -> str:
    """Describes a parent cycle or a repeated message id, which core does not look for. Empty if there is neither."""
    parents = {session["id"]: session["parentId"] for session in sessions}
    ancestors = set(parents)
    for _ in parents:
        ancestors = {parents[session] for session in ancestors} & parents.keys()
    if ancestors:
        return "the parentIds form a cycle"
    repeats = any(has_repeats(ids_of(session["messages"])) for session in sessions)
    return "two messages of a session have one id" if repeats else ""


def repeats_a_call(session: Json) -> bool:
    """Tells whether two messages of one turn share a `callId`. A backend that indexes calls by it may refuse them."""
    calls = [(message["turnId"], message["payload"].get("callId")) for message in session["messages"]]
    return has_repeats([call for call in calls if isinstance(call[1], str)])


def is_portable(state: Json) -> bool:
    return not _unportable(state)


def _unportable(state: Json) -> str:
    if not _SUSPECT.search(fingerprint(state)):
        return ""
    free_form = [
        part
        for session in state["sessions"]
        for part in (session["settings"], {"cwd": session["cwd"]}, *(m["payload"] for m in session["messages"]))
    ]
    for key, value, _ in fields({"": free_form}):
        if key == "workspaceId" or is_absolute(key, value):
            return "a session holds a workspaceId" if key == "workspaceId" else f"{key} is an absolute path"
    return ""


def is_absolute(key: str, value: object) -> bool:
    return isinstance(value, str) and value.startswith(("/", "file://")) and (is_path_key(key) or key.lower() == "cwd")


def fits_profile(state: Json, profile: Json) -> bool:
    uses_issues = state["issues"] or any(workflow["issueIds"] for workflow in state["workflows"])
    return bool((profile["workflows"] or not state["workflows"]) and (profile["issues"] or not uses_issues))
