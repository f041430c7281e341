"""The first-party stores of Google's Agent Development Kit that run without a cloud."""

import contextlib
import os


def file_artifacts(folder):
    from google.adk.artifacts.file_artifact_service import FileArtifactService

    return FileArtifactService(folder)


def fsspec_artifacts(folder):
    from google.adk.features import FeatureName, override_feature_enabled
    from google.adk.integrations.fsspec import FsspecArtifactService

    override_feature_enabled(FeatureName.FSSPEC_ARTIFACT_SERVICE, True)
    return FsspecArtifactService(folder.as_uri())


def sqlite_sessions(folder):
    from google.adk.sessions.sqlite_session_service import SqliteSessionService

    return SqliteSessionService(str(folder / "sessions.db"))


def buffered_sessions(folder):
    from google.adk.features import FeatureName, override_feature_enabled
    from google.adk.sessions import BufferedSessionService

    override_feature_enabled(FeatureName.BUFFERED_SESSION_SERVICE, True)
    return BufferedSessionService(sqlite_sessions(folder))


def sqlalchemy_sessions(folder):
    from google.adk.sessions import DatabaseSessionService

    return DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/sessions.db")


def postgresql_sessions():
    from google.adk.sessions import DatabaseSessionService

    return DatabaseSessionService(os.environ["STATECERT_POSTGRESQL_URL"].replace("://", "+asyncpg://", 1))


@contextlib.asynccontextmanager
async def redis_sessions():
    from google.adk.integrations.redis import RedisSessionService
    from redis.asyncio import from_url

    async with from_url(os.environ["STATECERT_REDIS_URL"], decode_responses=True) as client:
        yield RedisSessionService(redis_client=client)


STORES = []
