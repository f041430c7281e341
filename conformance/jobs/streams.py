"""A stdout and a stderr that redact secrets, and outlast their reader: `| head` does not end a job."""

import errno
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from statecert.reports.redaction import redact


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
        self._stream, self.name = stream, getattr(stream, "name", "")
        self.encoding = getattr(stream, "encoding", None) or "utf-8"

    def write(self, data: Any) -> int:
        self._stream.write(redact(bytes(data).decode(self.encoding, "backslashreplace")))
        self._stream.flush()
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def isatty(self) -> bool:
        return self._stream.isatty()


_replaced: list[TextIO] = []
"""A stream that is collected may close its descriptor."""


def outlast_readers() -> None:
    """Replaces the streams of a process of our own, for good."""
    _replaced.extend((sys.stdout, sys.stderr))
    sys.stdout, sys.stderr = _redacting(_lasting(sys.stdout)), _redacting(_lasting(sys.stderr))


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
