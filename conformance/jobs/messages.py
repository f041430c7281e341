"""What passes between a job and one of its workers, on a channel of their own.

The worker sends READY and gets its order. Then it sends updates, and may be sent STOP.
"""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statecert.jobs.job import Settings, versions
from statecert.jobs.resolving import Connection
from statecert.jobs.runner import Progress
from statecert.suite.catalogue import Catalogue

CHANNEL = "statecert"
"""The channel's key in xdist's `workerinput`."""
READY = "statecert {statecert}, contract {contract}".format_map(versions())
"""A worker of another version sends other words, and gets no order."""
STOP = "stop"


class Order(Struct, frozen=True):
    """It may hold credentials, so it travels only on the worker's channel."""

    connection: Connection
    settings: Settings
    seconds: float | None
    scratch: Path | None
    """For the temporary files of a local worker. The job deletes it, even if the worker is killed."""


class Update(Struct, frozen=True):
    progress: Progress
    """Its traces are left out while they and the findings are those of the last update."""
    is_last: bool


def order_bytes(order: Order) -> bytes:
    whole = (order, order.settings.selection.suites.references)
    return msgspec.json.encode(whole, enc_hook=lambda value: "" if isinstance(value, Catalogue) else str(value))


def read_order(data: bytes) -> tuple[Order, list[str]]:
    """Returns the order, and the suites that are still to be added to its catalogue. Importing one can fail."""

    def revived(kind: type, text: Any) -> Any:
        return Catalogue() if kind is Catalogue else Path(text)

    return msgspec.json.decode(data, type=tuple[Order, list[str]], dec_hook=revived)
