"""From what the user named to a target: a factory, a framework's store, a command, a database or a URL."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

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
from statecert.frameworks.stores import find_backend
from statecert.jobs.elsewhere import target_elsewhere
from statecert.jobs.javascript import is_javascript, javascript_target
from statecert.protocol.backend import Backend
from statecert.protocol.calls import PROTOCOL_VERSION
from statecert.reports.redaction import hide
from statecert.suite.catalogue import Catalogue
from statecert.transports.factories import Factory, find_factory, make_backend
from statecert.transports.found import found_as_it_is, misplaced
from statecert.transports.importing import reference_to
from statecert.transports.launchers import Command, Interpreter, Service
from statecert.transports.link import CallError, Link
from statecert.transports.orders import claims_of
from statecert.transports.targets import (
    TESTED,
    Target,
    factory_target,
    is_http,
    served_target,
)

_POSTGRESQL_PACE, _HTTP_PACE = 0.15, 0.2
"""So that a default run of all four suites takes about a minute."""
_START_SECONDS = 30.0
_HTTP_STORES, _DISTANT_POSTGRESQL_STORES = 32, 4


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
    python: str | None = None

    def __repr__(self) -> str:
        # A traceback that shows its arguments must not show credentials.
        return "Connection(...)"

    def resolve(self, suites: Catalogue | None = None) -> Target:
        claims = claims_of(self.durable, self.shared)
        access = {"client_cert": self.client_cert, "client_key": self.client_key, "proxy": self.proxy}
        if self.python is not None:
            _refuse_http_options(self.headers, self.ca_file, access)
            name, seconds = None if self.command else self.target, None if self.disposable else self.timeout
            return target_elsewhere(name, self.python, Catalogue() if suites is None else suites, claims, seconds)
        target = resolve_target(self.target, self.command, self.headers, self.ca_file, suites, claims, **access)
        if target.is_in_process and (self.parallel or 1) > 1:
            raise SetupError("--parallel is for a target in another process.", "Use --workers for this one.")
        return target.as_disposable() if self.disposable else target


def resolve_target(
    name: str | None,
    command: Sequence[str] = (),
    headers: Sequence[str] = (),
    ca_file: str | None = None,
    suites: Catalogue | None = None,
    claims: Sequence[str] = (),
    **access: str | None,
) -> Target:
    """Returns the target for a name or a command. `access` is the rest of what an `Endpoint` takes."""
    if claims and (not name or is_http(name) or postgresql_url(name)):
        raise misplaced(claims)
    if command and name:
        raise SetupError("Both a TARGET and a command after `--` were given.", "Give one of them.")
    if name and is_http(name):
        return _http_target(name, headers, ca_file, access)
    _refuse_http_options(headers, ca_file, access)
    if command:
        return Target(("--", *command), {TESTED: Command(tuple(command))}, pace=0.7)
    name = name or "memory"
    if url := postgresql_url(name):
        return _postgresql_target(name, url)
    if is_javascript(name):
        return javascript_target(name, claims, suites)
    folder = os.getcwd()
    found = find_backend(name, claims, suites) if suites else found_as_it_is(find_factory(name))
    interfaces = suites.interfaces_for(found.backend) if suites else {}
    references = suites.references_for(found.backend) if suites else []
    if _needs_a_process(found.backend) and references is not None:
        # The backend may have moved to another folder, where its own processes could not import it.
        os.chdir(folder)
        return replace(served_target(name, references, claims=claims), script=found.script, bound=found.bound)
    return replace(factory_target(found.factory, name, interfaces), script=found.script, bound=found.bound)


def any_target(
    target: Factory | str | Sequence[str], suites: Catalogue, in_process: bool = False, claims: Sequence[str] = ()
) -> Target:
    """Returns the target for a backend's factory, a TARGET as on the command line, or a stdio adapter's command.

    With `in_process`, a factory is never served from a process of its own.
    """
    if isinstance(target, str):
        return resolve_target(target, suites=suites, claims=claims)
    if not callable(target):
        return resolve_target(None, target, claims=claims)
    found, name = find_backend(target, claims, suites), reference_to(target)
    interfaces = suites.interfaces_for(found.backend)
    references = suites.references_for(found.backend) if _needs_a_process(found.backend) and not in_process else None
    if name and references is not None:
        served = served_target(name, references, {"PYTHONPATH": os.pathsep.join(sys.path)}, claims)
        if _starts(served):
            return replace(served, script=found.script, bound=found.bound)
    unnamed = f"{target.__module__}:{getattr(target, '__qualname__', 'factory')}"
    return replace(factory_target(found.factory, name or unnamed, interfaces), script=found.script, bound=found.bound)


def _refuse_http_options(headers: Sequence[str], ca_file: str | None, access: Mapping[str, str | None]) -> None:
    for option, value in {"header": headers or None, "ca_file": ca_file, **access}.items():
        if value is not None:
            flag = f"--{option.replace('_', '-')}"
            raise SetupError(f"{flag} is for an HTTP target.", f"Give its URL, or leave {flag} out.")


def _needs_a_process(backend: Backend) -> bool:
    declared = backend.suites
    return isinstance(declared, Mapping) and any({"durable", "shared", "proxy"} & set(can) for can in declared.values())


def _starts(served: Target) -> bool:
    """Tells whether a factory works in another process. It may rest on what a test has set up in this one."""
    link = served.connect()
    try:
        link.call("hello", {"protocol": PROTOCOL_VERSION}, _START_SECONDS)
    except (CallError, SetupError):
        return False
    finally:
        link.stop()
    return True


def _http_target(url: str, headers: Sequence[str], ca_file: str | None, access: Mapping[str, str | None]) -> Target:
    from statecert.transports.http.endpoint import Endpoint

    endpoint = Endpoint(url, headers, ca_file, **access)
    return Target((endpoint.url,), {TESTED: Service(endpoint)}, _HTTP_PACE, parallel=_HTTP_STORES)


class _Postgresql(Interpreter, frozen=True, kw_only=True):
    log_in: Callable[[], object]

    def connect(self) -> Link:
        # Here first, so that a wrong URL is reported as that, and not as an adapter that stopped.
        self.log_in()
        return super().connect()


def _postgresql_target(name: str, url: str) -> Target:
    log_in_once = cache(lambda: make_backend(find_factory(url)))
    # Any user of the machine can read a command line, but not an environment.
    launcher = _Postgresql("postgresql", environment={URL_VARIABLE: url}, log_in=log_in_once)
    # Blanking the password `postgres` wherever it occurs would give it away.
    public = without_passwords(url)
    hide(password for password in passwords_in(url) if password not in public)
    # Each store takes two processes, which pay only if they mostly wait for a network.
    parallel = 1 if is_on_this_machine(url) else _DISTANT_POSTGRESQL_STORES
    return Target((without_passwords(name),), {TESTED: launcher}, pace=_POSTGRESQL_PACE, parallel=parallel)
