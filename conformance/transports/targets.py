"""What is under test, and how a link to it is made."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.protocol.backend import Backend
from statecert.protocol.calls import Interface
from statecert.reports.redaction import redact
from statecert.reports.trace_file import TraceFile
from statecert.transports.factories import Factory, make_backend
from statecert.transports.in_process import InProcessLink
from statecert.transports.link import Link
from statecert.transports.stdio_client import StdioLink
from statecert.transports.wire_log import Mask

_SQLITE_PACE = 0.5
MAX_PARALLEL = 256


Script = Callable[[TraceFile, bool], str]
"""Writes a finding as a program that needs only the store's own package. With True, that demands --disposable."""


class Bound(Struct, frozen=True):
    """What the harness needs for a library's own store, whose database may hold other people's data."""

    check: Callable[[float], None]
    """Raises SetupError if the store keeps data outside its folder. It takes the deadline of a call."""
    guard: Callable[[], AbstractContextManager[None]]
    """Goes on watching, in the process that the store is in."""
    mask: Callable[[], Mask]


class Found(Struct, frozen=True):
    """What a Python factory turned out to give."""

    backend: Backend
    factory: Factory
    """Gives a backend, even where the user's gives a framework's store."""
    script: Script | None = None
    bound: Bound | None = None


class Target(Struct, frozen=True):
    arguments: tuple[str, ...]
    """How it is named on a command line. Show it only through `label`."""
    connect: Callable[[], Link]
    pace: float = 1.0
    """The share of the default effort that suits this transport."""
    is_http: bool = False
    script: Script | None = None
    parallel: int = 1
    """How many stores to keep in flight, unless the user says."""
    is_in_process: bool = False
    bound: Bound | None = None
    is_disposable: bool = False
    connect_unguarded: Callable[[], Link] | None = None
    """Takes the place of `connect` for a disposable database, if the store is in another process."""

    @property
    def label(self) -> str:
        return redact(shlex.join(self.arguments))

    def as_disposable(self) -> "Target":
        """Returns the target whose user has said that its database can be thrown away."""
        if self.bound is None:
            return self
        connect = self.connect_unguarded or self.connect
        return replace(self, arguments=(*self.arguments, "--disposable"), connect=connect, is_disposable=True)


def misplaced(claims: Sequence[str]) -> SetupError:
    return SetupError(
        f"--{claims[0]} is for a framework's own store.", "Leave it out: a backend declares its capabilities."
    )


def found_as_it_is(factory: Factory) -> Found:
    return Found(make_backend(factory), factory)


def is_http(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def factory_target(factory: Factory, name: str, interfaces: Mapping[str, Interface] = {}) -> Target:
    return Target((name,), lambda: InProcessLink(make_backend(factory), interfaces), is_in_process=True)


def served_target(
    name: str, suites: Sequence[str] = (), environment: Mapping[str, str] = {}, claims: Sequence[str] = ()
) -> Target:
    """A Python backend in processes of its own, which can be killed and can run two at a time."""
    flags = [f"--{claim}" for claim in claims]
    command = [*serving_command(name), *flags, *(f"--suite={reference}" for reference in suites)]
    return Target(
        (name, *flags),
        # The first check of where the store keeps its data is made once, in this process.
        partial(StdioLink, [*command, "--checked"], environment),
        pace=_SQLITE_PACE if name == "sqlite" else 0.7,
        connect_unguarded=partial(StdioLink, [*command, "--disposable"], environment),
    )


def serving_command(name: str) -> list[str]:
    return [sys.executable, "-m", "statecert", "serve", name, "--stdio"]
