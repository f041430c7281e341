"""Exceptions of a Python backend that blame its surroundings, and how they get from a server to its client."""

import errno
from typing import Any

from statecert.errors import SetupError
from statecert.protocol.backend import Json

_FIELD = "setupError"
_ADVICE = {
    errno.ENOSPC: "Free some space, or set TMPDIR to a folder that has some.",
    errno.EDQUOT: "Raise the quota, or set TMPDIR to a folder that has room.",
    errno.EROFS: "Give the backend a file system that it can write to.",
}


def setup_error_behind(error: BaseException) -> SetupError | None:
    if isinstance(error, OSError) and error.errno in _ADVICE:
        return SetupError(f"The backend could not write: {error.strerror}.", _ADVICE[error.errno])
    return error if isinstance(error, SetupError) else None


def to_wire(error: SetupError) -> Json:
    """Goes in the `data` of a JSON-RPC error, or in the body of an HTTP one."""
    return {_FIELD: {"cause": error.cause, "nextStep": error.next_step}}


def from_wire(data: Any) -> SetupError | None:
    told = data.get(_FIELD) if type(data) is dict else None
    match told:
        case {"cause": str(cause), "nextStep": str(next_step)}:
            return SetupError(cause, next_step)
    return None
