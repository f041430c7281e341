"""The Python objects that a graph's state holds, and the JSON by which a trace names each."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

OBJECTS: dict[str, Any] = {
    "bytes": b"\x00\xff\x80",
    "message": HumanMessage("Gr\u00fc\u00dfe aus \u6771\u4eac \U0001f600\r\n", id="1"),
    "tool call": AIMessage("", id="2", tool_calls=[{"name": "charge", "args": {"cents": 1250}, "id": "call_1"}]),
    "datetime": datetime(2026, 1, 1, tzinfo=UTC),
    "set": {1, 2},
    "error": RuntimeError("The card was declined."),
}
# Where a release or the runtime lacks a type, its name is sent as the JSON that it is.
with suppress(ImportError):
    from langgraph.checkpoint.serde.types import _DeltaSnapshot

    OBJECTS |= {"snapshot": _DeltaSnapshot(["x"])}
with suppress(ImportError):
    from langgraph.types import Interrupt, Send

    OBJECTS |= {"send": Send("a", {"b": "x"}), "interrupt": Interrupt("Ship it?", id="0" * 32)}
with suppress(ImportError):
    from langgraph.types import Overwrite

    OBJECTS |= {"overwrite": Overwrite(["x"])}


def to_python(value: Any) -> Any:
    if isinstance(value, list):
        return [to_python(one) for one in value]
    return next((known for kind, known in OBJECTS.items() if value == {"python": kind}), value)


def to_json(value: Any) -> Any:
    """Returns it with each object named. A tuple is a list, and an error its repr, since savers may store them so."""
    if type(value) in (list, tuple):
        return [to_json(one) for one in value]
    if isinstance(value, dict):
        return {str(key): to_json(one) for key, one in value.items()}
    if isinstance(value, BaseException):
        value = repr(value)
    if isinstance(value, str | int | float | None):
        return {"python": "error"} if value == repr(OBJECTS["error"]) else value
    return {"python": next((kind for kind, known in OBJECTS.items() if known == current(value)), repr(value))}


def current(value: Any) -> Any:
    """Returns a message without the unused field `example`, which langchain-core stored before 1.0 and keeps since."""
    is_dated = isinstance(value, BaseMessage) and value.model_extra == {"example": False}
    return type(value)(**value.model_dump(exclude={"example"})) if is_dated else value
