"""A plain, correct `VersionedTaskStore` in memory."""

import itertools
from typing import Any

from a2a.server.cluster import ConcurrentTaskModificationError, StoredTask, TaskVersion, VersionedTaskStore
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import TaskState
from a2a.utils.constants import TERMINAL_TASK_STATES


class VersionedTasks(VersionedTaskStore):  # type: ignore[misc]
    def __init__(self) -> None:
        self.tasks, self.counter = InMemoryTaskStore(), itertools.count(1)
        self.versions: dict[tuple[str, str], TaskVersion] = {}

    def may_replace(self, stored: StoredTask | None, task: Any, prev_version: TaskVersion) -> bool:
        if task.status.state == TaskState.TASK_STATE_CANCELED:
            return stored is not None and stored.task.status.state not in TERMINAL_TASK_STATES
        return bool(prev_version == (stored.version if stored else TaskVersion.MISSING))

    async def save(self, task: Any, *, event: Any, prev: Any, prev_version: TaskVersion, context: Any) -> TaskVersion:
        if not self.may_replace(await self.get(task.id, context), task, prev_version):
            raise ConcurrentTaskModificationError(task.id)
        await self.tasks.save(task, context)
        version = self.versions[context.user.user_name, task.id] = TaskVersion(next(self.counter))
        return version

    async def get(self, task_id: str, context: Any) -> StoredTask | None:
        task = await self.tasks.get(task_id, context)
        return None if task is None else StoredTask(task, self.versions[context.user.user_name, task_id])

    async def list(self, params: Any, context: Any) -> Any:
        return await self.tasks.list(params, context)

    async def delete(self, task_id: str, context: Any) -> None:
        await self.tasks.delete(task_id, context)
