"""Finding suites: by the name of an entry point in the group `statecert.suites`, or by `package.module:NAME`.

The bundled suites are entry points like any other. A name that comes from a file or from a target is only ever looked
up among the entry points, so neither can have a module of its choice imported.
"""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from statecert.errors import SetupError
from statecert.protocol.backend import Backend
from statecert.protocol.calls import Interface
from statecert.suite.suite import Suite
from statecert.transports.importing import imported, importing, is_reference, reference_to

GROUP = "statecert.suites"
CONTRACTS = ("permissions", "registry", "fork", "replay")
"""The bundled contracts. No other suite may bear one of these names."""


def find_suite(named: str | Suite) -> Suite:
    """`named` is the name of an installed suite, `package.module:NAME`, or the suite itself."""
    if isinstance(named, Suite):
        return _as_users_own(named, None)
    if is_reference(named):
        with importing(f"The suite {named}", "Check its spelling, and run from the folder that holds its package."):
            found = imported(named)
        return _as_users_own(_checked(getattr(found, "suite", found), named), named)
    if named not in _installed_names():
        close = "".join(f"Did you mean {name}? " for name in difflib.get_close_matches(named, _installed_names(), 1))
        advice = f"{close}Suites: {', '.join(_installed_names())}. Name one of your own as package.module:NAME."
        raise SetupError(f"There is no suite {named!r}.", advice)
    return _installed(named)


class Catalogue(Mapping[str, Suite]):
    """The suites that a command can use, by name. An installed one is imported when it is first looked up."""

    def __init__(self, named: Iterable[str | Suite] = (), installed: Iterable[str] | None = None) -> None:
        self._installed = _installed_names() if installed is None else tuple(installed)
        self._loaded: dict[str, Suite] = {}
        self.named: list[str] = []
        """The names of those that the user asked for."""
        self.add(named)

    @classmethod
    def of(cls, suites: Mapping[str, Suite]) -> "Catalogue":
        """One that holds just these."""
        if isinstance(suites, Catalogue):
            return suites
        catalogue = cls(installed=())
        catalogue._loaded.update(suites)
        return catalogue

    def add(self, named: Iterable[str | Suite]) -> None:
        for suite in map(find_suite, named):
            if self._loaded.setdefault(suite.name, suite) is not suite:
                raise SetupError(f"Two different suites are named {suite.name}.", "Name one of them, or rename one.")
            if suite.name not in self.named:
                self.named.append(suite.name)

    def load(self, reference: str) -> None:
        """Adds a suite that a target is bound to, which does not count as asked for."""
        suite = find_suite(reference)
        self._loaded.setdefault(suite.name, suite)

    def __getitem__(self, name: str) -> Suite:
        if name in self._installed and name not in self._loaded:
            self._loaded[name] = _installed(name)
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._loaded or name in self._installed

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._installed, *self._loaded]))

    def __len__(self) -> int:
        return len({*self._installed, *self._loaded})

    @property
    def references(self) -> list[str]:
        """What another process needs to load those that were asked for."""
        return [reference for name in self.named if (reference := self[name].reference)]

    def references_for(self, backend: Backend) -> list[str] | None:
        """What another process needs to serve it. None if it could not find one of the backend's suites."""
        own = getattr(backend, "suite", None)
        needed = [self[name] for name in self.named if name in backend.suites and self[name] is not own]
        if any(not suite.reference and suite.name not in self._installed for suite in needed):
            return None
        return [suite.reference for suite in needed if suite.reference]

    def mentioned_by(self, rules: Iterable[str]) -> list[Suite]:
        """The suites in which to look for these rule ids. No other installed one is imported for it."""
        wanted = {*CONTRACTS, *self._loaded, *(rule.partition(".")[0] for rule in rules)}
        return [self[name] for name in self if name in wanted]

    def interfaces_for(self, backend: Backend) -> dict[str, Interface]:
        """Of the suites that it declares, but for the contracts. One that it is bound to joins the catalogue."""
        own = getattr(backend, "suite", None)
        if isinstance(own, Suite) and own.name not in self._loaded:
            self._loaded[own.name] = _unless_it_poses(own)
        declared = backend.suites if isinstance(backend.suites, Mapping) else {}
        return {name: self[name].interface for name in declared if name in self and name not in CONTRACTS}


@cache
def _entry_points() -> dict[str, list[EntryPoint]]:
    by_name: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=GROUP):
        if entry.name not in CONTRACTS or entry.module.startswith(f"{__package__}.contracts."):
            by_name.setdefault(entry.name, []).append(entry)
    return by_name


def _installed_names() -> tuple[str, ...]:
    return (*CONTRACTS, *sorted(_entry_points().keys() - CONTRACTS))


@cache
def _installed(name: str) -> Suite:
    entries = _entry_points().get(name, [])
    if not entries:
        raise SetupError(f"The entry point of the suite {name} is missing.", "Install statecert again.")
    sources = [f"{entry.value}, from the package {entry.dist.name if entry.dist else 'unknown'}" for entry in entries]
    if len({entry.value for entry in entries}) > 1:
        cause = f"Several installed suites are named {name}: {'; '.join(sources)}."
        raise SetupError(cause, "Name the one that you mean as package.module:NAME.")
    what, advice = f"The suite {name} ({sources[0]})", "Reinstall that package, or correct its entry point."
    with importing(what, advice):
        suite = _checked(entries[0].load(), f"{name} ({sources[0]})")
    if suite.name != name:
        raise SetupError(f"{what} calls itself {suite.name}.", "Give the entry point the suite's own name.")
    return suite


def _checked(found: object, source: str) -> Suite:
    if not isinstance(found, Suite):
        raise SetupError(f"{source} is a {type(found).__name__}, not a suite.", "Name a statecert.Suite.")
    return found


def _as_users_own(suite: Suite, reference: str | None) -> Suite:
    if _unless_it_poses(suite).name not in CONTRACTS:
        suite.reference = reference or suite.reference or reference_to(suite)
    return suite


def _unless_it_poses(suite: Suite) -> Suite:
    if suite.name in CONTRACTS and suite is not _installed(suite.name):
        raise SetupError(f"The name {suite.name} belongs to a bundled contract.", "Give your suite another name.")
    return suite


SUITES = Catalogue(installed=CONTRACTS)
"""The bundled contracts alone."""
