"""The faults that one state can have. Each maps a refusal reason to the rule that demands it."""

import re

from statecert.models.replay.documents import fields, fingerprint, has_repeats, ids_of, trim
from statecert.models.replay.paths import is_path_key
from statecert.models.step import Json

Faults = dict[str, str]

# Most states have none of these, and searching their JSON is far quicker than walking it.
_SUSPECT = re.compile(rb'"(/|file://|workspaceId")')


def own_faults(state: Json) -> Faults:
    """The faults that depend on no registration."""
    faults = {}
    if state["schemaVersion"] != 1 or not is_graph(state):
        faults["state_invalid"] = "validates-first"
    elif is_unrestorable(state["sessions"]):
        faults["state_invalid"] = "restores-all-valid"
    if not is_portable(state):
        faults["not_portable"] = "profile-enforced"
    return faults


def is_graph(state: Json) -> bool:
    sessions = state["sessions"]
    return (
        state["rootSessionId"] in ids_of(sessions)
        and are_linked(sessions)
        and all((session["parentId"] is None) == (session["id"] == state["rootSessionId"]) for session in sessions)
    )


def are_linked(sessions: list[Json]) -> bool:
    """Whether the sessions are whole, and every parent and turn that they name is there."""
    ids = ids_of(sessions)
    parents = {None, *ids}
    return not has_repeats(ids) and all(_is_whole(session) and session["parentId"] in parents for session in sessions)


def _is_whole(session: Json) -> bool:
    turns = ids_of(session["turns"])
    names = [session["id"], session["agentTargetId"], *turns, *ids_of(session["messages"])]
    if "activeTurnId" in session or has_repeats(turns) or not all(map(trim, names)):
        return False
    return {message["turnId"] for message in session["messages"]} <= {None, *turns}


def is_unrestorable(sessions: list[Json]) -> bool:
    """Whether there is a parent cycle or a repeated message id, which core does not look for."""
    parents = {session["id"]: session["parentId"] for session in sessions}
    ancestors = set(parents)
    for _ in parents:
        ancestors = {parents[session] for session in ancestors} & parents.keys()
    return bool(ancestors) or any(has_repeats(ids_of(session["messages"])) for session in sessions)


def repeats_a_call(session: Json) -> bool:
    """Whether two messages of one turn have the same `callId`. A backend that indexes calls by it may refuse them."""
    calls = [(message["turnId"], message["payload"].get("callId")) for message in session["messages"]]
    return has_repeats([call for call in calls if isinstance(call[1], str)])


def is_portable(state: Json) -> bool:
    if not _SUSPECT.search(fingerprint(state)):
        return True
    free_form = [
        part
        for session in state["sessions"]
        for part in (session["settings"], {"cwd": session["cwd"]}, *(m["payload"] for m in session["messages"]))
    ]
    return not any(key == "workspaceId" or is_absolute(key, value) for key, value, _ in fields({"": free_form}))


def is_absolute(key: str, value: object) -> bool:
    return isinstance(value, str) and value.startswith(("/", "file://")) and (is_path_key(key) or key.lower() == "cwd")


def fits_profile(state: Json, profile: Json) -> bool:
    uses_issues = state["issues"] or any(workflow["issueIds"] for workflow in state["workflows"])
    return bool((profile["workflows"] or not state["workflows"]) and (profile["issues"] or not uses_issues))
