"""The initial states of a batch become the content of one workspace."""

import json

from statecert.backends.replay_logic.basics import RefusedError
from statecert.protocol.backend import Json


class Merging:
    def graphs(self, states: list[Json]) -> list[list[Json]]:
        """Returns the sessions of each distinct root, parents before their children."""
        self.united(states, "sessions")
        by_root: dict[str, list[Json]] = {}
        for state in states:
            known = by_root.setdefault(state["rootSessionId"], state["sessions"])
            self.check_same_members(known, state["sessions"])
        return [self.parents_first(by_root[root]) for root in sorted(by_root)]

    def united(self, states: list[Json], section: str) -> list[Json]:
        by_id: dict[str, Json] = {}
        for state in states:
            for item in state[section]:
                if not self.equal(by_id.setdefault(item["id"], item), item):
                    raise RefusedError("merge_conflict", f"{section} differ at {item['id']}")
        return list(by_id.values())

    def equal(self, first: Json, second: Json) -> bool:
        # Compared as text, because to Python 1 equals True.
        return first is second or _canonical(first) == _canonical(second)

    def check_same_members(self, first: list[Json], second: list[Json]) -> None:
        if {session["id"] for session in first} != {session["id"] for session in second}:
            raise RefusedError("merge_conflict", "one root has two different sets of sessions")

    def parents_first(self, sessions: list[Json]) -> list[Json]:
        ordered = [session for session in sessions if session["parentId"] is None]
        for parent in ordered:
            ordered.extend(child for child in sessions if child["parentId"] == parent["id"])
        return ordered


def _canonical(document: Json) -> str:
    return json.dumps(document, sort_keys=True)
