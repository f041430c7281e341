"""The portable state of one root session."""

from operator import itemgetter

from statecert.models.replay.paths import map_paths, project
from statecert.models.step import Json

_by_id = itemgetter("id")


def extract(content: Json, root: str) -> Json | None:
    """Returns what belongs to a root, in capture order, with its sessions as they are. None if it is absent."""
    sessions = content["sessions"]
    top = [session for session in sessions if session["id"] == root and session["parentId"] is None]
    if not top:
        return None
    members = {root}
    while joining := {session["id"] for session in sessions if session["parentId"] in members} - members:
        members |= joining
    descendants = [session for session in sessions if session["id"] in members and session["id"] != root]
    workflows = [workflow for workflow in content["workflows"] if workflow["sourceSessionId"] in members]
    linked = {issue for workflow in workflows for issue in workflow["issueIds"]}
    return {
        "schemaVersion": 1,
        "rootSessionId": root,
        "sessions": top + sorted(descendants, key=_by_id),
        "workflows": sorted(workflows, key=_by_id),
        "issues": sorted((issue for issue in content["issues"] if issue["id"] in linked), key=_by_id),
    }


def capture(content: Json, root: str, anchor: str) -> Json | None:
    state = extract(content, root)
    if state is not None:
        state["sessions"] = [map_paths(session, project, anchor) for session in state["sessions"]]
        for session in state["sessions"]:
            del session["userId"]
    return state
