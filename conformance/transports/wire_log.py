"""A link that writes every request and reply to a file, one JSON object to a line."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.transports.codec import NOT_JSON, decode, encode
from statecert.transports.link import Arrival, Breakdown, Link, Request

FORMAT = 1

_links = itertools.count(1)


def open_wire_log(path: Path, mode: str) -> IO[bytes]:
    try:
        return path.open(mode)
    except OSError as error:
        raise SetupError(f"{path} could not be written: {error.strerror}.", "Choose another file.") from None


class LoggedLink(Link):
    def __init__(self, link: Link, file: IO[bytes], redact: Callable[[str], str]) -> None:
        self.killable, self.local, self.settle_seconds = link.killable, link.local, link.settle_seconds
        self._link, self._file, self._redact = link, file, redact
        self._number = next(_links)
        self._write(format=FORMAT, event="connected")

    def call(self, method: str, params: Json, seconds: float) -> Any:
        self._write(method=method, params=params)
        with self._noting_breakdowns():
            result = self._link.call(method, params, seconds)
        self.settle_seconds = self._link.settle_seconds
        self._write(result=self._redacted(result))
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
            self._write(ticket=arrival.ticket, result=self._redacted(arrival.result))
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
            self._write(event=breakdown.kind, detail=self._redact(breakdown.detail))
            raise

    def _redacted(self, result: Any) -> Any:
        """A server may quote a header in its reply."""
        text = encode(result).decode()
        redacted = self._redact(text)
        if redacted == text:
            return result
        try:
            return decode(redacted)
        except NOT_JSON:
            return redacted

    def _write(self, **entry: Any) -> None:
        self._file.write(encode({"link": self._number, **entry}) + b"\n")
        self._file.flush()
