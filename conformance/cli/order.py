"""What a worker is told. It may hold credentials, so it travels only on the worker's channel."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statecert.cli.options import Connection
from statecert.engine.job import Settings


class Order(Struct, frozen=True):
    connection: Connection
    label: str
    settings: Settings
    scratch: Path | None
    """For the temporary files of a local worker. The job deletes it, even if the worker is killed."""


def order_bytes(order: Order) -> bytes:
    return msgspec.json.encode(order, enc_hook=str)


def read_order(data: bytes) -> Order:
    return msgspec.json.decode(data, type=Order, dec_hook=_path)


def _path(kind: type, text: Any) -> Path:
    return Path(text)
