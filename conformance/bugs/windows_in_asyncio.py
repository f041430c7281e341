"""Async stores that are wrong for the length of one await: to another task, or to a cancellation."""

import asyncio
from typing import Any

from statecert.bugs.planting_in_parts import READS, AsyncStore, Parts, planted_in_parts, round_trip
from statecert.protocol.backend import Json


class _SavesPartByPart(AsyncStore):
    async def save(self, parts: Parts) -> None:
        for name, part in parts.items():
            self.saved = self.saved | {name: part}
            await round_trip()


class _ReadersLockToo(_SavesPartByPart):
    async def call(self, method: str, /, **args: Any) -> Any:
        async with self.lock:
            return self.applied(self.saved, method, args)[1] if method in READS else await self.write(method, args)


@planted_in_parts("registry.linearizable")
class ReplaceTakesNoAsyncLock(AsyncStore):
    """A replace thinks that it needs no lock, but it awaits between reading the version and writing the next."""

    async def call(self, method: str, /, **args: Any) -> Any:
        if method != "replace":
            return await super().call(method, **args)
        async with self.lock:
            parts, reply = self.applied(self.saved, method, args)
        await round_trip()
        self.saved = parts
        return reply


@planted_in_parts("permissions.linearizable")
class CacheFilledAfterAwait(AsyncStore):
    """A reader fills the cache with what it loaded before an await, though a write has cleared the cache since."""

    cached: Parts | None = None

    async def call(self, method: str, /, **args: Any) -> Any:
        if method not in READS:
            return await super().call(method, **args)
        if self.cached is None:
            loaded = self.saved
            await round_trip()
            self.cached = loaded
        return self.applied(self.cached, method, args)[1]

    async def save(self, parts: Parts) -> None:
        self.saved, self.cached = parts, None


@planted_in_parts("fork.linearizable")
class WritesOnAnExecutorUnlocked(AsyncStore):
    """A write has no await in it, and so no lock. But it runs on an executor's thread, beside others."""

    async def call(self, method: str, /, **args: Any) -> Any:
        return await asyncio.to_thread(self.blocking, method, args)

    def blocking(self, method: str, args: Json) -> Any:
        while True:
            before = self.saved
            parts, reply = self.applied(before, method, args)
            if method in READS:
                return reply
            if self.saved is before:
                self.saved = parts
                return reply


@planted_in_parts("registry.cancel-safe")
class CancelledBetweenDeleteAndInsert(_ReadersLockToo):
    """A write deletes the old row and then inserts the new one, in no transaction."""

    async def save(self, parts: Parts) -> None:
        self.saved = self.initial
        await round_trip()
        self.saved = parts


@planted_in_parts("permissions.cancel-safe")
class CancelledBeforeTheSeal(_ReadersLockToo):
    """Ending a session drops its grants, and seals it one await later."""


@planted_in_parts("fork.cancel-safe")
class CancelledBeforeTheReceipt(_ReadersLockToo):
    """A fork is saved, and its receipt one await later."""


@planted_in_parts("replay.cancel-safe")
class RollbackMissesCancellation(_ReadersLockToo):
    """A write clears the workspaces and refills them. `except Exception` undoes that, but for a cancellation."""

    async def save(self, parts: Parts) -> None:
        before = self.saved
        try:
            self.saved = before | {"workspaces": self.initial["workspaces"]}
            await round_trip()
            self.saved = parts
        except Exception:
            self.saved = before
            raise


@planted_in_parts("registry.responsive")
class CancellationKeepsTheLock(AsyncStore):
    """The lock is released after the write, and in no `finally`. Once a write is cancelled, every other one hangs."""

    async def call(self, method: str, /, **args: Any) -> Any:
        if method in READS:
            return await super().call(method, **args)
        await self.lock.acquire()
        reply = await self.write(method, args)
        self.lock.release()
        return reply
