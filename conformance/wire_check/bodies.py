"""Getting request bodies from Schemathesis.

It runs in a process of its own: it patches Hypothesis, which would change the user's own tests in a pytest run.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import unicodedata
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

from statecert.deadlines import STOP_SIGNALS, Interrupted
from statecert.errors import SetupError
from statecert.protocol.calls import Interface
from statecert.transports.codec import decode, encode

Bodies = dict[str, list[Any]]
"""By method. Some fit its schema, and some do not."""


@lru_cache(maxsize=4)
def generated_bodies(suites: tuple[Interface, ...], seed: int) -> dict[str, Bodies]:
    with Generation(suites, seed) as generation:
        return generation.bodies()


class Generation(ExitStack):
    """Starts at once. It takes seconds of a processor, which a job that waits for a network has to spare."""

    def __init__(self, suites: tuple[Interface, ...], seed: int) -> None:
        super().__init__()
        self.suites = suites
        command = [sys.executable, "-P", "-m", "statecert.wire_check.generation", str(seed)]
        # Hypothesis writes caches into the working folder even when it has no database.
        scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="statecert-"))
        _list_utf_8(Path(scratch))
        environment = {**os.environ, "HYPOTHESIS_STORAGE_DIRECTORY": scratch, "PYTHONHASHSEED": "0"}
        # Files, since nobody reads a pipe meanwhile.
        schemas, self._output, self._log = (self.enter_context(tempfile.TemporaryFile()) for _ in range(3))  # noqa: SIM115
        schemas.write(encode({suite.name: suite.definitions for suite in suites}))
        schemas.seek(0)
        # In a session of its own, so that Ctrl-C reaches only the harness, which then ends it.
        process = subprocess.Popen(
            command, env=environment, stdin=schemas, stdout=self._output, stderr=self._log, start_new_session=True
        )
        self._process = self.enter_context(process)
        self.callback(process.kill)

    def bodies(self) -> dict[str, Bodies]:
        """Waits for the process, and returns the bodies by suite."""
        status = self._process.wait()
        self._output.seek(0)
        self._log.seek(0)
        _check_status(status, self._log.read())
        bodies: dict[str, Bodies] = decode(self._output.read())
        return bodies


def _list_utf_8(home: Path) -> None:
    """Spares Hypothesis the 200 MB in which it works out what UTF-8 encodes. Other versions may ignore the file."""
    cache = home / "unicode_data" / unicodedata.unidata_version / "codec-v2-utf-8.json.gz"
    cache.parent.mkdir(parents=True)
    cache.write_bytes(gzip.compress(encode([[[0, 0xD7FF], [0xE000, sys.maxunicode]], []])))


def _check_status(status: int, log: bytes) -> None:
    if -status in STOP_SIGNALS:
        # A service manager signals every process.
        raise Interrupted
    if status < 0:
        raise SetupError(
            f"Schemathesis was killed by signal {-status}, which says nothing about the backend.",
            "See whether the machine ran out of memory, and run again.",
        )
    if status:
        last_line = log.decode(errors="replace").rstrip().rpartition("\n")[2]
        raise SetupError(
            f"Schemathesis could not make requests, which says nothing about the backend: {last_line}",
            "Reinstall statecert, so that the versions of its libraries fit. If that fails, please report it.",
        )
