"""A stdout and a stderr that redact secrets, and outlast their reader: `| head` does not end a job."""

import errno
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

from statecert.reports.redaction import redact
from statecert.transports.store_log import STORE_LOG


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
        # On the descriptor, for the sake of native code and of processes that start later.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.fileno())
        return super().write(data)


class _Redacting(io.RawIOBase):
    """Passes text on to a stream. It lies under a line buffer, so it sees whole what `print` writes in pieces."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.name = stream, getattr(stream, "name", "")
        self.encoding = getattr(stream, "encoding", None) or "utf-8"

    def write(self, data: Any) -> int:
        self.stream.write(redact(bytes(data).decode(self.encoding, "backslashreplace")))
        self.stream.flush()
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.stream.fileno()

    def isatty(self) -> bool:
        return self.stream.isatty()


class _ToTheLog(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def write(self, text: str) -> int:
        STORE_LOG.write(text)
        return len(text)

    def fileno(self) -> int:
        return self._descriptor


_replaced: list[TextIO] = []
"""A stream that is collected may close its descriptor."""


def outlast_readers() -> None:
    """Replaces the streams of a process of our own, for good."""
    _replaced.extend((sys.stdout, sys.stderr))
    sys.stdout, sys.stderr = _redacting(_lasting(sys.stdout)), _redacting(_lasting(sys.stderr))


@contextmanager
def output_logged(copy: Callable[[str], None]) -> Iterator[TextIO]:
    """Takes whatever is printed meanwhile for the store's log. Yields a stream that still leads to stderr."""
    # The change is made beneath the streams, since a logger keeps the one that it was given at import.
    raws = [raw for stream in (sys.stdout, sys.stderr) if isinstance(raw := _raw_of(stream), _Redacting)]
    earlier = [raw.stream for raw in raws]
    stderr = _redacting(earlier[-1]) if raws else sys.stderr
    for raw in raws:
        raw.stream = cast(TextIO, _ToTheLog(raw.fileno()))
    STORE_LOG.copy = copy
    try:
        yield stderr
    finally:
        STORE_LOG.copy = None
        for raw, stream in zip(raws, earlier, strict=True):
            raw.stream = stream


def _raw_of(stream: TextIO) -> object:
    return getattr(getattr(stream, "buffer", None), "raw", None)


@contextmanager
def redacted_output() -> Iterator[None]:
    """Redacts what is printed or logged meanwhile in a user's process, since pytest shows both with a failure."""
    if _replaced:
        yield
        return
    make_record = logging.getLogRecordFactory()
    logging.setLogRecordFactory(lambda *args, **kwargs: _redacted_record(make_record(*args, **kwargs)))
    stdout, stderr = _redacting(sys.stdout), _redacting(sys.stderr)
    try:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            yield
    finally:
        logging.setLogRecordFactory(make_record)
        stdout.flush()
        stderr.flush()


def _redacted_record(record: logging.LogRecord) -> logging.LogRecord:
    with suppress(Exception):  # A message that cannot be formatted is for the handler to report.
        if (shown := redact(message := record.getMessage())) != message:
            record.msg, record.args = shown, ()
        if record.exc_info:
            record.exc_text = redact(logging.Formatter().formatException(record.exc_info))
    return record


def _redacting(stream: TextIO) -> TextIO:
    raw = _Redacting(stream)
    return io.TextIOWrapper(io.BufferedWriter(raw), raw.encoding, "backslashreplace", line_buffering=True)


def _lasting(stream: TextIO | None) -> TextIO:
    if stream is None:  # It was closed from the start, as by `>&-`.
        return open(os.devnull, "w")
    stream.flush()
    output = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(output, stream.encoding, "backslashreplace", line_buffering=True)
