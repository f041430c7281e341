"""Planting a bug in one part of the replay logic."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic import ReplayLogic
from statecert.backends.replay_logic.comparison import Comparison
from statecert.bugs.planting import planted

T = TypeVar("T", bound=type)


def logic_with(*parts: type) -> ReplayLogic:
    """The correct logic, with each of these subclasses in place of the part that it overrides."""
    logic = ReplayLogic()
    names = {type(getattr(logic, field.name)): field.name for field in fields(logic)}
    changes: dict[str, Any] = {}
    for part in parts:
        if issubclass(part, Comparison):
            changes["comparison"] = part
        else:
            changes[next(names[base] for base in part.__mro__ if base in names)] = part()
    return replace(logic, **changes)


def planted_in_logic(rule: str, credit: str | None = None) -> Callable[[T], T]:
    """Like `planted`, for a subclass of the logic or of one of its parts."""

    def plant(part: T) -> T:
        logic = part() if issubclass(part, ReplayLogic) else logic_with(part)
        planted(rule, credit)(type(part.__name__, (MemoryReplay,), {"logic": logic, "__doc__": part.__doc__}))
        return part

    return plant
