"""State-aware steps for the fork suite. Most forks meet one obstacle or none, so each check is seen alone."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from statecert.models.fork.forking import ACCESS_LEVELS
from statecert.models.fork.sending import is_sendable_metadata
from statecert.models.fork.state import Forks
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.strategies.fork import steps
from statecert.strategies.fork.scenarios import scenarios, sweeps
from statecert.strategies.fork.templates import TEMPLATES
from statecert.strategies.generator import Generator, Limits, kind_among

_WEIGHTS = {"fork": 6, "repeat": 5, "append": 5, "create": 1, "delete": 2, "mark": 1, "configure": 2, "receipt": 2}
_FAULTS = ("lost_after_commit", "lost_before_commit")
_CROWDED = 7


class ForkGenerator(Generator[Forks]):
    scenarios, sweeps = staticmethod(scenarios), staticmethod(sweeps)
    templates = staticmethod(lambda limits: TEMPLATES)

    def __init__(self, choices: Choices, limits: Limits) -> None:
        family = awkward.family(choices)
        self._ids = awkward.pool(choices, family, ("s1", "s2", "s3"))
        self._operations = awkward.pool(choices, family, ("op1", "op2", "op3"))
        self._turns = awkward.pool(choices, family, ("t1", "t2", "t3"))
        self._workspaces = awkward.pool(choices, family, ("w1", "w2", "w3"))
        self._tools = awkward.pool(choices, family, ("x", "y", "z"))
        names = [name for name in awkward.pool(choices, family, ("A", "B", "C")) if is_sendable_metadata(name)]
        self._labels = list(dict.fromkeys([*filter(str.isprintable, names), choices.pick(steps.VALID_METADATA), "L"]))
        self._texts = awkward.texts(choices, ("hi", "ok"))
        self._open_percent = choices.pick((0, 10, 40))
        self._hold_percent = choices.pick((0, 10, 25, 50)) if "hold" in limits.capabilities else 0
        self._fault_percent = choices.pick((0, 0, 0, 15)) if "faults" in limits.capabilities else 0
        self._size = awkward.size(choices, limits.sizes)
        self._kinds = [*choices.swarm(_WEIGHTS), "fork", "append"] + ["bulk"] * (4 if self._size else 0)
        self.config = {"host": self._host(choices, obstacles=0)}
        self.length = 10 if self._size > 30 else choices.pick((20, 30, 40))

    def step(self, state: Forks, choices: Choices) -> Step:
        kind = choices.pick(self._kinds)
        if not state.sessions and choices.chance(80):
            kind = "create"
        elif kind in ("fork", "create") and len(state.sessions) >= _CROWDED:
            kind = "delete"
        elif state.hold and kind in ("mark", "configure"):
            kind = "twin"
        elif (state.host["closing"] or state.host["lostWorkspaces"]) and choices.chance(15):
            kind = "configure"
        return self._of_kind(kind, state, choices)

    def move(self, method: str, state: Forks, choices: Choices) -> Step:
        if method == "sessions":
            return Step("sessions")
        if method == "fork":
            # A repeat makes no new session, and each session makes every read-back longer.
            kinds = ("fork", "repeat") if len(state.sessions) < _CROWDED else ("repeat",)
            return self._of_kind(kind_among(kinds, self._kinds, choices), state, choices)
        is_bulk = method == "append" and self._size and choices.chance(30)
        return self._of_kind("bulk" if is_bulk else method, state, choices)

    def offers(self, method: str, state: Forks) -> bool:
        if method == "create":
            return len(state.sessions) < _CROWDED
        return bool(state.sessions or state.earlier)

    def _of_kind(self, kind: str, state: Forks, choices: Choices) -> Step:
        if kind == "create":
            return self._create(state, choices)
        if kind == "configure":
            return Step("configure", {"host": self._host(choices, obstacles=20)})
        if kind == "receipt":
            return self._receipt(state, choices)
        if kind == "twin" or (kind == "repeat" and state.hold and choices.chance(70)):
            return self._twin(state, choices)
        if kind == "repeat" and state.receipts:
            return self._repeat(state, choices)
        session = self._session(state, choices)
        if kind == "delete":
            return steps.delete(_name(state, session))
        if kind == "mark":
            return steps.mark(_name(state, session), session in state.sessions and not state.sessions[session]["busy"])
        if kind == "append":
            return steps.append(_name(state, session), *self._events(state, session, choices))
        if kind == "bulk":
            return steps.append(_name(state, session), *steps.many_turns(self._size, f"n{choices.below(256)}-"))
        return self._fork(state, session, self._unused_operation(state, choices), choices)

    def contended(self, state: Forks, choices: Choices) -> Step:
        session = next(iter(state.sessions), self._ids[0])
        operation = _unused(self._operations[choices.pick((0, 0, 0, 1))], state.receipts)
        roll = choices.below(16)
        if roll < 2:
            return Step("sessions")
        if roll < 3:
            return steps.receipt(operation)
        if roll < 6:
            return steps.append(_name(state, session), steps.event(f"c{choices.below(1 << 16)}"))
        if roll < 7:
            return steps.delete(_name(state, self._session(state, choices)))
        if roll < 8 and state.receipts:
            return self._repeat(state, choices, options=False)
        turn = self._turn(state, session, choices) if roll == 8 else None
        return steps.fork(operation, _name(state, session), turn, title=choices.pick(self._labels))

    def _host(self, choices: Choices, obstacles: int) -> Json:
        return steps.host(
            access=choices.pick(ACCESS_LEVELS),
            requestPermissions=choices.chance(60),
            tools=choices.some(self._tools, 70),
            closing=choices.chance(obstacles),
            lostWorkspaces=choices.some(self._workspaces, obstacles),
        )

    def _create(self, state: Forks, choices: Choices) -> Step:
        return steps.create(
            _unused(choices.pick(self._ids), state.earlier),
            title=choices.pick(self._labels),
            labels=choices.some(self._labels, 30),
            workspace=choices.pick(self._workspaces),
            access=choices.pick(ACCESS_LEVELS),
            requestPermissions=choices.chance(60),
            tools=choices.some(self._tools, 70) if choices.chance(70) else None,
            managed=choices.chance(7),
        )

    def _session(self, state: Forks, choices: Choices) -> str:
        if state.hold and choices.chance(70):
            return str(state.hold.params["source"])
        if not state.sessions or choices.chance(8):
            return choices.pick([*self._ids, *list(state.earlier)[-4:]])
        return choices.pick(list(state.sessions))

    def _events(self, state: Forks, session: str, choices: Choices) -> list[Json]:
        history = state.sessions[session]["history"] if session in state.sessions else []
        finished = {event["turn"]: event["end"] for event in history}
        events = []
        for _ in range(choices.pick((1, 1, 2, 3))):
            unfinished = [turn for turn, ended in finished.items() if not ended]
            turn = (
                choices.pick(unfinished)
                if unfinished and choices.chance(65)
                else _unused(choices.pick(self._turns), finished)
            )
            finished[turn] = not choices.chance(self._open_percent)
            events.append(steps.event(turn, finished[turn], choices.pick(self._texts)))
        return events

    def _turn(self, state: Forks, session: str, choices: Choices) -> str | None:
        history = state.sessions[session]["history"] if session in state.sessions else []
        roll = choices.below(16)
        if roll == 0:
            return choices.pick(self._turns)
        return choices.pick(history)["turn"] if history and roll < 11 else None

    def _unused_operation(self, state: Forks, choices: Choices) -> str:
        """Picks an operation with no receipt. One that a refusal or a lost commit left unused comes up again."""
        if state.doubted and choices.chance(50):
            return choices.pick(sorted(state.doubted))
        return _unused(choices.pick(self._operations), state.receipts)

    def _fork(self, state: Forks, session: str, operation: str, choices: Choices) -> Step:
        revision = choices.pick(("earlier", "earlier", "next", "below", "far")) if choices.chance(12) else "receipt"
        return steps.fork(
            operation,
            _name(state, session),
            self._turn(state, session, choices),
            revision,
            **self._rest(state, choices),
        )

    def _rest(self, state: Forks, choices: Choices, spoil_percent: int = 6) -> Json:
        """Draws all of a fork that is not its identity."""
        rest: Json = {"title": choices.pick(self._labels), "labels": choices.some(self._labels, 30)}
        if choices.chance(spoil_percent):
            invalid = choices.pick(steps.INVALID_METADATA)
            rest |= (
                {"title": invalid} if choices.chance(50) else {"labels": choices.shuffled([*rest["labels"], invalid])}
            )
        if choices.chance(spoil_percent):
            rest["cancelled"] = choices.chance(75)
        if state.hold is None and choices.chance(self._hold_percent):
            rest["hold"] = True
        if choices.chance(self._fault_percent):
            rest["fault"] = choices.pick(_FAULTS)
        return rest

    def _repeat(self, state: Forks, choices: Choices, options: bool = True) -> Step:
        operation = choices.pick(list(state.receipts)[-4:])
        source, _, turn = state.receipts[operation].identity
        return self._again(state, operation, source, turn, choices, self._rest(state, choices, 15) if options else {})

    def _twin(self, state: Forks, choices: Choices) -> Step:
        held = state.hold.params if state.hold else {}
        return self._again(
            state, held["reference"]["id"], held["source"], held["turn"], choices, self._rest(state, choices)
        )

    def _again(self, state: Forks, operation: str, source: str, turn: str | None, choices: Choices, rest: Json) -> Step:
        """Returns a fork with the same identity, or with one that differs in a single part."""
        revision, roll = "receipt", choices.below(12)
        if roll == 0:
            source = choices.pick([*self._ids, *state.sessions])
        elif roll == 1:
            turn = self._turn(state, source, choices)
        elif roll == 2:
            revision = choices.pick(("current", "current", "earlier", "next", "far"))
        return steps.fork(operation, _name(state, source), turn, revision, **rest)

    def _receipt(self, state: Forks, choices: Choices) -> Step:
        operation = choices.pick([*self._operations, *list(state.receipts)[-4:]])
        if choices.chance(80):
            return steps.receipt(operation)
        scope, method = (
            word if choices.chance(50) else choices.pick(awkward.near_misses(word)) for word in ("local", "fork")
        )
        return steps.receipt(operation if choices.chance(70) else "", scope, method)

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        """Yields the trace with one step merged into another, which no shrinker can do without knowing the calls."""
        for place, step in enumerate(trace.steps):
            before, after = trace.steps[:place], trace.steps[place + 1 :]
            if step.call == "configure":
                yield Trace(step.args, before + after)
            elif step.call == "append" and before and before[-1].call == "append":
                joined = replace(step, args=step.args | {"events": before[-1].args["events"] + step.args["events"]})
                yield Trace(trace.config, (*before[:-1], joined, *after))
            elif step.call == "fork":
                # What is done to a fork may do as well when done to its source.
                made, source = steps.made_by(step.args["reference"]["id"]), step.args["source"]
                yield Trace(trace.config, (*before, *(_with_session(later, made, source) for later in after)))
                if step.args["turn"] is not None:
                    yield Trace(trace.config, (*before, replace(step, args=step.args | {"turn": None}), *after))


def _with_session(step: Step, old: Json, new: Json | str) -> Step:
    return replace(step, args={key: new if value == old else value for key, value in step.args.items()})


def _unused(name: str, taken: dict[str, Any]) -> str:
    number, candidate = 0, name
    while candidate in taken:
        candidate, number = f"{name}{number}", number + 1
    return candidate


def _name(state: Forks, session: str) -> Any:
    """Returns the session's id, or a symbol if the backend chose it."""
    return steps.made_by(state.operations[session]) if session in state.operations else session
