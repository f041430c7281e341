"""A suite's history: every call and reply, as gzipped lines of JSON. The certificate's format is its format."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import msgspec

from statecert.certification.verdict import Refusal
from statecert.errors import SetupError
from statecert.judge.history import History
from statecert.reports.trace_file import Exchange, redacted_history
from statecert.transports.codec import NOT_JSON, encode

MAX_HISTORY_BYTES = 1024**3
MAX_ENTRY_BYTES = 32 * 1024**2
"""Both count what is unpacked."""

_decode_entry = msgspec.json.Decoder(Exchange).decode


def history_name(suite: str) -> str:
    return f"history-{suite}.jsonl.gz"


class Recorder(ExitStack):
    """Writes each trace to its suite's history as soon as it ends."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._files: dict[str, gzip.GzipFile] = {}

    def record(self, history: History) -> None:
        suite = history.tape[0].arguments[0]
        path = self._folder / history_name(suite)
        lines = b"".join(encode(entry) + b"\n" for entry in redacted_history(history.tape))
        try:
            if suite not in self._files:
                self._files[suite] = self.enter_context(gzip.GzipFile(path, "wb", compresslevel=6, mtime=0))
            self._files[suite].write(lines)
        except OSError as error:
            raise SetupError(f"{path} could not be written: {error.strerror}.", "Free some space there.") from None


def read_history(path: Path) -> Iterator[Exchange]:
    """Yields a history's entries. The text of a refusal is a sentence that lacks its subject, the file's name."""
    unpacked = 0
    try:
        with gzip.open(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ENTRY_BYTES + 1), b""), 1):
                unpacked += len(line)
                if len(line) > MAX_ENTRY_BYTES:
                    limit = f"{MAX_ENTRY_BYTES >> 20} MiB for one entry"
                    raise Refusal(f"unpacks past the limit of {limit}, at entry {number}.")
                if unpacked > MAX_HISTORY_BYTES:
                    raise Refusal(f"unpacks past the limit of {MAX_HISTORY_BYTES >> 20} MiB.")
                try:
                    entry = _decode_entry(line)
                except NOT_JSON as error:
                    raise Refusal(f"is damaged at entry {number}: {error}.") from None
                yield entry
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(f"could not be unpacked: {error}.") from None
