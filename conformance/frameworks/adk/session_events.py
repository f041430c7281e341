"""The events and the state that the suite adk-session sends, and how each must come back."""

from typing import Any

from statecert import draw, expect
from statecert.frameworks.adk.common import including
from statecert.frameworks.adk.session_state import Json, scope_of


def _content(role: str, *parts: Json) -> Json:
    return {"role": role, "parts": list(parts)}


# An event's fields are in the JSON form of `Event`, in which bytes are URL-safe base64.
_CALL = {
    "function_call": {"id": "c1", "name": "find", "args": {"userId": 7, "tags": ["x"]}},
    "thought_signature": "_wA=",
}
_RESPONSE = {"function_response": {"id": "c1", "name": "find", "response": {"result": {"is_found": False}}}}
_SUMMARY = {"start_timestamp": 1.5, "end_timestamp": 2.5, "compacted_content": _content("model", {"text": "x"})}
_READ_BY_THE_RUNTIME = (
    {"author": "agent"},
    {"author": "agent", "content": _content("model", _CALL), "long_running_tool_ids": ["c1"]},
    {"author": "agent", "content": _content("user", _RESPONSE), "branch": "root.agent"},
    {"author": "user", "content": _content("user", {"inline_data": {"data": "iVD_AA==", "mime_type": "image/png"}})},
    {"author": "agent", "actions": {"transfer_to_agent": "other", "artifact_delta": {"my_file.png": 0}}},
    {"author": "agent", "actions": {"agent_state": {"times_looped": 1}, "end_of_agent": True}},
    {"author": "user", "actions": {"rewind_before_invocation_id": "i1"}},
    {"author": "user", "actions": {"compaction": _SUMMARY}},
    {"author": "agent", "output": {"n": 1}, "node_info": {"path": "flow@1/step@1"}},
    {"author": "agent", "output": [{"n": None}, None]},
    {"author": "agent", "output": 0, "isolation_scope": "c1", "actions": {"route": "go", "escalate": True}},
    {"author": "agent", "custom_metadata": {"traceId": "x"}, "usage_metadata": {"total_token_count": 5}},
)
_INFORMATIVE = (
    {"author": "agent", "error_code": "SAFETY", "error_message": "x", "finish_reason": "SAFETY", "interrupted": True},
    {"author": "agent", "grounding_metadata": {"web_search_queries": ["x"]}, "turn_complete": True},
    {"author": "user", "input_transcription": {"text": "x"}, "model_version": "m1"},
)
NEEDED_FIELDS = (
    *("author", "branch", "content", "invocation_id", "isolation_scope", "long_running_tool_ids", "node_info"),
    *("actions", "output", "custom_metadata", "usage_metadata", "cache_metadata", "interaction_id", "environment_id"),
    *("error_code", "error_message", "finish_reason", "turn_complete", "live_session_id", "id", "timestamp"),
    *("input_transcription", "output_transcription", "grounding_metadata", "citation_metadata"),
)
"""The runtime reads these from stored events, or an application shows them with an answer."""
_PARTIAL = {"author": "agent", "content": _content("model", {"text": "x"}), "partial": True}
_MESSAGE = draw.records(
    author=draw.choice("user"),
    content=draw.records(
        role=draw.choice("user"), parts=draw.lists(draw.records(text=draw.texts("x", "y")), least=1, most=1)
    ),
)

_PLAIN_VALUES = ("x", "y", 1, {"a": 1}, {"b": 2}, ["x"], ["y"])
_VALUE = draw.values(*_PLAIN_VALUES, allowed=lambda value: value is not None)
_OWN_KEY = draw.texts("k", "l", allowed=lambda name: 0 < len(name) < 100)
_PREFIXED_KEYS = (
    draw.choice("app:k", "app:l"),
    draw.choice("user:k", "user:l"),
    draw.choice("temp:k", "temp:k", "temp:k", "k.a", "user_k", "k:app:k", "user:user:k", "app:user:k", "app:a.b"),
)
_ANY_VALUE = draw.one_of(*[_VALUE] * 7, draw.choice(None))
_NUMBER = draw.serial()
# A store may keep each scope in its own way, so a sweep takes each awkward value through all three at once.
_IN_EVERY_SCOPE = [
    draw.records(**dict.fromkeys(("k", "app:k", "user:k"), value))
    for value in (_NUMBER, draw.values("x", {"cart": [{"price": 0.5, "note": None, "is_gift": False}] * 12}))
]
DELTA = draw.one_of(*_IN_EVERY_SCOPE, *[draw.maps(draw.one_of(_OWN_KEY, _OWN_KEY, *_PREFIXED_KEYS), _ANY_VALUE)] * 4)
_ANY_FIELDS = draw.one_of(_MESSAGE, draw.choice(*_READ_BY_THE_RUNTIME, *_INFORMATIVE, _PARTIAL))
EVENT = draw.records(number=_NUMBER, fields=_ANY_FIELDS, delta=DELTA)

# For the calls that are not about values, since each awkward value is taken through each call that can have it.
_PLAIN_DELTA = draw.maps(draw.one_of(*[draw.choice("k", "l")] * 2, *_PREFIXED_KEYS), draw.choice(*_PLAIN_VALUES))
_BARE_FIELDS = draw.choice(_READ_BY_THE_RUNTIME[0])
WHOLE_EVENT = draw.records(number=_NUMBER, fields=_BARE_FIELDS, delta=_PLAIN_DELTA)
_DELTA_OF_THE_FIRST = draw.known(lambda state, first: [first["delta"]], _PLAIN_DELTA)
RIVAL_EVENT = draw.records(
    number=_NUMBER, fields=_BARE_FIELDS, delta=draw.one_of(_DELTA_OF_THE_FIRST, _DELTA_OF_THE_FIRST, _PLAIN_DELTA)
)
"""Often has the same delta as the argument `first`."""
PLAIN_EVENT = draw.records(number=_NUMBER, fields=draw.choice(*_READ_BY_THE_RUNTIME, _PARTIAL), delta=_PLAIN_DELTA)


def values_of(values: Json) -> Any:
    wanted = {
        name: value if _is_plain(value) else expect.under("exact-values", value) for name, value in values.items()
    }
    return expect.under("null-values", wanted) if None in values.values() else wanted


def event_of(event: Json) -> Json:
    fields = event["fields"]
    rule = "exact-events" if fields in _INFORMATIVE else "event-fields"
    kept = {name: value for name, value in event["delta"].items() if scope_of(name) != "temp"}
    # Rewinding replays the session's own deltas. A store may keep the shared ones elsewhere.
    own = {name: value for name, value in kept.items() if scope_of(name) == "session"}
    return {
        "invocation": f"i{event['number']}",
        "fields": expect.under(rule, including(fields), tests=len(fields) > 1),
        "delta": values_of(own),
        "temp": expect.under("temp-state", {}) if len(kept) < len(event["delta"]) else {},
    }


def _is_plain(value: Any) -> bool:
    return 0 < value < 2**31 if type(value) is int else value in _PLAIN_VALUES and value is not True
