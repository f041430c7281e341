"""Replay backends that are correct in other ways than the memory backend."""

import itertools
import json
import time

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic import RefusedError
from statecert.backends.replay_logic.comparison import Comparison
from statecert.backends.replay_logic.merging import Merging
from statecert.backends.replay_logic.validation import Validation
from statecert.bugs.replay_parts import logic_with
from statecert.protocol.backend import refused


def backend_of(store_class, capabilities=("faults",)):
    class Backend(MemoryBackend):
        suites = {"replay": list(capabilities)}

        def __init__(self):
            self.open_stores = {}

        def open(self, store, suite, config, folder, resume):
            if not resume:
                self.open_stores = {store: store_class(config)}
            else:
                self.open_stores[store].runtimes.clear()
            return self.open_stores[store]

    return Backend


class _LastDifference(Comparison):
    def first_difference(self):
        return ([None, *self.differences("$", "", self._expected, self._actual)])[-1]

    def list_differences(self, path, key, expected, actual):
        if len(expected) == len(actual):
            return super().list_differences(path, key, expected, actual)
        return iter([f"{path}[{min(len(expected), len(actual))}]"])


class _Backwards(Validation):
    def check_cassette(self, cassette, registration):
        self.check_manifest(cassette, registration)
        for state in filter(None, (cassette["expected"], cassette["initial"])):
            self.check_profile(state, registration["profile"])
            self.check_portable(state)
        super().check_cassette(cassette, registration)


class _OneCassettePerRoot(Merging):
    def graphs(self, states):
        if len({state["rootSessionId"] for state in states}) < len(states):
            raise RefusedError("merge_conflict", "two cassettes have one root")
        return super().graphs(states)


def _decorated(value, free_form=False):
    """With sets reversed, and an extra field in every object whose fields the schema names."""
    if free_form or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return list(map(_decorated, value))
    parts = {key: _decorated(part, key in ("payload", "settings")) for key, part in value.items()}
    sets = {key: parts[key][::-1] for key in ("workspaces", "sessions", "workflows", "issues") if key in parts}
    return parts | sets | {"revision": "1"}


class Contrary(MemoryReplay):
    """Takes the other side of every free choice."""

    logic = logic_with(_LastDifference, _Backwards, _OneCassettePerRoot)

    def plan(self, registrations, anchor):
        if registrations[-1]["workspaceId"].strip() in self.workspaces:
            raise RefusedError("workspace_exists", "asked first")
        return super().plan(registrations[::-1], anchor)

    def writes(self, plan):
        writes = list(super().writes(plan))
        yield lambda: [write() for write in writes]

    def verify(self, workspace_id, cassette_id):
        reply = super().verify(workspace_id, cassette_id)
        return {"outcome": "mismatched", "path": "$"} if reply.get("reason") == "capture_failed" else reply

    def capture(self, workspace_id, root_session_id):
        return _decorated(super().capture(workspace_id, root_session_id))

    def dump(self):
        return _decorated(super().dump())


class Unsure(MemoryReplay):
    """Some prepares are unavailable, and some answer `unknown` and land at once, later or never."""

    moods = itertools.cycle(["plain"] * 4 + ["unavailable", "plain", "now", "plain", "later", "plain", "never"])
    late = None

    def prepare(self, registrations, anchor, fault=None):
        if self.late:
            super().prepare(*self.late)
        mood, self.late = next(self.moods), None
        if mood == "unavailable":
            return refused("unavailable")
        if mood == "later":
            self.late = registrations, anchor, fault
        reply = super().prepare(registrations, anchor, fault) if mood in ("plain", "now") else None
        return reply if mood == "plain" else {"outcome": "unknown"}


class _Loose(Comparison):
    def holds_ids(self, path, key):
        return not path.endswith("]")

    def is_session_settings(self, path, key):
        return key == "settings"


class _Trusting(Validation):
    def check_ancestry(self, session_id, parents):
        if parents[session_id] is not None and parents[session_id] not in parents:
            super().check_ancestry(session_id, parents)

    def check_ids(self, items, noun):
        super().check_ids(list({item["id"]: item for item in items}.values()) if noun == "message" else items, noun)


class _SubsetSettings(Merging):
    def equal(self, first, second):
        if "settings" in first:
            second = second | {"settings": {key: second["settings"].get(key) for key in first["settings"]}}
        return super().equal(first, second)

    def graphs(self, states):
        self.united(states, "sessions")
        return [state["sessions"] for state in states]


class CoreOnly(MemoryReplay):
    """Does what core asks and no more: it compares loosely, finds some faults only as it writes, and undoes nothing."""

    logic = logic_with(_Loose, _Trusting, _SubsetSettings)

    def roll_back(self, plan):
        pass

    def restore_graph(self, plan, graph):
        stored = self.workspaces[plan.workspace_id]["sessions"]
        if known := [session for session in stored if any(session["id"] == other["id"] for other in graph)]:
            if known != graph:
                raise RefusedError("merge_conflict", "another history is stored")
            return
        for session in graph:
            Validation().check_session(session)
            Validation().check_ancestry(session["id"], {one["id"]: one["parentId"] for one in graph})
            if any(message["turnId"] is None for message in session["messages"]):
                raise RefusedError("storage_failed", "a message needs a turn")
        super().restore_graph(plan, graph)


class _SavedStepwise(MemoryReplay):
    def __init__(self, file):
        super().__init__({})
        self.file = file
        if file.exists():
            self.cassettes, self.workspaces = json.loads(file.read_text())

    def save(self):
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps([self.cassettes, self.workspaces]))
        draft.replace(self.file)

    def writes(self, plan):
        for write in super().writes(plan):
            yield write
            self.save()
            time.sleep(0.004)

    def put_cassette(self, cassette_id, cassette):
        super().put_cassette(cassette_id, cassette)
        self.save()

    def put_state(self, **content):
        super().put_state(**content)
        self.save()


class SavesEachWrite(MemoryBackend):
    """Durable, with a slow transaction for each write of a prepare. A kill between two leaves half a workspace."""

    suites = {"replay": ["durable"]}

    def open(self, store, suite, config, folder, resume):
        return _SavedStepwise(folder / f"{store}.json")
