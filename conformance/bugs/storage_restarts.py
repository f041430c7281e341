"""Bugs that show only after a reopen or a kill."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from statecert.backends.replay_logic import Plan, RefusedError
from statecert.backends.sql.database import Database, Row, Transaction, key
from statecert.backends.sql.fork import Request, SqlForks
from statecert.backends.sql.permissions import SqlPermissions, Standing
from statecert.backends.sql.registry import SqlRegistry
from statecert.backends.sql.replay import SqlReplay
from statecert.backends.sql.sqlite import SqliteBackend, SqliteDatabase, SqliteTransaction
from statecert.bugs.planting_in_sql import planted_in_sql
from statecert.protocol.backend import Json

_ONE_PROCESS = ("shared",)
_LOST_ON_RESTART = "https://github.com/Tracer-Cloud/opensre/issues/5750"


class _CommitsLate(SqliteDatabase):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._turn = threading.Lock()

    @cached_property
    def _only(self) -> sqlite3.Connection:
        return self.connect()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._turn:
            yield SqliteTransaction(self._only)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._turn:
            self._only.commit()
            self._only.execute("BEGIN IMMEDIATE")
            yield SqliteTransaction(self._only)

    def close(self, discard: bool) -> None:
        self._only.commit()
        self._only.close()
        super().close(discard)


class _LateBackend(SqliteBackend):
    database_type = _CommitsLate


class _SyncsEveryCommit(SqliteDatabase):
    def connect(self) -> sqlite3.Connection:
        connection = super().connect()
        connection.execute("PRAGMA synchronous = FULL")
        return connection


class _SyncingBackend(SqliteBackend):
    """As SQLite comes. The wait for the disk is the gap between two commits."""

    database_type = _SyncsEveryCommit


@planted_in_sql("permissions.durable", on=_LateBackend, without=_ONE_PROCESS)
class AcknowledgedBeforeCommit(SqlPermissions):
    """A write is committed only when the next one begins or the store closes. A reopen hides that; a kill does not."""


@planted_in_sql("permissions.durable", _LOST_ON_RESTART, without=_ONE_PROCESS)
class SealLostOnRestart(SqlPermissions):
    """Ending a session deletes its rows from the database, but seals it only in memory."""

    def __init__(self, database: Database, config: Json) -> None:
        super().__init__(database, config)
        self.sealed: set[str] = set()

    def seal(self, transaction: Transaction, session: str) -> None:
        self.sealed.add(session)

    def standing(self, transaction: Transaction, session: str) -> Standing:
        return super().standing(transaction, session)._replace(sealed=session in self.sealed)


@planted_in_sql(
    "permissions.durable", "https://github.com/automerge/automerge-classic/issues/145", without=_ONE_PROCESS
)
class UsedDotLostOnRestart(SqlPermissions):
    """At a restart the used dots are rebuilt from the live grants. Only the strict level forbids what follows."""

    def resume(self) -> None:
        with self.database.writing() as transaction:
            transaction.run("DELETE FROM dots WHERE dot_key NOT IN (SELECT dot_key FROM grants)")


@planted_in_sql("registry.durable", _LOST_ON_RESTART, without=_ONE_PROCESS)
class VersionRebuiltFromRows(SqlRegistry):
    """At a restart the version is that of the newest entry, so writes that only removed are forgotten."""

    def resume(self) -> None:
        with self.database.writing() as transaction:
            entries = "SELECT written_in FROM agents UNION SELECT written_in FROM tools"
            transaction.run(f"UPDATE head SET version = (SELECT coalesce(max(written_in), 1) FROM ({entries}))")


@planted_in_sql("fork.durable", _LOST_ON_RESTART, without=_ONE_PROCESS)
class ReceiptLostOnRestart(SqlForks):
    """At a restart, receipts whose fork was deleted are cleared away as garbage."""

    def resume(self) -> None:
        with self.database.writing() as transaction:
            transaction.run("DELETE FROM receipts WHERE session_key NOT IN (SELECT session_key FROM sessions)")


@planted_in_sql("fork.durable", on=_SyncingBackend, without=("concurrent", "shared", "faults"))
class ReceiptCommittedAfterFork(SqlForks):
    """The fork is committed, and then its receipt. Only a kill between the two shows it."""

    def commit(self, request: Request, fault: str | None) -> Json:
        with self.database.writing() as transaction:
            child = self.draft(transaction, request)
            self.save_fork(transaction, child)
        with self.database.writing() as transaction:
            self.save_receipt(transaction, request, child)
        return child


@planted_in_sql("fork.durable", without=("concurrent", "shared"))
class ReceiptCommittedBeforeFork(SqlForks):
    """A fork first commits its claim to the operation. A kill before the copy leaves that claim for ever."""

    def __init__(self, database: Database, config: Json) -> None:
        super().__init__(database, config)
        self.claimed: set[str] = set()

    def check(self, request: Request) -> None:
        super().check(request)
        with self.database.writing() as transaction:
            transaction.run(
                "INSERT OR IGNORE INTO receipts VALUES (?, ?, x'')", key(request.operation), request.identity
            )
        self.claimed.add(request.operation)

    def find_receipt(self, transaction: Transaction, operation: str) -> Row | None:
        receipt = super().find_receipt(transaction, operation)
        return None if receipt and not receipt[1] and operation in self.claimed else receipt

    def commit(self, request: Request, fault: str | None) -> Json:
        with self.database.writing() as transaction:
            transaction.run(
                "DELETE FROM receipts WHERE operation_key = ? AND session_key = x''", key(request.operation)
            )
        return super().commit(request, fault)


@planted_in_sql("replay.durable", on=_SyncingBackend)
class PrepareCommittedInSteps(SqlReplay):
    """Each write of a prepare is a commit. A failure is cleaned up after, but a kill is not."""

    def write(self, plan: Plan, fault: int | None) -> None:
        try:
            for write in self.writes(plan, fault):
                with self.database.writing() as transaction:
                    write(transaction)
        except RefusedError as refusal:
            if refusal.reason == "storage_failed" and fault != 1:
                with self.database.writing() as transaction:
                    self.empty(transaction, key(plan.workspace_id))
                    transaction.run("DELETE FROM workspaces WHERE workspace_key = ?", key(plan.workspace_id))
            raise
