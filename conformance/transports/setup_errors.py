"""Exceptions of a Python backend that blame its surroundings, and how they get from a server to its client."""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from statecert.errors import SetupError
from statecert.protocol.backend import Json

_FIELD = "setupError"
_ADVICE = {
    errno.ENOSPC: "Free some space, or set TMPDIR to a folder that has some.",
    errno.EDQUOT: "Raise the quota, or set TMPDIR to a folder that has room.",
    errno.EROFS: "Give the backend a file system that it can write to.",
}
_OUT_OF_DESCRIPTORS = (errno.EMFILE, errno.ENFILE)
_SPARE_DESCRIPTORS = 8
"""A call that ran out of them may have closed a few on its way out."""


def setup_error_behind(error: BaseException) -> SetupError | None:
    """Returns the trouble with the machine that caused an exception, or None if the backend has to answer for it."""
    if isinstance(error, SetupError):
        return error
    for cause in _chain(error):
        if isinstance(cause, OSError) and cause.errno in _ADVICE:
            return SetupError(f"The backend could not write: {cause.strerror}.", _ADVICE[cause.errno])
        if isinstance(cause, OSError) and cause.errno in _OUT_OF_DESCRIPTORS:
            return _out_of_descriptors()
    # Drivers often hide the errno. SQLite says only "unable to open database file".
    return lack_of_descriptors()


def lack_of_descriptors() -> SetupError | None:
    """Returns an error if this process can open hardly any more files."""
    try:
        with spare_descriptors():
            return None
    except SetupError as error:
        return error


@contextmanager
def spare_descriptors() -> Iterator[None]:
    """Keeps a few file descriptors back, to be free afterwards. Raises SetupError if there are not that many."""
    with ExitStack() as spares:
        try:
            for _ in range(_SPARE_DESCRIPTORS):
                spares.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        except OSError as error:
            if error.errno in _OUT_OF_DESCRIPTORS:
                raise _out_of_descriptors() from None
        yield


def _out_of_descriptors() -> SetupError:
    return SetupError(
        "The process ran out of file descriptors, so the store could not be tested any further.",
        "Check that closing a store closes its files and connections, or raise the limit with `ulimit -n`.",
    )


def _chain(error: BaseException) -> Iterator[BaseException]:
    """Yields an exception, and each that it wraps or groups."""
    due, seen = [error], set[int]()
    while due:
        if id(one := due.pop()) not in seen:
            seen.add(id(one))
            yield one
            members = one.exceptions if isinstance(one, BaseExceptionGroup) else ()
            due += (other for other in (one.__cause__, one.__context__, *members) if other is not None)


def to_wire(error: SetupError) -> Json:
    """Goes in the `data` of a JSON-RPC error, or in the body of an HTTP one."""
    return {_FIELD: {"cause": error.cause, "nextStep": error.next_step}}


def from_wire(data: Any) -> SetupError | None:
    told = data.get(_FIELD) if type(data) is dict else None
    match told:
        case {"cause": str(cause), "nextStep": str(next_step)}:
            return SetupError(cause, next_step)
    return None
