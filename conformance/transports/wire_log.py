"""A link that writes every request and reply to a file, one JSON object to a line."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.reports.ownership import check_replaceable
from statecert.reports.redaction import may_hold_a_secret, redacted, spare
from statecert.transports.codec import encode
from statecert.transports.link import Arrival, CallError, Link, Request

FORMAT = 1

Mask = Callable[[Json], Json]
"""Takes the data that the harness did not write out of an entry."""

_links = itertools.count(1)


def check_wire_log(path: Path) -> None:
    """Raises SetupError if the log would replace a user's file. A device, a pipe and our own stdout lose nothing."""
    if os.path.isfile(path) and _descriptor_of(path) is None:
        check_replaceable(path.resolve(), "wire log")


def _descriptor_of(path: Path) -> int | None:
    """Returns 1 or 2 if the path is this process's stdout or stderr, which may be a file that it only adds to."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def open_wire_log(path: Path, mode: str) -> IO[bytes]:
    check_wire_log(path)
    try:
        descriptor = _descriptor_of(path)
        return open(os.dup(descriptor) if descriptor else path, mode)
    except OSError as error:
        raise SetupError(f"{path} could not be written: {error.strerror}.", "Choose another file.") from None


class LoggedLink(Link):
    def __init__(self, link: Link, file: IO[bytes], mask: Mask | None) -> None:
        self.killable, self.local, self.settle_seconds = link.killable, link.local, link.settle_seconds
        self._link, self._file, self._mask = link, file, mask
        self._number = next(_links)
        self._write(format=FORMAT, event="connected")

    def call(self, method: str, params: Json, seconds: float) -> Any:
        self._write(method=method, params=params)
        with self._noting_call_errors():
            result = self._link.call(method, params, seconds)
        self.settle_seconds = self._link.settle_seconds
        self._write(result=result)
        return result

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        with self._noting_call_errors():
            tickets = self._link.submit(requests, seconds)
        for ticket, (method, params) in zip(tickets, requests, strict=True):
            self._write(ticket=ticket, method=method, params=params)
        return tickets

    def collect(self, seconds: float) -> Arrival | None:
        with self._noting_call_errors():
            arrival = self._link.collect(seconds)
        if arrival:
            self._write(ticket=arrival.ticket, result=arrival.result)
        return arrival

    def stop(self) -> None:
        self._link.stop()

    def close(self) -> None:
        self._link.close()

    def log(self) -> str:
        return self._link.log()

    @contextmanager
    def _noting_call_errors(self) -> Iterator[None]:
        try:
            yield
        except CallError as call_error:
            self._write(event=call_error.kind, detail=call_error.detail)
            raise

    def _write(self, **entry: Any) -> None:
        entry = {"link": self._number, **(self._mask(entry) if self._mask else entry)}
        line = encode(entry)
        if may_hold_a_secret(line.decode()):
            spare(entry.get("params"))
            line = encode(redacted(entry))
        self._file.write(line + b"\n")
        self._file.flush()
