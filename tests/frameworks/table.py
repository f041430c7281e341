"""The records that say which real stores CI runs, and what it must find. Each module of `stores` lists its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A fault of an old release, which a default run must find and whose trace and script pass on the next."""

    summary: str
    broken_in: str
    fixed_in: str
    rule: str
    """Its whole id, as in adk-artifact.delete."""
    beside: tuple[str, ...] = ()
    """Installed with both releases, where the pinned requirements do not suit them."""


@dataclass(frozen=True, kw_only=True)
class Store:
    """One run of `statecert run TARGET OPTIONS`, and one row of the docs' table."""

    name: str
    """The class, and what tells it from others of that class: "SQLAlchemySession on PostgreSQL"."""
    target: str
    package: str
    """The distribution that has the class. `requirements.txt` pins its version."""
    options: tuple[str, ...] = ()
    server: str | None = None
    """Either "postgresql" or "redis". The factory reads STATECERT_POSTGRESQL_URL or STATECERT_REDIS_URL."""
    findings: Mapping[str, str] = field(default_factory=dict)
    """What the run must find, by whole rule id, each with a sentence on what the store does wrong."""
    races: Mapping[str, str] = field(default_factory=dict)
    """The same for findings that depend on timing, so that a run may miss them."""
    faults: tuple[Fault, ...] = ()
    """Those of old releases of `package`."""
