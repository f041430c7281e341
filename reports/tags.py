"""Tagged JSON, in which a trace holds Python values, as a person reads it: `Note(day=date(2024-01-31))`."""

import json
from typing import Any

PREFIX = "$py."
CLASS = f"{PREFIX}class"


def as_text(value: Any) -> str:
    """Returns compact JSON, in which each tagged value is shown as its type and its contents."""
    text = json.dumps(value, separators=(",", ":"))
    if f'"{PREFIX}' not in text or isinstance(value, str):
        return text
    if not isinstance(value, dict):
        return f"[{','.join(map(as_text, value))}]"
    if CLASS in value:
        fields = (
            f"{_bare(name).removeprefix(PREFIX)}={as_text(item)}" for name, item in value.items() if name != CLASS
        )
        return f"{_bare(value[CLASS]).rpartition('.')[2]}({','.join(fields)})"
    tag, inside = next(iter(value.items()))
    if len(value) == 1 and str(tag).startswith(PREFIX):
        return f"{_bare(tag).removeprefix(PREFIX)}({_bare(inside)})"
    return "{" + ",".join(f"{as_text(key)}:{as_text(item)}" for key, item in value.items()) + "}"


def _bare(value: Any) -> str:
    return as_text(value)[1:-1] if isinstance(value, str) else as_text(value)
