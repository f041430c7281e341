"""What `measure` found. It is apart from how it is shown, since the store's own process makes it."""

from typing import Literal

from statecert.structs import Struct


class Point(Struct, frozen=True):
    turns: int
    bytes: int
    seconds: float
    """The time of one turn, once the conversation has that many."""


class StoreGrowth(Struct, frozen=True):
    name: str
    kept_in: Literal["files", "Python objects"]
    points: list[Point]


class Growth(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    suite: str
    stores: list[StoreGrowth]
    """The target, and then the framework's own store."""
    notes: list[str]
