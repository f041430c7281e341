"""A suite, as the engine sees it."""

from collections.abc import Callable
from typing import Any

from statecert.models.step import Json, Model
from statecert.models.trace import ENGINE_STEPS, Step, Trace, rounds
from statecert.protocol.calls import bundled
from statecert.reports.steps import describe_any
from statecert.strategies.generator import Generator


class Suite:
    def __init__(
        self,
        model: Model[Any],
        generator: type[Generator[Any]],
        describe: Callable[[str, Json], str] = describe_any,
        cost: float = 1.0,
    ) -> None:
        self.name, self.model, self.generator = model.suite, model, generator
        self.interface = bundled(self.name)
        self.rules = {f"{self.name}.{rule.name}": rule for rule in model.rules}
        self.describe = describe
        """The params of a call in a few words."""
        self.cost = cost
        """What a call costs beside one of a light suite. The default number of calls is divided by it."""

    def wire_name(self, method: str) -> str:
        return f"{self.name}/{method}" if method in self.interface.calls else method

    def fault_in(self, trace: Trace, explain: bool = False) -> str | None:
        """What keeps a trace from fitting the schemas, if anything. Generated traces always fit."""
        parts = [("the config", "config", trace.config)]
        for number, step in enumerate(trace.steps, 1):
            if step.call in self.interface.calls:
                parts.append((f"step {number}", f"{step.call}.params", self._sample(step)))
            elif step.call not in ENGINE_STEPS:
                return f"step {number} has the unknown call {step.call!r}"
        for place, name, value in parts:
            if not self.interface.validator(name)(value):
                return f"{place} is wrong {self.interface.explain(name, value)}" if explain else place
        return None

    def _sample(self, step: Step) -> Json:
        params = dict(next(rounds(step), step.args), store="s")
        for name, value in params.items():
            if isinstance(value, dict) and len(value) == 1:
                ((symbol, text),) = value.items()
                if isinstance(text, str) and symbol in self.model.symbols:
                    params[name] = self.model.symbols[symbol]
        return params
