"""A backend over any SQL database."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from statecert.backends.sql.database import Database
from statecert.backends.sql.fork import SqlForks
from statecert.backends.sql.permissions import SqlPermissions
from statecert.backends.sql.registry import SqlRegistry
from statecert.backends.sql.replay import SqlReplay
from statecert.backends.sql.store import SqlStore
from statecert.protocol.backend import Json, Store


class SqlBackend(ABC):
    name: str
    version: str
    suites: Mapping[str, Sequence[str]] = {
        "permissions": ["hold", "concurrent", "durable", "shared"],
        "registry": ["hold", "concurrent", "durable", "shared"],
        "fork": ["hold", "concurrent", "durable", "shared", "faults"],
        "replay": ["durable", "faults"],
    }
    stores: Mapping[str, type[SqlStore]] = {
        "permissions": SqlPermissions,
        "registry": SqlRegistry,
        "fork": SqlForks,
        "replay": SqlReplay,
    }

    @abstractmethod
    def database(self, store: str, folder: Path) -> Database: ...

    def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> Store:
        database = self.database(store, folder)
        if database.exists() != resume:
            raise LookupError(f"The store {store} {'does not exist' if resume else 'exists already'}")
        opened = self.stores[suite](database, config)
        if resume:
            opened.resume()
        else:
            opened.create_tables(config)
        return opened
