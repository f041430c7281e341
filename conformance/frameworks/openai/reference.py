"""A session that is as plain as can be. A program must see on any other what it sees on this one."""

import copy
from dataclasses import replace
from typing import Any

from statecert.frameworks.openai.session_calls import Sessions


class ReferenceSession:
    def __init__(self, session_id: str, session_settings: Any, items: list[Any]) -> None:
        self.session_id, self.session_settings, self.items = session_id, session_settings, items

    async def get_items(self, limit: int | None = None) -> list[Any]:
        return copy.deepcopy(self.items[0 if limit is None else max(len(self.items) - limit, 0) :])

    async def add_items(self, items: list[Any]) -> None:
        self.items += copy.deepcopy(items)

    async def pop_item(self) -> Any:
        return self.items.pop() if self.items else None

    async def clear_session(self) -> None:
        self.items.clear()


class ProtocolOnly:
    """A session with only what `Session` declares. The runner would have one that compacts call OpenAI's API."""

    def __init__(self, session: Any) -> None:
        self.session_id = getattr(session, "session_id", "")
        self.session_settings = getattr(session, "session_settings", None)
        self.get_items, self.add_items = session.get_items, session.add_items
        self.pop_item, self.clear_session = session.pop_item, session.clear_session


async def reference(sessions: Sessions) -> Sessions:
    settings = getattr(await sessions.get("a"), "session_settings", None)
    histories: dict[str, list[Any]] = {}

    async def make(session_id: str) -> ReferenceSession:
        return ReferenceSession(session_id, settings, histories.setdefault(session_id, []))

    return replace(sessions, make=make, made={})
