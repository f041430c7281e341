"""Building the steps of the fork suite."""

from collections.abc import Sequence
from typing import Any

from statecert.models.step import Json
from statecert.models.trace import Step

VALID_METADATA = (
    "T",
    " padded ",
    "a\u2028b",
    "\u00a0x",
    "a\u200db\u00ad",  # format characters are not controls
    "\ue000\U000e0041",
    "\U0001f600" * 32,
    "x" * 128,
    "a,b",
    'q"\\',
    "cafe\u0301",
    "0",
    "~",
)
INVALID_METADATA = (
    "",
    " ",
    "   ",
    "a\nb",
    "a\n",
    "\ta",
    "a\x01",
    "\x1fa",
    "a\x7f",
    "a\x80",
    "a\x85b",
    "a\x9f",
    "a\x1b[0m",
)


def host(**changes: Any) -> Json:
    plain = {"access": "full", "requestPermissions": True, "tools": ["x", "y", "z"], "closing": False}
    return {**plain, "lostWorkspaces": [], **changes}


def configure(**changes: Any) -> Step:
    return Step("configure", {"host": host(**changes)})


def create(session: Any = "s1", **changes: Any) -> Step:
    plain = {"id": session, "title": "S", "labels": [], "workspace": "w1", "access": "full"}
    return Step("create", {**plain, "requestPermissions": True, "tools": None, "managed": False, **changes})


def event(turn: Any = "t1", end: bool = True, text: str = "hi") -> Json:
    return {"turn": turn, "text": text, "end": end}


def append(session: Any, *events: Json) -> Step:
    return Step("append", {"id": session, "events": list(events)})


def mark(session: Any, busy: bool = True) -> Step:
    return Step("mark", {"id": session, "busy": busy})


def delete(session: Any) -> Step:
    return Step("delete", {"id": session})


def made_by(operation: Any) -> Json:
    return {"$fork": operation}


def reference(operation: Any, scope: str = "local", method: str = "fork") -> Json:
    return {"id": operation, "scope": scope, "method": method}


def fork(
    operation: Any = "op1",
    source: Any = "s1",
    turn: str | None = None,
    revision: str = "receipt",
    title: str = "F",
    labels: Sequence[str] = (),
    **options: Any,
) -> Step:
    identity = {"source": source, "expectedRevision": {"$revision": revision}, "turn": turn}
    return Step(
        "fork", {"reference": reference(operation), **identity, "title": title, "labels": list(labels), **options}
    )


def receipt(operation: str = "op1", scope: str = "local", method: str = "fork") -> Step:
    return Step("receipt", {"reference": reference(operation, scope, method)})


def many_turns(size: int, prefix: str = "n") -> list[Json]:
    return [event(f"{prefix}{n}", text=str(n)) for n in range(size)]
