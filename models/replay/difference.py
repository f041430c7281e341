"""Where two JSON values differ."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from statecert.models.replay.documents import fingerprint

ABSENT: Any = object()


class Difference(Struct, frozen=True):
    steps: tuple[str | int, ...]
    wanted: Any
    got: Any

    @property
    def path(self) -> str:
        return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps)

    @property
    def key(self) -> str:
        return next((step for step in reversed(self.steps) if isinstance(step, str)), "")

    def covers(self, path: str) -> bool:
        own = self.path
        return path == own or path.startswith((own + ".", own + "["))


def differences(wanted: Any, got: Any, steps: tuple[str | int, ...] = ()) -> Iterator[Difference]:
    """Lists of different lengths differ as a whole."""
    if wanted == got and (isinstance(wanted, str) or fingerprint(wanted) == fingerprint(got)):
        return
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in {**wanted, **got}:
            yield from differences(wanted.get(key, ABSENT), got.get(key, ABSENT), (*steps, key))
    elif isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        for index, pair in enumerate(zip(wanted, got, strict=True)):
            yield from differences(*pair, (*steps, index))
    elif wanted != got or isinstance(wanted, bool) != isinstance(got, bool):
        yield Difference(steps, wanted, got)
