"""Edits the objects that a bound call took and returned, as its caller might. That must not change the store."""

from contextlib import suppress
from typing import Any

from statecert.suite.tagged import fields_of

_ADDED = {str: "~", bytes: b"~", int: 1, float: 1.0}


class Reply(dict[str, Any]):
    """A call's reply, which also holds the objects that the store saw."""

    __slots__ = ("objects",)
    objects: list[Any]

    def scribble(self) -> None:
        seen: dict[int, Any] = {}
        for one in self.objects:
            _edited(one, seen)


def _edited(value: Any, seen: dict[int, Any]) -> Any:
    """Edits the value in place if that can be done, and otherwise returns another of its type."""
    if type(value) is bool:
        return not value
    if type(value) in _ADDED:
        return value + _ADDED[type(value)]
    if id(value) not in seen:
        seen[id(value)] = value
        # Whatever refuses an edit is as safe as a copy.
        with suppress(Exception):
            _edit(value, seen)
    return value


def _edit(value: Any, seen: dict[int, Any]) -> None:
    if isinstance(value, dict):
        value.update({key: _edited(item, seen) for key, item in value.items()} or {"~": "~"})
    elif isinstance(value, list):
        value[:] = [_edited(item, seen) for item in value][:-1] if value else ["~"]
    elif isinstance(value, set | bytearray):
        value.clear()
    elif isinstance(value, tuple):
        for item in value:
            _edited(item, seen)
    else:
        for name, edited in [(name, _edited(item, seen)) for name, item in (fields_of(value) or {}).items()]:
            setattr(value, name, edited)
