"""JSON bytes to and from Python values."""

import json
import re
import traceback
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from statecert.reports.redaction import redact
from statecert.reports.text import json_path
from statecert.structs import Decoder, Encoder

_SURROGATE = re.compile("[\ud800-\udfff]")
_TRANSPORTS = Path(__file__).parent
_SHOWN_FRAMES = 3


class NotJson(Exception):
    """The backend returned a result that JSON cannot hold."""


def _as_dict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


encode = Encoder(enc_hook=_as_dict).encode
decode = Decoder().decode

decode_result = lru_cache(maxsize=64)(decode)
"""Most results repeat an earlier one byte for byte, and then share its object. So nobody may edit one."""

NOT_JSON = (ValueError, RecursionError)
"""What `decode` raises. That includes bad UTF-8 and lone surrogates."""


def encode_result(result: Any) -> bytes:
    try:
        return encode(result)
    except (TypeError, UnicodeEncodeError, RecursionError) as error:
        raise NotJson(f"the backend returned a result that is not JSON: {_fault_in(result) or error}") from None


def half_a_pair_in(data: bytes) -> str:
    """Says where the data has a lone surrogate, as JavaScript may write, if that is all that is wrong with it."""
    try:
        return _fault_in(json.loads(data.decode()))
    except NOT_JSON:
        return ""


def _fault_in(value: Any) -> str:
    try:
        return next(_faults(value, "$"), "")
    except RecursionError:
        return "it holds itself, or is nested too deeply"


def _faults(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, str):
        if half := _SURROGATE.search(value):
            yield f"{path} holds half a surrogate pair, {json.dumps(half[0])}"
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _faults(key, f"a key of {path}")
            yield from _faults(item, json_path([str(key)], path))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _faults(item, json_path([index], path))
    else:
        try:
            encode(value)
        except (TypeError, UnicodeEncodeError):
            yield f"{path} is of the type {type(value).__name__}"


def describe(error: BaseException, prefix: str = "") -> tuple[str, str]:
    """Returns a backend's exception in one line that begins with `prefix`, and its innermost frames but for ours."""
    if isinstance(error, NotJson):
        return str(error), ""
    frames = [one for one in traceback.extract_tb(error.__traceback__) if _TRANSPORTS not in Path(one.filename).parents]
    notes = (f"{note}\n" for note in getattr(error, "__notes__", ()))
    summary = f"{prefix}{type(error).__name__}: {error}"
    return redact(summary), redact("".join([*traceback.format_list(frames[-_SHOWN_FRAMES:]), *notes]))
