"""The decisions behind a fork, whatever the storage."""

import re

from statecert.protocol.backend import Json

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_RANK = {"read_only": 0, "workspace_write": 1, "full": 2}


def is_valid_metadata(text: str) -> bool:
    return text.replace(" ", "") != "" and not _CONTROL.search(text)


def reference_fault(reference: Json) -> str | None:
    if reference["id"] == "":
        return "reference_invalid"
    if reference["scope"] != "local" or reference["method"] != "fork":
        return "reference_unavailable"
    return None


def source_fault(source: Json, host: Json) -> str | None:
    if source["workspace"] in host["lostWorkspaces"]:
        return "workspace_unavailable"
    if source["managed"]:
        return "managed_session"
    return "busy" if source["busy"] else None


def settled_prefix(history: list[Json], turn: str | None) -> list[Json] | None:
    """Returns the events that a fork at this turn inherits, unless the turn is absent or they leave a turn open."""
    if turn is not None:
        places = [place for place, event in enumerate(history) if event["turn"] == turn]
        if not places:
            return None
        history = history[: places[-1] + 1]
    begun = {event["turn"] for event in history}
    ended = {event["turn"] for event in history if event["end"]}
    return list(history) if begun == ended else None


def narrowed(source: Json, host: Json) -> Json:
    """Returns what a fork may do: no more than its source, and no more than the host."""
    tools, available = source["tools"], frozenset(host["tools"])
    return {
        "access": source["access"] if _RANK[source["access"]] < _RANK[host["access"]] else host["access"],
        "requestPermissions": source["requestPermissions"] and host["requestPermissions"],
        "tools": None if tools is None else [name for name in tools if name in available],
    }
