"""A link that writes every request and reply to a file, one JSON object to a line."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.reports.redaction import redacted, spare
from statecert.transports.codec import encode
from statecert.transports.link import Arrival, Breakdown, Link, Request

FORMAT = 1

_links = itertools.count(1)


def open_wire_log(path: Path, mode: str) -> IO[bytes]:
    try:
        return path.open(mode)
    except OSError as error:
        raise SetupError(f"{path} could not be written: {error.strerror}.", "Choose another file.") from None


class LoggedLink(Link):
    def __init__(self, link: Link, file: IO[bytes]) -> None:
        self.killable, self.local, self.settle_seconds = link.killable, link.local, link.settle_seconds
        self._link, self._file = link, file
        self._number = next(_links)
        self._write(format=FORMAT, event="connected")

    def call(self, method: str, params: Json, seconds: float) -> Any:
        self._write(method=method, params=params)
        with self._noting_breakdowns():
            result = self._link.call(method, params, seconds)
        self.settle_seconds = self._link.settle_seconds
        self._write(result=result)
        return result

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        with self._noting_breakdowns():
            tickets = self._link.submit(requests, seconds)
        for ticket, (method, params) in zip(tickets, requests, strict=True):
            self._write(ticket=ticket, method=method, params=params)
        return tickets

    def collect(self, seconds: float) -> Arrival | None:
        with self._noting_breakdowns():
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
    def _noting_breakdowns(self) -> Iterator[None]:
        try:
            yield
        except Breakdown as breakdown:
            self._write(event=breakdown.kind, detail=breakdown.detail)
            raise

    def _write(self, **entry: Any) -> None:
        spare(entry.get("params"))
        self._file.write(encode({"link": self._number, **redacted(entry)}) + b"\n")
        self._file.flush()
