"""The programs that both suites run on ADK's `Runner`: how they are drawn, and those that every run has.

A program is an arrangement of agents and the user's turns. In a turn the model makes each of the `rounds` of tool calls
and then answers in text. The user answers whatever pauses the run.
"""

from typing import Any

from statecert import draw
from statecert.suite.arguments import Draw
from statecert.suite.programs import Programs

Json = dict[str, Any]

_PROSE = (
    'Gr\u00fc\u00dfe, Zo\u00eb \U0001f44b\r\n\u6771\u4eac\u3078\u306e "trip" costs \u20ac1,200.\t'
    + "Is that all? " * 30
)
_ORDER = {"lineItems": [{"unit_price": 19.99}, {"note": None}, {"gift": False}, 2**53 - 1, "caf\u00e9\r\n", [], ""]}
_DRAFT = {"status": "draft"}
_KEYS = ("topic", "user:name", "app:plan", "temp:draft", "cart.items")
_FILES = ("chart.png", "notes.txt", "user:photo.png", "artifact_e-6f1c2a9e-3b7d-4c58-9e0a-d24b81f5c637_1.pdf")
_CHART, _NOTES, _PHOTO, _UPLOAD = _FILES
_PAUSING = ("pay", "sign", "fetch", "order")


def _has_no_key_order(value: Any) -> bool:
    """The runtime spells some values out as text, and a store may reorder the keys of an object."""
    if isinstance(value, dict):
        return len(value) <= 1 and all(map(_has_no_key_order, value.values()))
    return not isinstance(value, list) or all(map(_has_no_key_order, value))


_TEXT = draw.texts("Hello", _PROSE, allowed=lambda text: text != "")
_VALUE = draw.values("x", _PROSE, _ORDER, None, allowed=_has_no_key_order)
_KEY = draw.choice(*_KEYS)
_STATE = draw.maps(_KEY, _VALUE, most=2)


def _calls_of(tools: tuple[str, ...], keys: Draw) -> Draw:
    return draw.records(tool=draw.choice(*tools), key=keys, value=_VALUE)


def _programs_with(call: Draw, shapes: tuple[str, ...], earlier: tuple[int, ...]) -> Draw:
    turn = draw.records(
        conversation=draw.choice(0, 0, 0, 0, 1, 2),
        first=draw.choice(None, None, None, None, "rewind", "rewind", "rewind all", "delete"),
        earlier=draw.choice(*earlier),
        text=_TEXT,
        attachment=draw.choice(None, None, None, None, _CHART, _UPLOAD),
        state=_STATE,
        streams=draw.choice(False, True),
        recent=draw.choice(None, None, None, 3),
        rounds=draw.lists(draw.lists(call, least=1, most=3), most=2),
        approves=draw.choice(True, True, False),
    )
    return draw.records(
        shape=draw.choice(*shapes),
        is_resumable=draw.choice(False, True),
        compaction=draw.choice(None, None, "turns", "tokens"),
        saves_uploads=draw.choice(False, True),
        initial=draw.maps(draw.choice(*_KEYS[:3]), _VALUE, most=2),
        has_rivals=draw.choice(False, False, False, True),
        turns=draw.lists(turn, least=1, most=5),
    )


def _program(*turns: Json, **options: Any) -> Json:
    plain = {"shape": "agent", "is_resumable": False, "compaction": None, "saves_uploads": False}
    return plain | {"initial": {}, "has_rivals": False, "turns": list(turns)} | options


def _turn(*rounds: list[Json], **options: Any) -> Json:
    before = {"conversation": 0, "first": None, "earlier": 0}
    message: Json = {"text": "Hello", "attachment": None, "state": {}, "streams": False, "recent": None}
    return before | message | {"rounds": list(rounds), "approves": True} | options


def _call(tool: str, key: str = "topic", value: Any = "x") -> Json:
    return {"tool": tool, "key": key, "value": value}


def _described(program: Json) -> str:
    def changed(given: Json, plain: Json) -> list[str]:
        unusual = (name for name in plain if given[name] != plain[name] and name not in ("turns", "rounds"))
        return [f"{name}={given[name]!r:.40}" for name in unusual]

    def turn_in_words(turn: Json) -> str:
        calls = [f"{call['tool']}({call['key']}, {call['value']!r:.30})" for calls in turn["rounds"] for call in calls]
        return f"turn({', '.join([*changed(turn, _turn()), *calls])})"

    return " ".join([*changed(program, _program()), *map(turn_in_words, program["turns"])])


_RIVALS = [_program(_turn(), has_rivals=True)] * 5
_SHARED_RULES = {
    "model-input": "An agent's model must be sent what it is sent on a plain service (the runner builds each request "
    "from what is stored).",
    "run-events": "A run must yield the events and the tool results that it yields on a plain service.",
    "concurrent-runs": "Runs that write at the same moment must lose nothing unless they raise, also on several "
    "threads (Runner.run gives each a thread of its own).",
}
_EVERY_SCOPE = [_call("remember", key, _ORDER) for key in _KEYS[:3]]
_RECALLS = [_call("recall", key) for key in _KEYS[:3]]

_OF_EVENTS = ("append", "history", "event-fields", "partial-events", "separate-sessions")
_OF_STATE = ("state", "user-state", "app-state", "temp-state", "exact-values", "null-values")
_OF_FILES = ("load", "version-numbers", "text", "mime-type", "exact-content", "user-scope", "separate-scopes")

SESSION_PROGRAMS = Programs(
    rules=_SHARED_RULES
    | {
        "side-effects": "A tool or a node must run as often as on a plain service, also across a confirmation, a "
        "request for credentials or any other pause.",
        "run-history": "After its runs, a session must have the state and the events that it has on a plain service.",
    },
    program=_programs_with(
        _calls_of(("remember", "recall", "remember", *_PAUSING, "expert", "transfer_to_agent", "clerk", "crash"), _KEY),
        shapes=("agent", "agent", "agent", "sequence", "parallel", "loop", "workflow"),
        earlier=(0, 0, 0, 0, 0, 0, 6, 104),
    ),
    directed=[
        _program(
            _turn(_EVERY_SCOPE, text=_PROSE, attachment=_UPLOAD, streams=True, state={"temp:draft": "x"}),
            _turn([_call("remember", value=None)], conversation=1),
            _turn(conversation=2),
            _turn(_RECALLS, recent=3),
            _turn(first="delete"),
            initial={"topic": _PROSE, "app:plan": 0},
        ),
        _program(_turn([_call("pay", value=_ORDER)], [_call("fetch")]), _turn([_call("sign")], [_call("order")])),
        _program(_turn([_call("transfer_to_agent")], [_call("expert")]), _turn([_call("pay")], approves=False)),
        _program(_turn([_call("clerk")]), _turn(text=_PROSE), _turn([_call("crash")]), _turn()),
        _program(
            _turn(state=dict.fromkeys(_KEYS[:3], _DRAFT)),
            _turn(state=dict.fromkeys(_KEYS[:3], _ORDER) | {"cart.items": 1}),
            _turn(first="rewind"),
            _turn(first="rewind all"),
        ),
        _program(_turn(text=_PROSE), _turn(), _turn(), compaction="turns"),
        _program(_turn(earlier=104), _turn(), compaction="tokens"),
        _program(_turn([_call("pay")]), shape="loop", is_resumable=True),
        _program(_turn([_call("order")]), _turn(), shape="parallel", is_resumable=True),
        _program(_turn([_call("pay")], text=_PROSE), shape="workflow"),
        *_RIVALS,
    ],
    resumable=[
        _program(_turn(_EVERY_SCOPE, [_call("pay")]), _turn(_RECALLS), shape="sequence", is_resumable=True),
        _program(_turn([_call("remember")], [_call("order")], text=_PROSE), shape="loop", is_resumable=True),
    ],
    portable=[
        _program(
            _turn(_EVERY_SCOPE, [_call("pay", value=_ORDER)], text=_PROSE), _turn([_call("pay")]), _turn(_RECALLS)
        ),
        _program(_turn(_EVERY_SCOPE[1:], [_call("order")]), _turn(_RECALLS[1:]), _turn(), initial={"topic": _PROSE}),
    ],
    random=4,
    requires="google-adk>=2.5",
    describe=_described,
    rests_on={
        "model-input": (*_OF_EVENTS, *_OF_STATE),
        "run-events": (*_OF_STATE, *_OF_EVENTS),
        "run-history": (*_OF_STATE, *_OF_EVENTS),
        "side-effects": _OF_EVENTS,
        "concurrent-runs": ("linearizable", "stale-append"),
    },
)

_SAVES = [_call("save", name, _PROSE) for name in _FILES[:3]]
_LOADS = [_call("load", name) for name in _FILES[:3]]
_SHOWN = [_call("load_artifacts", name) for name in (_CHART, _NOTES, _UPLOAD)]

ARTIFACT_PROGRAMS = Programs(
    rules=_SHARED_RULES
    | {"run-files": "After uploads, tools and rewinds, a file must have the versions that it has on a plain service."},
    program=_programs_with(
        _calls_of(("save", "save", "load", "load_artifacts"), draw.choice(*_FILES)),
        shapes=("agent", "agent", "sequence"),
        earlier=(0,),
    ),
    directed=[
        _program(
            _turn(_SAVES, _SHOWN[:2]),
            _turn(_LOADS, _SHOWN[:2], conversation=1),
            _turn(_LOADS, conversation=2),
            _turn([_call("save", _CHART)], _LOADS),
        ),
        _program(_turn(_SHOWN, attachment=_UPLOAD, conversation=1), saves_uploads=True),
        _program(
            _turn(_SAVES[1:]),
            _turn([_call("save", name) for name in _FILES[:3]]),
            _turn(_LOADS, _SHOWN, first="rewind"),
            _turn(_LOADS, _SHOWN, first="rewind all"),
            _turn(_SAVES, _SHOWN),
        ),
        *_RIVALS,
    ],
    resumable=[_program(_turn(_SAVES[:1], [_call("save", _CHART)]), _turn(_SAVES[1:2], _LOADS), is_resumable=True)],
    random=4,
    requires="google-adk>=2.5",
    describe=_described,
    rests_on={
        "model-input": (*_OF_FILES, "list-keys"),
        "run-events": (*_OF_FILES, "rewind-marker"),
        "run-files": ("rewind-marker", "list-versions", *_OF_FILES),
        "concurrent-runs": ("linearizable",),
    },
)
