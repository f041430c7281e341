"""A plain, correct `SessionStore` in memory."""

import copy
import time
from typing import Any

from claude_agent_sdk import fold_session_summary

Json = dict[str, Any]
Place = tuple[str, str, str | None]


class Sessions:
    def __init__(self) -> None:
        self.transcripts: dict[Place, list[Json]] = {}
        self.mtimes: dict[Place, int] = {}

    def place(self, key: Json) -> Place:
        return key["project_key"], key["session_id"], key.get("subpath")

    async def append(self, key: Json, entries: list[Json]) -> None:
        stored = self.transcripts.setdefault(self.place(key), [])
        uuids = {entry["uuid"] for entry in stored if "uuid" in entry}
        stored += [copy.deepcopy(entry) for entry in entries if entry.get("uuid") not in uuids]
        self.mtimes[self.place(key)] = time.time_ns() // 1_000_000

    async def load(self, key: Json) -> list[Json] | None:
        return copy.deepcopy(self.transcripts.get(self.place(key)))

    async def delete(self, key: Json) -> None:
        deleted = self.place(key)
        for place in [place for place in self.transcripts if deleted in (place, (*place[:2], None))]:
            del self.transcripts[place], self.mtimes[place]

    async def list_sessions(self, project_key: str) -> list[Json]:
        return [
            {"session_id": session, "mtime": mtime}
            for (project, session, subpath), mtime in self.mtimes.items()
            if project == project_key and subpath is None
        ]

    async def list_session_summaries(self, project_key: str) -> list[Json]:
        summaries = []
        for listed in await self.list_sessions(project_key):
            key = {"project_key": project_key, "session_id": listed["session_id"]}
            summaries.append(fold_session_summary(None, key, await self.load(key) or []) | listed)
        return summaries

    async def list_subkeys(self, key: Json) -> list[str]:
        return [place[2] for place in self.transcripts if place[:2] == self.place(key)[:2] and place[2]]
