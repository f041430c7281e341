"""The stored form of a failing trace."""

from typing import Any, Literal

from msgspec import Struct

from statecert.models.rules import Level
from statecert.models.step import Json
from statecert.models.trace import Step, Trace


class Exchange(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One thing that the engine did to the target, and what came of it."""

    action: str
    arguments: tuple[Any, ...]
    result: Any
    breakdown: tuple[Literal["hang", "crash", "garbled", "error"], str, str] | None = None


class TraceFile(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    suite: str
    level: Level
    rule: str | None = None
    """The rule that it broke when it was saved."""
    config: Json
    steps: tuple[Step, ...]
    history: tuple[Exchange, ...] = ()
    """What was observed then. `statecert repro --recorded` judges it again."""

    @property
    def trace(self) -> Trace:
        return Trace(self.config, self.steps)
