"""What passes between a job and one of its workers, on a channel of their own.

The worker sends READY and gets its order. Then it sends updates, and may be sent STOP.
"""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statecert.jobs.job import Settings, versions
from statecert.jobs.runner import Progress
from statecert.suite.suite import Suite
from statecert.suites import SUITES
from statecert.transports.targets import Connection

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
    """Its traces are left out while the findings are those of the last update."""
    is_last: bool


def order_bytes(order: Order) -> bytes:
    return msgspec.json.encode(order, enc_hook=lambda value: value.name if isinstance(value, Suite) else str(value))


def read_order(data: bytes) -> Order:
    def revived(kind: type, text: Any) -> Any:
        return SUITES[text] if kind is Suite else Path(text)

    return msgspec.json.decode(data, type=Order, dec_hook=revived)
