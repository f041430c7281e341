"""Limits of a real database or disk end a job as an error, with a cause and a fix. They never break a rule."""

import errno
import os
import secrets
import sqlite3
from contextlib import contextmanager
from pathlib import Path

import pytest

from statecert.backends.memory.registry import MemoryRegistry
from statecert.backends.sql.sqlite import SqliteBackend, SqliteDatabase
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.resolving import resolve_target
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.http.server import application
from statecert.transports.targets import served_target
from tests.backends.contrary import backend_of
from tests.backends.databases import new_database, query, with_login
from tests.support import ROOT, run_job
from tests.transports.serving import job_on, serving

EMPTY = {"content": {"agents": {}, "tools": {}}}
NO_EDITS = {"edits": [], "fail": False}


@contextmanager
def limited_user(limit):
    """The URL of a user who has it, and the administrator's URL of the same database."""
    user = f"statecert_test_{secrets.token_hex(4)}"
    with new_database() as url:
        query(url, f"CREATE USER {user} PASSWORD 'horse-battery'; GRANT CREATE ON DATABASE {Path(url).name} TO {user}")
        try:
            query(url, f"ALTER ROLE {user} {limit}")
            yield with_login(url, f"{user}:horse-battery"), url
        finally:
            query(url, f"DROP OWNED BY {user} CASCADE; DROP USER {user}")


def error_of(report):
    assert (report.verdict, report.findings) == ("error", []), report.findings
    cause, next_step = report.error.split("\n")
    return cause, next_step


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "cause", "fix"),
    [
        ("CONNECTION LIMIT 3", "too many connections", "CONNECTION LIMIT"),
        ("CONNECTION LIMIT 1", "too many connections", "CONNECTION LIMIT"),
        ("SET lock_timeout = '1ms'", "lock timeout", "SET lock_timeout = 0"),
    ],
)
def test_a_limit_of_the_user_is_an_error_and_leaves_no_schema(limit, cause, fix):
    with limited_user(limit) as (url, administrator):
        said = error_of(run_job(resolve_target(url), suites=["registry"], timeout=30).report)
        assert query(administrator, "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'statecert%'") == []
    assert cause in said[0] and fix in said[1]


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["statement_timeout", "idle_in_transaction_session_timeout"])
def test_a_time_limit_that_ends_a_hold_or_a_wait_is_an_error(setting):
    with limited_user(f"SET {setting} = '1s'") as (url, _), LivePort(resolve_target(url), 30) as port:
        port.perform("open", "registry", EMPTY)
        port.perform("call", 0, "update", NO_EDITS | {"hold": True})
        with pytest.raises(SetupError, match=f"SET {setting} = 0"):
            port.perform("begin", 0, "update", NO_EDITS)
            port.perform("finish")
            port.perform("call", 0, "release", {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "fix"),
    [
        ("REVOKE CREATE ON DATABASE {database} FROM {user}", "GRANT CREATE"),
        (
            "ALTER ROLE {user} SET default_transaction_read_only = on; "
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{user}'",
            "default_transaction_read_only",
        ),
    ],
)
def test_a_right_that_is_lost_during_a_job_is_an_error(change, fix):
    with limited_user("LOGIN") as (url, administrator), LivePort(resolve_target(url), 30) as port:
        user = url.partition("//")[2].partition(":")[0]
        query(administrator, change.format(user=user, database=Path(url).name))
        with pytest.raises(SetupError, match=fix):
            port.perform("open", "registry", EMPTY)


class Cramped(SqliteDatabase):
    def connect(self) -> sqlite3.Connection:
        connection = super().connect()
        connection.execute("PRAGMA max_page_count = 2")
        return connection


class CrampedSqlite(SqliteBackend):
    database_type = Cramped


def test_a_full_sqlite_database_is_an_error_in_a_served_process(monkeypatch):
    monkeypatch.chdir(ROOT)
    cause, next_step = error_of(
        run_job(served_target("tests.backends.test_sql_limits:CrampedSqlite"), suites=["registry"]).report
    )
    assert "disk is full" in cause and "TMPDIR" in next_step


class OnAFullDisk(MemoryRegistry):
    def replace(self, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_is_an_error_in_process_and_over_http():
    factory = backend_of("registry", OnAFullDisk)
    with serving(application(Dispatcher(factory()))) as url:
        for result in (run_job(factory), job_on(url)):
            assert "No space left" in error_of(result.report)[0]
