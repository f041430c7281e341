"""Session stores with one planted bug each."""

import asyncio

from statecert.frameworks.claude.reference import Sessions


class DropsNulls(Sessions):
    async def append(self, key, entries):
        await super().append(key, [{name: item for name, item in one.items() if item is not None} for one in entries])


class Prepends(Sessions):
    async def append(self, key, entries):
        earlier = self.transcripts.pop(self.place(key), [])
        await super().append(key, entries)
        await super().append(key, earlier)


class DropsEqualEntries(Sessions):
    async def append(self, key, entries):
        stored = self.transcripts.get(self.place(key), [])
        await super().append(key, [entry for entry in entries if entry not in stored])


class DeletesInEveryProject(Sessions):
    async def delete(self, key):
        for project in {place[0] for place in self.transcripts}:
            await super().delete(key | {"project_key": project})


class DeletesSessionsByPrefix(Sessions):
    async def delete(self, key):
        for session in {place[1] for place in self.transcripts if place[1].startswith(key["session_id"])}:
            await super().delete(key | {"session_id": session})


class DeletesTheSessionForASubpath(Sessions):
    async def delete(self, key):
        await super().delete(key | {"subpath": None})


class DeletesNothing(Sessions):
    async def delete(self, key):
        pass


class OrphansSubagents(Sessions):
    async def delete(self, key):
        self.transcripts.pop(self.place(key), None)
        self.mtimes.pop(self.place(key), None)


class ListsASessionForEachTranscript(Sessions):
    list_session_summaries = None

    async def list_sessions(self, project_key):
        return [{"session_id": at[1], "mtime": mtime} for at, mtime in self.mtimes.items() if at[0] == project_key]


class KeepsTheTimeOfCreation(Sessions):
    async def append(self, key, entries):
        earlier = dict(self.mtimes)
        await super().append(key, entries)
        self.mtimes |= earlier


class ListsTheEndsOfSubpaths(Sessions):
    async def list_subkeys(self, key):
        return [subpath.rpartition("/")[2] for subpath in await super().list_subkeys(key)]


class SummarisesTheFirstBatch(Sessions):
    def __init__(self):
        super().__init__()
        self.first = Sessions()

    async def append(self, key, entries):
        if self.place(key) not in self.transcripts:
            await self.first.delete(key)
            await self.first.append(key, entries)
        await super().append(key, entries)

    async def list_session_summaries(self, project_key):
        data = {one["session_id"]: one["data"] for one in await self.first.list_session_summaries(project_key)}
        return [one | {"data": data[one["session_id"]]} for one in await super().list_session_summaries(project_key)]


class ReadsThenWrites(Sessions):
    async def append(self, key, entries):
        earlier = await self.load(key) or []
        await asyncio.sleep(0)
        self.transcripts[self.place(key)] = earlier
        await super().append(key, entries)


class StoresARetryTwice(Sessions):
    async def append(self, key, entries):
        await super().append(key, [])
        self.transcripts[self.place(key)] += entries


BUGS = {
    "load": DropsNulls,
    "append-order": Prepends,
    "no-uuid": DropsEqualEntries,
    "separate-projects": DeletesInEveryProject,
    "separate-sessions": DeletesSessionsByPrefix,
    "separate-subpaths": DeletesTheSessionForASubpath,
    "delete": DeletesNothing,
    "delete-subkeys": OrphansSubagents,
    "list-sessions": ListsASessionForEachTranscript,
    "mtime": KeepsTheTimeOfCreation,
    "list-subkeys": ListsTheEndsOfSubpaths,
    "summaries": SummarisesTheFirstBatch,
    "linearizable": ReadsThenWrites,
    "retry": StoresARetryTwice,
    "durable": Sessions,
}
