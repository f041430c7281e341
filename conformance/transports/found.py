"""What a Python factory turns out to give, once it has been imported and called."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from statecert.errors import SetupError
from statecert.protocol.backend import Backend
from statecert.structs import Struct
from statecert.transports.factories import Factory, make_backend

if TYPE_CHECKING:
    from statecert.reports.result import Script
    from statecert.reports.trace_file import TraceFile
    from statecert.transports.wire_log import Mask

ScriptWriter = Callable[[Sequence["TraceFile"], bool], Sequence["Script | None"]]
"""Writes each finding as a program that needs only the store's own package. With True, those demand --disposable."""


class Bound(Struct, frozen=True):
    """What the harness needs for a library's own store, whose database may hold other people's data."""

    check: Callable[[float], None]
    """Raises SetupError if the store keeps data outside its folder. It takes the deadline of a call."""
    guard: Callable[[], AbstractContextManager[object]]
    """Goes on watching, in the process that the store is in."""
    mask: Callable[[], "Mask"]


class Found(Struct, frozen=True):
    """What a Python factory turned out to give."""

    backend: Backend
    factory: Factory
    """Gives a backend, even where the user's gives a framework's store."""
    script: ScriptWriter | None = None
    bound: Bound | None = None
    is_a_frameworks_store: bool = False


def misplaced(claims: Sequence[str]) -> SetupError:
    return SetupError(
        f"--{claims[0]} is for a framework's own store.", "Leave it out: a backend declares its capabilities."
    )


def found_as_it_is(factory: Factory) -> Found:
    return Found(make_backend(factory), factory)
