"""Another Python interpreter: finding it, what it can import, and the command that runs our code in it."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from statecert.errors import SetupError
from statecert.reports.text import clipped
from statecert.transports.codec import encode

_OLDEST = (3, 11)
_ANSWER_SECONDS = 60
_QUESTION = "import json, sys; print(''); print(json.dumps([sys.version_info[:2], sys.path[1:]]))"
"""Any Python can run it. The empty line ends whatever a `sitecustomize` has printed."""
_PACKAGES = ("statecert", "statecert.models", "statecert.reports", "statecert.strategies")
"""In a checkout, each of these is a folder of its own."""
_ADVICE = "Give the interpreter of the store's environment, such as .venv/bin/python."


def find_interpreter(named: str) -> str:
    """Returns the absolute path of an interpreter that is named by its path, its environment's folder or a command."""
    path = os.path.expanduser(named)
    found = shutil.which(os.path.join(path, "bin", "python")) or shutil.which(path)
    if not found:
        problem = "is no Python interpreter" if os.path.exists(path) else "does not exist"
        raise SetupError(f"The interpreter {named!r} {problem}.", _ADVICE)
    # A link is not followed, since it is the link's place that selects the environment.
    return os.path.abspath(found)


@cache
def search_path_of(python: str, *flags: str) -> list[str]:
    """Returns the interpreter's `sys.path`. Raises SetupError unless a worker can run in it."""
    try:
        ran = subprocess.run(
            [python, *flags, "-c", _QUESTION], stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = error.strerror if isinstance(error, OSError) else f"it gave no answer in {_ANSWER_SECONDS} s"
        raise SetupError(f"The interpreter {python} could not be started: {reason}.", _ADVICE) from None
    try:
        (major, minor), folders = json.loads(ran.stdout.splitlines()[-1])
    except (ValueError, IndexError, TypeError):
        said = clipped(ran.stderr.decode(errors="replace").strip(), 300)
        raise SetupError(f"{python} is not a working Python interpreter.\n{said}".strip(), _ADVICE) from None
    if (major, minor) < _OLDEST:
        cause = f"The interpreter {python} is Python {major}.{minor}, and a store can be tested only in 3.11 or later."
        raise SetupError(cause, "Install the store in an environment with a later Python.")
    return list(folders)


def command_in(python: str, module: str, argument: object) -> list[str]:
    """Returns the command that has an interpreter call `main` of one of our modules, with the argument as JSON."""
    if python != sys.executable:
        python = find_interpreter(python)
        search_path_of(python)
    # -P keeps the script's own folder off the path.
    return [python, "-P", str(Path(__file__).with_name("boot.py")), _whereabouts(), module, encode(argument).decode()]


@cache
def _whereabouts() -> str:
    from importlib.metadata import distribution

    folders = {name: os.path.abspath(importlib.import_module(name).__path__[0]) for name in _PACKAGES}
    installed_in = os.path.abspath(str(distribution("statecert").locate_file("")))
    return json.dumps({"folders": folders, "installed_in": installed_in})
