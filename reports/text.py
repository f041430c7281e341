"""Text from a backend or a user, made safe and short enough to show."""

import json
import re
from collections.abc import Iterable
from typing import Any

from statecert.reports.redaction import redact
from statecert.reports.tags import as_text

_BARE = re.compile(r"[A-Za-z0-9_()#:*./+@=-]+")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,59}")


def printable(text: str) -> str:
    """Returns the text redacted, and with every control, escape and invisible character but newline spelled out."""
    text = redact(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def clipped(text: str, limit: int) -> str:
    """Returns the text with its middle left out, if it is too long. It is redacted first: a cut would hide a secret."""
    if len(text) > limit:
        text = redact(text)
    if len(text) <= limit:
        return text
    tail = limit // 4
    return f"{text[: limit - tail]}...{text[-tail:]}"


def word(value: Any, limit: int = 40) -> str:
    """A value as ASCII, so that ids which only look alike can be told apart. Plain strings go without quotes."""
    text = value if isinstance(value, str) and _BARE.fullmatch(value) else as_text(value)
    length = f" ({len(value):,} characters)" if isinstance(value, str) and len(text) > limit else ""
    return clipped(text, limit) + length


def json_path(steps: Iterable[str | int], start: str = "") -> str:
    """As in `rows[0].scope`. A key that could be misread is quoted."""
    for step in steps:
        if isinstance(step, str) and _NAME.fullmatch(step):
            start += f".{step}" if start else step
        else:
            start += f"[{clipped(json.dumps(step), 60)}]"
    return start
