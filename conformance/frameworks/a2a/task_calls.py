"""The calls of the suite a2a-task, made on a `TaskStore` or a `VersionedTaskStore`."""

import asyncio
import json
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from a2a.auth.user import User
from a2a.server.cluster import ConcurrentTaskModificationError, LegacyTaskStoreAdapter, TaskVersion, VersionedTaskStore
from a2a.server.context import ServerCallContext
from a2a.types import ListTasksRequest, Task
from google.protobuf.json_format import MessageToDict, ParseDict

REFUSALS: dict[type[Exception], str] = {ValueError: "invalid", ConcurrentTaskModificationError: "conflict"}


@dataclass
class Subject:
    store: Any
    prefix: str
    journal: Path
    """What was saved, for `discard`. The interface cannot list owners."""


@dataclass
class Caller(User):  # type: ignore[misc]
    user_name: str = ""
    is_authenticated: bool = True


async def connect(make: Callable[[], Awaitable[Any]], prefix: str, folder: Path) -> Subject:
    subject = Subject(await make(), f"{zlib.crc32(prefix.encode()):08x}", folder / "saved-tasks.jsonl")
    try:
        await get(subject, "alice", "t1")  # The first call may create tables, which no two calls should race to do.
    except Exception:
        # Damage from a kill lasts, so the next step's own read will show it. Any other error would go unseen.
        (again,) = await asyncio.gather(get(subject, "alice", "t1"), return_exceptions=True)
        if not (subject.journal.exists() and isinstance(again, Exception)):
            raise
    return subject


def caller(subject: Subject, owner: str) -> ServerCallContext:
    return ServerCallContext(user=Caller(subject.prefix + owner))


def noted_task(subject: Subject, owner: str, id: str, task: dict[str, Any]) -> Task:
    with subject.journal.open("a") as journal:
        print(json.dumps([owner, id]), file=journal)
    return ParseDict(task, Task(id=subject.prefix + id))


async def stored_with_version(subject: Subject, owner: str, id: str) -> Any:
    if not isinstance(subject.store, VersionedTaskStore) or isinstance(subject.store, LegacyTaskStoreAdapter):
        raise NotImplementedError("versions")
    return await subject.store.get(subject.prefix + id, caller(subject, owner))


async def save(subject: Subject, owner: str, id: str, task: dict[str, Any], tries: int = 12) -> None:
    saved, context = noted_task(subject, owner, id, task), caller(subject, owner)
    if not isinstance(subject.store, VersionedTaskStore):
        await subject.store.save(saved, context)
        return
    for tries_left in reversed(range(tries)):  # A writer that was overtaken reads the task again.
        stored = await subject.store.get(saved.id, context)
        prev, version = (stored.task, stored.version) if stored else (None, TaskVersion.MISSING)
        try:
            await subject.store.save(saved, event=None, prev=prev, prev_version=version, context=context)
            return
        except ConcurrentTaskModificationError:
            if not tries_left:
                raise


async def save_under_anothers_id(subject: Subject, owner: str, id: str, task: dict[str, Any]) -> str:
    try:
        await save(subject, owner, id, task, tries=1)
    except Exception:
        return "raised"
    return "saved"


async def save_from_version(subject: Subject, owner: str, id: str, task: dict[str, Any], version: Any) -> Any:
    stored, prev_version = await stored_with_version(subject, owner, id), TaskVersion(version or 0)
    saved, prev = noted_task(subject, owner, id, task), stored.task if stored and version else None
    given = await subject.store.save(
        saved, event=None, prev=prev, prev_version=prev_version, context=caller(subject, owner)
    )
    return given._value or None  # A version has no public form that could be sent to another process.


async def save_as_canceled(subject: Subject, owner: str, id: str, task: dict[str, Any], version: Any) -> Any:
    canceled = task | {"status": task["status"] | {"state": "TASK_STATE_CANCELED"}}
    return await save_from_version(subject, owner, id, canceled, version)


async def save_from_before_a_delete(subject: Subject, owner: str, id: str, task: dict[str, Any], version: Any) -> Any:
    return await save_from_version(subject, owner, id, task, version)


async def delete(subject: Subject, owner: str, id: str) -> None:
    await subject.store.delete(subject.prefix + id, caller(subject, owner))


async def get(subject: Subject, owner: str, id: str) -> Any:
    found = await subject.store.get(subject.prefix + id, caller(subject, owner))
    if found is None:
        return None
    task = found.task if isinstance(subject.store, VersionedTaskStore) else found
    empty: dict[str, Any] = {"history": [], "artifacts": [], "metadata": {}}
    return empty | MessageToDict(task) | {"id": task.id.removeprefix(subject.prefix)}


async def get_version(subject: Subject, owner: str, id: str) -> Any:
    stored = await stored_with_version(subject, owner, id)
    return stored and (stored.version._value or None)


async def list_tasks(subject: Subject, owner: str, context: Any, status: Any, since: Any, page_size: Any) -> Any:
    asked = {"contextId": context, "status": status, "statusTimestampAfter": since, "pageSize": page_size}
    pages = [await subject.store.list(ParseDict(asked, ListTasksRequest()), caller(subject, owner))]
    while pages[-1].next_page_token and len(pages) < pages[0].total_size + 2:
        request = ParseDict(asked, ListTasksRequest(page_token=pages[-1].next_page_token))
        pages.append(await subject.store.list(request, caller(subject, owner)))
    tasks = [
        {"id": task.id.removeprefix(subject.prefix), "status": MessageToDict(task.status)}
        for page in pages
        for task in page.tasks
    ]
    return {
        "tasks": tasks,
        "total_size": pages[0].total_size,
        "longest_page": max(len(page.tasks) for page in pages),
        "timestamps": [task["status"]["timestamp"] for task in tasks if "timestamp" in task["status"]],
    }


async def discard(subject: Subject) -> None:
    lines = subject.journal.read_text().splitlines() if subject.journal.exists() else []
    for line in dict.fromkeys(lines):
        with suppress(ValueError):  # The store may have refused the name.
            await delete(subject, *json.loads(line))
