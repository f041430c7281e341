"""SQLite: a file for each store, in the run's scratch folder."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from statecert.backends.sql.backend import SqlBackend
from statecert.backends.sql.database import Database, Row, Transaction, marks
from statecert.errors import SetupError

_BUSY_SECONDS = 24 * 3600
"""A write waits for as long as an update is held. Deadlines are the caller's business."""
_SURROUNDINGS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


@contextmanager
def _blaming_the_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        # The low byte of an extended code is its primary one.
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _SURROUNDINGS:
            raise
        advice = "Free some space, or set TMPDIR to a folder that has some and can be written to."
        raise SetupError(f"SQLite could not use its file: {error}.", advice) from None


class SqliteTransaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *values: Any) -> list[Row]:
        return self._connection.execute(statement, values).fetchall()

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        if rows:
            self._connection.executemany(f"INSERT INTO {table} VALUES {marks(len(rows[0]))}", rows)


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._idle: list[sqlite3.Connection] = []
        self._is_closed = False

    def create(self, tables: Sequence[str]) -> None:
        self._path.touch(exist_ok=False)
        with _blaming_the_disk(), self._connection() as connection:
            ((usual,),) = connection.execute("PRAGMA synchronous")
            statements = "".join(f"CREATE TABLE {table}; " for table in tables)
            # An empty store is not worth a wait for the disk. With a write-ahead log, readers wait for no writer.
            connection.executescript(
                f"""PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
                BEGIN; {statements} COMMIT; PRAGMA synchronous = {usual}"""
            )

    def exists(self) -> bool:
        return self._path.exists()

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN IMMEDIATE")

    def close(self, discard: bool) -> None:
        if discard:
            # First, since SQLite does not copy its log into a file that is gone.
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop().close()

    def connect(self) -> sqlite3.Connection:
        address = f"{self._path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(
            address, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        # A commit then survives a kill, which is what is tested, but not a power cut.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        with _blaming_the_disk(), self._connection() as connection, connection:
            connection.execute(begin)
            yield SqliteTransaction(connection)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        connection = idle or self.connect()
        try:
            yield connection
        finally:
            with self._lock:
                if self._is_closed:
                    connection.close()
                else:
                    self._idle.append(connection)


class SqliteBackend(SqlBackend):
    name = "sqlite"
    version = sqlite3.sqlite_version
    database_type = SqliteDatabase

    def database(self, store: str, folder: Path) -> Database:
        return self.database_type(folder / f"{store}.sqlite")
