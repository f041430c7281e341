"""Text from a backend or a user, made safe and short enough to show."""

import json
import re
from typing import Any

import msgspec

_BARE = re.compile(r"[A-Za-z0-9_()#:*./+@=-]+")
_DIFF_LINES = 60


def printable(text: str) -> str:
    """The text with every control, escape and invisible character spelled out. Newlines stay."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    tail = limit // 4
    return f"{text[: limit - tail]}...{text[-tail:]}"


def word(value: Any, limit: int = 40) -> str:
    """A value as ASCII, so that ids which only look alike can be told apart. Plain strings go without quotes."""
    if isinstance(value, str) and _BARE.fullmatch(value):
        return clipped(value, limit)
    return clipped(json.dumps(value, separators=(",", ":")), limit)


def diff(wanted: Any, got: Any) -> str:
    """A unified diff of two JSON values, of bounded size."""
    import difflib

    before, after = _lines(wanted), _lines(got)
    # difflib is quadratic at worst, so it sees only the start of the part that differs.
    same = next(
        (n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), min(len(before), len(after))
    )
    window = slice(max(0, same - 8), same + 4 * _DIFF_LINES)
    lines = list(difflib.unified_diff(before[window], after[window], "expected", "actual", lineterm="", n=4))
    shown = ["..." if line.startswith("@@") else clipped(line, 200) for line in lines[:_DIFF_LINES]]
    return "\n".join(shown[:2] + shown[3:] + ["..."] * (len(lines) > _DIFF_LINES))


def _lines(value: Any) -> list[str]:
    try:
        text = msgspec.json.format(msgspec.json.encode(value, order="sorted"), indent=2).decode()
    except RecursionError:
        return ["(nested too deeply to show)"]
    return text.encode("ascii", "backslashreplace").decode().split("\n")
