"""The part of a workspace that belongs to one root session."""

from statecert.backends.replay_logic.basics import RefusedError
from statecert.protocol.backend import Json


class Capturing:
    def state(self, workspace: Json, root_id: str) -> Json:
        """Returns the root's state, still with this machine's paths."""
        sessions = self.sessions(workspace["sessions"], root_id)
        members = {session["id"] for session in sessions}
        workflows = [w for w in workspace["workflows"] if w["sourceSessionId"] in members]
        linked = {issue_id for workflow in workflows for issue_id in workflow["issueIds"]}
        return {
            "schemaVersion": 1,
            "rootSessionId": root_id,
            "sessions": [self.without_owner(session) for session in sessions],
            "workflows": self.in_order(workflows),
            "issues": self.in_order([i for i in workspace["issues"] if i["id"] in linked]),
        }

    def sessions(self, stored: list[Json], root_id: str) -> list[Json]:
        family = [s for s in stored if s["id"] == root_id and s["parentId"] is None]
        if not family:
            raise RefusedError("capture_failed", "the root session is not stored")
        for parent in family:
            family.extend(child for child in stored if child["parentId"] == parent["id"])
        return [family[0], *self.in_order(family[1:])]

    def in_order(self, items: list[Json]) -> list[Json]:
        return sorted(items, key=lambda item: item["id"])

    def without_owner(self, session: Json) -> Json:
        return {key: value for key, value in session.items() if key != "userId"}
