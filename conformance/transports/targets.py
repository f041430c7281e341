"""What is under test, and how to reach it."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from statecert.backends.sql.postgresql_url import (
    URL_VARIABLE,
    is_on_this_machine,
    passwords_in,
    postgresql_url,
    without_passwords,
)
from statecert.errors import SetupError
from statecert.protocol.backend import Backend
from statecert.protocol.calls import PROTOCOL_VERSION, Interface
from statecert.reports.redaction import hide, redact
from statecert.reports.trace_file import TraceFile
from statecert.transports.factories import Factory, find_factory, make_backend
from statecert.transports.importing import reference_to
from statecert.transports.in_process import InProcessLink
from statecert.transports.link import CallError, Link
from statecert.transports.stdio_client import StdioLink
from statecert.transports.wire_log import Mask

_SQLITE_PACE, _POSTGRESQL_PACE, _HTTP_PACE = 0.5, 0.15, 0.2
"""So that a default run of all four suites takes about a minute."""
_START_SECONDS = 30.0
_HTTP_STORES, _DISTANT_POSTGRESQL_STORES = 32, 4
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


class Suites(Protocol):
    """The suites that a command can use, as far as a Python backend needs them."""

    def find_backend(self, target: str | Factory, claims: Sequence[str]) -> Found: ...

    def references_for(self, backend: Backend) -> list[str] | None: ...

    def interfaces_for(self, backend: Backend) -> Mapping[str, Interface]: ...


class Connection(Struct, frozen=True, kw_only=True):
    """How the user said to reach the target."""

    target: str | None = None
    command: tuple[str, ...] = ()
    timeout: float
    wire_log: Path | None = None
    headers: tuple[str, ...] = ()
    ca_file: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    proxy: str | None = None
    parallel: int | None = None
    durable: bool = False
    shared: bool = False
    disposable: bool = False

    def __repr__(self) -> str:
        # A traceback that shows its arguments must not show credentials.
        return "Connection(...)"

    def resolve(self, suites: Suites | None = None) -> Target:
        claims = claims_of(self.durable, self.shared)
        access = {"client_cert": self.client_cert, "client_key": self.client_key, "proxy": self.proxy}
        target = resolve_target(self.target, self.command, self.headers, self.ca_file, suites, claims, **access)
        if target.is_in_process and (self.parallel or 1) > 1:
            raise SetupError("--parallel is for a target in another process.", "Use --workers for this one.")
        return target.as_disposable() if self.disposable else target


def claims_of(durable: bool, shared: bool) -> list[str]:
    """The capabilities that the user claims for a framework's store, which cannot declare any itself."""
    return ["durable"] * durable + ["shared"] * shared


def misplaced(claims: Sequence[str]) -> SetupError:
    return SetupError(
        f"--{claims[0]} is for a framework's own store.", "Leave it out: a backend declares its capabilities."
    )


def resolve_target(
    name: str | None,
    command: Sequence[str] = (),
    headers: Sequence[str] = (),
    ca_file: str | None = None,
    suites: Suites | None = None,
    claims: Sequence[str] = (),
    **access: str | None,
) -> Target:
    """`access` is the rest of what an `Endpoint` takes."""
    if claims and (not name or is_http(name) or postgresql_url(name)):
        raise misplaced(claims)
    if command and name:
        raise SetupError("Both a TARGET and a command after `--` were given.", "Give one of them.")
    if name and is_http(name):
        return _http_target(name, headers, ca_file, access)
    for option, value in {"header": headers or None, "ca_file": ca_file, **access}.items():
        if value is not None:
            flag = f"--{option.replace('_', '-')}"
            raise SetupError(f"{flag} is for an HTTP target.", f"Give its URL, or leave {flag} out.")
    if command:
        return Target(("--", *command), lambda: StdioLink(command), pace=0.7)
    name = name or "memory"
    if url := postgresql_url(name):
        return _postgresql_target(name, url)
    folder = os.getcwd()
    found = suites.find_backend(name, claims) if suites else found_as_it_is(find_factory(name))
    interfaces = suites.interfaces_for(found.backend) if suites else {}
    references = suites.references_for(found.backend) if suites else []
    if _needs_a_process(found.backend) and references is not None:
        # The backend may have moved to another folder, where its own processes could not import it.
        os.chdir(folder)
        return replace(served_target(name, references, claims=claims), script=found.script, bound=found.bound)
    return replace(factory_target(found.factory, name, interfaces), script=found.script, bound=found.bound)


def found_as_it_is(factory: Factory) -> Found:
    return Found(make_backend(factory), factory)


def any_target(
    target: Factory | str | Sequence[str], suites: Suites, in_process: bool = False, claims: Sequence[str] = ()
) -> Target:
    """A backend's factory, a TARGET as on the command line, or the command of a stdio adapter.

    With `in_process`, a factory is never served from a process of its own.
    """
    if isinstance(target, str):
        return resolve_target(target, suites=suites, claims=claims)
    if not callable(target):
        return resolve_target(None, target, claims=claims)
    found, name = suites.find_backend(target, claims), reference_to(target)
    interfaces = suites.interfaces_for(found.backend)
    references = suites.references_for(found.backend) if _needs_a_process(found.backend) and not in_process else None
    if name and references is not None:
        served = served_target(name, references, {"PYTHONPATH": os.pathsep.join(sys.path)}, claims)
        if _starts(served):
            return replace(served, script=found.script, bound=found.bound)
    unnamed = f"{target.__module__}:{getattr(target, '__qualname__', 'factory')}"
    return replace(factory_target(found.factory, name or unnamed, interfaces), script=found.script, bound=found.bound)


def _needs_a_process(backend: Backend) -> bool:
    declared = backend.suites
    return isinstance(declared, Mapping) and any({"durable", "shared"} & set(can) for can in declared.values())


def _starts(served: Target) -> bool:
    """A factory may rest on what a test has set up in this process. Then it stays here, and is not killed."""
    link = served.connect()
    try:
        link.call("hello", {"protocol": PROTOCOL_VERSION}, _START_SECONDS)
    except (CallError, SetupError):
        return False
    finally:
        link.stop()
    return True


def is_http(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def factory_target(factory: Factory, name: str, interfaces: Mapping[str, Interface] = {}) -> Target:
    return Target((name,), lambda: InProcessLink(make_backend(factory), interfaces), is_in_process=True)


def served_target(
    name: str, suites: Sequence[str] = (), environment: Mapping[str, str] = {}, claims: Sequence[str] = ()
) -> Target:
    """A Python backend in processes of its own, which can be killed and can run two at a time."""
    flags = [f"--{claim}" for claim in claims]
    command = [*_serving(name), *flags, *(f"--suite={reference}" for reference in suites)]
    return Target(
        (name, *flags),
        # The first check of where the store keeps its data is made once, in this process.
        partial(StdioLink, [*command, "--checked"], environment),
        pace=_SQLITE_PACE if name == "sqlite" else 0.7,
        connect_unguarded=partial(StdioLink, [*command, "--disposable"], environment),
    )


def _serving(name: str) -> list[str]:
    return [sys.executable, "-m", "statecert", "serve", name, "--stdio"]


def _http_target(url: str, headers: Sequence[str], ca_file: str | None, access: Mapping[str, str | None]) -> Target:
    from statecert.transports.http_client import HttpLink
    from statecert.transports.http_endpoint import Endpoint

    endpoint = Endpoint(url, headers, ca_file, **access)
    connect = partial(HttpLink, endpoint)
    return Target((endpoint.url,), connect, _HTTP_PACE, is_http=True, parallel=_HTTP_STORES)


def _postgresql_target(name: str, url: str) -> Target:
    log_in_once = cache(lambda: make_backend(find_factory(url)))

    def connect() -> Link:
        # Here first, so that a wrong URL is reported as that, and not as an adapter that stopped.
        log_in_once()
        # Any user of the machine can read a command line, but not an environment.
        return StdioLink(_serving("postgresql"), {URL_VARIABLE: url})

    # Blanking the password `postgres` wherever it occurs would give it away.
    public = without_passwords(url)
    hide(password for password in passwords_in(url) if password not in public)
    # Each store takes two processes, which pay only if they mostly wait for a network.
    parallel = 1 if is_on_this_machine(url) else _DISTANT_POSTGRESQL_STORES
    return Target((without_passwords(name),), connect, pace=_POSTGRESQL_PACE, parallel=parallel)
