"""The sessions of the OpenAI Agents SDK, as their users make them."""

import os
from contextlib import asynccontextmanager

from tests.frameworks.table import Fault, Race, Store


def sqlite(session_id, folder):
    from agents import SQLiteSession

    return SQLiteSession(session_id, folder / "sessions.db")


def async_sqlite(session_id, folder):
    from agents.extensions.memory import AsyncSQLiteSession

    return AsyncSQLiteSession(session_id, folder / "sessions.db")


def advanced_sqlite(session_id, folder):
    from agents.extensions.memory import AdvancedSQLiteSession

    return AdvancedSQLiteSession(session_id=session_id, db_path=folder / "sessions.db", create_tables=True)


@asynccontextmanager
async def _sqlalchemy(session_id, url):
    from agents.extensions.memory import SQLAlchemySession

    session = SQLAlchemySession.from_url(session_id, url=url, create_tables=True)
    try:
        yield session
    finally:
        await session.engine.dispose()


def sqlalchemy_sqlite(session_id, folder):
    return _sqlalchemy(session_id, f"sqlite+aiosqlite:///{folder}/sessions.db")


def sqlalchemy_postgresql(session_id, proxy):
    url = proxy(os.environ["STATECERT_POSTGRESQL_URL"])
    return _sqlalchemy(session_id, url.replace("postgresql://", "postgresql+asyncpg://"))


def redis(session_id, proxy):
    from agents.extensions.memory import RedisSession

    return RedisSession.from_url(session_id, url=proxy(os.environ["STATECERT_REDIS_URL"]))


def encrypted(session_id, folder):
    from agents.extensions.memory import EncryptedSession

    return EncryptedSession(session_id, sqlite(session_id, folder), encryption_key="a key for tests")


def compacting(session_id, folder):
    from agents import OpenAIResponsesCompactionSession

    return OpenAIResponsesCompactionSession(session_id, sqlite(session_id, folder))


def _store(name, factory, *options, **rest):
    return Store(name=name, target=f"{__name__}:{factory}", package="openai-agents", options=options, **rest)


_LASTING = ("--durable", "--shared")

STORES = [
    Store(name="SQLiteSession in memory", target="agents:SQLiteSession", package="openai-agents"),
    _store("SQLiteSession", "sqlite", *_LASTING, in_ci=True),
    _store("AsyncSQLiteSession", "async_sqlite"),
    _store("AdvancedSQLiteSession", "advanced_sqlite", in_ci=True),
    _store(
        "SQLAlchemySession on SQLite",
        "sqlalchemy_sqlite",
        faults=(
            Fault(
                summary="Overlapping pops return the same item.",
                broken_in="0.19.4",
                fixed_in="0.20.0",
                rule="openai-session.linearizable",
                beside=("openai==2.54.0",),
            ),
        ),
    ),
    _store(
        "SQLAlchemySession on PostgreSQL",
        "sqlalchemy_postgresql",
        server="postgresql",
        races={
            "openai-session.well-formed": Race(
                "Of two first adds, one raises `IntegrityError` if a clear deletes the "
                "session's row just after the other has made it.",
                "IntegrityError",
            )
        },
    ),
    _store("RedisSession", "redis", server="redis", in_ci=True),
    _store("EncryptedSession around SQLiteSession", "encrypted"),
    _store("OpenAIResponsesCompactionSession around SQLiteSession", "compacting"),
]
