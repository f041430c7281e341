"""Building the steps of the permissions suite."""

from collections.abc import Callable
from typing import Any

from statecert.models.permissions.rows import spell
from statecert.models.step import Json
from statecert.models.trace import Step
from statecert.strategies.awkward import near_misses


def add(counter: Any = 1, actor: Any = "a", origin: str = "user", time: str = "t1") -> Json:
    return {"dot": {"actor": actor, "counter": counter}, "origin": origin, "createdAt": time}


def rule(behavior: str = "allow", command: str = "ls", tool: str = "Bash", match: str = "exact") -> Json:
    return {"behavior": behavior, "rule": spell(tool, match, command), "tool": tool, "match": match, "command": command}


def row(session: str, of: Json, *adds: Json) -> Json:
    return {**of, "scope": {"kind": "session", "sessionId": session}, "adds": list(adds)}


def apply(session: Any, of: Json, evidence: Json, hold: bool = False) -> Step:
    args = {"session": session, "grant": {**of, "add": evidence}}
    return Step("apply", args | {"hold": True} if hold else args)


def restore(session: str, rows: list[Json], hold: bool = False) -> Step:
    args = {"session": session, "rows": rows}
    return Step("restore", args | {"hold": True} if hold else args)


def end(session: Any) -> Step:
    return Step("end", {"session": session})


def read(session: str) -> Step:
    return Step("read", {"session": session})


def snapshot(session: str, keep: str = "k1") -> Step:
    return Step("snapshot", {"session": session, "keep": keep})


Spoiler = Callable[[Json], Json]

_NEAR_MISSES = range(len(near_misses("word")))


def _set(field: str, value: str) -> Spoiler:
    return lambda valid: {**valid, field: value}


def _nearly(field: str, place: int) -> Spoiler:
    return lambda valid: {**valid, field: near_misses(valid[field])[place]}


def _respelled(spelling: str) -> Spoiler:
    return lambda valid: {**valid, "rule": spelling.format_map(valid)}


RULE_SPOILERS: tuple[Spoiler, ...] = (
    *(_set("behavior", behavior) for behavior in ("maybe", "constructor", "allow,deny")),
    *(_nearly(field, place) for field in ("behavior", "match") for place in _NEAR_MISSES),
    _set("match", "glob"),
    lambda valid: {**valid, "match": "prefix" if valid["match"] == "exact" else "exact"},
    lambda valid: {**valid, "match": "wildcard", "rule": spell(valid["tool"], "prefix", valid["command"])},
    lambda valid: {**valid, "tool": "", "rule": spell("", valid["match"], valid["command"])},
    lambda valid: {**valid, "tool": valid["tool"] + "x"},
    lambda valid: {**valid, "tool": valid["tool"].swapcase() if valid["tool"].swapcase() != valid["tool"] else "x"},
    lambda valid: {**valid, "command": valid["command"] + "x"},
    lambda valid: {**valid, "command": valid["command"][:-1] or "x"},
    *map(
        _respelled,
        ("", "{tool}", "{rule}x", "x{rule}", "{rule}\n", " {rule}", "{tool}({command}", "{tool}({command}*)"),
    ),
)
"""Each makes a valid rule malformed in one way."""

ADD_SPOILERS: tuple[Spoiler, ...] = (
    lambda valid: {**valid, "dot": {**valid["dot"], "actor": ""}},
    *(_set("origin", origin) for origin in ("admin", "imported", "imported_cc", "starters", "toString")),
    *(_nearly("origin", place) for place in _NEAR_MISSES),
)


def scope_spoilers(others: list[str]) -> list[Spoiler]:
    """Returns ways to spoil a row's scope. `others` are sessions that the row does not belong to."""

    def scoped(**change: str) -> Spoiler:
        return lambda valid: {**valid, "scope": {**valid["scope"], **change}}

    kinds = [scoped(kind=kind) for kind in ("project", "global", *near_misses("session"))]
    return kinds + [scoped(sessionId=other) for other in others] * 6
