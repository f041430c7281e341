"""Connections to a PostgreSQL server, and what to tell the user when there are none to be had."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from statecert.backends.sql.database import Row
from statecert.backends.sql.postgresql_url import bad_url, passwords_in
from statecert.errors import SetupError

try:
    import psycopg
except ImportError:
    raise SetupError(
        "The PostgreSQL backend needs psycopg, which could not be imported.",
        "Install statecert with its `postgresql` extra, or run: pip install 'psycopg[binary]'",
    ) from None

Connection = psycopg.Connection[Row]

_CONNECT_SECONDS = 10
_FITNESS = """SELECT current_setting('server_version'), current_setting('server_encoding'),
    current_setting('transaction_read_only') = 'off' AND has_database_privilege(current_database(), 'CREATE')"""
_ADVICE = {
    "password": "Check the user and the password. Give the password in the URL, in PGPASSWORD or in ~/.pgpass.",
    "does not exist": "Check the user and the database in the URL. statecert creates neither.",
    "too many": "Raise the limit on connections: each process of a run uses up to four.",
}


class Server:
    """Keeps its connections from one store to the next, as logging in costs more than most test cases."""

    def __init__(self, url: str) -> None:
        self._settings = _settings(url)
        self._idle: list[Connection] = []
        try:
            self.version = self._checked_version()
        except SetupError:
            self.disconnect()
            raise
        atexit.register(self.disconnect)

    @contextmanager
    def transaction(self, begin: str) -> Iterator[Connection]:
        connection = self._begun(begin)
        try:
            yield connection
            connection.commit()
        except BaseException as error:
            with suppress(psycopg.Error):
                connection.rollback()
            if connection.broken and isinstance(error, psycopg.Error):
                raise _unreachable("The connection to PostgreSQL was lost", error) from None
            raise
        finally:
            if not connection.closed:
                self._idle.append(connection)

    def disconnect(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _begun(self, begin: str) -> Connection:
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = self._connect(), True
            try:
                connection.execute(begin)
            except psycopg.Error as error:
                was_lost = connection.broken
                connection.close()
                if not was_lost:
                    raise
                # The server may have ended an idle connection. Nothing was done on it, so another will do.
                if is_new:
                    raise _unreachable("The connection to PostgreSQL was lost", error) from None
            else:
                return connection

    def _connect(self) -> Connection:
        try:
            return psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
        except (psycopg.Error, UnicodeError) as error:
            raise _unreachable("Could not connect to PostgreSQL", error) from None

    def _checked_version(self) -> str:
        with self.transaction("BEGIN") as connection:
            ((version, encoding, may_create),) = connection.execute(_FITNESS).fetchall()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise SetupError(
                f"The database's encoding is {encoding}, which cannot hold every id that is sent.",
                "Use a database that was created with ENCODING 'UTF8'.",
            )
        if not may_create:
            raise SetupError(
                "This user may not create schemas in this database, or the database is read-only.",
                "Use one that the user can write to: GRANT CREATE ON DATABASE name TO user.",
            )
        return str(version)


def _settings(url: str) -> dict[str, Any]:
    passwords_in(url)
    try:
        given = psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise bad_url() from None
    timeout = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
    return {"connect_timeout": timeout, "application_name": "statecert", **given, "client_encoding": "UTF8"}


def _unreachable(what: str, error: Exception) -> SetupError:
    reason = " ".join(str(error).partition("\n")[0].split()).removeprefix("connection failed: ")
    advice = (advice for sign, advice in _ADVICE.items() if sign in reason)
    return SetupError(
        f"{what}: {reason.removesuffix('.')}.",
        next(advice, "Check that the server is running, and the URL's host and port."),
    )
