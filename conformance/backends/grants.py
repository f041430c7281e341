"""Grants as the bundled backends hold them, whatever the storage."""

from collections.abc import Iterable
from typing import NamedTuple

from statecert.protocol.backend import Json

Dot = tuple[str, int]


class Grant(NamedTuple):
    """One add of one row. It cannot be edited, so stores may share it freely."""

    session: str
    behavior: str
    rule: str
    tool: str
    match: str
    command: str
    actor: str
    counter: int
    origin: str
    created_at: str

    @property
    def dot(self) -> Dot:
        return self.actor, self.counter

    @property
    def owner(self) -> tuple[str, str, str]:
        return self.session, self.behavior, self.rule


def parse_grant(session: str, row: Json, add: Json) -> Grant:
    dot = add["dot"]
    return Grant(
        session,
        row["behavior"],
        row["rule"],
        row["tool"],
        row["match"],
        row["command"],
        dot["actor"],
        dot["counter"],
        add["origin"],
        add["createdAt"],
    )


def is_well_formed(grant: Grant) -> bool:
    if grant.session == "" or grant.actor == "" or grant.tool == "":
        return False
    if grant.behavior not in ("allow", "deny", "ask") or grant.origin not in ("user", "imported-cc", "starter"):
        return False
    if grant.match == "exact":
        return grant.rule == grant.tool + "(" + grant.command + ")"
    return grant.match == "prefix" and grant.rule == grant.tool + "(" + grant.command + ":*)"


def is_in_scope(row: Json, session: str) -> bool:
    return bool(row["scope"]["kind"] == "session" and row["scope"]["sessionId"] == session)


def as_rows(grants: Iterable[Grant]) -> Json:
    rows: dict[tuple[str, str], Json] = {}
    for session, behavior, rule, tool, match, command, actor, counter, origin, created_at in grants:
        add = {"dot": {"actor": actor, "counter": counter}, "origin": origin, "createdAt": created_at}
        if (behavior, rule) in rows:
            rows[behavior, rule]["adds"].append(add)
            continue
        rows[behavior, rule] = {
            "behavior": behavior,
            "rule": rule,
            "tool": tool,
            "match": match,
            "command": command,
            "scope": {"kind": "session", "sessionId": session},
            "adds": [add],
        }
    return {"rows": list(rows.values())}
