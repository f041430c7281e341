"""Refusing JSON that is too much to hold, from its bytes alone: as objects it can take thirty times the room."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

# A history of the longest file that is read, as dense as any that a suite writes, stays within these.
MAX_CONTAINERS = 3_000_000
MAX_VALUES = 10_000_000
MAX_NESTING = 100
MAX_STEPS = 100_000

_CHUNK_BYTES = 1 << 20
_AS_LISTS = bytes.maketrans(b"{}", b"[]")
_NO_PUNCTUATION = bytes(set(range(256)) - set(b'[]{},"'))


class _Steps(msgspec.Struct):
    """Those of a trace file, unparsed. Each would be checked against its schema."""

    steps: list[msgspec.Raw] = []


def excess(data: bytes) -> str | None:
    """The limit that it is past, as the end of a sentence. It need not be valid JSON."""
    brackets, containers, commas = [], 0, 0
    for marks in _punctuation(data):
        containers += marks.count(b"[")
        commas += marks.count(b",")
        if containers > MAX_CONTAINERS:
            return f"holds more than {MAX_CONTAINERS:,} lists and objects"
        if containers + commas > MAX_VALUES:
            return f"holds more than {MAX_VALUES:,} values"
        brackets.append(marks.replace(b",", b""))
    outline = b"".join(brackets)
    for _ in range(MAX_NESTING):
        outline = outline.replace(b"[]", b"")  # The innermost ones.
    if b"[]" in outline or b"[" * (MAX_NESTING + 1) in outline:
        return f"is nested more than {MAX_NESTING} deep"
    with suppress(msgspec.MsgspecError, RecursionError):
        if containers > MAX_STEPS and len(msgspec.json.decode(data, type=_Steps).steps) > MAX_STEPS:
            return f"has more than {MAX_STEPS:,} steps"
    return None


def _punctuation(data: bytes) -> Iterator[bytes]:
    """The brackets and commas that are outside strings, a part at a time."""
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_LISTS, _NO_PUNCTUATION)
    in_string = 0
    for start in range(0, len(marks), _CHUNK_BYTES):
        pieces = marks[start : start + _CHUNK_BYTES].split(b'"')
        yield b"".join(pieces[in_string::2])
        in_string = (in_string + len(pieces) - 1) % 2
