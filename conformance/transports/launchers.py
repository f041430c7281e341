"""The ways to start or reach a target. Each is a value whose `connect` gives a new link."""

import sys
from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct, convert
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.protocol.calls import Interface
from statecert.transports.factories import Factory, make_backend
from statecert.transports.in_process import InProcessLink
from statecert.transports.interpreters import command_in
from statecert.transports.link import CallError, Link
from statecert.transports.orders import Order
from statecert.transports.stdio.client import StdioLink

if TYPE_CHECKING:
    from statecert.transports.http.endpoint import Endpoint

_ERRAND_SECONDS = 300.0
"""The first import of a framework in a new environment also compiles it."""


class Launcher(Struct, frozen=True):
    def connect(self) -> Link:
        """Returns a new link. If the target runs in a child process, this starts one."""
        raise NotImplementedError

    def unguarded(self) -> Self:
        """Returns the launcher to use once the user has said that the store's database can be thrown away."""
        return self


class InProcess(Launcher, frozen=True):
    """A Python backend in the harness's own process."""

    factory: Factory
    interfaces: Mapping[str, Interface] = {}

    def connect(self) -> Link:
        return InProcessLink(make_backend(self.factory), self.interfaces)


class Command(Launcher, frozen=True):
    """A stdio adapter in any language."""

    words: tuple[str, ...]

    def connect(self) -> Link:
        return StdioLink(self.words)


class Interpreter(Launcher, frozen=True):
    """A Python target in a worker, which can be killed or started twice. The first fields are those of its `Order`."""

    target: str
    claims: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    is_guarded: bool = True
    checks_version: bool = True
    environment: Mapping[str, str] = {}
    python: str = sys.executable
    """It needs the store and its framework, and nothing of ours."""

    def __repr__(self) -> str:
        # The environment may hold a password.
        return f"Interpreter({self.target!r}, python={self.python!r})"

    @property
    def is_elsewhere(self) -> bool:
        return self.python != sys.executable

    def connect(self) -> Link:
        return self._start()

    def ask(self, errand: str, params: Json, seconds: float = _ERRAND_SECONDS, keeps_log: bool = True) -> Any:
        """Starts a worker for one errand, which watches the store for itself, and returns the result."""
        with closing(self.unguarded()._start(keeps_log)) as link:
            try:
                return link.call(errand, params, seconds)
            except CallError as error:
                link.stop()
                cause = f"{self.target} could not be run in {self.python}: {error.detail}\n{link.log()}"
                raise SetupError(cause.rstrip(), "Check that this interpreter can import it and call it.") from None

    def _start(self, keeps_log: bool = True) -> Link:
        order = convert(self, Order, from_attributes=True)
        return StdioLink(command_in(self.python, "statecert.store_worker", order), self.environment, keeps_log)

    def unguarded(self) -> Self:
        return replace(self, is_guarded=False)


class Service(Launcher, frozen=True):
    """An HTTP adapter that is running already."""

    endpoint: "Endpoint"

    def connect(self) -> Link:
        # Imported here, so that other targets do not wait for urllib3.
        from statecert.transports.http.client import HttpLink

        return HttpLink(self.endpoint)
