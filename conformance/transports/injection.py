"""Makes one call, in the store's process, while a fault lasts. An exception is then an outcome like any other."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from statecert.models.trace import Fault
from statecert.structs import Struct
from statecert.transports.codec import describe
from statecert.transports.disk_faults import disk_fault
from statecert.transports.link import NotImplementedCall
from statecert.transports.proxy import RELAY
from statecert.transports.threads import cancel_the_callers, started

INJECT = "inject"
"""The wire method, and the port's action. Its result is an `Attempt`."""

_POLL_SECONDS = 0.003
_CLEAN_UP_SECONDS = 0.05
"""A cancelled call that has not ended by then is taken to be waiting for its reply, and gets it."""
_SLOW_SECONDS = 0.9

_faults: list[Fault] = []


class Injection(Struct, frozen=True):
    method: str
    params: dict[str, Any]
    fault: Fault | None = None


class Attempt(Struct, frozen=True):
    reply: Any = None
    error: str = ""
    """What the call raised, if it did."""
    is_met: bool = False
    """Whether the fault is known to have reached the store."""
    is_slow: bool = False
    exchanges: int = 0
    commands: list[str] = []
    """The well-known words, such as COMMIT, of the request at which the fault came."""
    files: list[tuple[int, int]] = []
    """The size of each file that the call changed, before and after it."""


def attempt(call: Callable[[], Any], fault: Fault | None, folder: Path) -> dict[str, Any]:
    """Returns the fields of an `Attempt`."""
    outcome: dict[str, Any] = {}
    with _during(fault, folder) as seen:
        began, raised = time.monotonic(), None
        try:
            outcome["reply"] = call()
        except NotImplementedCall:
            raise
        except Exception as error:
            raised = error
        outcome["is_slow"] = time.monotonic() - began > _SLOW_SECONDS
    if raised is not None:
        outcome["error"] = describe(raised)[0].removesuffix(": ")
    return outcome | seen


def is_faulty() -> bool:
    """Tells whether the call that is being made is to meet a fault."""
    return bool(_faults)


@contextmanager
def _during(fault: Fault | None, folder: Path) -> Iterator[dict[str, Any]]:
    if fault is None:
        yield {}
        return
    _faults.append(fault)
    try:
        with disk_fault(fault.kind, fault.at, folder) if fault.is_of_the_disk else _connection_fault(fault) as seen:
            yield seen
    finally:
        _faults.pop()


@contextmanager
def _connection_fault(fault: Fault) -> Iterator[dict[str, Any]]:
    seen: dict[str, Any] = {}
    has_ended = threading.Event()

    def cancel_at_the_reply() -> None:
        while not has_ended.wait(_POLL_SECONDS):
            if RELAY.is_holding():
                cancel_the_callers(has_ended.is_set)
                has_ended.wait(_CLEAN_UP_SECONDS)
                break
        seen.update(RELAY.disarm())

    RELAY.arm(fault.kind, fault.at)
    canceller = started(cancel_at_the_reply) if fault.kind == "reply-after-cancel" else None
    try:
        yield seen
    finally:
        has_ended.set()
        if canceller:
            canceller.result()
        else:
            seen.update(RELAY.disarm())
