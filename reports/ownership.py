"""Telling the files that statecert wrote from a user's, which it never replaces or moves."""

import re
import stat
from pathlib import Path
from typing import Literal

from statecert.errors import SetupError

Kind = Literal[
    "report.json",
    "junit.xml",
    "summary.md",
    "report.html",
    "trace",
    "script",
    "wire log",
    "store log",
    "corpus format",
    "growth.json",
    "growth.html",
    "comparison.md",
    "comparison.html",
]

LOG_HEADING = "# What the store logged or printed while statecert tested it\n"

_HEAD_BYTES = 8192
_PAGE = "(?s)\\s*<!doctype html>.* · statecert</title>".encode()
_BEGINNINGS: dict[Kind, bytes] = {
    "report.json": rb'\{\s*"format": ?\d+,\s*"verdict": ?"\w+",\s*"target":',
    "junit.xml": rb'<\?xml [^>]*>\s*<testsuites [^>]*name="statecert"',
    "summary.md": rb"## statecert (PASS|FAIL|ERROR|INCOMPLETE)\b",
    "report.html": _PAGE,
    "growth.json": rb'\{\s*"format": ?\d+,\s*"suite": ?"[^"]+",\s*"stores":',
    "growth.html": _PAGE,
    "comparison.md": rb"# statecert: stores side by side\n",
    "comparison.html": _PAGE,
    "trace": rb'\{\s*"format": ?\d+,\s*"suite": ?"[^"]+",\s*"level":',
    "script": rb'(?s)("""|// ).*This exits with an error while the store has the fault',
    "wire log": rb'\{"link":\d+,"format":\d+,"event":"connected"\}',
    "store log": LOG_HEADING.encode(),
    "corpus format": rb"(\xef\xbb\xbf)?\d+\s*\Z",
}
"""How each kind of file begins, in this release and in every earlier one."""


def is_ours(path: Path, kind: Kind) -> bool:
    """Tells whether the path is a plain file that begins as ours of this kind do. We never make a symbolic link."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return False
        with path.open("rb") as file:
            return bool(re.match(_BEGINNINGS[kind], file.read(_HEAD_BYTES)))
    except OSError:
        return False


def check_replaceable(path: Path, kind: Kind) -> None:
    """Raises SetupError unless the path holds nothing, an empty file or our own earlier output."""
    try:
        status = path.lstat()
    except OSError:
        return  # If it is out of reach, writing will say why.
    if not (stat.S_ISREG(status.st_mode) and status.st_size == 0) and not is_ours(path, kind):
        what = "is a symbolic link" if path.is_symlink() else "was not written by statecert"
        raise SetupError(f"{path} {what}, so it will not be replaced.", "Move it away, or choose another path.")
