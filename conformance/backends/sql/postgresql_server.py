"""Connections to a PostgreSQL server, and what to tell the user when there are none to be had."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from statecert.backends.sql.database import Row
from statecert.backends.sql.postgresql_url import bad_url, may_split_password
from statecert.errors import SetupError

try:
    import psycopg
except ImportError:
    raise SetupError(
        "The PostgreSQL backend needs psycopg, which could not be imported.",
        "Install statecert with its `postgresql` extra, or run: pip install 'psycopg[binary]'",
    ) from None

Connection = psycopg.Connection[Row]
Proxy = Callable[[str, int], tuple[str, int]]

_CONNECT_SECONDS = 10
_FITNESS = """SELECT current_setting('server_version'), current_setting('server_encoding'),
    current_setting('transaction_read_only') = 'off' AND has_database_privilege(current_database(), 'CREATE')"""
_MORE_CONNECTIONS = (
    "Each worker uses up to eight connections, and eight more for each store with --parallel. "
    "Raise the user's or the database's CONNECTION LIMIT, or max_connections."
)
_ADVICE = {
    "password": "Check the user and the password. Give the password in the URL, in PGPASSWORD or in ~/.pgpass.",
    "does not exist": "Check the user and the database in the URL. statecert creates neither.",
    "too many": _MORE_CONNECTIONS,
    "connection slots": _MORE_CONNECTIONS,
    "permission denied": "Let the user connect: GRANT CONNECT ON DATABASE name TO user.",
    "not permitted to log in": "Let the user connect: ALTER ROLE user LOGIN.",
    "pg_hba.conf": "Let the user connect from this machine, in the server's pg_hba.conf.",
}
_LIFT = "A write waits for as long as another is held, so lift the limit: ALTER ROLE user SET {} = 0."
_LIMITS = {
    "55P03": _LIFT.format("lock_timeout"),
    "57014": _LIFT.format("statement_timeout"),
    "25P03": _LIFT.format("idle_in_transaction_session_timeout"),
    "25P04": _LIFT.format("transaction_timeout"),
    "25006": "Use a database that can be written to: not a standby, and with default_transaction_read_only off.",
    "42501": "Let the user create schemas, and use its own: GRANT CREATE ON DATABASE name TO user.",
    "53100": "Free some space on the server's disk.",
    "53": "Give the server more of what it ran out of, or raise that limit.",
    "57": "Run again when the server is up and left alone.",
    "58": "See the server's log, and check its disk.",
    "08": "Check the server, and any pooler in front of it.",
}
"""By SQLSTATE, or else by its class: the errors that come of the server's settings or state, and not of the SQL."""


class Server:
    """Keeps its connections from one store to the next, as logging in costs more than most test cases."""

    def __init__(self, url: str, proxy: Proxy | None = None) -> None:
        self._settings = _settings(url)
        self._may_split_password = may_split_password(url)
        self._idle: list[Connection] = []
        try:
            self.version = self._checked_version()
            if proxy:
                self._settings |= _relayed(self._idle[0].info, proxy)
        finally:
            # The harness only checks the URL, and must not keep a connection from the processes that do the work.
            self.disconnect()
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
            if isinstance(error, psycopg.Error):
                _blame_the_server(error, connection.broken)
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
                # The server may have ended an idle connection. Nothing was done on it, so another will do.
                if is_new or not was_lost:
                    _blame_the_server(error, was_lost)
                    raise
            else:
                return connection

    def _connect(self) -> Connection:
        try:
            return psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
        except (psycopg.Error, UnicodeError) as error:
            if self._may_split_password:
                raise bad_url("Could not connect to PostgreSQL, whose URL has an @ where it is not expected.") from None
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
    try:
        given = psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise bad_url() from None
    timeout = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
    return {"connect_timeout": timeout, "application_name": "statecert", **given, "client_encoding": "UTF8"}


def _relayed(info: psycopg.ConnectionInfo, proxy: Proxy) -> dict[str, Any]:
    """Returns the settings that reach the same server through the relay. TLS still checks the server's own name."""
    if info.host.startswith("@"):
        return {}
    socket = f"{info.host}/.s.PGSQL.{info.port}" if info.host.startswith("/") else None
    address, port = proxy(socket or info.hostaddr or info.host, info.port)
    # A password file is searched by port, and would have no line for the relay's.
    settings = {"host": info.host, "hostaddr": address, "port": port, "password": info.password or None}
    return settings | ({"sslmode": "disable", "gssencmode": "disable"} if socket else {})


def _blame_the_server(error: psycopg.Error, was_lost: bool) -> None:
    """Raises SetupError, unless the statement itself may be at fault."""
    state = error.sqlstate or ""
    if advice := _LIMITS.get(state) or _LIMITS.get(state[:2]):
        raise SetupError(f"PostgreSQL stopped a statement: {_reason(error)}.", advice) from None
    if was_lost:
        raise _unreachable("The connection to PostgreSQL was lost", error) from None


def _unreachable(what: str, error: Exception) -> SetupError:
    reason = _reason(error)
    advice = (advice for sign, advice in _ADVICE.items() if sign in reason)
    return SetupError(
        f"{what}: {reason}.", next(advice, "Check that the server is running, and the URL's host and port.")
    )


def _reason(error: Exception) -> str:
    return " ".join(str(error).partition("\n")[0].split()).removeprefix("connection failed: ").removesuffix(".")
