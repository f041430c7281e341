"""Walking the JSON that cassettes and workspaces are made of."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from msgspec import json

from statecert.models.step import Json

SECTIONS = ("sessions", "workflows", "issues")

_fingerprinter = json.Encoder(order="sorted")


def trim(text: str) -> str:
    return text.strip(" \t\r\n")


def fingerprint(value: Any) -> bytes:
    """Returns a value that is equal for equal JSON. Unlike `==`, it keeps `1` apart from `true`."""
    return _fingerprinter.encode(value)


def fields(document: Json) -> list[tuple[str, Any, bool]]:
    """Yields every value at any depth, with the nearest key above it and whether a list lies between the two."""
    found = [(key, value, False) for key, value in document.items()]
    for key, value, _ in found:
        if isinstance(value, dict):
            found += [(inner, child, False) for inner, child in value.items()]
        elif isinstance(value, list):
            found += [(key, item, True) for item in value]
    return found


def map_strings(value: Any, change: Callable[[str, str, bool], Any], key: str = "", listed: bool = False) -> Any:
    """Returns a copy in which each string is `change(key, string, listed)`, with the arguments that `fields` gives."""
    if isinstance(value, str):
        return change(key, value, listed)
    if isinstance(value, dict):
        return {inner: map_strings(child, change, inner) for inner, child in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, key, True) for item in value]
    return value


def messages(sessions: list[Json]) -> Iterator[Json]:
    return (message for session in sessions for message in session["messages"])


def ids_of(items: list[Json]) -> list[str]:
    return [item["id"] for item in items]


def has_repeats(values: Sequence[Hashable]) -> bool:
    return len(set(values)) < len(values)
