"""From what the user said of an upgrade to its target, which is two releases, and to the rules that it tests."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from statecert.backends.sql.postgresql_url import postgresql_url
from statecert.errors import SetupError
from statecert.frameworks.interfaces import is_for_a_framework
from statecert.jobs.elsewhere import target_elsewhere
from statecert.jobs.environments import interpreter_of
from statecert.jobs.javascript import is_javascript, javascript_release
from statecert.jobs.resolving import Connection
from statecert.jobs.selection import Selection, select
from statecert.models.rules import Level
from statecert.models.trace import ROLLBACK, SWITCH
from statecert.scripts.upgrade_writer import upgrade_writer
from statecert.scripts.writer import Writer
from statecert.suite.catalogue import Catalogue
from statecert.suite.releases import KEEPS, OPENS, across_releases
from statecert.suite.suite import Suite
from statecert.transports.importing import is_reference
from statecert.transports.interpreters import search_path_of
from statecert.transports.launchers import Interpreter, Launcher
from statecert.transports.link import Link
from statecert.transports.releases import NEW, OLD, Releases, ShellCommand, empty_the_database, in_release
from statecert.transports.stdio.client import StdioLink
from statecert.transports.targets import TESTED, Target

_PACE_OF_A_SERVER = 0.1


class Upgrade(Struct, frozen=True, kw_only=True):
    old: str
    """An interpreter or requirements, as the user gave them."""
    migrate: str | None = None
    reset: str | None = None
    rollback: bool = False
    mixed: bool = False

    def resolve(self, connection: Connection, suites: Catalogue) -> Releases:
        if self.reset and not connection.disposable:
            cause = "The command of --reset empties a database."
            raise SetupError(cause, "Say with --disposable that this database can be thrown away.")
        with in_release(NEW):
            connection = replace(connection, python=connection.python and interpreter_of(connection.python))
        python = connection.python or sys.executable
        migration, reset = (
            ShellCommand(option, text, os.path.dirname(python)) if text else None
            for option, text in (("--migrate", self.migrate), ("--reset", self.reset))
        )
        empty_the_database(reset)
        old = old_release(connection, self.old, suites)
        empty_the_database(reset)
        with in_release(NEW):
            new = _release_in(python, connection, suites)
        if migration and new.is_disposable and not reset:
            cause = "On a server, --migrate would be run again and again on one database."
            raise SetupError(cause, "Add --reset with a command that empties it, which is run before each store.")
        arguments = (new.arguments[0], *self._options(connection), *["--disposable"] * connection.disposable)
        script = None
        if isinstance(old.script, Writer) and isinstance(new.script, Writer):
            script = upgrade_writer(old.script, new.script, self.migrate, self.reset)
        return Releases(
            **asdict(replace(new, arguments=arguments, script=script)),
            old=old,
            folder_of=_own_folder if new.bound else lambda suite, folder, store: folder,
            migration=migration,
            reset=reset,
        )

    def select(self, suites: Catalogue, level: Level, rules: Sequence[str], skip: Sequence[str]) -> Selection:
        unasked = [change for change, is_asked in ((ROLLBACK, self.rollback), (SWITCH, self.mixed)) if not is_asked]
        left_out = [rule for change in unasked for rule in (OPENS[change], KEEPS[change])]
        for rule in rules:
            if (name := rule.rpartition(".")[2]) in left_out:
                raise SetupError(f"The rule {rule} is not tested by default.", f"Add --{name.partition('-')[0]}.")
        return select(_SuitesAcrossReleases(suites), level, suites.named, rules, [*skip, *left_out])

    def _options(self, connection: Connection) -> Iterator[str]:
        """Yields those that `repro` needs too."""
        given = {"--from": self.old, "--python": connection.python, "--migrate": self.migrate, "--reset": self.reset}
        return (word for option, value in given.items() if value for word in (option, value))


def old_release(connection: Connection, old: str, suites: Catalogue) -> Target:
    """Returns the target for what --from names."""
    if is_javascript(name := connection.target or ""):
        with in_release(OLD):
            return javascript_release(name, connection.disposable, suites, old)
    if connection.command or not _is_python(connection.target or ""):
        advice = "Name a store that keeps its data: package.module:factory, sqlite or postgresql://..."
        raise SetupError("An upgrade needs a target that can be started in each release's interpreter.", advice)
    with in_release(OLD):
        python = interpreter_of(old)
        if search_path_of(python, "-E") == search_path_of(connection.python or sys.executable, "-E"):
            raise SetupError(f"{python} is the new release's interpreter too.", "Name the release to upgrade from.")
        # The working folder may hold the new release's source, which must not hide what is installed for the old one.
        folders = [*search_path_of(python, "-E"), os.getcwd(), *filter(None, [os.environ.get("PYTHONPATH")])]
        return _release_in(python, connection, suites, {"PYTHONPATH": os.pathsep.join(folders)})


def _is_python(name: str) -> bool:
    return is_reference(name) or name == "sqlite" or bool(postgresql_url(name))


def _release_in(python: str, connection: Connection, suites: Catalogue, environment: Mapping[str, str] = {}) -> Target:
    name = connection.target or ""
    if is_javascript(name):
        return javascript_release(name, connection.disposable, suites)
    if is_reference(name) and not name.startswith("statecert."):
        seconds = None if connection.disposable else connection.timeout
        target = target_elsewhere(name, python, suites, (), seconds, environment, checks_version=False)
        return target.as_disposable() if connection.disposable else target
    # A worker has this release of statecert wherever it runs, so it cannot serve an old release of our own backends.
    target = replace(connection, python=None).resolve(suites)
    launcher = target.launchers[TESTED]
    if not isinstance(launcher, Interpreter):
        raise SetupError(f"{name} does not keep its data.", "Name a backend that declares the capability durable.")
    served = _Served(python, launcher.target, {**launcher.environment, **environment})
    return replace(target, launchers={TESTED: served}, pace=_PACE_OF_A_SERVER if postgresql_url(name) else 1.0)


class _Served(Launcher, frozen=True):
    """A bundled backend of the statecert that is installed for an interpreter."""

    python: str
    target: str
    environment: Mapping[str, str]

    def __repr__(self) -> str:
        # The environment may hold a password.
        return f"_Served({self.python!r}, {self.target!r})"

    def connect(self) -> Link:
        return StdioLink([self.python, "-P", "-m", "statecert", "serve", self.target, "--stdio"], self.environment)


class _SuitesAcrossReleases(Catalogue):
    def __init__(self, suites: Catalogue) -> None:
        vars(self).update(vars(suites))

    def __getitem__(self, name: str) -> Suite:
        return across_releases(super().__getitem__(name))


def _own_folder(suite: str, folder: Path, store: str) -> Path:
    """Returns what a framework's factory, or the `open` of a binding, is given as `folder`."""
    return folder / store / "store" if is_for_a_framework(suite) else folder / store
