"""Whose code a frame runs, and how its file is named in a trace."""

import linecache
import os
import sys
from types import FrameType
from typing import Any, NamedTuple

from statecert.reports.redaction import redact

_PLUMBING = frozenset(
    """
    _frozen_importlib _frozen_importlib_external _weakrefset abc annotationlib asyncio codecs concurrent contextlib
    dataclasses encodings enum genericpath importlib inspect linecache logging posixpath queue re selectors threading
    traceback typing uuid warnings weakref zipimport
    """.split()  # noqa: SIM905
)
"""Parts of the standard library that hold no store's data."""
_OUR_BACKENDS = ("statecert.backends.", "statecert.bugs.")
_LONGEST_QUOTE = 160


class Source(NamedTuple):
    file: str
    """From the top of its package, so that it is the same on another machine."""
    is_standard: bool


_sources: dict[str, Source | None] = {}


def source_of(frame: FrameType) -> Source | None:
    """Returns the file whose code the frame runs, or None for code that is never stopped."""
    path = frame.f_code.co_filename
    if path not in _sources:
        _sources[path] = _source(path, frame.f_globals)
    return _sources[path]


def _source(path: str, names: dict[str, Any]) -> Source | None:
    module = str(names.get("__name__"))
    top = module.partition(".")[0]
    if top in _PLUMBING or (top == "statecert" and not module.startswith(_OUR_BACKENDS)):
        return None
    if path.startswith("<frozen "):
        return Source(f"{module}.py", True)
    # Generated code, such as a dataclass's `__init__`, has no line to show.
    if path.startswith("<"):
        return None
    packages = str(names.get("__package__") or "").split(".")
    return Source("/".join([*filter(None, packages), os.path.basename(path)]), top in sys.stdlib_module_names)


def package_of(file: str) -> str:
    return file.partition("/")[0]


def suspended_in(coroutine: Any) -> FrameType | None:
    """Returns the frame of the store's own `await`: the innermost in the package that was called, not a driver's."""
    found, package = None, None
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        if (source := source_of(frame)) and not source.is_standard:
            top = package_of(source.file)
            if package in (None, top):
                found, package = frame, top
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
    return found


def quoted(frame: FrameType) -> str:
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0, frame.f_globals)
    return redact(line.strip())[:_LONGEST_QUOTE]
