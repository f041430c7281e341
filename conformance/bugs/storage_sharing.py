"""Bugs that show only when calls overlap, or when two processes use one store."""

import threading
from collections import Counter
from contextlib import AbstractContextManager

from statecert.backends.contents import apply_edit, copied
from statecert.backends.sql.backend import SqlBackend
from statecert.backends.sql.database import Database, Transaction
from statecert.backends.sql.fork import Request, SqlForks
from statecert.backends.sql.permissions import SqlPermissions, Standing
from statecert.backends.sql.postgresql_url import url_from_environment
from statecert.backends.sql.registry import SqlRegistry
from statecert.bugs.planting_in_sql import planted_in_sql
from statecert.protocol.backend import Json, Pause, refused

_SEVERAL_PROCESSES = "https://github.com/btsouth/toolport/pull/307"


def _postgresql_without_a_lock() -> SqlBackend:
    url = url_from_environment()
    from statecert.backends.sql.postgresql import PostgresBackend, PostgresDatabase

    class Unlocked(PostgresDatabase):
        def writing(self) -> AbstractContextManager[Transaction]:
            return self.transaction("READ COMMITTED")

    backend = PostgresBackend(url)
    backend.database_type = Unlocked
    return backend


@planted_in_sql("permissions.linearizable", on=_postgresql_without_a_lock)
class CheckThenInsert(SqlPermissions):
    """Checks a dot and then inserts it, in one READ COMMITTED transaction, so two callers can both pass the check."""


@planted_in_sql("permissions.linearizable", _SEVERAL_PROCESSES)
class RaceSeenOnlyInOneProcess(SqlPermissions):
    """Writes are counted in memory, so a restore does not notice a grant that landed through another process."""

    def __init__(self, database: Database, config: Json) -> None:
        super().__init__(database, config)
        self.epochs: Counter[str] = Counter()

    def count_write(self, transaction: Transaction, session: str) -> None:
        self.epochs[session] += 1

    def standing(self, transaction: Transaction, session: str) -> Standing:
        return super().standing(transaction, session)._replace(epoch=self.epochs[session])


@planted_in_sql("registry.linearizable", "https://github.com/cytostack/openwolf/issues/88")
class LockPerProcess(SqlRegistry):
    """An update reads, edits and writes back under a lock that another process does not share."""

    def __init__(self, database: Database, config: Json) -> None:
        super().__init__(database, config)
        self.lock = threading.RLock()

    def replace(self, content: Json) -> Json:
        with self.lock:
            return super().replace(content)

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        with self.lock:
            draft = self.snapshot()["content"]
            for edit in edits:
                apply_edit(draft, edit)
            pause()
            return refused("update_failed") if fail else self.replace(draft)


@planted_in_sql("registry.linearizable", _SEVERAL_PROCESSES)
class StaleCacheInSecondProcess(SqlRegistry):
    """The snapshot is cached until this process writes. Another process's writes do not clear it."""

    def __init__(self, database: Database, config: Json) -> None:
        super().__init__(database, config)
        self.written = 0
        self.cached: Json | None = None

    def snapshot(self) -> Json:
        cached = self.cached
        if cached is None or cached["version"] < self.written:
            cached = self.cached = super().snapshot()
        return copied(cached)

    def next_version(self, transaction: Transaction) -> int:
        version = self.written = super().next_version(transaction)
        return version


@planted_in_sql("registry.linearizable")
class SnapshotReadInTwoTransactions(SqlRegistry):
    """Reads the content and then the version, so a write between the two tears the snapshot."""

    def snapshot(self) -> Json:
        with self.database.reading() as transaction:
            content = self.content(transaction)
        return {**self.version(), "content": content}


@planted_in_sql("fork.linearizable", without=("durable", "faults"))
class TwinSlipsBetweenCommits(SqlForks):
    """The fork and its receipt are two commits, and an overlapping twin that comes between them forks again."""

    def commit(self, request: Request, fault: str | None) -> Json:
        with self.database.writing() as transaction:
            child = self.draft(transaction, request)
            self.save_fork(transaction, child)
        with self.database.writing() as transaction:
            if self.find_receipt(transaction, request.operation) is None:
                self.save_receipt(transaction, request, child)
        return child
