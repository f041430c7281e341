"""Getting request bodies from Schemathesis.

It runs in a process of its own: it patches Hypothesis, which would change the user's own tests in a pytest run.
"""

import os
import subprocess
import sys
import tempfile
from functools import lru_cache
from typing import Any

from statecert.deadlines import STOP_SIGNALS, Interrupted
from statecert.errors import SetupError
from statecert.protocol.calls import Interface
from statecert.transports.codec import decode, encode

Bodies = dict[str, list[Any]]
"""By method. Some fit its schema, and some do not."""


@lru_cache(maxsize=4)
def generated_bodies(suites: tuple[Interface, ...], seed: int) -> dict[str, Bodies]:
    """By suite."""
    command = [sys.executable, "-P", "-m", "statecert.wire_check.generation", str(seed)]
    schemas = encode({suite.name: suite.definitions for suite in suites})
    # Hypothesis writes caches into the working folder even when it has no database.
    with tempfile.TemporaryDirectory(prefix="statecert-") as scratch:
        environment = {**os.environ, "HYPOTHESIS_STORAGE_DIRECTORY": scratch, "PYTHONHASHSEED": "0"}
        # In a session of its own, so that Ctrl-C reaches only the harness, which then ends it.
        run = subprocess.run(command, env=environment, input=schemas, capture_output=True, start_new_session=True)
    if -run.returncode in STOP_SIGNALS:
        # A service manager signals every process.
        raise Interrupted
    if run.returncode < 0:
        raise SetupError(
            f"Schemathesis was killed by signal {-run.returncode}, which says nothing about the backend.",
            "See whether the machine ran out of memory, and run again.",
        )
    if run.returncode:
        last_line = run.stderr.decode(errors="replace").rstrip().rpartition("\n")[2]
        raise SetupError(
            f"Schemathesis could not make requests, which says nothing about the backend: {last_line}",
            "Reinstall statecert, so that the versions of its libraries fit. If that fails, please report it.",
        )
    bodies: dict[str, Bodies] = decode(run.stdout)
    return bodies
