"""State-aware steps for the registry suite: a few names that agents and tools share, edited again and again."""

from collections.abc import Callable, Iterator, Sequence

from statecert.models.registry.model import Registry
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.dice import Dice
from statecert.strategies.generator import Generator, Reach, kind_among
from statecert.strategies.lives import Life
from statecert.strategies.registry import scenarios, steps
from statecert.strategies.registry.lives import LIVES
from statecert.strategies.registry.worded import worded
from statecert.strategies.renaming import renamings
from statecert.strategies.words import Word

_WEIGHTS = {"update": 6, "failure": 2, "replace": 2, "version": 2, "snapshot": 1, "keep": 2, "ids": 5}
_KINDS = {"update": ("update", "failure"), "snapshot": ("snapshot", "keep")}
"""Of the calls that have more than one."""
_EDIT_WEIGHTS = {"put_agent": 2, "append_prompt": 3, "put_tool": 3, "agent": 1, "tool": 1}
_PLAIN = {
    ("id", "agent", "tool", "agents", "tools"): ("a", "b", "c", "d", "e"),
    ("prompt", "text", "description"): ("x", "y", "z", "w"),
    ("keep",): ("k1", "k2"),
}


class RegistryGenerator(Generator[Registry]):
    def __init__(self, dice: Dice, reach: Reach) -> None:
        family = awkward.family(dice)
        self._agents = awkward.pool(dice, family, ("a", "b", "c"))
        self._tools = self._agents if dice.chance(60) else awkward.pool(dice, family, ("t", "u", "v"))
        self._texts = awkward.texts(dice, family if family and dice.chance(40) else ("x", "y", "system"))
        self._parameters = [dice.pick(steps.PARAMETERS) for _ in range(3)]
        if family:
            self._parameters.append({name: place for place, name in enumerate(dice.shuffled(family))})
        self._hold_percent = dice.pick((0, 5, 10, 30)) if "hold" in reach.capabilities else 0
        self._size = awkward.size(dice, reach.sizes)
        self._kinds = dice.swarm(_WEIGHTS) + ["update"] + ["bulk"] * (3 if self._size else 0)
        self._edits = dice.swarm(_EDIT_WEIGHTS)
        self.config = {"content": self._content(dice)}
        self.length = 8 if self._size > 30 else 40

    def step(self, state: Registry, dice: Dice) -> Step:
        kind = dice.pick(self._kinds)
        if kind == "bulk":
            return self._bulk("replace" if dice.chance(50) else "update", state, dice)
        return self._of_kind(kind, state, dice)

    def move(self, method: str, state: Registry, dice: Dice) -> Step:
        if method == "kept":
            return Step("kept", {"keep": dice.pick(list(state.kept))})
        if method in ("update", "replace") and self._size and dice.chance(20):
            return self._bulk(method, state, dice)
        return self._of_kind(kind_among(_KINDS.get(method, (method,)), self._kinds, dice), state, dice)

    def offers(self, method: str, state: Registry) -> bool:
        return method != "kept" or bool(state.kept)

    def _of_kind(self, kind: str, state: Registry, dice: Dice) -> Step:
        if kind == "ids":
            keep = dice.pick(list(state.kept)) if state.kept and dice.chance(40) else None
            return steps.ids(dice.pick(self._agents), dice.pick(self._tools), keep)
        if kind in ("version", "snapshot"):
            return Step(kind)
        if kind == "keep":
            return steps.snapshot(dice.pick(("k1", "k2")))
        if kind == "replace":
            earlier = [state.content, steps.content(), *(content for _, content in state.kept.values())]
            return steps.replace(dice.pick(earlier) if dice.chance(30) else self._content(dice))
        return self._update(dice.pick((0, 1, 1, 1, 1, 2, 2, 4)), kind == "failure", state, dice)

    def _bulk(self, method: str, state: Registry, dice: Dice) -> Step:
        if method == "replace":
            return steps.replace(steps.many(self._size))
        return self._update(self._size, False, state, dice)

    def _update(self, count: int, fail: bool, state: Registry, dice: Dice) -> Step:
        edits = [self._edit(dice) for _ in range(count)]
        return steps.update(*edits, fail=fail, hold=not state.held and dice.chance(self._hold_percent))

    def contended(self, state: Registry, dice: Dice) -> Step:
        roll = dice.below(16)
        if roll < 5:
            return Step("snapshot" if roll < 4 else "version")
        if roll < 7:
            return steps.replace(self._content(dice))
        # Appends do not commute and are never overwritten, so the content shows any write that was lost.
        edits = [steps.append_prompt(self._agents[0], dice.pick("abcdefgh")), self._edit(dice)]
        return steps.update(*edits[: 1 + dice.below(2)], fail=roll == 7)

    def _edit(self, dice: Dice) -> Json:
        kind, text = dice.pick(self._edits), dice.pick(self._texts)
        if kind == "put_agent":
            return steps.put_agent(dice.pick(self._agents), text)
        if kind == "append_prompt":
            return steps.append_prompt(dice.pick(self._agents), text)
        if kind == "put_tool":
            return steps.put_tool(dice.pick(self._tools), text, dice.pick(self._parameters))
        return steps.remove(kind, dice.pick(self._agents if kind == "agent" else self._tools))

    def _content(self, dice: Dice) -> Json:
        return steps.content(
            {name: dice.pick(self._texts) for name in dice.some(self._agents)},
            {name: steps.tool(dice.pick(self._texts), dice.pick(self._parameters)) for name in dice.some(self._tools)},
        )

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
        return renamings(trace, _PLAIN)
