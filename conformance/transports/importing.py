"""Importing what a user names, and naming an object so that another process can import it."""

import importlib
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from statecert.errors import SetupError
from statecert.reports.redaction import redact, spare
from statecert.transports.interpreters import search_path_of

other_interpreters: list[str] = []
"""Those in which this process runs targets."""


def is_reference(text: str) -> bool:
    """Whether it has the form `package.module:NAME` or `path/to/file.py:NAME`."""
    return bool(re.fullmatch(r"([\w.]+|.+\.py):[\w.]+", text)) and "://" not in text


def imported(reference: str) -> Any:
    """Returns the object that a reference names. A module is looked for in the working folder too."""
    spare(reference)  # In `vault.secret:make`, `make` is no secret.
    place, _, name = reference.rpartition(":")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    is_file = place.endswith(".py") and ("/" in place or os.path.isfile(place))
    with _borrowing():
        module = _from_file(Path(place).resolve(strict=True)) if is_file else importlib.import_module(place)
    return reduce(getattr, name.split("."), module)


def borrowed_path() -> list[str]:
    """Returns the folders from which the other interpreters import."""
    return [folder for python in other_interpreters for folder in search_path_of(python)]


@contextmanager
def _borrowing() -> Iterator[None]:
    """Lets the module of a suite import the store's library, though only the store's own interpreter has that."""
    borrowed = [folder for folder in dict.fromkeys(borrowed_path()) if folder not in sys.path]
    sys.path += borrowed
    try:
        yield
    except ImportError as error:
        if not (borrowed and _line_at_fault(error)):
            raise
        cause = f"The harness needs the suite too, and could not import its module: {error}\n{_line_at_fault(error)}"
        advice = "Declare the suite in a module that does not import the store's library, and name it with --suite."
        raise SetupError(redact(cause), advice) from None
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in borrowed]


def _from_file(file: Path) -> ModuleType:
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    name = _module_name(file.relative_to(root))
    module = importlib.import_module(name)
    if Path(module.__file__ or "").resolve() != file:
        raise ImportError(f"another module is already named {name}")
    return module


def _module_name(file: Path) -> str:
    return ".".join(file.with_suffix("").parts).removesuffix(".__init__")


@contextmanager
def importing(what: str, advice: str) -> Iterator[None]:
    """Turns whatever an import raises into an error that shows the user's line, or else gives `advice`."""
    try:
        yield
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        cause = redact(f"{what} could not be imported: {type(error).__name__}: {error}")
        if line := redact(_line_at_fault(error)):
            raise SetupError(f"{cause}\n{line}", "Fix that line, or install what it needs, and run again.") from None
        raise SetupError(cause, advice) from None


def _line_at_fault(error: BaseException) -> str:
    """Returns the user's innermost line, or else the line of the installed module that was being imported."""
    if isinstance(error, SyntaxError) and error.filename:
        frames = [traceback.FrameSummary(error.filename, error.lineno, "<module>")]
    else:
        ran = list(traceback.walk_tb(error.__traceback__))
        own = [(frame, line) for frame, line in ran if not _is_library(frame.f_globals)]
        modules = [(frame, line) for frame, line in ran if frame.f_code.co_name == "<module>"]
        frames = traceback.StackSummary.extract(iter(own[-1:] or modules[:1]))
    return "".join(traceback.format_list(frames)).rstrip()


def _is_library(namespace: dict[str, Any]) -> bool:
    package = str(namespace.get("__name__")).partition(".")[0]
    is_installed = str(namespace.get("__file__")).startswith(sysconfig.get_path("purelib"))
    return is_installed or package == "statecert" or package in sys.stdlib_module_names


def reference_to(value: object) -> str | None:
    """Returns how a command in this folder would name a value, or None unless it is at a module's top level."""
    home = sys.modules.get(getattr(value, "__module__", ""))
    # An import puts a module last once it has run, so the one that defines a value precedes those that import it.
    for module in [home, *sys.modules.values()]:
        if type(module) is ModuleType and module.__name__ != "__main__" and vars(module).get("__file__"):
            for name, candidate in list(vars(module).items()):
                if candidate is value and name.isidentifier():
                    return f"{_place_of(module)}:{name}"
    return None


def _place_of(module: ModuleType) -> str:
    """Returns a module's name, or its path if only a change to `sys.path`, such as pytest makes, lets it be found."""
    file = Path(module.__file__ or "").resolve()
    nearby = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
    return module.__name__ if _is_library(vars(module)) or _module_name(nearby) == module.__name__ else str(nearby)
