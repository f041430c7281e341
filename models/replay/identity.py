"""Which strings of a state are ids, and where each one is declared."""

from collections.abc import Callable, Iterator
from typing import Any

from statecert.models.replay.documents import map_strings
from statecert.models.replay.rewrites import TARGET
from statecert.models.step import Json

MINTED_KEYS = ("operationId", "callId")
"""Payload keys whose value is an id that the runtime made up."""

Place = tuple[str, int, int]
"""The kind of thing, the position of its session (or 0), and its own position."""


def is_reference_key(key: str) -> bool:
    return key.endswith(("Id", "Ids")) and key != TARGET


def declarations(state: Json) -> Iterator[tuple[str, Place]]:
    for owner, session in enumerate(state["sessions"]):
        yield session["id"], ("sessions", 0, owner)
        for part in ("turns", "messages"):
            for position, item in enumerate(session[part]):
                yield item["id"], (part, owner, position)
        for position, message in enumerate(session["messages"]):
            for key in MINTED_KEYS:
                if isinstance(minted := message["payload"].get(key), str):
                    yield minted, (key, owner, position)
    for section in ("workflows", "issues"):
        for position, item in enumerate(state[section]):
            yield item["id"], (section, 0, position)


def places(state: Json) -> dict[str, Place]:
    """Returns where each id is first declared."""
    return dict(reversed(list(declarations(state))))


def map_ids(state: Json, change: Callable[[str], Any]) -> Json:
    """Returns a copy with `change` applied to every id and every reference. Settings and text are left alone."""

    def in_payload(key: str, text: str, listed: bool) -> Any:
        return change(text) if is_reference_key(key) else text

    def entity(item: Json, *references: str) -> Json:
        return item | {key: change(item[key]) for key in ("id", *references) if item[key] is not None}

    def session(item: Json) -> Json:
        messages = [entity(m, "turnId") | {"payload": map_strings(m["payload"], in_payload)} for m in item["messages"]]
        return entity(item, "parentId") | {"turns": list(map(entity, item["turns"])), "messages": messages}

    return state | {
        "rootSessionId": change(state["rootSessionId"]),
        "sessions": list(map(session, state["sessions"])),
        "workflows": [
            entity(workflow, "sourceSessionId") | {"issueIds": list(map(change, workflow["issueIds"]))}
            for workflow in state["workflows"]
        ],
        "issues": list(map(entity, state["issues"])),
    }
