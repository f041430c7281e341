"""Races whose window is one line wide, and is at no pause point."""

import threading

from statecert.backends.contents import copied
from statecert.backends.grants import Grant, as_rows
from statecert.backends.memory.fork import MemoryForks, Receipt, Request
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry, Published
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json, Pause


@planted("registry.linearizable")
class VersionReadAfterUnlock(MemoryRegistry):
    """A replace reads the version for its reply once it has let the lock go."""

    def replace(self, content: Json) -> Json:
        super().replace(content)
        return {"outcome": "published", "version": self.current.version}


@planted("registry.linearizable")
class SnapshotReadsTwice(MemoryRegistry):
    """A snapshot reads the version, and on the next line the content."""

    def snapshot(self) -> Json:
        version = self.current.version
        content = self.current.content
        return {"version": version, "content": copied(content)}


@planted("registry.linearizable")
class VersionOneLineAhead(MemoryRegistry):
    """A write publishes its version, and on the next line its content."""

    def publish(self, content: Json) -> Json:
        self.current = Published(self.current.version + 1, self.current.content)
        self.current = Published(self.current.version, content)
        return {"outcome": "published", "version": self.current.version}


@planted("registry.linearizable")
class LoadedOnFirstUse(MemoryRegistry):
    """The first call loads the initial content. Two first calls both do, and the slower undoes a write."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.initial, self.is_loaded = self.current, False

    def load(self) -> None:
        if not self.is_loaded:
            self.current, self.is_loaded = self.initial, True

    def snapshot(self) -> Json:
        self.load()
        return super().snapshot()

    def replace(self, content: Json) -> Json:
        self.load()
        return super().replace(content)

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        self.load()
        return super().update(edits, fail, pause)


@planted("permissions.linearizable")
class SessionMadeBeforeLock(MemoryPermissions):
    """A session's first grant makes its table outside the lock, over one that another grant has just made."""

    def apply(self, session: str, grant: Json, pause: Pause) -> Json:
        if session not in self.grants:
            self.grants[session] = {}
        return super().apply(session, grant, pause)


@planted("permissions.linearizable")
class SealedOneLineLate(MemoryPermissions):
    """Ending a session drops its grants, and on the next line seals it. A grant between the two outlives the end."""

    def end(self, session: str) -> None:
        with self.lock:
            self.grants.pop(session, None)
        self.sealed.add(session)


@planted("permissions.linearizable")
class RestoreEmptiesFirst(MemoryPermissions):
    """A restore empties the session, and on the next line fills it. Readers take no lock."""

    def install(self, session: str, grants: list[Grant]) -> None:
        restored = self.restrictions(session) | {grant.dot: grant for grant in grants}
        self.grants[session] = {}
        self.grants[session] = restored
        super().install(session, grants)

    def read(self, session: str) -> Json:
        return as_rows(self.grants.get(session, {}).copy().values())


@planted("permissions.well-formed")
class ReadChecksThenIndexes(MemoryPermissions):
    """A read checks that the session has grants, and raises if it has ended by the next line."""

    def read(self, session: str) -> Json:
        if session not in self.grants:
            return as_rows([])
        with self.lock:
            return as_rows(self.grants[session].values())


@planted("permissions.responsive")
class LocksTakenInBothOrders(MemoryPermissions):
    """A read takes the journal's lock and then the store's. An end takes them the other way round."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.journal = threading.Lock()

    def read(self, session: str) -> Json:
        with self.journal:
            return super().read(session)

    def end(self, session: str) -> None:
        with self.lock, self.journal:
            super().end(session)


@planted("fork.linearizable")
class RevisionReadAfterUnlock(MemoryForks):
    """An append reads the revision for its reply once it has let the lock go."""

    def append(self, id: str, events: list[Json]) -> Json:
        with self.lock:
            session = self.by_id[id]
            super().append(id, events)
        return {"revision": session["revision"]}


@planted("fork.linearizable")
class ListingSeesHalfAnAppend(MemoryForks):
    """The listing takes no lock, and an append adds its events one line before it raises the revision."""

    def sessions(self) -> Json:
        return {"sessions": [copied(session) for session in list(self.by_id.values())]}


@planted("fork.linearizable")
class ReceiptWrittenAfterUnlock(MemoryForks):
    """A fork lets the lock go one line before it writes its receipt."""

    def commit(self, request: Request, fault: str | None) -> Json:
        reply = super().commit(request, fault)
        receipt: Receipt | None = self.receipts.pop(request.operation, None)
        self.lock.release()
        self.lock.acquire()
        if receipt:
            self.receipts[request.operation] = receipt
        return reply
