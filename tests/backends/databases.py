"""What the tests of the SQL backends share."""

import os
import secrets
from contextlib import contextmanager
from urllib.parse import urlsplit

from statecert.backends.sql.postgresql_url import URL_VARIABLE
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.jobs.resolving import resolve_target
from statecert.suite.catalogue import SUITES
from tests.support import missing


def server_url():
    return os.environ.get(URL_VARIABLE) or missing(f"{URL_VARIABLE} is not set; .ci/postgresql prints one")


def query(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def new_database(options=""):
    """The URL of a database that nothing else uses."""
    server, name = server_url(), f"statecert_test_{secrets.token_hex(4)}"
    query(server, f"CREATE DATABASE {name} {options}")
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        query(server, f"DROP DATABASE {name} WITH (FORCE)")


def with_login(url, login):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


@contextmanager
def served_context(target, suite):
    """What single traces run on, with kills and a second process."""
    with LivePort(resolve_target(target), 30) as port:
        yield RunContext(SUITES[suite], port, True, frozenset(port.hello.suites[suite]))
