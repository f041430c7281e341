"""The ways to start or reach a target. Each is a value whose `connect` gives a new link."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import replace

from statecert.protocol.calls import Interface
from statecert.transports.factories import Factory, make_backend
from statecert.transports.in_process import InProcessLink
from statecert.transports.link import Link
from statecert.transports.stdio.client import StdioLink

if TYPE_CHECKING:
    from statecert.transports.http.endpoint import Endpoint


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
    """A Python backend that `statecert serve` runs in a child process, which can be killed or started twice."""

    target: str
    options: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    python: str = sys.executable
    is_guarded: bool = True

    def __repr__(self) -> str:
        # The environment may hold a password.
        return f"Interpreter({self.target!r}, python={self.python!r})"

    def connect(self) -> Link:
        # The first check of where the store keeps its data is made once, in the harness's process.
        guard = "--checked" if self.is_guarded else "--disposable"
        command = [self.python, "-m", "statecert", "serve", self.target, "--stdio", *self.options, guard]
        return StdioLink(command, self.environment)

    def unguarded(self) -> Self:
        return replace(self, is_guarded=False)


class Service(Launcher, frozen=True):
    """An HTTP adapter that is running already."""

    endpoint: "Endpoint"

    def connect(self) -> Link:
        # Imported here, so that other targets do not wait for urllib3.
        from statecert.transports.http.client import HttpLink

        return HttpLink(self.endpoint)
