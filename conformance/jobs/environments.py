"""The interpreter of a release: one that the user has, or a cached environment that uv builds from requirements."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from statecert.errors import SetupError
from statecert.reports.redaction import redact
from statecert.reports.text import printable
from statecert.transports.interpreters import find_interpreter, search_path_of

_FORMS = (
    "Give an interpreter such as old/bin/python, a file such as requirements.txt, or requirements in one argument, "
    "such as 'langgraph==0.6.11 langgraph-checkpoint-sqlite==2.0.11'."
)
_BUILT = "built-from.txt"
"""Written last, so that an environment whose build was cut short is built again."""


def interpreter_of(release: str) -> str:
    """Returns the absolute path of the interpreter for a path, a file of requirements, or requirements."""
    if release.endswith(".txt") and os.path.isfile(release):
        path = Path(release).resolve()
        return _built(["--requirement", str(path)], path.read_text(errors="replace"))
    if requirements := _requirements_in(release):
        return _built(requirements)
    if not (os.sep in release or os.path.exists(release) or shutil.which(release)):
        raise SetupError(f"{redact(release)!r} is neither an interpreter nor requirements with a version.", _FORMS)
    python = find_interpreter(release)
    search_path_of(python)
    return python


def _requirements_in(text: str) -> list[str]:
    """Returns none unless the text is one requirement, or several with spaces between them.

    One of them must name a release, or else a folder's misspelt name would be installed as a package.
    """
    for parts in ([text], text.split()):
        try:
            found = [Requirement(part) for part in parts]
        except InvalidRequirement:
            continue
        return sorted(map(str, found)) if any(one.specifier or one.url for one in found) else []
    return []


def _built(arguments: list[str], content: str = "") -> str:
    """Returns the interpreter of the environment that has what these arguments of `uv pip install` name."""
    recipe = "\n".join([os.path.realpath(sys.executable), os.environ.get("UV_EXCLUDE_NEWER", ""), *arguments, content])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "statecert", "environments").absolute()
    folder = cache / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    python = folder / "bin" / "python"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not ((folder / _BUILT).exists() and python.exists()):
                print(printable(redact(f"Installing {' '.join(arguments)} in {folder}")), file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                _uv("venv", "--no-project", "--python", sys.executable, str(folder))
                _uv("pip", "install", "--python", str(python), *arguments)
                (folder / _BUILT).write_text(redact(recipe))
    except OSError as error:
        cause = f"An environment could not be made in {cache}: {error.strerror}."
        raise SetupError(cause, "Set XDG_CACHE_HOME to a folder that can be written to.") from None
    return str(python)


def _uv(*arguments: str) -> None:
    uv = shutil.which("uv", path=os.path.dirname(sys.executable)) or shutil.which("uv")
    if not uv:
        raise SetupError("Requirements are installed with uv, which is missing.", "Run: pip install uv")
    ran = subprocess.run([uv, "--quiet", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    if ran.returncode:
        said = redact(ran.stderr.decode(errors="replace")).rstrip()[-2000:]
        raise SetupError(f"The requirements could not be installed:\n{said}", _FORMS)
