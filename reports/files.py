"""Reading and writing the files that users keep."""

import gc
import os
import re
import secrets
from pathlib import Path
from typing import TypeVar

import msgspec

from statecert.errors import SetupError
from statecert.reports.json_limits import excess

T = TypeVar("T")

MAX_FILE_BYTES = 64 * 1024 * 1024


def write_atomically(path: Path, data: bytes) -> None:
    """Readers, and other jobs, see the old file or the new one and never a part."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SetupError(f"{path} could not be written: {error.strerror}.", "Choose another folder.") from None


def as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def read_text(path: Path, what: str) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"The {what} {path} could not be read: {error.strerror}.", "Check its path.") from None
    except UnicodeDecodeError:
        raise SetupError(f"The {what} {path} is not UTF-8 text.", "Save it as UTF-8.") from None
    if len(text) > MAX_FILE_BYTES:
        raise SetupError(f"The {what} {path} is past the limit of {MAX_FILE_BYTES >> 20} MiB.", "Check its path.")
    return text


def read_json(path: Path, kind: type[T], what: str) -> T:
    damaged, restore = f"The {what} {path} is damaged", "Restore it, or run the job that wrote it again."
    data = read_text(path, what).encode()
    if fault := excess(data):
        raise SetupError(f"{damaged}: it {fault}.", restore)
    was_collecting = gc.isenabled()
    gc.disable()  # JSON has no cycles, and looking for them would take most of the time.
    try:
        return msgspec.json.decode(data, type=kind)
    except RecursionError:  # Its brackets are not closed, so they could not be paired.
        raise SetupError(f"{damaged}: it is nested too deeply.", restore) from None
    except msgspec.MsgspecError as error:
        if re.fullmatch(r"Invalid enum value \d+ - at `\$\.format`", str(error)):
            raise SetupError(
                f"The {what} {path} is in a format that is not known here.", "Upgrade statecert."
            ) from None
        raise SetupError(f"{damaged}: {error}.", restore) from None
    finally:
        if was_collecting:
            gc.enable()
