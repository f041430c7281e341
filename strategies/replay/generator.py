"""Replay traces, as a run of episodes: a batch is put and prepared, a replay ends and is verified."""

from collections import deque
from collections.abc import Iterator

from statecert.models.replay.documents import fingerprint, trim
from statecert.models.replay.state import Replays, Workspace
from statecert.models.step import Json
from statecert.models.trace import Step
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Generator, Limits
from statecert.strategies.replay import faults, outcomes, shapes
from statecert.strategies.replay.recording import Recorder
from statecert.strategies.replay.scenarios import scenarios
from statecert.strategies.replay.shapes import DUMP, Draft, copied
from statecert.strategies.replay.simpler import simpler
from statecert.strategies.replay.sweeps import sweeps
from statecert.strategies.replay.templates import TEMPLATES
from statecert.strategies.replay.theme import Theme

_WEIGHTS = {"new_batch": 2, "faulty_batch": 4, "same_cassettes": 2, "replay": 9, "stray": 1}

# Every write is followed by a dump of all workspaces, so more of them would cost more than they find.
_MOST_WORKSPACES = 3


class ReplayGenerator(Generator[Replays]):
    episodes = tuple(_WEIGHTS)
    scenarios, sweeps = staticmethod(scenarios), staticmethod(sweeps)
    templates = staticmethod(lambda limits: TEMPLATES)
    simpler = staticmethod(simpler)

    def __init__(self, choices: Choices, limits: Limits) -> None:
        self.config = {}
        self._theme = Theme(choices, limits)
        self.length = 10 if self._theme.long > 30 else 22
        self._injects_faults = limits.strict and "faults" in limits.capabilities
        self._drafts: list[Draft] = []
        self._spoiled = 0
        self._planned: deque[Step] = deque()
        self._mix = choices.swarm(_WEIGHTS)

    def step(self, state: Replays, choices: Choices) -> Step:
        while not self._planned:
            name = choices.pick(self._mix) if self._has_begun(state) else "new_batch"
            self._planned.extend(self.episode(name, state, choices))
        return self._planned.popleft()

    def episode(self, name: str, state: Replays, choices: Choices) -> list[Step]:
        return list(getattr(self, f"_{name}")(state, choices))

    def offers(self, method: str, state: Replays) -> bool:
        return method == "new_batch" or self._has_begun(state)

    def _has_begun(self, state: Replays) -> bool:
        return bool(state.workspaces and self._drafts)

    def contended(self, state: Replays, choices: Choices) -> Step:
        recorded = [draft for draft in self._drafts if draft.cassettes.keys() <= state.recordings.keys()]
        if state.workspaces and choices.chance(25):
            return next(self._replay(state, choices))
        if recorded:
            return (
                Recorder(self._theme, choices)
                .registered(choices.pick(recorded), self._theme.fresh("workspace"))
                .prepare()
            )
        return self.step(state, choices)

    def _new_batch(self, state: Replays, choices: Choices) -> Iterator[Step]:
        if len(state.workspaces) >= _MOST_WORKSPACES and self._drafts:
            yield from self._replay(state, choices)
            return
        workspace = self._theme.fresh("workspace")
        draft = Recorder(self._theme, choices).batch(workspace)
        self._drafts.append(draft)
        if self._theme.strict and choices.chance(8):
            draft = faults.apart(draft, "=")
            faults.share_sessions(draft, choices)
            yield from self._drafts[-1].puts()
        yield from draft.puts()
        yield from self._prepare(draft, workspace, choices)

    def _prepare(self, draft: Draft, workspace: str, choices: Choices) -> Iterator[Step]:
        if self._injects_faults and choices.chance(30):
            yield from (draft.prepare(fault=n) for n in choices.some(range(1, len(draft.cassettes) + 4), 40)[:4])
            if len(draft.registrations) > 1 and choices.chance(40):
                # A retry with less shows what a failure left out of sight.
                yield Draft(draft.cassettes, draft.registrations[1:], draft.anchor).prepare()
                yield shapes.verify(draft.registrations[0]["cassetteId"], workspace)
        yield draft.prepare()
        if choices.chance(60):
            recorded = choices.pick(list(draft.cassettes.values()))
            yield shapes.verify(recorded["id"], workspace)
            if recorded["mode"] == "continue":
                yield shapes.capture(recorded["rootSessionId"], workspace)

    def _same_cassettes(self, state: Replays, choices: Choices) -> Iterator[Step]:
        if len(state.workspaces) < _MOST_WORKSPACES and choices.chance(65):
            workspace = self._theme.fresh("workspace")
        else:
            workspace = choices.pick(list(state.workspaces))
        draft = Recorder(self._theme, choices).registered(choices.pick(self._drafts), workspace)
        draft.anchor = choices.pick(self._theme.anchors)
        yield from self._prepare(draft, workspace, choices)

    def _faulty_batch(self, state: Replays, choices: Choices) -> Iterator[Step]:
        is_new = choices.chance(90)
        workspace = self._theme.fresh("workspace") if is_new else choices.pick(list(state.workspaces))
        valid = Recorder(self._theme, choices).registered(choices.pick(self._drafts), workspace)
        kinds = [faults.BATCH_FAULTS, faults.BATCH_FAULTS, *faults.STATE_FAULTS.values()]
        fault = choices.pick(choices.pick([*kinds, faults.STRICT_FAULTS] if self._theme.strict else kinds))
        self._spoiled += 1
        spoiled = faults.apart(valid, f"!{self._spoiled}")
        fault(spoiled, choices)
        yield from spoiled.puts()
        yield spoiled.prepare()
        if choices.chance(25):
            yield spoiled.reversed().prepare()
        if choices.chance(15):
            yield shapes.verify(next(iter(spoiled.cassettes)), workspace)
        if len(state.workspaces) < _MOST_WORKSPACES and choices.chance(30):
            yield from self._prepare(valid, workspace, choices)

    def _replay(self, state: Replays, choices: Choices) -> Iterator[Step]:
        name, workspace = choices.pick(list(state.workspaces.items()))
        chosen = choices.pick(list(workspace.expectations))
        others = [other for other in workspace.expectations if other != chosen and choices.chance(70)]
        states = [workspace.expectations[other].state for other in others]
        outcome = self._outcome(state, workspace, chosen, choices)
        yield shapes.put_state([*states, outcome], name, workspace.anchor, workspace.user)
        yield shapes.verify(Recorder(self._theme, choices).perhaps_padded(chosen, 8), name)
        if choices.chance(30):
            yield shapes.verify(choices.pick([chosen, *others]), name)
        if choices.chance(15):
            yield shapes.capture(workspace.expectations[chosen].root, name)
        if choices.chance(25):
            yield DUMP

    def _outcome(self, state: Replays, workspace: Workspace, cassette_id: str, choices: Choices) -> Json:
        expectation = workspace.expectations[cassette_id]
        if expectation.was_rewritten and choices.chance(10):
            unrewritten: Json = state.recordings[cassette_id].cassette["expected"]
            return unrewritten
        outcome = copied(expectation.state)
        is_edited = choices.chance(60)
        if is_edited:
            before = fingerprint(outcome)
            for _ in range(4):
                choices.pick(outcomes.EDITS)(outcome, choices)
                if fingerprint(outcome) != before:
                    break
        guises = outcomes.GUISES + outcomes.STRICT_GUISES if state.strict else outcomes.GUISES
        for _ in range(choices.pick((0, 0, 1) if is_edited else (0, 1, 1, 2, 4)) if outcome["sessions"] else 0):
            choices.pick(guises)(outcome, choices)
        return outcome

    def _stray(self, state: Replays, choices: Choices) -> Iterator[Step]:
        """Yields calls that pair any cassette with any workspace, and an empty batch."""
        workspace = choices.pick([*state.workspaces, "nowhere"])
        registration = choices.pick(choices.pick(self._drafts).registrations)
        if choices.chance(15):
            yield Draft({}, []).prepare()
        yield shapes.verify(choices.pick((trim(registration["cassetteId"]),) * 3 + ("nothing", "")), workspace)
        yield DUMP
