"""The programs that langgraph-store runs on LangGraph itself: turns in which parallel nodes keep users' memories."""

from typing import Any

from statecert import draw
from statecert.frameworks.langgraph.texts import CHAT, DOCUMENT, REAL_TEXT, WITH_NUL, value_in_words
from statecert.suite.programs import Programs

Json = dict[str, Any]

RULES = {
    "node-reads": "Nodes that run side by side must read what they read from a plain store (langgraph.pregel, which "
    "gives them all one store).",
}

_USERS, _KEYS = ("ann", "anna", "Ann"), ("profile", "0b2f7c1e-5d0a-4c3b-9e6f-7a8b9c0d1e2f")
_ITEM = {"user": draw.choice(*_USERS), "key": draw.choice(*_KEYS), "topic": draw.choice("food", CHAT)}
_VALUE = draw.one_of(*[draw.values(), REAL_TEXT] * 40, draw.choice(DOCUMENT, WITH_NUL))
TURN = draw.records(
    writes=draw.lists(draw.records(do=draw.choice("remember", "remember", "forget"), **_ITEM, value=_VALUE), most=6),
    reads=draw.lists(draw.records(do=draw.choice("get", "search", "filter"), **_ITEM), most=9),
)


def _write(user: str, value: Any, do: str = "remember", topic: str = "food") -> Json:
    return {"do": do, "user": user, "key": _KEYS[0], "topic": topic, "value": value}


def _program(flavour: str, *turns: list[Json]) -> Json:
    reads = [
        {"do": do, "user": user, "key": _KEYS[0], "topic": CHAT}
        for user in _USERS
        for do in ("get", "search", "filter")
    ]
    return {"flavour": flavour, "turns": [{"writes": writes, "reads": reads} for writes in turns]}


_TURNS = (
    [_write("ann", CHAT, topic=CHAT), _write("anna", DOCUMENT), _write("Ann", {"k": None})],
    [_write("ann", "x"), _write("anna", "x", "forget")],
    [_write("anna", [], topic=CHAT), _write("Ann", "x", "forget")],
)


def describe(program: Json) -> str:
    def in_words(request: Json) -> str:
        value = f" = {value_in_words(request['value'])}" if request["do"] == "remember" else ""
        return f"{request['do']} {request['user']}/{request['key'][:8]}{value}"

    turns = (", ".join(map(in_words, turn["writes"] + turn["reads"])) for turn in program["turns"])
    return f"{program['flavour']} nodes: {'; then '.join(turns)}"


PROGRAMS = Programs(
    rules=RULES,
    program=draw.records(flavour=draw.choice("sync", "async"), turns=draw.lists(TURN, least=1, most=4)),
    directed=[_program("sync", *_TURNS), _program("async", *_TURNS), _program("sync", [_write("ann", WITH_NUL)])],
    resumable=[_program("sync", *([write] for turn in _TURNS[:2] for write in turn[-2:]))],
    random=8,
    requires="langgraph>=1",
    describe=describe,
    rests_on={"node-reads": ("last-put", "isolation", "delete", "batch", "search-prefix", "search-equal")},
)
