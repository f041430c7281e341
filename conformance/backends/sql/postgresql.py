"""PostgreSQL: a schema for each store. Nothing outside those schemas is read or written."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from statecert.backends.sql.backend import SqlBackend
from statecert.backends.sql.database import Database, Row, Transaction, marks
from statecert.backends.sql.postgresql_server import Connection, Proxy, Server
from statecert.backends.sql.postgresql_url import url_from_environment

_MOST_ROWS_WITHOUT_COPY = 4


class PostgresTransaction(Transaction):
    def __init__(self, connection: Connection) -> None:
        self._cursor = connection.cursor()

    def run(self, statement: str, *values: Any) -> list[Row]:
        self._cursor.execute(statement.replace("?", "%s"), values)
        result = self._cursor.pgresult
        return self._cursor.fetchall() if result and result.nfields else []

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        if len(rows) > _MOST_ROWS_WITHOUT_COPY:
            with self._cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif rows:
            statement = f"INSERT INTO {table} VALUES {', '.join(marks(len(row)) for row in rows)}"
            self.run(statement, *(value for row in rows for value in row))


class PostgresDatabase(Database):
    def __init__(self, server: Server, store: str) -> None:
        # A schema's name cannot be a parameter, and one past 63 bytes would be cut short.
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", store):
            raise ValueError(f"{store!r} is not the name of a store")
        self._server = server
        self._schema = f"statecert_{store}"

    def create(self, tables: Sequence[str]) -> None:
        statements = "; ".join(f"CREATE TABLE {table}" for table in ("writer ()", *tables))
        with self.transaction("READ COMMITTED", f"CREATE SCHEMA {self._schema}; {statements}"):
            pass

    def exists(self) -> bool:
        with self.reading() as transaction:
            return transaction.one("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = ?", self._schema) is not None

    def reading(self) -> AbstractContextManager[Transaction]:
        return self.transaction("REPEATABLE READ, READ ONLY")

    def writing(self) -> AbstractContextManager[Transaction]:
        # The table is empty and never read, so neither a reader nor autovacuum ever contends for its lock.
        return self.transaction("READ COMMITTED", "LOCK TABLE writer IN EXCLUSIVE MODE")

    def close(self, discard: bool) -> None:
        if discard:
            # A write that is still under way goes first. The drop could otherwise deadlock with it.
            with self.transaction("READ COMMITTED", f"LOCK TABLE writer; DROP SCHEMA {self._schema} CASCADE"):
                pass

    @contextmanager
    def transaction(self, isolation: str, first: str = "") -> Iterator[Transaction]:
        """Begins a transaction with only this schema on the search path, so that it reaches nobody else's tables."""
        begin = f"BEGIN ISOLATION LEVEL {isolation}; SET LOCAL search_path = {self._schema}; {first}"
        with self._server.transaction(begin) as connection:
            yield PostgresTransaction(connection)


class PostgresBackend(SqlBackend):
    name = "postgresql"
    database_type = PostgresDatabase

    def __init__(self, url: str | None = None, proxy: Proxy | None = None) -> None:
        self.server = Server(url or url_from_environment(), proxy)
        self.version = self.server.version

    def database(self, store: str, folder: Path) -> Database:
        return self.database_type(self.server, store)
