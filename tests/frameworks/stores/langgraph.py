"""LangGraph's own checkpointers and stores, opened as a user would open them."""

import os
from contextlib import asynccontextmanager, contextmanager


@contextmanager
def sqlite_saver(folder):
    from langgraph.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        saver.setup()
        yield saver


@asynccontextmanager
async def async_sqlite_saver(folder):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        await saver.setup()
        yield saver


@contextmanager
def postgres_saver():
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(os.environ["STATECERT_POSTGRESQL_URL"]) as saver:
        saver.setup()
        yield saver


@asynccontextmanager
async def async_postgres_saver():
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

    async with AsyncPostgresSaver.from_conn_string(os.environ["STATECERT_POSTGRESQL_URL"]) as saver:
        await saver.setup()
        yield saver


@contextmanager
def sqlite_store(folder):
    from langgraph.store.sqlite import SqliteStore

    with SqliteStore.from_conn_string(str(folder / "store.db")) as store:
        store.setup()
        yield store


@asynccontextmanager
async def async_sqlite_store(folder):
    from langgraph.store.sqlite.aio import AsyncSqliteStore

    async with AsyncSqliteStore.from_conn_string(str(folder / "store.db")) as store:
        await store.setup()
        yield store


@contextmanager
def postgres_store():
    from langgraph.store.postgres import PostgresStore

    with PostgresStore.from_conn_string(os.environ["STATECERT_POSTGRESQL_URL"]) as store:
        store.setup()
        yield store


@asynccontextmanager
async def async_postgres_store():
    from langgraph.store.postgres.aio import AsyncPostgresStore

    async with AsyncPostgresStore.from_conn_string(os.environ["STATECERT_POSTGRESQL_URL"]) as store:
        await store.setup()
        yield store


STORES = []
