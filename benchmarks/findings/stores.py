"""The rows of the findings page. The frameworks' own stores are those that CI lists."""

import re
from typing import NamedTuple

from tests.frameworks.listed import PINNED, STORES
from tests.support import ROOT


class Row(NamedTuple):
    name: str
    target: str
    requirements: str
    """As `statecert upgrade --from` takes them."""
    options: tuple[str, ...] = ()

    @property
    def key(self):
        return re.sub(r"\W+", "-", self.name.lower()).strip("-")


_FRAMEWORKS, _HERE = str(ROOT / "tests/frameworks/requirements.txt"), "benchmarks.findings.factories"
_LANGGRAPH, _ADK, _OPENAI = ("langgraph", "langgraph-checkpoint"), ("google-adk",), ("openai-agents",)
_IN_A_FOLDER, _ON_A_SERVER = ("--durable",), ("--durable", "--shared", "--disposable")
_STRICTLY = (*_ON_A_SERVER, "--level", "strict")
_WITH_KEYS = (*_IN_A_FOLDER, "--disposable")
"""For a store that keeps its data in its folder, and a key outside it."""


def _published(package, factory, framework, options, *beside):
    pins = (f"{name}=={PINNED[name]}" for name in framework)
    name = package.partition("==")[0]
    return Row(name, f"{_HERE}:{factory}", " ".join([package, *pins, *beside]), options)


def _own(store):
    claims = _ON_A_SERVER if store.server else _IN_A_FOLDER if store.target.startswith("tests.") else ()
    options = (*store.options, *(claim for claim in claims if claim not in store.options))
    return Row(store.name, store.target, _FRAMEWORKS, options)


ROWS = [
    *(_own(store) for store in STORES if "--rule" not in store.options),
    Row("InMemoryTaskStore", "a2a.server.tasks:InMemoryTaskStore", _FRAMEWORKS),
    Row("DatabaseTaskStore on PostgreSQL", f"{_HERE}:postgresql_tasks", _FRAMEWORKS, _ON_A_SERVER),
    Row("VersionedDatabaseTaskStore, at strict", f"{_HERE}:versioned_postgresql_tasks", _FRAMEWORKS, _STRICTLY),
    _published("langgraph-checkpoint-mongodb==0.5.1", "mongodb_saver", _LANGGRAPH, _ON_A_SERVER),
    _published("langgraph-checkpoint-plainredis==0.1.0", "plainredis_saver", _LANGGRAPH, _ON_A_SERVER),
    _published("langgraph-checkpoint-lmdb==0.3.1", "lmdb_saver", _LANGGRAPH, _IN_A_FOLDER),
    _published("langgraph-checkpoint-objectstorage==0.1.15", "objectstorage_saver", _LANGGRAPH, _IN_A_FOLDER),
    _published("langgraph-checkpoint-inspeximus==0.1.0", "inspeximus_saver", _LANGGRAPH, _WITH_KEYS),
    _published("langgraph-store-mongodb==0.4.0", "mongodb_store", _LANGGRAPH, _ON_A_SERVER),
    _published("langgraph-store-inspeximus==0.1.0", "inspeximus_store", _LANGGRAPH, _WITH_KEYS),
    _published("langgraph-store-mnestic==0.1.0", "mnestic_store", _LANGGRAPH, _IN_A_FOLDER),
    _published("langgraph-store-postgres==0.1.0", "postgres_store", _LANGGRAPH, _ON_A_SERVER),
    _published("google-adk-community==0.5.0", "community_redis_sessions", _ADK, _ON_A_SERVER),
    _published("google-adk-redis==0.1.5", "redis_memory_sessions", _ADK, _ON_A_SERVER),
    _published("adk-session-services==0.1.4", "session_services_redis", _ADK, _ON_A_SERVER),
    _published("adk-mongodb-session==1.0.9", "mongodb_sessions", _ADK, _ON_A_SERVER),
    _published("google-adk-extras==0.3.8", "extras_yaml_sessions", _ADK, _IN_A_FOLDER, "sqlalchemy==2.1.10"),
    _published("openai-agents-session==0.1.0", "openai_redis_session", _OPENAI, _ON_A_SERVER, "redis==8.2.1"),
]
