"""Planted bugs in versions, snapshots and updates."""

import time
from typing import Any

from statecert.backends.contents import copied
from statecert.backends.memory.registry import MemoryRegistry, Published
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json, Pause, refused


@planted("registry.starts-at-one")
class StartsAtZero(MemoryRegistry):
    """An empty registry starts at version 0."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        if not any(config["content"].values()):
            self.current = self.current._replace(version=0)


@planted("registry.monotonic")
class UnchangedContentKeepsItsVersion(MemoryRegistry):
    """A write that changes nothing uses no number."""

    def publish(self, content: Json) -> Json:
        if content == self.current.content:
            return {"outcome": "published", "version": self.current.version}
        return super().publish(content)


@planted("registry.monotonic")
class VersionCacheMissesReplace(MemoryRegistry):
    """`version` is cached, and only an update clears the cache."""

    cached = 0

    def version(self) -> Json:
        self.cached = self.cached or self.current.version
        return {"version": self.cached}

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        answer = super().update(edits, fail, pause)
        self.cached = 0
        return answer


@planted("registry.monotonic")
class VersionIsOneByte(MemoryRegistry):
    """The version wraps at 256."""

    def publish(self, content: Json) -> Json:
        self.current = self.current._replace(version=self.current.version % 255)
        return super().publish(content)


@planted("registry.publishes-whole")
class ReplaceKeepsToolsWhenGivenNone(MemoryRegistry):
    """A replace with no tools leaves the old ones."""

    def replace(self, content: Json) -> Json:
        return super().replace({**content, "tools": content["tools"] or self.current.content["tools"]})


@planted("registry.publishes-whole")
class UpdateBuildsOnTheLastUpdate(MemoryRegistry):
    """The draft of an update is kept for the next one, even if a replace came between."""

    last_draft: Json | None = None

    def draft(self) -> Json:
        return copied(self.last_draft or self.current.content)

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        answer = super().update(edits, fail, pause)
        self.last_draft = self.last_draft if fail else self.current.content
        return answer


@planted("registry.publishes-whole")
class RemovalsRunLast(MemoryRegistry):
    """An update makes its removals after all its other edits."""

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        return super().update(sorted(edits, key=lambda edit: edit["op"].startswith("remove")), fail, pause)


@planted("registry.failed-update-invisible")
class FailedUpdateUsesANumber(MemoryRegistry):
    """A failed update leaves a gap before the next version."""

    gap = 0

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        answer = super().update(edits, fail, pause)
        self.gap += fail
        return answer

    def publish(self, content: Json) -> Json:
        self.current, self.gap = self.current._replace(version=self.current.version + self.gap), 0
        return super().publish(content)


@planted("registry.failed-update-invisible")
class FailedDraftIsReused(MemoryRegistry):
    """The edits of a failed update are published with the next update."""

    pending: Json | None = None

    def draft(self) -> Json:
        self.pending = self.pending or super().draft()
        return self.pending

    def publish(self, content: Json) -> Json:
        self.pending = None
        return super().publish(content)


@planted("registry.failed-update-invisible")
class FailedUpdateKeepsTheLock(MemoryRegistry):
    """After a failed update no writer gets the lock."""

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        answer = super().update(edits, fail, pause)
        if fail:
            self.writer.acquire()
        return answer


@planted("registry.failed-update-invisible")
class DraftSharesItsTools(MemoryRegistry):
    """The draft is a shallow copy, so a failed update's tool edits stay."""

    def draft(self) -> Json:
        return {**self.current.content, "agents": dict(self.current.content["agents"])}


@planted("registry.refusal-is-clean")
class TimedOutWriteLandsAnyway(MemoryRegistry):
    """A long update answers `unavailable`, and is published all the same."""

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        answer = super().update(edits, fail, pause)
        return refused("unavailable") if len(edits) > 3 else answer


@planted("registry.snapshot-immutable", "https://github.com/langchain-ai/langgraph/issues/8835")
class SnapshotSharesItsParameters(MemoryRegistry):
    """A snapshot is a shallow copy, so editing a tool in it edits the store."""

    def snapshot(self) -> Json:
        version, content = self.current
        return {"version": version, "content": {part: dict(entries) for part, entries in content.items()}}


@planted("registry.snapshot-immutable", "https://github.com/langchain-ai/langgraph/issues/8835")
class ReplaceKeepsItsArgument(MemoryRegistry):
    """A replace stores the caller's own object."""

    def replace(self, content: Json) -> Json:
        with self.writer:
            return self.publish(content)


@planted("registry.snapshot-immutable")
class SnapshotBufferIsRecycled(MemoryRegistry):
    """Two buffers take turns, so a snapshot is overwritten two writes later."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.handed_out: dict[int, list[Json]] = {}

    def snapshot(self) -> Json:
        answer = super().snapshot()
        self.handed_out.setdefault(answer["version"], []).append(answer)
        return answer

    def publish(self, content: Json) -> Json:
        for old in self.handed_out.pop(self.current.version - 1, []):
            old["content"] = copied(content)
        return super().publish(content)


@planted("registry.snapshot-immutable")
class KeptIdsComeFromTheCurrentContent(MemoryRegistry):
    """The ids of a kept snapshot follow the registry."""

    def ids(self, agent: str, tool: str, snapshot: Any = None) -> Json:
        return super().ids(agent, tool)


@planted("registry.readers-not-blocked", "https://github.com/itmisx/deepx-code/pull/82")
class ReadersWaitForTheWriter(MemoryRegistry):
    """A snapshot takes the lock that an update holds throughout."""

    def snapshot(self) -> Json:
        with self.writer:
            return super().snapshot()


@planted("registry.readers-not-blocked")
class IdsSeeTheDraft(MemoryRegistry):
    """While an update runs, ids are computed from its unpublished draft."""

    open_draft: Json = {}

    def draft(self) -> Json:
        self.open_draft = super().draft()
        return self.open_draft

    def ids(self, agent: str, tool: str, snapshot: Any = None) -> Json:
        dirty = {"content": self.open_draft} if self.open_draft and self.writer.locked() else None
        return super().ids(agent, tool, snapshot or dirty)


@planted("registry.no-lost-update", "https://github.com/google/adk-go/pull/1172")
class VersionChosenOutsideTheLock(MemoryRegistry):
    """Two updates that overlap get the same number."""

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        version = self.current.version + 1
        answer = super().update(edits, fail, pause)
        return answer if fail else {**answer, "version": version}


@planted("registry.no-lost-update")
class ReplaceSkipsTheLock(MemoryRegistry):
    """A replace does not wait for an update, which then overwrites it."""

    def replace(self, content: Json) -> Json:
        return self.publish(copied(content))


@planted("registry.no-lost-update")
class BaseReadBeforeTheLock(MemoryRegistry):
    """An update waits for its turn, but builds on what it read before."""

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        draft = self.draft()
        with self.writer:
            for edit in edits:
                self.edit(draft, edit)
            pause()
            return refused("update_failed") if fail else self.publish(draft)


@planted("registry.linearizable")
class VersionPublishedBeforeContent(MemoryRegistry):
    """For a moment, readers see the new version with the old content."""

    def publish(self, content: Json) -> Json:
        self.current = Published(self.current.version + 1, self.current.content)
        time.sleep(0)
        self.current = self.current._replace(content=content)
        return {"outcome": "published", "version": self.current.version}


@planted("registry.well-formed")
class EmptyParametersBecomeAList(MemoryRegistry):
    """Empty parameters come back as `[]`, as they do from PHP or Lua."""

    def snapshot(self) -> Json:
        answer = super().snapshot()
        for tool in answer["content"]["tools"].values():
            tool["parameters"] = tool["parameters"] or []
        return answer


@planted("registry.responsive")
class EmptyUpdateNeverReturns(MemoryRegistry):
    """An update with no edits takes the lock twice."""

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        if not edits and not fail:
            self.writer.acquire()
        return super().update(edits, fail, pause)


@planted("registry.no-lost-update")
class ClearingSkipsTheLock(MemoryRegistry):
    """A replace with no content takes a short cut past the writers' lock, and a held update then undoes it."""

    def replace(self, content: Json) -> Json:
        return super().replace(content) if any(content.values()) else self.publish(copied(content))
