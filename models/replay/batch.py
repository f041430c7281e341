"""What a prepare must do with a batch."""

from msgspec import Struct

from statecert.models.replay.documents import has_repeats, ids_of, messages, trim
from statecert.models.replay.merge import Merged, is_closed, merge
from statecert.models.replay.paths import cleaned, escapes, stored
from statecert.models.replay.rewrites import rewrite_table, rewritten
from statecert.models.replay.state import Expectation, LastCall, Replays, Workspace
from statecert.models.replay.validation import fits_profile, repeats_a_call
from statecert.models.step import Json

_IDS = ("cassetteId", "rootSessionId", "workspaceId", "userId")


class Entry(Struct, frozen=True):
    """A registration, with its ids trimmed, and the cassette that it names."""

    registration: Json
    cassette: Json
    table: dict[str, str]
    restored: Json | None
    """The rewritten initial state, if the cassette continues from one."""


class Batch:
    """The judgement of a batch that is not empty."""

    def __init__(self, state: Replays, params: Json) -> None:
        self.faults: dict[str, str] = {}
        """Each refusal reason that is true, with its rule."""
        self.flaws: list[str] = []
        self.tolerated: set[str] = set()
        """Further reasons that are true under a fair reading."""
        self.is_disputed = False
        """Whether it has a flaw that the contract neither refuses nor promises to accept."""

        self._state = state
        self._anchor: str = params["anchor"]
        self._registrations = [given | {key: trim(given[key]) for key in _IDS} for given in params["registrations"]]
        self.is_padded = self._registrations != params["registrations"]
        self.workspace_id: str = self._registrations[0]["workspaceId"]
        self._check_registrations()
        self._entries = self._load()
        self._merged: Merged = merge([entry.restored for entry in self._entries if entry.restored])
        self._check_merge()
        self._check_paths()
        if any(registration["workspaceId"] in state.workspaces for registration in self._registrations):
            self._fault("workspace_exists", "fresh-workspace")

    def _fault(self, reason: str, rule: str, flaw: str = "") -> None:
        """Returns a fault. `flaw` says what is wrong, where the reason leaves that open."""
        if reason not in self.faults:
            self.faults[reason] = rule
            self.flaws += [flaw] * bool(flaw)

    def _dispute(self, reason: str) -> None:
        self.tolerated.add(reason)
        self.is_disputed = True

    def _check_registrations(self) -> None:
        first = self._registrations[0]
        for registration in self._registrations:
            if blank := [key for key in _IDS if not registration[key]]:
                self._fault("registration_invalid", "one-target", f"a registration's {blank[0]} is blank")
            if not registration["profile"]["agent"]:
                self._fault("registration_invalid", "profile-enforced", "profile.agent is false")
                self.tolerated.add("outside_profile")
            if not all(trim(side) for pair in registration["rewrites"].items() for side in pair):
                self._fault("registration_invalid", "rewrites", "a rewrite has a blank side")
            if unlike := [key for key in ("workspaceId", "userId", "profile") if registration[key] != first[key]]:
                self._fault("target_mismatch", "one-target", f"the registrations differ in {unlike[0]}")

    def _load(self) -> list[Entry]:
        entries: dict[str, Entry] = {}
        if has_repeats([registration["cassetteId"] for registration in self._registrations]):
            self._fault("duplicate_cassette", "one-target")
            self.tolerated.add("merge_conflict")
        for registration in self._registrations:
            cassette_id = registration["cassetteId"]
            recording = self._state.recordings.get(cassette_id)
            if recording is None:
                self._fault("unknown_cassette", "validates-first" if cassette_id else "one-target")
                continue
            for reason, (rule, flaw) in recording.faults.items():
                self._fault(reason, rule, f"cassette {cassette_id}: {flaw}")
            cassette, table = recording.cassette, rewrite_table(registration)
            self._check_cassette(cassette, registration)
            continues = cassette["mode"] == "continue" and cassette["initial"]
            restored = rewritten(cassette["initial"], table) if continues else None
            entries.setdefault(cassette_id, Entry(registration, cassette, table, restored))
        return list(entries.values())

    def _check_cassette(self, cassette: Json, registration: Json) -> None:
        root, initial, expected = registration["rootSessionId"], cassette["initial"], cassette["expected"]
        states = [expected, initial] if initial else [expected]
        if not all(fits_profile(state, other["profile"]) for state in states for other in self._registrations):
            self._fault("outside_profile", "profile-enforced")
        continues = cassette["mode"] == "continue"
        if continues and initial is None:
            self._fault("initial_missing", "validates-first")
        roots = [cassette["rootSessionId"], initial["rootSessionId"] if continues and initial else root]
        if cassette["id"] != registration["cassetteId"] or roots != [root, root]:
            field = "id" if cassette["id"] != registration["cassetteId"] else "rootSessionId"
            self._fault("manifest_mismatch", "one-target", f"the cassette's {field} is not the registration's")
        if continues and initial and any(map(repeats_a_call, initial["sessions"])):
            self.tolerated.add("state_invalid")
        if any(state["rootSessionId"] != root for state in states):
            self._dispute("manifest_mismatch")
        if not is_closed(expected) or (initial and not continues and not is_closed(initial)):
            self._dispute("state_invalid")

    def _check_merge(self) -> None:
        if self._merged.is_disputed and self._merged.conflict == "merge-order-free":
            self._dispute("merge_conflict")
        elif self._merged.conflict:
            self._fault("merge_conflict", self._merged.conflict)
        if self.shares_sessions:
            self.tolerated.add("merge_conflict")
        if not is_closed(self._merged.content):
            self._dispute("state_invalid")

    def _check_paths(self) -> None:
        if not self._anchor.startswith("/"):
            self._fault("anchor_invalid", "portable-paths", "the anchor is not an absolute path")
        for entry in self._entries:
            climbing = self._state.recordings[entry.registration["cassetteId"]].climbing
            sides = {side for side, paths in climbing.items() if any(escapes(path, self._anchor) for path in paths)}
            if "expected" in sides or (sides and entry.restored):
                self._fault("path_escapes", "portable-paths")
            elif sides:
                self._dispute("path_escapes")

    @property
    def shares_sessions(self) -> bool:
        claimed: list[str] = []
        for entry in self._entries:
            restored = ids_of(entry.restored["sessions"]) if entry.restored else []
            claimed += {entry.cassette["rootSessionId"], *restored}
        return has_repeats(claimed)

    @property
    def has_turnless_message(self) -> bool:
        return any(message["turnId"] is None for message in messages(self._merged.content["sessions"]))

    def workspace(self) -> Workspace:
        """Returns what a batch without faults makes."""
        first, anchor, content = self._registrations[0], cleaned(self._anchor), self._merged.content
        sessions = [stored(session, anchor, first["userId"]) for session in content["sessions"]]
        expectations = {}
        for entry in self._entries:
            recorded = entry.cassette["expected"]
            expected = rewritten(recorded, entry.table)
            expectations[entry.cassette["id"]] = Expectation(recorded["rootSessionId"], expected, expected != recorded)
        return Workspace(content | {"sessions": sessions}, anchor, first["userId"], first["profile"], expectations)

    def success(self) -> LastCall:
        """Returns what a dump proves once a batch without faults has been prepared."""
        restores = bool(self._merged.content["sessions"])
        arose = {
            "restores-initial": restores,
            "owner-bound": restores,
            "portable-paths": restores,
            "one-target": self.is_padded,
            "fresh-workspace": any(other.content["sessions"] for other in self._state.workspaces.values()),
            "merge": any(section != "sessions" for section, _ in self._merged.shared),
            "rewrites": any(entry.restored not in (None, entry.cassette["initial"]) for entry in self._entries),
            "restores-all-valid": self.has_turnless_message,
            "prepare-atomic": self.workspace_id in self._state.failed,
        }
        hits = tuple(rule for rule, happened in arose.items() if happened)
        targets = frozenset(runtime for entry in self._entries for runtime in entry.table.values())
        return LastCall(None, self.workspace_id, hits, self._merged.shared, targets)
