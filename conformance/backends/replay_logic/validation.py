"""Whether a cassette, or a captured state, may be used."""

from typing import Any

from statecert.backends.replay_logic.basics import RefusedError, trimmed
from statecert.protocol.backend import Json


class Validation:
    def check_cassette(self, cassette: Json, registration: Json) -> None:
        if cassette["initial"] is not None:
            self.check_state(cassette["initial"], registration["profile"])
        self.check_state(cassette["expected"], registration["profile"])
        self.check_manifest(cassette, registration)

    def check_manifest(self, cassette: Json, registration: Json) -> None:
        root = registration["rootSessionId"]
        if cassette["id"] != registration["cassetteId"] or cassette["rootSessionId"] != root:
            raise RefusedError("manifest_mismatch", "the cassette is not the one registered")
        if cassette["mode"] == "continue":
            if cassette["initial"] is None:
                raise RefusedError("initial_missing", "there is no state to continue from")
            if cassette["initial"]["rootSessionId"] != root:
                raise RefusedError("manifest_mismatch", "the initial state has another root")

    def check_state(self, state: Json, profile: Json) -> None:
        _require(state["schemaVersion"] == 1, "the schema version is not 1")
        self.check_graph(state)
        self.check_portable(state)
        self.check_profile(state, profile)

    def check_graph(self, state: Json) -> None:
        parents = {session["id"]: session["parentId"] for session in state["sessions"]}
        _require(len(parents) == len(state["sessions"]), "a session id is repeated")
        roots = [session for session, parent in parents.items() if parent is None]
        _require(roots == [state["rootSessionId"]], "the root is not the one parentless session")
        for session in state["sessions"]:
            self.check_session(session)
            self.check_ancestry(session["id"], parents)

    def check_ancestry(self, session_id: str, parents: dict[str, str | None]) -> None:
        seen = {session_id}
        parent = parents[session_id]
        while parent is not None:
            _require(parent in parents, "a parent session is missing")
            _require(parent not in seen, "the parents form a cycle")
            seen.add(parent)
            parent = parents[parent]

    def check_session(self, session: Json) -> None:
        _require(bool(trimmed(session["id"])), "a session id is blank")
        _require(bool(trimmed(session["agentTargetId"])), "an agent target is blank")
        _require("activeTurnId" not in session, "a turn is still running")
        self.check_ids(session["turns"], "turn")
        self.check_ids(session["messages"], "message")
        turns = {None, *(turn["id"] for turn in session["turns"])}
        for message in session["messages"]:
            _require(message["turnId"] in turns, "a message names a missing turn")

    def check_ids(self, items: list[Json], noun: str) -> None:
        ids = {trimmed(item["id"]) for item in items}
        _require("" not in ids, f"a {noun} id is blank")
        _require(len(ids) == len(items), f"a {noun} id is repeated")

    def check_portable(self, value: Any, key: str = "") -> None:
        if isinstance(value, str):
            if value.startswith(("/", "file://")) and self.holds_paths(key):
                raise RefusedError("not_portable", f"{key} is an absolute path")
        elif isinstance(value, dict):
            if "workspaceId" in value:
                raise RefusedError("not_portable", "the state names a workspace")
            for child_key, child in value.items():
                self.check_portable(child, child_key)
        elif isinstance(value, list):
            for item in value:
                self.check_portable(item, key)

    def holds_paths(self, key: str) -> bool:
        return key.lower() == "cwd" or "path" in key.lower()

    def check_profile(self, state: Json, profile: Json) -> None:
        if state["workflows"] and not profile["workflows"]:
            raise RefusedError("outside_profile", "the profile has no workflows")
        links_issues = any(workflow["issueIds"] for workflow in state["workflows"])
        if (state["issues"] or links_issues) and not profile["issues"]:
            raise RefusedError("outside_profile", "the profile has no issues")


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise RefusedError("state_invalid", otherwise)
