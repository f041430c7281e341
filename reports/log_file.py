"""The file that keeps what a store logged during a job."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from statecert.reports.ownership import LOG_HEADING, check_replaceable
from statecert.reports.text import printable

_NAME = "store-output.log"
_MAX_BYTES = 16 << 20
_CUT = f"\n[The log is cut here, at {_MAX_BYTES >> 20} MiB.]\n"


class LogFile:
    """It is made when the first line comes. Without an output folder, it goes in a temporary one."""

    def __init__(self, out: Path | None) -> None:
        self._is_temporary = out is None
        self.path = (out or Path(tempfile.gettempdir()) / f"statecert-{secrets.token_hex(8)}") / _NAME
        check_replaceable(self.path, "store log")
        with suppress(OSError):
            self.path.unlink()

    def append(self, lines: str) -> None:
        # An error here would be raised in the store's own call to its logger, and the store blamed for it.
        with suppress(OSError):
            self.path.parent.mkdir(0o700 if self._is_temporary else 0o777, parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as file:
                if (size := file.tell()) < _MAX_BYTES:
                    file.write(LOG_HEADING * (not size) + printable(lines.expandtabs()))
                    file.write(_CUT * (file.tell() >= _MAX_BYTES))
