"""Getting request bodies from Schemathesis.

It runs in a process of its own: it patches Hypothesis, which would change the user's own tests in a pytest run.
"""

import os
import subprocess
import sys
import tempfile
from functools import lru_cache
from typing import Any

from statecert.errors import SetupError
from statecert.transports.codec import decode

Bodies = dict[str, list[Any]]
"""By method. Some fit its schema, and some do not."""


@lru_cache(maxsize=4)
def generated_bodies(suites: tuple[str, ...], seed: int) -> dict[str, Bodies]:
    """By suite."""
    command = [sys.executable, "-P", "-m", "statecert.wire_check.generation", str(seed), *suites]
    # Hypothesis writes caches into the working folder even when it has no database.
    with tempfile.TemporaryDirectory(prefix="statecert-") as scratch:
        environment = {**os.environ, "HYPOTHESIS_STORAGE_DIRECTORY": scratch, "PYTHONHASHSEED": "0"}
        run = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if run.returncode:
        last_line = run.stderr.decode(errors="replace").rstrip().rpartition("\n")[2]
        raise SetupError(
            f"Schemathesis could not make requests, which says nothing about the backend: {last_line}",
            "Reinstall statecert, so that the versions of its libraries fit. If that fails, please report it.",
        )
    bodies: dict[str, Bodies] = decode(run.stdout)
    return bodies
