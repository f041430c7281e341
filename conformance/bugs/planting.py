"""How a bug is planted: as a small override of a correct store."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from statecert.backends.memory import MemoryBackend

T = TypeVar("T", bound=type)


class Bug(Struct, frozen=True):
    name: str
    rule: str
    """The id of the most specific rule that it breaks."""
    summary: str
    factory: Callable[[], Any]
    credit: str | None = None
    """The public report of the real fault that it imitates."""

    @property
    def suite(self) -> str:
        return self.rule.partition(".")[0]

    @property
    def target(self) -> str:
        return f"statecert.bugs:{self.name}"


PLANTED: dict[str, Bug] = {}


def register(bug: Bug) -> None:
    if PLANTED.setdefault(bug.name, bug) is not bug:
        raise ValueError(f"Two planted bugs are named {bug.name}")


def planted(rule: str, credit: str | None = None) -> Callable[[T], T]:
    """Add a subclass of a memory store to the bank. Its docstring says what is wrong with it."""

    def plant(store: T) -> T:
        suite = rule.partition(".")[0]

        class Backend(MemoryBackend):
            name = store.__name__
            suites = {suite: MemoryBackend.suites[suite]}
            stores = {suite: store}

        register(Bug(store.__name__, rule, inspect.getdoc(store) or "", Backend, credit))
        return store

    return plant
