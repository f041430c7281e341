"""The programs of `openai-session`: conversations with an agent whose model follows a script."""

from typing import Any

from statecert import draw
from statecert.frameworks.openai.history import REAL_TEXT
from statecert.frameworks.openai.items import HOSTED_TOOLS, LOCAL_TOOLS
from statecert.suite.programs import Programs

_FUNCTIONS = ("text", "number", "record", "nothing", "image", "file", "parts", "binary", "long", "failing", "agent")
_APPROVALS = ("approved", "rejected")
_OTHER_ACTS = ("reasoning", "message", "handoff", "retry", "compaction")
_INPUTS = ("text", "image", "file", "developer")
_ENDINGS = ("answer", "citation", "refusal", "blocked", "out_of_turns", "model_error")

_ACT = draw.one_of(draw.choice(*_FUNCTIONS, *_APPROVALS, *LOCAL_TOOLS, *HOSTED_TOOLS), draw.choice(*_OTHER_ACTS))
_TURN = draw.records(
    session=draw.choice("a", "a", "b"),
    before=draw.choice(None, None, None, "undo", "clear"),
    input=draw.choice(*_INPUTS),
    says=draw.texts("x", REAL_TEXT),
    responses=draw.lists(draw.lists(_ACT, 1, 3), 0, 3),
    ending=draw.one_of(draw.choice("answer"), draw.choice(*_ENDINGS)),
    streamed=draw.choice(False, True),
    limit=draw.choice(None, None, None, 0, 1, 2, 3, 5),
    api=draw.choice("responses", "chat"),
)
"""One run of the agent. Each response but the last lists what the model does in it, such as the tools that it calls."""

_PLAIN_TURN: dict[str, Any] = {
    "session": "a",
    "before": None,
    "input": "text",
    "says": "x",
    "responses": [],
    "ending": "answer",
    "streamed": False,
    "limit": None,
    "api": "responses",
}


def _turn(*responses: Any, **fields: Any) -> dict[str, Any]:
    """Returns a plain turn with these changes. A response is one act, or several."""
    listed = [[one] if isinstance(one, str) else list(one) for one in responses]
    return _PLAIN_TURN | {"responses": listed} | fields


def _program(*turns: dict[str, Any]) -> dict[str, Any]:
    """A last plain turn shows what the model is sent of the others."""
    return {"turns": [*turns, _turn()]}


def _described(program: dict[str, Any]) -> str:
    def changes(turn: dict[str, Any]) -> str:
        return ", ".join(f"{name}={value!a:.80}" for name, value in turn.items() if value != _PLAIN_TURN[name])

    return "; ".join(f"Runner.run({changes(turn)})" for turn in program["turns"])


PROGRAMS = Programs(
    rules={
        "agent-memory": "An agent must remember its conversation: each request to the model, and the history after "
        "the last run, must be what they are on a plain reference session (Runner.run with a session).",
        "agent-result": "A run must end as it does on a plain reference session: with the same output, with no "
        "error of the store's, and with each tool run as often (Runner.run and Runner.run_streamed).",
    },
    program=draw.records(turns=draw.lists(_TURN, 1, 5)),
    directed=[
        _program(_turn(says=REAL_TEXT), _turn(says=REAL_TEXT), *(_turn(input=one) for one in _INPUTS[1:3])),
        _program(_turn(_FUNCTIONS[:3], _FUNCTIONS[3:6], says=REAL_TEXT), _turn(("parts", "failing", "agent"))),
        _program(_turn("binary", input="developer"), _turn("long", streamed=True)),
        _program(_turn(LOCAL_TOOLS[:3], LOCAL_TOOLS[3:]), _turn(HOSTED_TOOLS[:3], HOSTED_TOOLS[3:6], HOSTED_TOOLS[6:])),
        _program(_turn(("reasoning", "message", "text"), "handoff"), _turn("text", "retry", "compaction")),
        _program(*[_turn(("reasoning", "message", "text"), api="chat", streamed=one) for one in (False, True)]),
        _program(_turn(("text", "approved"), "rejected"), _turn("approved", "text", streamed=True)),
        _program(*(_turn("text", ending=one) for one in _ENDINGS[1:5])),
        _program(_turn("text", ending="model_error"), _turn("text"), *(_turn(limit=one) for one in (3, 0))),
        _program(_turn("text"), _turn(before="undo"), _turn(session="b"), _turn(session="b", before="clear")),
        _program(_turn("text"), _turn(before="clear"), _turn(limit=1)),
    ],
    resumable=[_program(_turn("text", ("reasoning", "record")), _turn("handoff", "parts", says=REAL_TEXT))],
    portable=[
        _program(_turn(says=REAL_TEXT), _turn("text", "text", says=REAL_TEXT), _turn("text")),
        _program(*[_turn("text", "text")] * 3),
    ],
    random=10,
    requires="openai-agents>=0.13",
    describe=_described,
    rests_on=dict.fromkeys(
        ("agent-memory", "agent-result"), ("history", "isolation", "pop", "clear", "limit", "zero-limit")
    ),
)
