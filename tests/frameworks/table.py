"""Which real stores are run, and what each run must find. Each module of `stores` lists its own."""

import re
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


@dataclass(frozen=True)
class Race:
    """A finding that depends on timing, so that a run may miss it."""

    reading: str
    sign: str
    """A pattern that tells it from other findings of its rule, by the error, the lines that stop or the calls."""

    def explains(self, finding):
        racing = [step for step in finding["shown"] if step["client"]]
        lines = [stop["text"] for step in racing for stop in step.get("stops", ())]
        calls = " and ".join(sorted({step["call"] for step in racing}))
        return bool(racing) and any(re.search(self.sign, text) for text in (finding["problem"], calls, *lines))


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
    races: Mapping[str, Race] = field(default_factory=dict)
    in_ci: bool = False
    """CI runs one store for each suite and kind of storage, and `.ci/other-stores` runs the rest."""
    faults: tuple[Fault, ...] = ()
    """Those of old releases of `package`."""

    @property
    def flags(self):
        return [*self.options, *["--disposable"] * bool(self.server)]

    def is_a_listed_race(self, finding):
        return finding["rule"] in self.races and self.races[finding["rule"]].explains(finding)
