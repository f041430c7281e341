"""State-aware steps for the fork suite. Most forks meet one obstacle or none, so each check is seen alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from statecert.models.fork.forking import ACCESS_LEVELS
from statecert.models.fork.sending import is_sendable_metadata
from statecert.models.fork.state import Forks
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.dice import Dice
from statecert.strategies.fork import scenarios, steps
from statecert.strategies.fork.lives import LIVES
from statecert.strategies.fork.simpler import simpler
from statecert.strategies.fork.worded import worded
from statecert.strategies.generator import Generator, Reach, kind_among
from statecert.strategies.lives import Life
from statecert.strategies.words import Word

_WEIGHTS = {"fork": 6, "repeat": 5, "append": 5, "create": 1, "delete": 2, "mark": 1, "configure": 2, "receipt": 2}
_FAULTS = ("lost_after_commit", "lost_before_commit")
_CROWDED = 7


class ForkGenerator(Generator[Forks]):
    def __init__(self, dice: Dice, reach: Reach) -> None:
        family = awkward.family(dice)
        self._ids = awkward.pool(dice, family, ("s1", "s2", "s3"))
        self._operations = awkward.pool(dice, family, ("op1", "op2", "op3"))
        self._turns = awkward.pool(dice, family, ("t1", "t2", "t3"))
        self._workspaces = awkward.pool(dice, family, ("w1", "w2", "w3"))
        self._tools = awkward.pool(dice, family, ("x", "y", "z"))
        names = [name for name in awkward.pool(dice, family, ("A", "B", "C")) if is_sendable_metadata(name)]
        self._labels = list(dict.fromkeys([*filter(str.isprintable, names), dice.pick(steps.VALID_METADATA), "L"]))
        self._texts = awkward.texts(dice, ("hi", "ok"))
        self._open_percent = dice.pick((0, 10, 40))
        self._hold_percent = dice.pick((0, 10, 25, 50)) if "hold" in reach.capabilities else 0
        self._fault_percent = dice.pick((0, 0, 0, 15)) if "faults" in reach.capabilities else 0
        self._size = awkward.size(dice, reach.sizes)
        self._kinds = [*dice.swarm(_WEIGHTS), "fork", "append"] + ["bulk"] * (4 if self._size else 0)
        self.config = {"host": self._host(dice, obstacles=0)}
        self.length = 10 if self._size > 30 else dice.pick((20, 30, 40))

    def step(self, state: Forks, dice: Dice) -> Step:
        kind = dice.pick(self._kinds)
        if not state.sessions and dice.chance(80):
            kind = "create"
        elif kind in ("fork", "create") and len(state.sessions) >= _CROWDED:
            kind = "delete"
        elif state.hold and kind in ("mark", "configure"):
            kind = "twin"
        elif (state.host["closing"] or state.host["lostWorkspaces"]) and dice.chance(15):
            kind = "configure"
        return self._of_kind(kind, state, dice)

    def move(self, method: str, state: Forks, dice: Dice) -> Step:
        if method == "sessions":
            return Step("sessions")
        if method == "fork":
            # A repeat makes no new session, and each session makes every read-back longer.
            kinds = ("fork", "repeat") if len(state.sessions) < _CROWDED else ("repeat",)
            return self._of_kind(kind_among(kinds, self._kinds, dice), state, dice)
        is_bulk = method == "append" and self._size and dice.chance(30)
        return self._of_kind("bulk" if is_bulk else method, state, dice)

    def offers(self, method: str, state: Forks) -> bool:
        if method == "create":
            return len(state.sessions) < _CROWDED
        return bool(state.sessions or state.earlier)

    def _of_kind(self, kind: str, state: Forks, dice: Dice) -> Step:
        if kind == "create":
            return self._create(state, dice)
        if kind == "configure":
            return Step("configure", {"host": self._host(dice, obstacles=20)})
        if kind == "receipt":
            return self._receipt(state, dice)
        if kind == "twin" or (kind == "repeat" and state.hold and dice.chance(70)):
            return self._twin(state, dice)
        if kind == "repeat" and state.receipts:
            return self._repeat(state, dice)
        session = self._session(state, dice)
        if kind == "delete":
            return steps.delete(_name(state, session))
        if kind == "mark":
            return steps.mark(_name(state, session), session in state.sessions and not state.sessions[session]["busy"])
        if kind == "append":
            return steps.append(_name(state, session), *self._events(state, session, dice))
        if kind == "bulk":
            return steps.append(_name(state, session), *steps.many_turns(self._size, f"n{dice.below(256)}-"))
        return self._fork(state, session, self._unused_operation(state, dice), dice)

    def contended(self, state: Forks, dice: Dice) -> Step:
        session = next(iter(state.sessions), self._ids[0])
        operation = _unused(self._operations[dice.pick((0, 0, 0, 1))], state.receipts)
        roll = dice.below(16)
        if roll < 2:
            return Step("sessions")
        if roll < 3:
            return steps.receipt(operation)
        if roll < 6:
            return steps.append(_name(state, session), steps.event(f"c{dice.below(1 << 16)}"))
        if roll < 7:
            return steps.delete(_name(state, self._session(state, dice)))
        if roll < 8 and state.receipts:
            return self._repeat(state, dice, options=False)
        turn = self._turn(state, session, dice) if roll == 8 else None
        return steps.fork(operation, _name(state, session), turn, title=dice.pick(self._labels))

    def _host(self, dice: Dice, obstacles: int) -> Json:
        return steps.host(
            access=dice.pick(ACCESS_LEVELS),
            requestPermissions=dice.chance(60),
            tools=dice.some(self._tools, 70),
            closing=dice.chance(obstacles),
            lostWorkspaces=dice.some(self._workspaces, obstacles),
        )

    def _create(self, state: Forks, dice: Dice) -> Step:
        return steps.create(
            _unused(dice.pick(self._ids), state.earlier),
            title=dice.pick(self._labels),
            labels=dice.some(self._labels, 30),
            workspace=dice.pick(self._workspaces),
            access=dice.pick(ACCESS_LEVELS),
            requestPermissions=dice.chance(60),
            tools=dice.some(self._tools, 70) if dice.chance(70) else None,
            managed=dice.chance(7),
        )

    def _session(self, state: Forks, dice: Dice) -> str:
        if state.hold and dice.chance(70):
            return str(state.hold.params["source"])
        if not state.sessions or dice.chance(8):
            return dice.pick([*self._ids, *list(state.earlier)[-4:]])
        return dice.pick(list(state.sessions))

    def _events(self, state: Forks, session: str, dice: Dice) -> list[Json]:
        history = state.sessions[session]["history"] if session in state.sessions else []
        finished = {event["turn"]: event["end"] for event in history}
        events = []
        for _ in range(dice.pick((1, 1, 2, 3))):
            unfinished = [turn for turn, ended in finished.items() if not ended]
            turn = (
                dice.pick(unfinished) if unfinished and dice.chance(65) else _unused(dice.pick(self._turns), finished)
            )
            finished[turn] = not dice.chance(self._open_percent)
            events.append(steps.event(turn, finished[turn], dice.pick(self._texts)))
        return events

    def _turn(self, state: Forks, session: str, dice: Dice) -> str | None:
        history = state.sessions[session]["history"] if session in state.sessions else []
        roll = dice.below(16)
        if roll == 0:
            return dice.pick(self._turns)
        return dice.pick(history)["turn"] if history and roll < 11 else None

    def _unused_operation(self, state: Forks, dice: Dice) -> str:
        """An operation that a refusal or a lost commit left unused comes up again."""
        if state.doubted and dice.chance(50):
            return dice.pick(sorted(state.doubted))
        return _unused(dice.pick(self._operations), state.receipts)

    def _fork(self, state: Forks, session: str, operation: str, dice: Dice) -> Step:
        revision = dice.pick(("earlier", "earlier", "next", "below", "far")) if dice.chance(12) else "receipt"
        return steps.fork(
            operation, _name(state, session), self._turn(state, session, dice), revision, **self._rest(state, dice)
        )

    def _rest(self, state: Forks, dice: Dice, spoil_percent: int = 6) -> Json:
        """All of a fork that is not its identity."""
        rest: Json = {"title": dice.pick(self._labels), "labels": dice.some(self._labels, 30)}
        if dice.chance(spoil_percent):
            invalid = dice.pick(steps.INVALID_METADATA)
            rest |= {"title": invalid} if dice.chance(50) else {"labels": dice.shuffled([*rest["labels"], invalid])}
        if dice.chance(spoil_percent):
            rest["cancelled"] = dice.chance(75)
        if state.hold is None and dice.chance(self._hold_percent):
            rest["hold"] = True
        if dice.chance(self._fault_percent):
            rest["fault"] = dice.pick(_FAULTS)
        return rest

    def _repeat(self, state: Forks, dice: Dice, options: bool = True) -> Step:
        operation = dice.pick(list(state.receipts)[-4:])
        source, _, turn = state.receipts[operation].identity
        return self._again(state, operation, source, turn, dice, self._rest(state, dice, 15) if options else {})

    def _twin(self, state: Forks, dice: Dice) -> Step:
        held = state.hold.params if state.hold else {}
        return self._again(state, held["reference"]["id"], held["source"], held["turn"], dice, self._rest(state, dice))

    def _again(self, state: Forks, operation: str, source: str, turn: str | None, dice: Dice, rest: Json) -> Step:
        """The same identity, or one that differs in a single part."""
        revision, roll = "receipt", dice.below(12)
        if roll == 0:
            source = dice.pick([*self._ids, *state.sessions])
        elif roll == 1:
            turn = self._turn(state, source, dice)
        elif roll == 2:
            revision = dice.pick(("current", "current", "earlier", "next", "far"))
        return steps.fork(operation, _name(state, source), turn, revision, **rest)

    def _receipt(self, state: Forks, dice: Dice) -> Step:
        operation = dice.pick([*self._operations, *list(state.receipts)[-4:]])
        if dice.chance(80):
            return steps.receipt(operation)
        scope, method = (
            word if dice.chance(50) else dice.pick(awkward.near_misses(word)) for word in ("local", "fork")
        )
        return steps.receipt(operation if dice.chance(70) else "", scope, method)

    @staticmethod
    def scenarios(reach: Reach) -> Iterator[Trace]:
        return scenarios.scenarios()

    @staticmethod
    def sweeps(reach: Reach) -> Iterator[Trace]:
        return scenarios.sweeps(reach)

    @staticmethod
    def worded(reach: Reach, words: Sequence[Word]) -> Iterator[Trace]:
        yield worded(words)

    @staticmethod
    def lives(reach: Reach) -> Sequence[Callable[[], Life]]:
        return LIVES

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        return simpler(trace)


def _unused(name: str, taken: dict[str, Any]) -> str:
    number, candidate = 0, name
    while candidate in taken:
        candidate, number = f"{name}{number}", number + 1
    return candidate


def _name(state: Forks, session: str) -> Any:
    """A trace never holds an id that the backend chose."""
    return steps.made_by(state.operations[session]) if session in state.operations else session
