"""Rows on the wire, and the flat form in which the model holds them: one entry for each dot."""

from statecert.models.step import Json

BEHAVIORS = ("allow", "deny", "ask")
ORIGINS = ("user", "imported-cc", "starter")

Dot = tuple[str, int]
Entry = tuple[str, str, str, str, str, str, str]
"""Behavior, rule, tool, match, command, origin, time."""
Entries = dict[Dot, Entry]


def spell(tool: str, match: str, command: str) -> str:
    return f"{tool}({command}:*)" if match == "prefix" else f"{tool}({command})"


def entry_of(row: Json, add: Json) -> tuple[Dot, Entry]:
    dot = add["dot"]
    entry = (row["behavior"], row["rule"], row["tool"], row["match"], row["command"], add["origin"], add["createdAt"])
    return (dot["actor"], dot["counter"]), entry


def malformation(dot: Dot, entry: Entry) -> str:
    """Says what is wrong with an entry. Returns an empty string for one that is well formed."""
    behavior, rule, tool, match, command, origin, _ = entry
    if not dot[0]:
        return "an empty dot.actor"
    if not tool:
        return "an empty tool"
    if behavior not in BEHAVIORS:
        return "a behavior that is not allow, deny or ask"
    if origin not in ORIGINS:
        return "an origin that is not user, imported-cc or starter"
    if match not in ("exact", "prefix"):
        return "a match that is not exact or prefix"
    return "" if rule == spell(tool, match, command) else "a rule that its tool, match and command do not spell"


def is_ambiguous(row: Json) -> bool:
    """Tells whether another tool and command could spell the same rule. Such a row is never sent."""
    return bool(row["command"].endswith(":*") or "(" in row["tool"] or ")" in row["tool"])


def is_foreign(row: Json, session: str) -> bool:
    scope = row["scope"]
    return bool(scope["kind"] != "session" or scope["sessionId"] != session)


def has_repeats(rows: list[Json]) -> bool:
    if len({(row["behavior"], row["rule"]) for row in rows}) < len(rows):
        return True
    return any(
        len({(add["dot"]["actor"], add["dot"]["counter"]) for add in row["adds"]}) < len(row["adds"]) for row in rows
    )


def shows(rows: list[Json], session: str, entries: Entries) -> bool:
    """Tells whether a reply's rows are exactly these entries, in any order, with nothing repeated or split."""
    if not rows:
        return not entries
    names = set()
    shown = {}
    count = 0
    for row in rows:
        adds, scope, behavior, rule = row["adds"], row["scope"], row["behavior"], row["rule"]
        if not adds or scope["kind"] != "session" or scope["sessionId"] != session:
            return False
        names.add((behavior, rule))
        count += len(adds)
        # The hottest loop of the suite, so `entry_of` is written out.
        tool, match, command = row["tool"], row["match"], row["command"]
        for add in adds:
            dot = add["dot"]
            shown[dot["actor"], dot["counter"]] = (
                behavior,
                rule,
                tool,
                match,
                command,
                add["origin"],
                add["createdAt"],
            )
    return shown == entries and count == len(entries) and len(names) == len(rows)


def to_rows(session: str, entries: Entries) -> list[Json]:
    rows: dict[tuple[str, str], Json] = {}
    for (actor, counter), (behavior, rule, tool, match, command, origin, created_at) in entries.items():
        row = rows.get((behavior, rule))
        if row is None:
            scope = {"kind": "session", "sessionId": session}
            row = {"behavior": behavior, "rule": rule, "tool": tool, "match": match, "command": command}
            row = rows[behavior, rule] = {**row, "scope": scope, "adds": []}
        row["adds"].append({"dot": {"actor": actor, "counter": counter}, "origin": origin, "createdAt": created_at})
    return list(rows.values())


def in_order(rows: list[Json]) -> list[Json]:
    """Rows as a diff should show them: order is free, so it must not look like the difference."""
    tidy = [{**row, "adds": sorted(row["adds"], key=lambda add: entry_of(rows[0], add)[0])} for row in rows]
    return sorted(tidy, key=lambda row: (row["behavior"], row["rule"]))
