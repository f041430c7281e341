"""Replay traces, as a run of episodes: a batch is put and prepared, a replay ends and is verified."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from statecert.models.replay.documents import fingerprint, trim
from statecert.models.replay.state import Replays, Workspace
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies.dice import Dice
from statecert.strategies.generator import Generator, Reach
from statecert.strategies.lives import Life
from statecert.strategies.replay import faults, outcomes, shapes
from statecert.strategies.replay.lives import LIVES
from statecert.strategies.replay.recording import Recorder
from statecert.strategies.replay.scenarios import scenarios
from statecert.strategies.replay.shapes import DUMP, Draft, copied
from statecert.strategies.replay.simpler import simpler
from statecert.strategies.replay.sweeps import sweeps
from statecert.strategies.replay.theme import Theme
from statecert.strategies.replay.worded import worded
from statecert.strategies.words import Word

_WEIGHTS = {"new_batch": 2, "faulty_batch": 4, "same_cassettes": 2, "replay": 9, "stray": 1}

# Every write is followed by a dump of all workspaces, so more of them would cost more than they find.
_MOST_WORKSPACES = 3


class ReplayGenerator(Generator[Replays]):
    episodes = tuple(_WEIGHTS)

    def __init__(self, dice: Dice, reach: Reach) -> None:
        self.config = {}
        self._theme = Theme(dice, reach)
        self.length = 10 if self._theme.long > 30 else 22
        self._injects_faults = reach.strict and "faults" in reach.capabilities
        self._drafts: list[Draft] = []
        self._spoiled = 0
        self._planned: deque[Step] = deque()
        self._mix = dice.swarm(_WEIGHTS)

    def step(self, state: Replays, dice: Dice) -> Step:
        while not self._planned:
            name = dice.pick(self._mix) if self._has_begun(state) else "new_batch"
            self._planned.extend(self.episode(name, state, dice))
        return self._planned.popleft()

    def episode(self, name: str, state: Replays, dice: Dice) -> list[Step]:
        return list(getattr(self, f"_{name}")(state, dice))

    def offers(self, method: str, state: Replays) -> bool:
        return method == "new_batch" or self._has_begun(state)

    def _has_begun(self, state: Replays) -> bool:
        return bool(state.workspaces and self._drafts)

    def contended(self, state: Replays, dice: Dice) -> Step:
        recorded = [draft for draft in self._drafts if draft.cassettes.keys() <= state.recordings.keys()]
        if state.workspaces and dice.chance(25):
            return next(self._replay(state, dice))
        if recorded:
            return Recorder(self._theme, dice).registered(dice.pick(recorded), self._theme.fresh("workspace")).prepare()
        return self.step(state, dice)

    def _new_batch(self, state: Replays, dice: Dice) -> Iterator[Step]:
        if len(state.workspaces) >= _MOST_WORKSPACES and self._drafts:
            yield from self._replay(state, dice)
            return
        workspace = self._theme.fresh("workspace")
        draft = Recorder(self._theme, dice).batch(workspace)
        self._drafts.append(draft)
        if self._theme.strict and dice.chance(8):
            draft = faults.apart(draft, "=")
            faults.share_sessions(draft, dice)
            yield from self._drafts[-1].puts()
        yield from draft.puts()
        yield from self._prepare(draft, workspace, dice)

    def _prepare(self, draft: Draft, workspace: str, dice: Dice) -> Iterator[Step]:
        if self._injects_faults and dice.chance(30):
            yield from (draft.prepare(fault=n) for n in dice.some(range(1, len(draft.cassettes) + 4), 40)[:4])
            if len(draft.registrations) > 1 and dice.chance(40):
                # A retry with less shows what a failure left out of sight.
                yield Draft(draft.cassettes, draft.registrations[1:], draft.anchor).prepare()
                yield shapes.verify(draft.registrations[0]["cassetteId"], workspace)
        yield draft.prepare()
        if dice.chance(60):
            recorded = dice.pick(list(draft.cassettes.values()))
            yield shapes.verify(recorded["id"], workspace)
            if recorded["mode"] == "continue":
                yield shapes.capture(recorded["rootSessionId"], workspace)

    def _same_cassettes(self, state: Replays, dice: Dice) -> Iterator[Step]:
        if len(state.workspaces) < _MOST_WORKSPACES and dice.chance(65):
            workspace = self._theme.fresh("workspace")
        else:
            workspace = dice.pick(list(state.workspaces))
        draft = Recorder(self._theme, dice).registered(dice.pick(self._drafts), workspace)
        draft.anchor = dice.pick(self._theme.anchors)
        yield from self._prepare(draft, workspace, dice)

    def _faulty_batch(self, state: Replays, dice: Dice) -> Iterator[Step]:
        is_new = dice.chance(90)
        workspace = self._theme.fresh("workspace") if is_new else dice.pick(list(state.workspaces))
        valid = Recorder(self._theme, dice).registered(dice.pick(self._drafts), workspace)
        kinds = [faults.BATCH_FAULTS, faults.BATCH_FAULTS, *faults.STATE_FAULTS.values()]
        fault = dice.pick(dice.pick([*kinds, faults.STRICT_FAULTS] if self._theme.strict else kinds))
        self._spoiled += 1
        spoiled = faults.apart(valid, f"!{self._spoiled}")
        fault(spoiled, dice)
        yield from spoiled.puts()
        yield spoiled.prepare()
        if dice.chance(25):
            yield spoiled.reversed().prepare()
        if dice.chance(15):
            yield shapes.verify(next(iter(spoiled.cassettes)), workspace)
        if len(state.workspaces) < _MOST_WORKSPACES and dice.chance(30):
            yield from self._prepare(valid, workspace, dice)

    def _replay(self, state: Replays, dice: Dice) -> Iterator[Step]:
        name, workspace = dice.pick(list(state.workspaces.items()))
        chosen = dice.pick(list(workspace.expectations))
        others = [other for other in workspace.expectations if other != chosen and dice.chance(70)]
        states = [workspace.expectations[other].state for other in others]
        outcome = self._outcome(state, workspace, chosen, dice)
        yield shapes.put_state([*states, outcome], name, workspace.anchor, workspace.user)
        yield shapes.verify(Recorder(self._theme, dice).perhaps_padded(chosen, 8), name)
        if dice.chance(30):
            yield shapes.verify(dice.pick([chosen, *others]), name)
        if dice.chance(15):
            yield shapes.capture(workspace.expectations[chosen].root, name)
        if dice.chance(25):
            yield DUMP

    def _outcome(self, state: Replays, workspace: Workspace, cassette_id: str, dice: Dice) -> Json:
        expectation = workspace.expectations[cassette_id]
        if expectation.was_rewritten and dice.chance(10):
            unrewritten: Json = state.recordings[cassette_id].cassette["expected"]
            return unrewritten
        outcome = copied(expectation.state)
        is_edited = dice.chance(60)
        if is_edited:
            before = fingerprint(outcome)
            for _ in range(4):
                dice.pick(outcomes.EDITS)(outcome, dice)
                if fingerprint(outcome) != before:
                    break
        guises = outcomes.GUISES + outcomes.STRICT_GUISES if state.strict else outcomes.GUISES
        for _ in range(dice.pick((0, 0, 1) if is_edited else (0, 1, 1, 2, 4)) if outcome["sessions"] else 0):
            dice.pick(guises)(outcome, dice)
        return outcome

    def _stray(self, state: Replays, dice: Dice) -> Iterator[Step]:
        """Calls that pair any cassette with any workspace, and an empty batch."""
        workspace = dice.pick([*state.workspaces, "nowhere"])
        registration = dice.pick(dice.pick(self._drafts).registrations)
        if dice.chance(15):
            yield Draft({}, []).prepare()
        yield shapes.verify(dice.pick((trim(registration["cassetteId"]),) * 3 + ("nothing", "")), workspace)
        yield DUMP

    @staticmethod
    def scenarios(reach: Reach) -> Iterator[Trace]:
        return scenarios(reach)

    @staticmethod
    def sweeps(reach: Reach) -> Iterator[Trace]:
        return sweeps(reach)

    @staticmethod
    def worded(reach: Reach, words: Sequence[Word]) -> Iterator[Trace]:
        yield worded(words)

    @staticmethod
    def lives(reach: Reach) -> Sequence[Callable[[], Life]]:
        return LIVES

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        return simpler(trace)
