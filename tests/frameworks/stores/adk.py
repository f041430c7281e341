"""The first-party stores of Google's Agent Development Kit that run without a cloud."""

import contextlib
import functools
import os

from tests.frameworks.table import Fault, Race, Store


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


@functools.cache
def _postgresql_service(proxy):
    from google.adk.sessions import DatabaseSessionService

    return DatabaseSessionService(proxy(os.environ["STATECERT_POSTGRESQL_URL"]).replace("://", "+asyncpg://", 1))


def postgresql_sessions(proxy):
    """One service for the whole run, since a new one connects, inspects the schema and compiles its queries again."""
    return contextlib.nullcontext(_postgresql_service(proxy))


@contextlib.asynccontextmanager
async def redis_sessions(proxy):
    from google.adk.integrations.redis import RedisSessionService
    from redis.asyncio import from_url

    async with from_url(proxy(os.environ["STATECERT_REDIS_URL"]), decode_responses=True) as client:
        yield RedisSessionService(redis_client=client)


def _store(name, factory, **more):
    return Store(name=name, target=f"{__name__}:{factory.__name__}", package="google-adk", **more)


STORES = [
    Store(
        name="InMemoryArtifactService",
        target="google.adk.artifacts:InMemoryArtifactService",
        package="google-adk",
        in_ci=True,
    ),
    _store(
        "FileArtifactService",
        file_artifacts,
        faults=(
            Fault(
                summary="Two apps share their artifacts.",
                broken_in="2.5.0",
                fixed_in="2.6.0",
                rule="adk-artifact.separate-apps",
            ),
            Fault(
                summary="Deleting `a` deletes `a/b`.",
                broken_in="2.6.3",
                fixed_in="2.7.0",
                rule="adk-artifact.delete-only",
            ),
            Fault(
                summary="Text comes back with line feeds for its carriage returns.",
                broken_in="2.14.1",
                fixed_in="2.15.0",
                rule="adk-artifact.exact-content",
            ),
        ),
    ),
    _store(
        "FileArtifactService, on a failing disk",
        file_artifacts,
        options=("--durable", "--rule", "disk-failure"),
        findings={"adk-artifact.disk-failure": "With no file descriptor left, a listing is empty and raises nothing."},
    ),
    _store(
        "FsspecArtifactService on local files",
        fsspec_artifacts,
        # As it documents, this file system leaves it no place for these.
        options=("--skip", "text", "--skip", "metadata", "--skip", "exact-content", "--skip", "empty-content"),
        findings={
            "adk-artifact.separate-scopes": "Session `1` of the user `1` lists the artifacts of the user `1/1`.",
            "adk-artifact.well-formed": "Saving `a/0` raises `FileExistsError` once `a` has a version 0.",
        },
        races={
            "adk-artifact.linearizable": Race(
                "While a version is being saved, a load of the latest may give `None`.",
                "^load_artifact and save_artifact$",
            )
        },
        in_ci=True,
    ),
    Store(
        name="InMemorySessionService",
        target="google.adk.sessions:InMemorySessionService",
        package="google-adk",
        in_ci=True,
    ),
    _store("SqliteSessionService", sqlite_sessions, in_ci=True),
    _store("BufferedSessionService around SqliteSessionService", buffered_sessions),
    _store("DatabaseSessionService on SQLite", sqlalchemy_sessions),
    _store("DatabaseSessionService on PostgreSQL", postgresql_sessions, server="postgresql"),
    _store(
        "RedisSessionService",
        redis_sessions,
        server="redis",
        findings={
            "adk-session.separate-sessions": "User `1:1` with session `1`, and user `1` with session `1:1`, collide.",
            "adk-session.connection-loss": "An append whose reply to `EXEC` is lost stores its event twice. A create "
            "that raises can leave its session without its `app:` state.",
            "adk-session.tool-results": "An append raises if a tool has returned bytes that are not UTF-8.",
        },
    ),
]
