"""Task stores with one planted bug each."""

import asyncio
import copy

from a2a.server.cluster import StoredTask, TaskVersion
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import TaskState

from statecert.frameworks.a2a.reference import VersionedTasks


class LosesArtifacts(InMemoryTaskStore):
    async def save(self, task, context):
        task = copy.deepcopy(task)
        task.ClearField("artifacts")
        await super().save(task, context)


class DeletesNothing(InMemoryTaskStore):
    async def delete(self, task_id, context):
        pass


class DeletesByPrefix(InMemoryTaskStore):
    async def delete(self, task_id, context):
        for other in list(self._impl.tasks.get(context.user.user_name, ())):
            if other.startswith(task_id):
                await super().delete(other, context)


class GetsAnyOwnersTask(InMemoryTaskStore):
    async def get(self, task_id, context):
        found = (tasks[task_id] for tasks in self._impl.tasks.values() if task_id in tasks)
        return await super().get(task_id, context) or next(found, None)


class KeysByIdAlone(InMemoryTaskStore):
    async def save(self, task, context):
        for tasks in self._impl.tasks.values():
            tasks.pop(task.id, None)
        await super().save(task, context)


class HidesTasksWithoutATime(InMemoryTaskStore):
    async def list(self, params, context):
        if not params.HasField("status_timestamp_after"):
            params.status_timestamp_after.FromSeconds(0)
        return await super().list(params, context)


class ExcludesTheTimeItself(InMemoryTaskStore):
    async def list(self, params, context):
        if params.HasField("status_timestamp_after"):
            params.status_timestamp_after.nanos = 1000
        return await super().list(params, context)


class SortsEachPageById(InMemoryTaskStore):
    async def list(self, params, context):
        page = await super().list(params, context)
        page.tasks.sort(key=lambda task: task.id)
        return page


class GivesNoPageToken(InMemoryTaskStore):
    async def list(self, params, context):
        page = await super().list(params, context)
        page.next_page_token = ""
        return page


class ReadsAnotherVersion(VersionedTasks):
    async def get(self, task_id, context):
        stored = await super().get(task_id, context)
        return stored and StoredTask(stored.task, TaskVersion(stored.version._value + 1))


class FirstWritesAreUnchecked(VersionedTasks):
    def may_replace(self, stored, task, prev_version):
        is_first = prev_version.is_missing and task.status.state != TaskState.TASK_STATE_CANCELED
        return is_first or super().may_replace(stored, task, prev_version)


class CancelsAFinishedTask(VersionedTasks):
    def may_replace(self, stored, task, prev_version):
        is_cancel = stored and task.status.state == TaskState.TASK_STATE_CANCELED
        return is_cancel or super().may_replace(stored, task, prev_version)


class RestartsItsVersions(VersionedTasks):
    async def save(self, task, *, context, **rest):
        stored = await self.get(task.id, context)
        self.counter = iter([stored.version._value + 1 if stored else 1])
        return await super().save(task, context=context, **rest)


class ChecksThenWrites(VersionedTasks):
    async def get(self, task_id, context):
        stored = await super().get(task_id, context)
        await asyncio.sleep(0)
        return stored


class DeletesThenInserts(InMemoryTaskStore):
    async def save(self, task, context):
        await self.delete(task.id, context)
        await asyncio.sleep(0)
        await super().save(task, context)


BUGS = {
    "get": LosesArtifacts,
    "delete": DeletesNothing,
    "separate-tasks": DeletesByPrefix,
    "separate-owners": GetsAnyOwnersTask,
    "same-id": KeysByIdAlone,
    "list": HidesTasksWithoutATime,
    "list-filter": ExcludesTheTimeItself,
    "list-order": SortsEachPageById,
    "list-pages": GivesNoPageToken,
    "versions": ReadsAnotherVersion,
    "stale-save": FirstWritesAreUnchecked,
    "cancel": CancelsAFinishedTask,
    "versions-after-delete": RestartsItsVersions,
    "linearizable": ChecksThenWrites,
    "cancel-safe": DeletesThenInserts,
    "durable": InMemoryTaskStore,
}
