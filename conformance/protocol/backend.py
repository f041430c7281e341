"""What a Python backend is.

A store's methods mirror the wire calls: params arrive as snake_case keyword arguments, and the result is the wire
result (None stands for `{}`). Any method, and the factory, may be `async`.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

Json = dict[str, Any]

T = TypeVar("T")
Eventually: TypeAlias = T | Awaitable[T]
Result: TypeAlias = Eventually[Mapping[str, Any]]

Pause = Callable[[], Any]
"""Call it at the pause point: `pause()`, or `await pause()` in async code. It returns at once unless the call is held.

Only its first call pauses. If the store is closed meanwhile, it raises a `BaseException` that must be let through.
"""


class Store(Protocol):
    """One isolated instance of the backend. A held or overlapping call runs on another thread than the rest."""

    def close(self, discard: bool) -> Eventually[None]:
        """Let go of the store, and with `discard` delete it. A reopen is `close(False)`, then `open` with `resume`."""


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str: ...

    @property
    def suites(self) -> Mapping[str, Sequence[str]]:
        """The suites that it implements, each with its capabilities."""

    def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> Eventually[Store]:
        """A new store, or with `resume` the one of that name. `folder` is scratch space that the run's stores share."""


def refused(reason: str, **details: Any) -> Json:
    return {"outcome": "refused", "reason": reason, **details}
