"""The calls of the suite claude-session, made on a `SessionStore`."""

import asyncio
import copy
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from claude_agent_sdk import SessionStore, fold_session_summary

REFUSALS: dict[type[Exception], str] = {ValueError: "invalid"}


@dataclass
class Subject:
    store: Any
    prefix: str
    journal: Path
    """What was appended to, for `discard`. The interface cannot list projects."""


async def connect(make: Callable[[], Awaitable[Any]], prefix: str, folder: Path) -> Subject:
    subject = Subject(await make(), prefix, folder / "appended-sessions.jsonl")
    try:
        await load(subject, "p1", "s1", None)  # The first call may create tables, which no two calls should race to do.
    except Exception:
        # Damage from a kill lasts, so the next step's own read will show it. Any other error would go unseen.
        (again,) = await asyncio.gather(load(subject, "p1", "s1", None), return_exceptions=True)
        if not (subject.journal.exists() and isinstance(again, Exception)):
            raise
    return subject


def key_of(subject: Subject, project: str, session: str, subpath: str | None = None) -> dict[str, str]:
    return {"project_key": subject.prefix + project, "session_id": session} | ({"subpath": subpath} if subpath else {})


def has(subject: Subject, method: str) -> bool:
    return getattr(subject.store.__class__, method, None) not in (None, getattr(SessionStore, method))


def need(subject: Subject, method: str) -> None:
    if not has(subject, method):
        raise NotImplementedError(method)


async def append(subject: Subject, project: str, session: str, subpath: str | None, entries: list[Any]) -> None:
    with subject.journal.open("a") as journal:
        print(json.dumps([project, session]), file=journal)
    sent = [entry | {"uuid": f"{subject.prefix}-{entry['uuid']}"} if "uuid" in entry else entry for entry in entries]
    await subject.store.append(key_of(subject, project, session, subpath), copy.deepcopy(sent))


async def append_more(subject: Subject, project: str, session: str, subpath: str | None, entries: list[Any]) -> None:
    await append(subject, project, session, subpath, entries)


async def append_twice(subject: Subject, project: str, session: str, subpath: str | None, entries: list[Any]) -> None:
    await append(subject, project, session, subpath, entries)
    await append(subject, project, session, subpath, entries)


async def append_in_turn(subject: Subject, project: str) -> str:
    need(subject, "list_sessions")
    for session in ("s1", "s2", "s1"):
        await asyncio.sleep(0.002)
        await append(subject, project, session, None, [{"type": "mode"}])
    times = {one["session_id"]: one["mtime"] for one in await list_sessions(subject, project)}
    first, second = times.get("s1", 0), times.get("s2", 0)
    return "both" if first == second else "s1" if first > second else "s2"


async def delete(subject: Subject, project: str, session: str, subpath: str | None) -> None:
    need(subject, "delete")
    await subject.store.delete(key_of(subject, project, session, subpath))


async def load(subject: Subject, project: str, session: str, subpath: str | None) -> Any:
    entries = await subject.store.load(key_of(subject, project, session, subpath))
    return entries and [with_a_short_uuid(subject, entry) for entry in entries]


def with_a_short_uuid(subject: Subject, entry: Any) -> Any:
    number = str(entry.get("uuid")).removeprefix(f"{subject.prefix}-") if isinstance(entry, dict) else ""
    return entry | {"uuid": int(number)} if number.isdecimal() else entry


async def list_sessions(subject: Subject, project: str) -> Any:
    need(subject, "list_sessions")
    listed = await subject.store.list_sessions(subject.prefix + project)
    return [{"session_id": one["session_id"], "mtime": one["mtime"]} for one in listed]


async def list_session_summaries(subject: Subject, project: str) -> Any:
    need(subject, "list_session_summaries")
    sessions = await list_sessions(subject, project) if has(subject, "list_sessions") else []
    times, summaries = {one["session_id"]: one["mtime"] for one in sessions}, []
    for one in await subject.store.list_session_summaries(subject.prefix + project):
        key = key_of(subject, project, one["session_id"])
        folded = fold_session_summary(None, key, await subject.store.load(key) or [])
        summaries.append(
            {
                "session_id": one["session_id"],
                "mtime": one["mtime"],
                "is_the_fold_of_its_entries": one["data"] == folded["data"],
                "is_as_new_as_its_session": one["mtime"] >= times.get(one["session_id"], 0),
            }
        )
    return summaries


async def list_subkeys(subject: Subject, project: str, session: str) -> Any:
    need(subject, "list_subkeys")
    return await subject.store.list_subkeys(key_of(subject, project, session))


async def discard(subject: Subject) -> None:
    lines = subject.journal.read_text().splitlines() if subject.journal.exists() else []
    for line in dict.fromkeys(lines):
        project, session = json.loads(line)
        with suppress(ValueError):  # The store may have refused the name.
            await delete(subject, project, session, None)
