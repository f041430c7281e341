"""The task stores of the A2A Python SDK."""

import functools
import os


@functools.cache
def _engine():
    """One for the whole run, since a new one connects and compiles its queries again."""
    from sqlalchemy.ext.asyncio import create_async_engine

    return create_async_engine(os.environ["STATECERT_POSTGRESQL_URL"].replace("://", "+asyncpg://", 1))


def postgresql():
    from a2a.server.tasks import DatabaseTaskStore

    return DatabaseTaskStore(_engine())


def versioned_postgresql():
    from a2a.server.cluster import VersionedDatabaseTaskStore

    return VersionedDatabaseTaskStore(_engine())
