"""What is under test, and how to reach it."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from msgspec import Struct

from statecert.backends.sql.postgresql_url import URL_VARIABLE, passwords_in, postgresql_url
from statecert.errors import SetupError
from statecert.transports.factories import Factory, find_factory, make_backend
from statecert.transports.in_process import InProcessLink
from statecert.transports.link import Link
from statecert.transports.stdio_client import StdioLink

_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)")
_NAMED_SECRET = re.compile(
    r"(?i)((?:password|passwd|secret|token|api[-_]?key)=|--[\w-]*(?:password|secret|token|api-key) )[^\s&]+"
)

_SQLITE_PACE, _POSTGRESQL_PACE, _HTTP_PACE = 0.5, 0.15, 0.2
"""So that a default run of all four suites takes about a minute."""


class Target(Struct, frozen=True):
    arguments: tuple[str, ...]
    """How it is named on a command line. Show it only through `label`."""
    connect: Callable[[], Link]
    pace: float = 1.0
    """The share of the default effort that suits this transport."""
    secrets: tuple[str, ...] = ()
    is_http: bool = False

    @property
    def label(self) -> str:
        return self.redact(shlex.join(self.arguments))

    def redact(self, text: str) -> str:
        for secret in sorted(filter(None, self.secrets), key=len, reverse=True):
            text = text.replace(secret, "REDACTED")
        text = _NAMED_SECRET.sub(r"\1REDACTED", _URL_PASSWORD.sub(r"\1REDACTED", text))
        # An argument that is not UTF-8, or an exception's message, can hold lone surrogates, which no report can.
        return text.encode(errors="backslashreplace").decode()


class Connection(Struct, frozen=True, kw_only=True):
    """How the user said to reach the target."""

    target: str | None = None
    command: tuple[str, ...] = ()
    timeout: float
    wire_log: Path | None = None
    headers: tuple[str, ...] = ()
    ca_file: str | None = None

    def __repr__(self) -> str:
        # A traceback that shows its arguments must not show credentials.
        return "Connection(...)"

    def resolve(self) -> Target:
        return resolve_target(self.target, self.command, self.headers, self.ca_file)


def resolve_target(
    name: str | None, command: Sequence[str] = (), headers: Sequence[str] = (), ca_file: str | None = None
) -> Target:
    if command and name:
        raise SetupError("Both a TARGET and a command after `--` were given.", "Give one of them.")
    if name and is_http(name):
        return _http_target(name, headers, ca_file)
    if headers or ca_file is not None:
        raise SetupError("--header and --ca-file are for an HTTP target.", "Give its URL, or leave them out.")
    if command:
        return Target(("--", *command), lambda: StdioLink(command), pace=0.7)
    name = name or "memory"
    if url := postgresql_url(name):
        return _postgresql_target(name, url)
    factory = find_factory(name)
    declared = make_backend(factory).suites
    if isinstance(declared, Mapping) and any({"durable", "shared"} & set(can) for can in declared.values()):
        return served_target(name)
    return factory_target(factory, name)


def is_http(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def factory_target(factory: Factory, name: str) -> Target:
    return Target((name,), lambda: InProcessLink(make_backend(factory)))


def served_target(name: str) -> Target:
    """A Python backend in processes of its own, which can be killed and can run two at a time."""
    return Target((name,), lambda: StdioLink(_serving(name)), pace=_SQLITE_PACE if name == "sqlite" else 0.7)


def _serving(name: str) -> list[str]:
    return [sys.executable, "-m", "statecert", "serve", name, "--stdio"]


def _http_target(url: str, headers: Sequence[str], ca_file: str | None) -> Target:
    from statecert.transports.http_client import HttpLink
    from statecert.transports.http_endpoint import Endpoint

    endpoint = Endpoint(url, headers, ca_file)
    return Target((endpoint.url,), partial(HttpLink, endpoint), _HTTP_PACE, endpoint.secrets, is_http=True)


def _postgresql_target(name: str, url: str) -> Target:
    log_in_once = cache(lambda: make_backend(find_factory(url)))

    def connect() -> Link:
        # Here first, so that a wrong URL is reported as that, and not as an adapter that stopped.
        log_in_once()
        # Any user of the machine can read a command line, but not an environment.
        return StdioLink(_serving("postgresql"), {URL_VARIABLE: url})

    # Blanking the password `postgres` wherever it occurs would give it away.
    public = Target((url,), connect).label
    return Target(
        (name,), connect, pace=_POSTGRESQL_PACE, secrets=tuple(p for p in passwords_in(url) if p not in public)
    )
