"""The published stores that CI does not run. Each is imported only in its own environment."""

import functools
import os
from contextlib import asynccontextmanager, closing, contextmanager


def mongodb_saver(proxy):
    from langgraph.checkpoint.mongodb import MongoDBSaver

    return MongoDBSaver.from_conn_string(proxy(os.environ["STATECERT_MONGODB_URL"]))


def plainredis_saver(proxy):
    from langgraph_checkpoint_plainredis import RedisSaver

    return RedisSaver(url=proxy(os.environ["STATECERT_REDIS_URL"]))


@contextmanager
def lmdb_saver(folder):
    import lmdb
    from langgraph_checkpoint_lmdb import LMDBSaver

    with lmdb.open(str(folder), max_dbs=10, map_size=2**30) as environment:
        yield LMDBSaver(environment)


def objectstorage_saver(folder):
    from langgraph_checkpoint_objectstorage import ObjectStorageSaver

    return ObjectStorageSaver.from_conn_string(folder.as_uri())


def inspeximus_saver(folder):
    from langgraph.checkpoint.inspeximus import InspeximusSaver

    return InspeximusSaver(path=str(folder / "threads.jsonl"))


def mongodb_store(proxy):
    from langgraph.store.mongodb import MongoDBStore

    return MongoDBStore.from_conn_string(proxy(os.environ["STATECERT_MONGODB_URL"]))


def inspeximus_store(folder):
    from langgraph.store.inspeximus import InspeximusStore

    return InspeximusStore(path=str(folder / "store.jsonl"))


def mnestic_store(folder):
    from langgraph_store_mnestic import MnesticStore

    return MnesticStore(engine="sqlite", path=str(folder / "store.db"))


@contextmanager
def postgres_store(proxy):
    from langgraph_store_postgres import PostgresStore
    from sqlalchemy import create_engine

    engine = create_engine(proxy(os.environ["STATECERT_POSTGRESQL_URL"]).replace("://", "+psycopg2://", 1))
    try:
        yield PostgresStore(engine=engine)
    finally:
        engine.dispose()


@asynccontextmanager
async def community_redis_sessions(proxy):
    from google.adk_community.sessions.redis_session_service import RedisSessionService

    service = RedisSessionService(uri=proxy(os.environ["STATECERT_REDIS_URL"]))
    async with service.cache:
        yield service


def redis_memory_sessions(proxy):
    from google_adk_redis import RedisMemorySessionService

    return RedisMemorySessionService(uri=proxy(os.environ["STATECERT_REDIS_URL"]))


@asynccontextmanager
async def session_services_redis(proxy):
    from adk_session_services.redis_session.redis_session_service import RedisSessionService

    service = RedisSessionService(proxy(os.environ["STATECERT_REDIS_URL"]))
    async with service.client:
        yield service


@contextmanager
def mongodb_sessions(proxy):
    from adk_mongodb_session.mongodb.sessions.mongodb_session_service import MongodbSessionService

    service = MongodbSessionService(proxy(os.environ["STATECERT_MONGODB_URL"]), "adk", "statecert")
    with closing(service.client):
        yield service


def extras_yaml_sessions(folder):
    from google_adk_extras.sessions.yaml_file_session_service import YamlFileSessionService

    return YamlFileSessionService(str(folder))


@asynccontextmanager
async def openai_redis_session(session_id, proxy):
    from openai_agents_session.redis import RedisSession
    from redis.asyncio import from_url

    async with from_url(proxy(os.environ["STATECERT_REDIS_URL"])) as client:
        yield RedisSession(session_id, client)


@functools.cache
def _engine():
    """One for the whole run, since a new one connects and compiles its queries again."""
    from sqlalchemy.ext.asyncio import create_async_engine

    return create_async_engine(os.environ["STATECERT_POSTGRESQL_URL"].replace("://", "+asyncpg://", 1))


def postgresql_tasks():
    from a2a.server.tasks import DatabaseTaskStore

    return DatabaseTaskStore(_engine())


def versioned_postgresql_tasks():
    from a2a.server.cluster import VersionedDatabaseTaskStore

    return VersionedDatabaseTaskStore(_engine())
