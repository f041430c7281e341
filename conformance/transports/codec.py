"""JSON bytes to and from Python values."""

import traceback
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec


def _as_dict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


encode = msgspec.json.Encoder(enc_hook=_as_dict).encode
decode = msgspec.json.Decoder().decode

decode_result = lru_cache(maxsize=64)(decode)
"""Most results repeat an earlier one byte for byte, and then share its object. So nobody may edit one."""

NOT_JSON = (ValueError, RecursionError)
"""What `decode` raises. That includes bad UTF-8 and lone surrogates."""


def describe(error: BaseException) -> tuple[str, str]:
    """A backend's exception in one line, and its innermost frames."""
    frames = traceback.format_tb(error.__traceback__, limit=-3)
    return f"{type(error).__name__}: {error}", "".join(frames)
