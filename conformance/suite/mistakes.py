"""A mistake in a user's suite or binding is a set-up error that points at their line. It accuses no backend."""

import linecache
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from statecert.errors import SetupError
from statecert.reports.redaction import redact
from statecert.structs import Struct

_OWN_FOLDER = str(Path(__file__).parent)


class Place(Struct, frozen=True):
    file: str
    line: int

    @property
    def is_ours(self) -> bool:
        return Path(_OWN_FOLDER).parent in Path(self.file).parents

    def mistake(self, cause: str, next_step: str) -> SetupError:
        text = linecache.getline(self.file, self.line).strip()
        where = f"{self.file}, line {self.line}" + (f":\n    {text}" if text else "")
        cause += f"\nThis is a mistake in the suite, not in the backend. See {where}"
        return SetupError(redact(cause), next_step)

    def raised(self, error: BaseException, subject: str) -> SetupError:
        """It points at the innermost line of this place's file that the error came through."""
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == self.file]
        place = Place(self.file, lines[-1]) if lines else self
        return place.mistake(f"{subject} raised {type(error).__name__}: {error}", "Fix it, and run again.")


def caller() -> Place:
    """The line that called into this package."""
    outside = (one for one in traceback.walk_stack(None) if not one[0].f_code.co_filename.startswith(_OWN_FOLDER))
    frame, line = next(outside)
    return Place(frame.f_code.co_filename, line)


def guarded(test: Callable[[Any], object], subject: str, value: Any) -> bool:
    try:
        return bool(test(value))
    except Exception as error:
        place = place_of(test)
        # A bundled suite's test takes the value's type for granted, so it raises only on a reply of another type.
        if place.is_ours and isinstance(error, AttributeError | LookupError | TypeError):
            return False
        raise place.raised(error, subject) from None


def place_of(function: Callable[..., Any]) -> Place:
    code = getattr(function, "__code__", None)
    return Place(code.co_filename, code.co_firstlineno) if code else caller()
