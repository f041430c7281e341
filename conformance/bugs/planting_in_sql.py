"""How a bug is planted in the SQL stores, which outlive their process."""

import inspect
from collections.abc import Callable
from typing import TypeVar

from statecert.backends.sql.backend import SqlBackend
from statecert.backends.sql.sqlite import SqliteBackend
from statecert.backends.sql.store import SqlStore
from statecert.bugs.planting import Bug, register

S = TypeVar("S", bound=type[SqlStore])


def planted_in_sql(
    rule: str, credit: str | None = None, on: Callable[[], SqlBackend] = SqliteBackend, without: tuple[str, ...] = ()
) -> Callable[[S], S]:
    """Add a subclass of a SQL store to the bank. `without` are capabilities that such a backend would not claim."""

    def plant(store: S) -> S:
        suite = rule.partition(".")[0]

        def factory() -> SqlBackend:
            backend = on()
            backend.name = store.__name__
            backend.suites = {suite: [can for can in backend.suites[suite] if can not in without]}
            backend.stores = {suite: store}
            return backend

        register(Bug(store.__name__, rule, inspect.getdoc(store) or "", factory, credit))
        return store

    return plant
