"""What is under test."""

import shlex
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from statecert.protocol.calls import Interface
from statecert.reports.redaction import redact
from statecert.transports.factories import Factory
from statecert.transports.found import Bound, ScriptWriter
from statecert.transports.launchers import InProcess, Interpreter, Launcher, Service
from statecert.transports.link import Link

TESTED = "tested"
"""The name of the launcher that starts the build under test. Every target has it."""

_SQLITE_PACE = 0.5
MAX_PARALLEL = 256


class Target(Struct, frozen=True):
    arguments: tuple[str, ...]
    """How it is named on a command line. Show it only through `label`."""
    launchers: Mapping[str, Launcher]
    """By name. All reach the same stores, as two releases do that serve one folder."""
    pace: float = 1.0
    """The share of the default effort that suits this transport."""
    script: ScriptWriter | None = None
    parallel: int = 1
    """How many stores to keep in flight, unless the user says."""
    bound: Bound | None = None
    is_disposable: bool = False

    @property
    def label(self) -> str:
        return redact(shlex.join(self.arguments))

    @property
    def is_http(self) -> bool:
        return isinstance(self.launchers[TESTED], Service)

    @property
    def is_in_process(self) -> bool:
        return isinstance(self.launchers[TESTED], InProcess)

    def connect(self, launcher: str = TESTED) -> Link:
        return self.launchers[launcher].connect()

    def as_disposable(self) -> "Target":
        """Returns the target whose user has said that its database can be thrown away."""
        if self.bound is None:
            return self
        launchers = {name: launcher.unguarded() for name, launcher in self.launchers.items()}
        return replace(self, arguments=(*self.arguments, "--disposable"), launchers=launchers, is_disposable=True)


def is_http(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def factory_target(factory: Factory, name: str, interfaces: Mapping[str, Interface] = {}) -> Target:
    return Target((name,), {TESTED: InProcess(factory, interfaces)})


def served_target(
    name: str, suites: Sequence[str] = (), environment: Mapping[str, str] = {}, claims: Sequence[str] = ()
) -> Target:
    """Returns the target for a Python backend in processes of its own."""
    flags = [f"--{claim}" for claim in claims]
    launcher = Interpreter(name, tuple(claims), tuple(suites), environment=environment)
    return Target((name, *flags), {TESTED: launcher}, pace=_SQLITE_PACE if name == "sqlite" else 0.7)
