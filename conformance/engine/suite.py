"""A suite, as the engine sees it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from statecert.models.rules import Rule
from statecert.models.step import Json, Model
from statecert.models.trace import ENGINE_STEPS, Step, Trace, rounds
from statecert.protocol import schema
from statecert.reports import steps
from statecert.strategies.generator import Generator


class Suite(Struct, frozen=True):
    """Its schemas are in the file that has its model's name."""

    model: Model[Any]
    generator: type[Generator[Any]]
    describe: Callable[[str, Json], str] = steps.describe_any
    """The params of a call in a few words."""
    cost: float = 1.0
    """What a call costs beside one of a light suite. The default number of calls is divided by it."""

    @property
    def name(self) -> str:
        return self.model.suite

    @property
    def rules(self) -> dict[str, Rule]:
        """By public id."""
        return {f"{self.name}.{rule.name}": rule for rule in self.model.rules}

    def fault_in(self, trace: Trace, explain: bool = False) -> str | None:
        """What keeps a trace from fitting the schemas, if anything. Generated traces always fit."""
        parts = [("the config", "config", trace.config)]
        for number, step in enumerate(trace.steps, 1):
            if step.call in schema.methods(self.name):
                parts.append((f"step {number}", f"{step.call}.params", self._sample(step)))
            elif step.call not in ENGINE_STEPS:
                return f"step {number} has the unknown call {step.call!r}"
        for place, name, value in parts:
            if not schema.validator(self.name, name)(value):
                return f"{place} is wrong {schema.explain(self.name, name, value)}" if explain else place
        return None

    def _sample(self, step: Step) -> Json:
        params = dict(next(rounds(step), step.args), store="s")
        for name, value in params.items():
            if isinstance(value, dict) and len(value) == 1:
                ((symbol, text),) = value.items()
                if isinstance(text, str) and symbol in self.model.symbols:
                    params[name] = self.model.symbols[symbol]
        return params
