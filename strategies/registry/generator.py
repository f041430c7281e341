"""State-aware steps for the registry suite: a few names that agents and tools share, edited again and again."""

from statecert.models.registry.model import Registry
from statecert.models.step import Json
from statecert.models.trace import Step
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Generator, Limits, kind_among
from statecert.strategies.registry import steps
from statecert.strategies.registry.scenarios import scenarios, sweeps
from statecert.strategies.registry.templates import TEMPLATES

_WEIGHTS = {"update": 6, "failure": 2, "replace": 2, "version": 2, "snapshot": 1, "keep": 2, "ids": 5}
_KINDS = {"update": ("update", "failure"), "snapshot": ("snapshot", "keep")}
"""Of the calls that have more than one."""
_EDIT_WEIGHTS = {"put_agent": 2, "append_prompt": 3, "put_tool": 3, "agent": 1, "tool": 1}


class RegistryGenerator(Generator[Registry]):
    scenarios, sweeps = staticmethod(scenarios), staticmethod(sweeps)
    templates = staticmethod(lambda limits: TEMPLATES)

    def __init__(self, choices: Choices, limits: Limits) -> None:
        family = awkward.family(choices)
        self._agents = awkward.pool(choices, family, ("a", "b", "c"))
        self._tools = self._agents if choices.chance(60) else awkward.pool(choices, family, ("t", "u", "v"))
        self._texts = awkward.texts(choices, family if family and choices.chance(40) else ("x", "y", "system"))
        self._parameters = [choices.pick(steps.PARAMETERS) for _ in range(3)]
        if family:
            self._parameters.append({name: place for place, name in enumerate(choices.shuffled(family))})
        self._hold_percent = choices.pick((0, 5, 10, 30)) if "hold" in limits.capabilities else 0
        self._size = awkward.size(choices, limits.sizes)
        self._kinds = choices.swarm(_WEIGHTS) + ["update"] + ["bulk"] * (3 if self._size else 0)
        self._edits = choices.swarm(_EDIT_WEIGHTS)
        self.config = {"content": self._content(choices)}
        self.length = 8 if self._size > 30 else 40

    def step(self, state: Registry, choices: Choices) -> Step:
        kind = choices.pick(self._kinds)
        if kind == "bulk":
            return self._bulk("replace" if choices.chance(50) else "update", state, choices)
        return self._of_kind(kind, state, choices)

    def move(self, method: str, state: Registry, choices: Choices) -> Step:
        if method == "kept":
            return Step("kept", {"keep": choices.pick(list(state.kept))})
        if method in ("update", "replace") and self._size and choices.chance(20):
            return self._bulk(method, state, choices)
        return self._of_kind(kind_among(_KINDS.get(method, (method,)), self._kinds, choices), state, choices)

    def offers(self, method: str, state: Registry) -> bool:
        return method != "kept" or bool(state.kept)

    def _of_kind(self, kind: str, state: Registry, choices: Choices) -> Step:
        if kind == "ids":
            keep = choices.pick(list(state.kept)) if state.kept and choices.chance(40) else None
            return steps.ids(choices.pick(self._agents), choices.pick(self._tools), keep)
        if kind in ("version", "snapshot"):
            return Step(kind)
        if kind == "keep":
            return steps.snapshot(choices.pick(("k1", "k2")))
        if kind == "replace":
            earlier = [state.content, steps.content(), *(content for _, content in state.kept.values())]
            return steps.replace(choices.pick(earlier) if choices.chance(30) else self._content(choices))
        return self._update(choices.pick((0, 1, 1, 1, 1, 2, 2, 4)), kind == "failure", state, choices)

    def _bulk(self, method: str, state: Registry, choices: Choices) -> Step:
        if method == "replace":
            return steps.replace(steps.many(self._size))
        return self._update(self._size, False, state, choices)

    def _update(self, count: int, fail: bool, state: Registry, choices: Choices) -> Step:
        edits = [self._edit(choices) for _ in range(count)]
        return steps.update(*edits, fail=fail, hold=not state.held and choices.chance(self._hold_percent))

    def contended(self, state: Registry, choices: Choices) -> Step:
        roll = choices.below(16)
        if roll < 5:
            return Step("snapshot" if roll < 4 else "version")
        if roll < 7:
            return steps.replace(self._content(choices))
        # Appends do not commute and are never overwritten, so the content shows any write that was lost.
        edits = [steps.append_prompt(self._agents[0], choices.pick("abcdefgh")), self._edit(choices)]
        return steps.update(*edits[: 1 + choices.below(2)], fail=roll == 7)

    def _edit(self, choices: Choices) -> Json:
        kind, text = choices.pick(self._edits), choices.pick(self._texts)
        if kind == "put_agent":
            return steps.put_agent(choices.pick(self._agents), text)
        if kind == "append_prompt":
            return steps.append_prompt(choices.pick(self._agents), text)
        if kind == "put_tool":
            return steps.put_tool(choices.pick(self._tools), text, choices.pick(self._parameters))
        return steps.remove(kind, choices.pick(self._agents if kind == "agent" else self._tools))

    def _content(self, choices: Choices) -> Json:
        return steps.content(
            {name: choices.pick(self._texts) for name in choices.some(self._agents)},
            {
                name: steps.tool(choices.pick(self._texts), choices.pick(self._parameters))
                for name in choices.some(self._tools)
            },
        )
