"""The arguments that differ from those for Python. `{"js": name}` stands for a value in worker/values.mjs."""

from typing import Any

from statecert import draw
from statecert.frameworks.langgraph import checkpoint_draws as python

UNDEFINED = {"js": "undefined"}
_INHERITED = frozenset(
    {"__proto__", "constructor", "prototype", "toString", "toLocaleString", "valueOf"}
    | {"hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable"}
)
"""The runtime looks nodes and channels up in plain objects, so it cannot send these names itself."""


def _is_plain_json(value: Any) -> bool:
    """The default serializer drops the key __proto__, which only the rule exact-values judges."""
    if isinstance(value, dict):
        return value.keys().isdisjoint(("js", "__proto__")) and all(map(_is_plain_json, value.values()))
    return not isinstance(value, list) or all(map(_is_plain_json, value))


def _named(*names: str) -> list[dict[str, str]]:
    return [{"js": name} for name in names]


NS = python.namespace_draw(lambda name: python.is_namespace(name) and name not in _INHERITED)
_STATE_KEY = draw.ids("a", "b", "c", allowed=lambda name: python.is_state_key(name) and name not in _INHERITED)
CHANNEL = draw.one_of(_STATE_KEY, _STATE_KEY, _STATE_KEY, draw.choice(*python.RUNTIME_CHANNELS))
JSON = draw.values(allowed=_is_plain_json)
OBJECTS = [*_named("Map", "Set", "Uint8Array", "Date", "message", "tool call"), [UNDEFINED], {"k": UNDEFINED}]
OBJECT = draw.choice(*OBJECTS)
_RUNTIME_OBJECT = draw.choice(*_named("snapshot"), {"node": "a", "args": {"b": "x"}}, {"__overwrite__": ["x"]})
VALUE = draw.one_of(JSON, JSON, JSON, python.EMPTY, OBJECT, _RUNTIME_OBJECT, draw.lists(OBJECT))
"""Never a bare undefined, since to the runtime a channel that holds one is empty."""
WRITES = python.writes_draw(CHANNEL, draw.one_of(*[VALUE] * 12, draw.choice(UNDEFINED)))
_METADATA_VALUE = draw.by_level(python.SCALAR, draw.one_of(python.SCALAR, python.NESTED, JSON))
_USER_METADATA = draw.maps(python.METADATA_KEY, _METADATA_VALUE, most=2)
METADATA = draw.one_of(_USER_METADATA, _USER_METADATA, _USER_METADATA, python.RUNTIME_METADATA)
EXACT_VALUES = _named("Date", "__proto__ key")
