"""What the store under test logs or prints, in this process or in an adapter's."""

import threading
from collections.abc import Callable

from statecert.reports.redaction import redact

_KEPT_CHARACTERS = 8000
_SHOWN_LINES = 10


class StoreLog:
    """Keeps the end of the log, so that a failed trace can show what was logged while it ran."""

    def __init__(self) -> None:
        self.position = 0
        """How much has been logged."""
        self.copy: Callable[[str], None] | None = None
        """Is given all of the log, redacted."""
        self._end = ""
        self._lock = threading.RLock()

    def write(self, lines: str) -> None:
        """Takes whole lines, since a part of a secret would not be recognised."""
        lines = redact(lines)
        with self._lock:
            self.position += len(lines)
            self._end = (self._end + lines)[-_KEPT_CHARACTERS:]
            if self.copy and lines:
                self.copy(lines)

    def since(self, position: int) -> str:
        """Returns the last lines that were logged after an earlier `position`."""
        with self._lock:
            text = self._end[max(len(self._end) - (self.position - position), 0) :]
        return "\n".join(text.splitlines()[-_SHOWN_LINES:])


STORE_LOG = StoreLog()
"""There is one for the process, as there is one stderr."""
