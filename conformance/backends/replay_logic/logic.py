"""Prepare, capture and verify, with storage left to the caller."""

from collections.abc import Callable
from dataclasses import dataclass, field

from statecert.backends.contents import copied
from statecert.backends.replay_logic.basics import RefusedError, trimmed
from statecert.backends.replay_logic.capturing import Capturing
from statecert.backends.replay_logic.comparison import Comparison
from statecert.backends.replay_logic.merging import Merging
from statecert.backends.replay_logic.paths import Paths
from statecert.backends.replay_logic.registrations import Registrations
from statecert.backends.replay_logic.rewriting import Rewriting
from statecert.backends.replay_logic.validation import Validation
from statecert.protocol.backend import Json

ReadCassette = Callable[[str], Json | None]


@dataclass(frozen=True)
class Plan:
    """Everything that a valid batch writes. It is all JSON, and shares nothing with the input."""

    workspace_id: str
    graphs: list[list[Json]]
    """For each root its stored sessions, with owners and resolved paths, parents first."""
    workflows: list[Json]
    issues: list[Json]
    runtime: Json
    """Opaque to the backend, which keeps it with the workspace and hands it to `verify`."""


@dataclass(frozen=True)
class ReplayLogic:
    registrations: Registrations = field(default_factory=Registrations)
    validation: Validation = field(default_factory=Validation)
    rewriting: Rewriting = field(default_factory=Rewriting)
    paths: Paths = field(default_factory=Paths)
    merging: Merging = field(default_factory=Merging)
    capturing: Capturing = field(default_factory=Capturing)
    comparison: type[Comparison] = Comparison

    def plan(self, registrations: list[Json], anchor: str, read: ReadCassette) -> Plan:
        """Checks a batch that is not empty, or raises RefusedError.

        Whether the workspace exists is the backend's to check, inside its own transaction.
        """
        batch = self.registrations.checked(registrations)
        anchor = self.paths.checked_anchor(anchor)
        cassettes = [self.loaded(registration, read) for registration in batch]
        for cassette in cassettes:
            self.check_stays_inside(cassette["expected"], anchor)
        initials = self.initial_states(cassettes)
        first = batch[0]
        return Plan(
            workspace_id=first["workspaceId"],
            graphs=[
                [self.stored(session, anchor, first["userId"]) for session in graph]
                for graph in self.merging.graphs(initials)
            ],
            workflows=self.merging.united(initials, "workflows"),
            issues=self.merging.united(initials, "issues"),
            runtime={
                "profile": dict(first["profile"]),
                "expected": {
                    registration["cassetteId"]: cassette["expected"]
                    for registration, cassette in zip(batch, cassettes, strict=True)
                },
            },
        )

    def loaded(self, registration: Json, read: ReadCassette) -> Json:
        cassette = read(registration["cassetteId"])
        if cassette is None:
            raise RefusedError("unknown_cassette", "no cassette has that id")
        self.validation.check_cassette(cassette, registration)
        return self.rewritten(cassette, registration["rewrites"])

    def rewritten(self, cassette: Json, rewrites: dict[str, str]) -> Json:
        copy: Json = self.rewriting.applied(cassette, rewrites) if rewrites else copied(cassette)
        return copy

    def check_stays_inside(self, state: Json, anchor: str) -> None:
        for session in state["sessions"]:
            self.paths.resolved_session(session, anchor)

    def initial_states(self, cassettes: list[Json]) -> list[Json]:
        return [cassette["initial"] for cassette in cassettes if cassette["mode"] == "continue"]

    def stored(self, session: Json, anchor: str, user_id: str) -> Json:
        return {**self.paths.resolved_session(session, anchor), "userId": user_id}

    def capture(self, workspace: Json | None, root_id: str) -> Json:
        """Returns the reply to `replay/capture`. `workspace` has the shape that `replay/dump` gives it."""
        try:
            state = self.portable_state(workspace, root_id)
        except RefusedError as refusal:
            return refusal.reply
        return {"outcome": "captured", "state": state}

    def verify(self, workspace: Json | None, runtime: Json | None, cassette_id: str) -> Json:
        """Returns the reply to `replay/verify`. Both documents are None if the workspace is absent."""
        expected = None if runtime is None else runtime["expected"].get(trimmed(cassette_id))
        if runtime is None or expected is None:
            return RefusedError("unknown_cassette", "that cassette was not prepared here").reply
        try:
            actual = self.portable_state(workspace, expected["rootSessionId"])
            self.validation.check_state(actual, runtime["profile"])
        except RefusedError as refusal:
            return RefusedError("capture_failed", str(refusal)).reply
        path = self.comparison(expected, actual).first_difference()
        return {"outcome": "matched"} if path is None else {"outcome": "mismatched", "path": path}

    def portable_state(self, workspace: Json | None, root_id: str) -> Json:
        if workspace is None:
            raise RefusedError("capture_failed", "the workspace does not exist")
        state = self.capturing.state(workspace, root_id)
        root_cwd = state["sessions"][0]["cwd"]
        sessions = [self.paths.portable_session(session, root_cwd) for session in state["sessions"]]
        return {**state, "sessions": sessions}
