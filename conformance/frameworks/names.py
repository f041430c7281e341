"""The names that the frameworks' suites send, and which of them a store may refuse or confuse."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import unquote

Names = TypeVar("Names", bound=tuple[Any, ...])

_LONGEST_NAME = 100
"""ADK's database schema has 128 characters for an id, and file systems 255 bytes for a name."""
_SEGMENT = re.compile(r"(?![\s.~]).+(?<![\s.])")


@lru_cache(maxsize=4096)
def is_safe(name: str) -> bool:
    """Whether a store could join it to a path unchecked, and reach only a place of its own below that path.

    Any id may become a file name. So none has an empty, padded or dotted segment, a home or a drive, in any spelling.
    """
    for spelling in (name, unquote(name), unicodedata.normalize("NFKC", name)):
        if ".." in spelling or "\\" in spelling or re.search(r"(^|/)[A-Za-z]+:", spelling):
            return False
        if not spelling.isprintable() or not all(map(_SEGMENT.fullmatch, spelling.split("/"))):
            return False
    return len(name) <= _LONGEST_NAME


@lru_cache(maxsize=4096)
def are_plain(*names: str | None) -> bool:
    """Whether no store has a reason to refuse them."""
    return all(name is None or (re.fullmatch(r"[a-z][a-z0-9]*", name) and name != "user") for name in names)


def nearest(keys: Iterable[Names], to: Names, count: int) -> list[Names]:
    """The other keys that a write to this one is likeliest to have hit: those that differ least, and last."""

    def distance(key: Names) -> tuple[int, list[bool]]:
        differences = [one != other for one, other in zip(key, to, strict=True)]
        return sum(differences), differences

    return sorted((key for key in keys if key != to), key=distance)[:count]
