"""An event in which every field of the installed release is set, made from the types of `Event`."""

import enum
from collections.abc import Iterator
from datetime import UTC, datetime
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from google.adk.events.event import Event
from pydantic import BaseModel

_TEXT = "Zo\u00eb_\u6771\u4eac." + "long_name." * 9
_JSON: Any = {"camelCase": [None, False, 0, 0.5, "", [], {}, {"snake_case": None}], "long": "\U0001f600\r\n" * 2000}
_LEAVES: dict[Any, Any] = {
    str: _TEXT,
    bytes: bytes(range(256)) * 5,
    bool: True,
    int: 1,
    float: 1767225600.125,
    Any: _JSON,
    datetime: datetime(2026, 1, 1, tzinfo=UTC),
}
_DEEPEST = 5


def full_event() -> Event:
    """Returns a whole event with no change of state. It has a part of each kind, and a large file."""
    fields = _sample_fields(Event, 0)
    for name in ("id", "timestamp", "partial"):
        del fields[name]
    part = fields["content"]["parts"][0]
    parts = [{name: value} for name, value in part.items()]
    parts.append({"inline_data": {"data": bytes(range(256)) * 600, "mime_type": "application/pdf"}})
    fields["content"] = {"role": "model", "parts": parts}
    auth = {"auth_scheme": {"type": "apiKey", "in": "header", "name": "X-Key"}, "credential_key": "crm"}
    fields["actions"] |= {"state_delta": {}, "requested_auth_configs": {"call1": auth}}
    return Event.model_validate(fields)


def lost_fields(sent: Any, loaded: Any, path: str = "") -> Iterator[str]:
    """Yields the path of each part of the JSON that did not come back. A service may add fields."""
    if isinstance(sent, dict) and isinstance(loaded, dict):
        for name, value in sent.items():
            yield from lost_fields(value, loaded.get(name, ...), f"{path}.{name}".lstrip("."))
    elif isinstance(sent, list) and isinstance(loaded, list) and len(sent) == len(loaded):
        for value, other in zip(sent, loaded, strict=True):
            yield from lost_fields(value, other, path)
    elif sent != loaded or isinstance(sent, bool) != isinstance(loaded, bool):
        yield path


def _sample_fields(model: type[BaseModel], depth: int) -> dict[str, Any]:
    samples = {name: _sample(field.annotation, depth + 1) for name, field in model.model_fields.items()}
    return {name: sample for name, sample in samples.items() if sample is not None}


def _sample(kind: Any, depth: int) -> Any:
    """Returns a value of the type, or None if the type is unknown or lies too deep."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType, Annotated):
        return _sample(arguments[0], depth)
    if origin is Literal:
        return arguments[0]
    if origin in (list, set, dict):
        item = _sample(arguments[-1], depth)
        return None if item is None else {"call1": item} if origin is dict else [item]
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        return list(kind)[-1]
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return _sample_fields(kind, depth) if depth < _DEEPEST else None
    return _LEAVES.get(kind)
