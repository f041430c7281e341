"""Remembers the latest results of a pure function, since each call is drawn, resolved and judged with the same one."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: dict[Hashable, tuple[T, Any]] = {}

    def get(self, key: Hashable, compute: Callable[[], T], keeps: Any = None) -> T:
        """Returns the result for the key. If that has the `id` of an object, `keeps` must hold the object."""
        entry = self._entries.get(key)
        if entry is None:
            if len(self._entries) >= self._size:
                self.clear()
            entry = self._entries[key] = compute(), keeps
        return entry[0]

    def clear(self) -> None:
        self._entries = {}
