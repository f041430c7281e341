"""The calls of `openai-session`, on the SDK's own API."""

import asyncio
import contextlib
import copy
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import agents

REFUSALS = {ValueError: "invalid"}


@dataclass
class Sessions:
    """One object for each session id, made when it is first used."""

    make: Callable[..., Awaitable[Any]]
    prefix: str
    has_session_ids: bool
    journal: Path
    """Lists the ids, so that another process can clear them too."""
    made: dict[str, Any] = field(default_factory=dict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def get(self, name: str) -> Any:
        async with self.lock:
            if name not in self.made:
                self.made[name] = await self.make(session_id=f"{self.prefix}_{name}")
                with self.journal.open("a") as journal:
                    print(json.dumps(name), file=journal)
        return self.made[name]


async def warm_up(found: Any) -> None:
    """Fill a pool as a busy server has. A call that must first open a connection comes too late to race."""
    await asyncio.gather(found.get_items(), found.get_items(), return_exceptions=True)


async def connect(make: Callable[..., Awaitable[Any]], prefix: str, folder: Path, has_session_ids: bool) -> Sessions:
    agents.set_tracing_disabled(True)  # Or a store that opens a trace would upload it.
    sessions = Sessions(make, prefix, has_session_ids, folder / "session-ids.log")
    is_new = not sessions.journal.exists()
    first = await sessions.get("a")
    try:
        items = await first.get_items()  # The first call may create tables, which no two calls should race to do.
    except Exception:
        # Damage from a kill lasts, so the next step's own read will show it. Any other error would go unseen.
        (again,) = await asyncio.gather(first.get_items(), return_exceptions=True)
        if is_new or not isinstance(again, Exception):
            raise
        return sessions
    if items and is_new and not has_session_ids:
        raise RuntimeError("The session has items, which a run would delete. Give the factory a session_id parameter.")
    await warm_up(first)
    return sessions


async def discard(sessions: Sessions) -> None:
    for name in dict.fromkeys(map(json.loads, sessions.journal.read_text().splitlines())):
        with contextlib.suppress(Exception):  # A rule of its own judges clear_session.
            await (await sessions.get(name)).clear_session()
    # SQLAlchemySession has no close(), and hundreds of open pools would exhaust a server. A pool in memory is the data.
    for found in sessions.made.values():
        with contextlib.suppress(AttributeError, TypeError):  # No engine, or a sync one.
            if found.engine.url.database not in (None, "", ":memory:"):
                await found.engine.dispose()


async def with_branches(sessions: Sessions, session: str, method: str = "create_branch_from_turn") -> Any:
    found = await sessions.get(session)
    # Ask the class: a wrapper such as EncryptedSession forwards methods that cannot read what it stored.
    if not hasattr(found.__class__, method):
        raise NotImplementedError(method)
    return found


def no_limit(found: Any) -> dict[str, int]:
    """The arguments that read a whole history, even where the factory has set a default limit."""
    settings = getattr(found, "session_settings", None)
    return {} if getattr(settings, "limit", None) is None else {"limit": 1_000_000}


async def start_session(sessions: Sessions, session: str, items: list[Any]) -> None:
    if not sessions.has_session_ids:
        raise NotImplementedError("the factory takes no session_id")
    await add_items(sessions, session, items)
    await warm_up(await sessions.get(session))


async def add_items(sessions: Sessions, session: str, items: list[Any]) -> None:
    await (await sessions.get(session)).add_items(copy.deepcopy(items))


async def add_dialogue(sessions: Sessions, session: str, count: int) -> None:
    items = [{"role": ("user", "assistant")[n % 2], "content": f"message {n}"} for n in range(count)]
    await add_items(sessions, session, items)


async def pop_item(sessions: Sessions, session: str) -> Any:
    return await (await sessions.get(session)).pop_item()


async def clear_session(sessions: Sessions, session: str) -> None:
    await (await sessions.get(session)).clear_session()


async def get_items(sessions: Sessions, session: str) -> Any:
    found = await sessions.get(session)
    return copy.copy(await found.get_items(**no_limit(found)))


async def get_latest(sessions: Sessions, session: str, limit: int) -> Any:
    return copy.copy(await (await sessions.get(session)).get_items(limit=limit))


async def get_with_settings(sessions: Sessions, session: str, limit: int) -> Any:
    found = await sessions.get(session)
    before = getattr(found, "session_settings", None)
    if before is None:
        raise NotImplementedError("session_settings")
    found.session_settings = agents.SessionSettings(limit=limit)
    try:
        return copy.copy(await found.get_items())
    finally:
        found.session_settings = before


async def change_returned_list(sessions: Sessions, session: str) -> None:
    items = await (await sessions.get(session)).get_items()
    items.append({"role": "user", "content": "never added"})


async def create_branch(sessions: Sessions, session: str, turn: int, name: str) -> Any:
    return await (await with_branches(sessions, session)).create_branch_from_turn(turn, name)


async def create_unnamed_branch(sessions: Sessions, session: str, turn: int) -> Any:
    return await (await with_branches(sessions, session)).create_branch_from_turn(turn)


async def create_branch_from_content(sessions: Sessions, session: str, term: str, name: str) -> Any:
    found = await with_branches(sessions, session, "create_branch_from_content")
    return await found.create_branch_from_content(term, name)


async def switch_to_branch(sessions: Sessions, session: str, branch: str) -> None:
    await (await with_branches(sessions, session, "switch_to_branch")).switch_to_branch(branch)


async def delete_branch(sessions: Sessions, session: str, branch: str, force: bool) -> None:
    await (await with_branches(sessions, session, "delete_branch")).delete_branch(branch, force=force)


async def get_branch(sessions: Sessions, session: str, branch: str, limit: int | None) -> Any:
    found = await with_branches(sessions, session)
    return await found.get_items(branch_id=branch, **(no_limit(found) if limit is None else {"limit": limit}))


async def list_branches(sessions: Sessions, session: str) -> Any:
    branches = await (await with_branches(sessions, session, "list_branches")).list_branches()
    return [{key: one[key] for key in ("branch_id", "message_count", "user_turns", "is_current")} for one in branches]


async def get_turns(sessions: Sessions, session: str) -> Any:
    turns = await (await with_branches(sessions, session, "get_conversation_turns")).get_conversation_turns()
    return [{key: turn[key] for key in ("turn", "content", "full_content")} for turn in turns]


async def find_turns(sessions: Sessions, session: str, term: str) -> Any:
    turns = await (await with_branches(sessions, session, "find_turns_by_content")).find_turns_by_content(term)
    return [turn["turn"] for turn in turns]


async def create_branch_again(sessions: Sessions, session: str, turn: int, name: str) -> Any:
    return await create_branch(sessions, session, turn, name)


async def add_on_branch(sessions: Sessions, session: str, items: list[Any]) -> None:
    await (await with_branches(sessions, session)).add_items(items)


async def pop_on_branch(sessions: Sessions, session: str) -> Any:
    return await (await with_branches(sessions, session)).pop_item()


async def clear_on_branch(sessions: Sessions, session: str) -> None:
    await clear_session(sessions, session)


async def get_on_branch(sessions: Sessions, session: str) -> Any:
    return await get_items(sessions, session)
