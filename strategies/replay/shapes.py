"""The plainest document of each shape, and the steps that send them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec import to_builtins

from statecert.models.replay.documents import SECTIONS
from statecert.models.replay.paths import TOKEN, stored
from statecert.models.step import Json
from statecert.models.trace import Step

T = TypeVar("T")

ANCHOR = "/replay/here"
USER = "user-1"
WORKSPACE = "space-1"

STATUSES = ("pending_review", "in_progress", "accepted", "rejected", "completed", "failed", "canceled")
"""Of a workflow. The schema and the model take any text, which stored traces may hold."""

DUMP = Step("dump")


def copied(document: T) -> T:
    copy: T = to_builtins(document)
    return copy


def turn(name: str) -> Json:
    return {"id": name, "outcome": "completed"}


def message(name: str, turn_id: str | None, payload: Json, kind: str = "text") -> Json:
    return {"id": name, "turnId": turn_id, "kind": kind, "payload": payload}


def session(name: str, parent: str | None = None, **fields: Any) -> Json:
    plain = {"agentTargetId": "A", "cwd": TOKEN, "title": "", "settings": {}, "turns": [], "messages": []}
    return {"id": name, "parentId": parent, **plain, **fields}


def workflow(name: str, source: str, *issue_ids: str) -> Json:
    return {"id": name, "sourceSessionId": source, "status": "in_progress", "issueIds": list(issue_ids)}


def issue(name: str, title: str = "") -> Json:
    return {"id": name, "title": title}


def state(*sessions: Json, **fields: Any) -> Json:
    """Returns a state whose root is the first session."""
    plain = {"sessions": list(sessions), "workflows": [], "issues": []}
    return {"schemaVersion": 1, "rootSessionId": sessions[0]["id"], **plain, **fields}


def cassette(name: str, initial: Json | None, expected: Json) -> Json:
    mode = "create" if initial is None else "continue"
    root = expected["rootSessionId"]
    return {"id": name, "rootSessionId": root, "mode": mode, "initial": initial, "expected": expected}


def continuing(name: str, recorded: Json) -> Json:
    """Returns a cassette whose replay changes nothing."""
    return cassette(name, copied(recorded), recorded)


def profile(workflows: bool = True, issues: bool = True) -> Json:
    return {"agent": True, "workflows": workflows, "issues": issues}


def registration(recorded: Json, **fields: Any) -> Json:
    identity = {"cassetteId": recorded["id"], "rootSessionId": recorded["rootSessionId"]}
    return {**identity, "workspaceId": WORKSPACE, "userId": USER, "profile": profile(), "rewrites": {}, **fields}


@dataclass
class Draft:
    """A batch that can still be edited."""

    cassettes: dict[str, Json]
    """By the id to put each one under."""
    registrations: list[Json]
    anchor: str = ANCHOR

    @classmethod
    def of(cls, *cassettes: Json) -> "Draft":
        return cls({recorded["id"]: recorded for recorded in cassettes}, list(map(registration, cassettes)))

    def copy(self) -> "Draft":
        return Draft(copied(self.cassettes), copied(self.registrations), self.anchor)

    def everywhere(self, **fields: Any) -> "Draft":
        """Returns the same cassettes, with these fields in every registration."""
        return Draft(self.cassettes, [one | copied(fields) for one in self.registrations], self.anchor)

    def reversed(self) -> "Draft":
        return Draft(self.cassettes, self.registrations[::-1], self.anchor)

    def puts(self) -> Iterator[Step]:
        return (Step("put_cassette", {"cassetteId": name, "cassette": one}) for name, one in self.cassettes.items())

    def prepare(self, **options: Any) -> Step:
        return Step("prepare", {"registrations": self.registrations, "anchor": self.anchor, **options})


def put_state(states: list[Json], workspace: str = WORKSPACE, anchor: str = ANCHOR, user: str = USER) -> Step:
    """Returns the step that gives a workspace these portable states. Of two items with one id, the later wins."""
    content = {
        section: list({item["id"]: item for one in states for item in one[section]}.values()) for section in SECTIONS
    }
    content["sessions"] = [stored(one, anchor, user) for one in content["sessions"]]
    return Step("put_state", {"workspaceId": workspace, **content})


def verify(cassette_id: str, workspace: str = WORKSPACE) -> Step:
    return Step("verify", {"workspaceId": workspace, "cassetteId": cassette_id})


def capture(root: str, workspace: str = WORKSPACE) -> Step:
    return Step("capture", {"workspaceId": workspace, "rootSessionId": root})
