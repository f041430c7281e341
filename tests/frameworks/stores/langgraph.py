"""LangGraph's own checkpointers and stores, opened as a user would open them."""

import os
from contextlib import asynccontextmanager, contextmanager

from tests.frameworks.table import Fault, Race, Store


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
def postgres_saver(proxy):
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(proxy(os.environ["STATECERT_POSTGRESQL_URL"])) as saver:
        saver.setup()
        yield saver


@asynccontextmanager
async def async_postgres_saver(proxy):
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

    async with AsyncPostgresSaver.from_conn_string(proxy(os.environ["STATECERT_POSTGRESQL_URL"])) as saver:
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
def postgres_store(proxy):
    from langgraph.store.postgres import PostgresStore

    with PostgresStore.from_conn_string(proxy(os.environ["STATECERT_POSTGRESQL_URL"])) as store:
        store.setup()
        yield store


@asynccontextmanager
async def async_postgres_store(proxy):
    from langgraph.store.postgres.aio import AsyncPostgresStore

    async with AsyncPostgresStore.from_conn_string(proxy(os.environ["STATECERT_POSTGRESQL_URL"])) as store:
        await store.setup()
        yield store


HERE = "tests.frameworks.stores.langgraph"
MEMORY, SQLITE, POSTGRES = "langgraph-checkpoint", "langgraph-checkpoint-sqlite", "langgraph-checkpoint-postgres"
_REPORTED = "[Reported](https://github.com/langchain-ai/langgraph/issues/{}).".format
RESETS_CREATED_AT = {"langgraph-store.created-at": "A put that replaces an item resets its `created_at`."}
COMPARES_AS_TEXT = {
    "langgraph-store.search-range": f"Range filters compare numbers as text, so 10 is less than 2. {_REPORTED(7684)}"
}
REFUSES_NUL_IN_STATE = {
    "langgraph-checkpoint.graph-nul": "A graph raises `UntranslatableCharacter` if a string in its state has a NUL. "
    + _REPORTED(1878)
}
REFUSES_NUL_IN_VALUES = {"langgraph-store.node-reads": "A put raises `UntranslatableCharacter` if its value has a NUL."}
MISSES_NESTED_TEXT = {
    "langgraph-checkpoint.list-nested-filter": 'A filter by `["\u00e9"]` misses the checkpoint that has that value. '
    "So does one by an object with such text."
}

STORES = [
    Store(
        name="InMemorySaver",
        target="langgraph.checkpoint.memory:InMemorySaver",
        package=MEMORY,
        races={
            "langgraph-checkpoint.linearizable": Race(
                "Two overlapping first calls on a thread or namespace each make its "
                "`defaultdict`, and the later one replaces what the other has put. It does not occur on Python 3.14.",
                "defaultdict",
            )
        },
        in_ci=True,
    ),
    Store(
        name="SqliteSaver",
        target=f"{HERE}:sqlite_saver",
        package=SQLITE,
        faults=(
            Fault(
                summary="A step's writes come back by task id, and not by task path.",
                broken_in="3.1.1",
                fixed_in="3.1.2",
                rule="langgraph-checkpoint.write-order",
            ),
        ),
    ),
    Store(
        name="SqliteSaver, filtered by a list or an object",
        target=f"{HERE}:sqlite_saver",
        package=SQLITE,
        options=("--level", "strict", "--rule", "list-nested-filter"),
        findings=MISSES_NESTED_TEXT,
        in_ci=True,
    ),
    Store(name="AsyncSqliteSaver", target=f"{HERE}:async_sqlite_saver", package=SQLITE, in_ci=True),
    Store(
        name="PostgresSaver",
        target=f"{HERE}:postgres_saver",
        package=POSTGRES,
        server="postgresql",
        findings=REFUSES_NUL_IN_STATE,
        in_ci=True,
    ),
    Store(
        name="AsyncPostgresSaver",
        target=f"{HERE}:async_postgres_saver",
        package=POSTGRES,
        server="postgresql",
        findings=REFUSES_NUL_IN_STATE,
    ),
    Store(
        name="InMemoryStore",
        target="langgraph.store.memory:InMemoryStore",
        package=MEMORY,
        findings={rule: f"{reading} {_REPORTED(7411)}" for rule, reading in RESETS_CREATED_AT.items()},
        races={
            "langgraph-store.well-formed": Race(
                "A search raises `RuntimeError` if another thread adds a namespace.",
                "RuntimeError: dictionary changed size",
            )
        },
        in_ci=True,
    ),
    Store(
        name="SqliteStore",
        target=f"{HERE}:sqlite_store",
        package=SQLITE,
        findings=RESETS_CREATED_AT,
        faults=(
            Fault(
                summary='A search under `("a",)` returns items of `("ab",)`.',
                broken_in="3.1.0",
                fixed_in="3.1.1",
                rule="langgraph-store.search-prefix",
                beside=("orjson",),
            ),
        ),
    ),
    Store(
        name="AsyncSqliteStore",
        target=f"{HERE}:async_sqlite_store",
        package=SQLITE,
        findings=RESETS_CREATED_AT,
    ),
    Store(
        name="PostgresStore",
        target=f"{HERE}:postgres_store",
        in_ci=True,
        package=POSTGRES,
        server="postgresql",
        findings=COMPARES_AS_TEXT | REFUSES_NUL_IN_VALUES,
    ),
    Store(
        name="AsyncPostgresStore",
        target=f"{HERE}:async_postgres_store",
        package=POSTGRES,
        server="postgresql",
        findings=COMPARES_AS_TEXT | REFUSES_NUL_IN_VALUES,
    ),
]
