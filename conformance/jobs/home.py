"""The folder that the user's paths are relative to. A Python backend may leave it, even as it is imported."""

import os
from contextlib import suppress
from pathlib import Path


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path()


def return_to(home: Path) -> None:
    """Changes to the folder. No backend may be at work in this process, since it may rely on its own choice."""
    with suppress(OSError):  # It was deleted meanwhile.
        os.chdir(home)
