"""The programs that langgraph-checkpoint runs on LangGraph itself: a graph, and what an application does with it."""

from typing import Any

from statecert import draw
from statecert.frameworks.langgraph.checkpoint_draws import EMPTY, FLAVOUR, JSON, OBJECT
from statecert.frameworks.langgraph.texts import CHAT, DOCUMENT, REAL_TEXT, WITH_NUL, value_in_words
from statecert.suite.programs import Programs

Json = dict[str, Any]

RULES = {
    "graph-result": "A graph must return what it returns on a plain checkpointer, turn after turn and after an "
    "interrupt or an error (langgraph.pregel).",
    "graph-effects": "Each node must run as often as on a plain checkpointer, so that no step that has finished runs "
    "again (langgraph.pregel).",
    "graph-state": "get_state must show the values, next nodes, interrupts and subgraphs that it shows on a plain "
    "checkpointer, also after the thread is edited, pruned or copied (langgraph.pregel).",
    "graph-history": "A thread's history, and a run from an older checkpoint, must be as on a plain checkpointer, and "
    "a checkpoint must read the same later (time travel, in langgraph.pregel).",
    "graph-deltas": "A graph with a DeltaChannel must behave as on a plain checkpointer, also after the thread is "
    "pruned or copied (docstrings of prune and copy_thread).",
    "graph-nul": "Text in a graph's state may hold a NUL, as a tool's output can (the serializer of "
    "BaseCheckpointSaver keeps it).",
}

_NODE: Json = {"does": "write", "parallel": False, "sends": 0, "depth": 0, "remembers": False}
_ACTION: Json = {"thread": "t", "value": "x", "durability": "async", "back": 0, "inside": False, "rounds": 0}
_PROGRAM: Json = {"flavour": "sync", "channels": "lists", "serial": False}


def _mostly(usual: Any, times: int, *others: Any) -> Any:
    return draw.choice(*[usual] * times, *others)


_ASKING = ("ask", "ask", "ask twice", "task and ask", "ask and fail")
NODE = draw.records(
    does=draw.choice("write", "write", *_ASKING, "fail", "retry", "recover", "nothing", "overwrite"),
    parallel=draw.choice(False, True),
    sends=_mostly(0, 12, 2, 2, 2, 12),
    depth=_mostly(0, 12, 1, 1, 1, 1, 2, 2, 5),
    remembers=_mostly(False, 3, True),
)
_RUNNING = ("invoke", "answer", "continue", "answer one", "answer and edit", *["proceed"] * 12)
"""To proceed is to invoke, answer or continue, whichever the thread is waiting for."""
ACTION = draw.records(
    do=draw.choice(*_RUNNING, "edit", "edit", "history", "history", "clone", "prune", "copy", "delete"),
    thread=_mostly("t", 7, "u"),
    value=draw.one_of(*[JSON, REAL_TEXT, EMPTY, OBJECT] * 12, _mostly(DOCUMENT, 9, WITH_NUL)),
    durability=draw.choice("async", "sync", "exit"),
    back=_mostly(0, 7, 1, 2, 3, 4, 5),
    inside=_mostly(False, 3, True),
    rounds=_mostly(0, 150, *[3] * 12, *[12] * 4, 110),
)
PROGRAM = draw.records(
    flavour=FLAVOUR,
    channels=draw.choice("lists", "lists", "deltas", "deltas and snapshots", "transcript"),
    serial=_mostly(False, 5, True),
    nodes=draw.lists(NODE, most=3),
    actions=draw.one_of(*[draw.lists(ACTION, least=6, most=10)] * 20, draw.lists(ACTION, most=10)),
)


def _node(does: str, **options: Any) -> Json:
    return _NODE | {"does": does, **options}


def _do(do: str, **options: Any) -> Json:
    return {"do": do, **_ACTION, **options}


def _program(nodes: list[Json], *actions: Json | str, **options: Any) -> Json:
    return (
        _PROGRAM | options | {"nodes": nodes, "actions": [_do(one) if isinstance(one, str) else one for one in actions]}
    )


DIRECTED = [
    _program(
        [_node("write"), _node("ask twice")],
        _do("invoke", value=CHAT),
        "answer",
        _do("answer", value=False),
        "invoke",
        "answer and edit",
    ),
    _program([_node("ask", depth=5)], "invoke", _do("answer", value=CHAT), flavour="async"),
    _program(
        [_node("ask", sends=12), _node("nothing", parallel=True)], "invoke", "answer one", "answer", flavour="async"
    ),
    _program(
        [_node("ask twice", sends=2, depth=1)],
        _do("invoke", durability="exit"),
        "answer one",
        _do("answer", durability="exit"),
        "answer",
    ),
    _program(
        [_node("retry"), _node("ask and fail"), _node("recover")],
        _do("invoke", value={"python": "bytes"}, durability="sync"),
        "answer",
        "continue",
        "history",
    ),
    _program(
        [_node("task and ask"), _node("write", parallel=True)],
        _do("invoke", value=DOCUMENT),
        "edit",
        "continue",
        "answer",
        flavour="async",
    ),
    _program(
        [_node("ask", depth=2, remembers=True)],
        "invoke",
        "copy",
        _do("answer", thread="u"),
        "prune",
        "answer",
        "delete",
        _do("invoke", thread="u"),
    ),
    _program(
        [_node("write", depth=1, remembers=True), _node("ask", depth=1)],
        "invoke",
        _do("edit", inside=True, value=None),
        _do("continue", inside=True),
        "answer",
        "invoke",
        _do("continue", back=2),
        _do("history", inside=True),
        flavour="async",
    ),
    _program(
        [_node("write")],
        "invoke",
        _do("invoke", value="y"),
        _do("edit", back=4, value="z"),
        "continue",
        _do("clone", back=1),
        "continue",
        _do("history", back=2),
        channels="transcript",
    ),
    _program([], "invoke", _do("invoke", durability="exit"), "prune", "invoke", channels="deltas"),
    _program(
        [_node("write"), _node("ask", parallel=True, depth=1)],
        _do("invoke", durability="exit"),
        "prune",
        "answer",
        "copy",
        _do("invoke", thread="u"),
        channels="deltas",
    ),
    _program(
        [_node("write")],
        _do("invoke", rounds=3),
        _do("invoke", value="y"),
        _do("edit", back=4, value="z"),
        _do("continue", durability="exit"),
        _do("invoke", back=2),
        "history",
        channels="deltas and snapshots",
    ),
    _program(
        [_node("overwrite"), _node("write")],
        "invoke",
        "invoke",
        "prune",
        "invoke",
        channels="deltas and snapshots",
        flavour="async",
    ),
    _program([_node("write")], *(_do(do, value=WITH_NUL) for do in ("invoke", "edit", "continue"))),
    # Long threads come last, so that a fault that short ones show too is shrunk from one of those.
    _program([], _do("invoke", rounds=110), "invoke", _do("history", back=5)),
    _program(
        [], _do("invoke", rounds=110), _do("invoke", durability="exit", rounds=12), channels="deltas", flavour="async"
    ),
]
_INVOKE, _ANSWER, _CONTINUE = (_do(do, durability="sync") for do in ("invoke", "answer", "continue"))
RESUMABLE = [
    _program([_node("write"), _node("ask"), _node("write")], _INVOKE, _ANSWER, _INVOKE, serial=True),
    _program([_node("write", depth=2), _node("write")], _INVOKE, serial=True, flavour="async"),
    _program([_node("write"), _node("write")], _INVOKE, _INVOKE, flavour="async", channels="deltas and snapshots"),
]
PORTABLE = [
    _program([_node("write"), _node("ask twice")], _do("invoke", value=CHAT), "answer", "answer", "invoke"),
    _program([_node("ask", depth=2), _node("ask")], "invoke", _do("answer", value=CHAT), "answer", flavour="async"),
    _program([_node("ask", sends=2), _node("write", parallel=True)], "invoke", "answer", "invoke", "answer"),
    _program([_node("task and ask"), _node("fail")], _do("invoke", value=DOCUMENT), "answer", "continue"),
    _program([_node("write")], _do("invoke", rounds=12), "invoke", _do("continue", back=2), "history"),
]
"""These use only what langgraph 0.6 has."""


def _in_words(head: str, given: Json, usual: Json) -> str:
    unusual = [f"{key}={value_in_words(given[key])}" for key in usual if given[key] != usual[key] and key != "does"]
    return f"{head}({', '.join(unusual)})" if unusual else head


def describe(program: Json) -> str:
    nodes = ", ".join(_in_words(node["does"], node, _NODE) for node in program["nodes"])
    actions = ", ".join(_in_words(action["do"], action, _ACTION) for action in program["actions"])
    return f"{_in_words('graph', program, _PROGRAM)} of [{nodes}]: {actions}"


_READING = ("put", "latest", "get", "isolation", "channel-values", "channel-versions", "nested-namespaces")
_RESUMING = (*_READING, "special-writes", "pending-writes", "early-writes")
_EDITING = ("fork", "parent", "metadata", "delete-thread", "copy-thread", "prune")
_LISTING = ("list", "list-contents", "list-filter", "list-before", "list-limit")

PROGRAMS = Programs(
    rules=RULES,
    program=PROGRAM,
    directed=DIRECTED,
    resumable=RESUMABLE,
    portable=PORTABLE,
    random=6,
    requires="langgraph>=1",
    describe=describe,
    rests_on={
        "graph-result": (*_RESUMING, *_EDITING),
        "graph-effects": _RESUMING,
        "graph-state": (*_RESUMING, *_EDITING),
        "graph-history": (*_LISTING, *_RESUMING, *_EDITING),
        "graph-deltas": ("delta-history", *_RESUMING, *_EDITING),
    },
)
