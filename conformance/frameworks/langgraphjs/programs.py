"""The programs that run on LangGraph.js itself. The worker turns each into the source of a small graph."""

from typing import Any

from statecert import draw
from statecert.frameworks.langgraph import checkpoint_runtime, store_runtime
from statecert.frameworks.langgraph.checkpoint_draws import EMPTY
from statecert.frameworks.langgraph.texts import CHAT, REAL_TEXT, WITH_NUL
from statecert.frameworks.langgraphjs.checkpoint_draws import JSON, OBJECTS
from statecert.frameworks.langgraphjs.sharing import rules_from
from statecert.suite.programs import Programs

Json = dict[str, Any]

_RUNTIME = "@langchain/langgraph"
GRAPH_RULES = rules_from(
    checkpoint_runtime.RULES,
    {
        **dict.fromkeys(("graph-result", "graph-effects", "graph-history"), _RUNTIME),
        "graph-nul": "JsonPlusSerializer keeps it",
    },
) | {
    "graph-state": "getState must show the values, next nodes, interrupts and subgraphs that it shows on a plain "
    f"checkpointer, also after the thread is edited or deleted ({_RUNTIME}).",
    "graph-deltas": f"A graph with a DeltaChannel must behave as on a plain checkpointer ({_RUNTIME}).",
}
NODE_RULES = rules_from(store_runtime.RULES, {"node-reads": f"{_RUNTIME}, which sends their calls in one batch"})

_ONLY_IN_PYTHON = ("config-metadata", "copy-thread", "prune", "delete-for-runs")
_DOCUMENT = {"js": "document"}
_OBJECT = draw.choice(*([one] if one == {"js": "Uint8Array"} else one for one in OBJECTS))
"""Bare bytes take a way of their own through the serializer, which the direct calls test."""
_NODE: Json = {"does": "write", "parallel": False, "sends": 0, "depth": 0}
_ACTION: Json = {"thread": "t", "value": "x", "durability": "async", "back": 0}

_ANY_NODE = draw.records(
    does=draw.choice("write", "write", "ask", "ask", "ask twice", "fail", "nothing"),
    parallel=draw.choice(False, True),
    sends=draw.choice(*[0] * 12, 2, 2, 2, 12),
    depth=draw.choice(*[0] * 10, 1, 1, 1, 2, 5),
)
_ANY_ACTION = draw.records(
    # To proceed is to invoke, answer or continue, whichever the thread is waiting for.
    do=draw.choice("invoke", "answer", "continue", *["proceed"] * 10, "edit", "history", "history", "delete"),
    thread=draw.choice(*["t"] * 7, "u"),
    value=draw.one_of(*[JSON, REAL_TEXT, EMPTY, _OBJECT] * 12, draw.choice(_DOCUMENT, WITH_NUL)),
    durability=draw.choice("async", "sync", "exit"),
    back=draw.choice(*[0] * 8, 1, 2, 3, 4),
)


def _node(does: str, **options: Any) -> Json:
    return _NODE | {"does": does, **options}


def _do(do: str, **options: Any) -> Json:
    return {"do": do, **_ACTION, **options}


def _graph(nodes: list[Json], *actions: Json | str, channels: str = "lists") -> Json:
    return {
        "channels": channels,
        "nodes": nodes,
        "actions": [_do(one) if isinstance(one, str) else one for one in actions],
    }


def _in_words(head: str, given: Json, usual: Json) -> str:
    unusual = [f"{key}={given[key]!a}" for key in usual if given[key] != usual[key] and key != "does"]
    return f"{head}({', '.join(unusual)})" if unusual else head


def _describe_graph(program: Json) -> str:
    nodes = ", ".join(_in_words(node["does"], node, _NODE) for node in program["nodes"])
    actions = ", ".join(_in_words(action["do"], action, _ACTION) for action in program["actions"])
    return f"graph with {program['channels']} of [{nodes}]: {actions}"


GRAPHS = Programs(
    rules=GRAPH_RULES,
    program=draw.records(
        channels=draw.choice("lists", "lists", "deltas", "deltas and snapshots"),
        nodes=draw.lists(_ANY_NODE, most=3),
        actions=draw.one_of(*[draw.lists(_ANY_ACTION, least=5, most=9)] * 20, draw.lists(_ANY_ACTION, most=9)),
    ),
    directed=[
        _graph([_node("write"), _node("ask twice")], _do("invoke", value=CHAT), "answer", "answer", "invoke"),
        _graph([_node("write"), _node("ask", parallel=True)], _do("invoke", value={"js": "message"}), "answer"),
        _graph(
            [_node("ask", sends=12), _node("nothing", parallel=True, sends=2)],
            "invoke",
            _do("answer", value={"js": "Map"}),
        ),
        _graph([_node("ask", depth=5)], "invoke", _do("answer", value=CHAT)),
        _graph([_node("ask twice", sends=2, depth=1)], _do("invoke", durability="exit"), "answer", "answer"),
        _graph([_node("fail"), _node("write")], _do("invoke", value=_DOCUMENT, durability="sync"), "continue"),
        _graph([_node("write")], "invoke", _do("invoke", thread="u"), "delete", "invoke", _do("invoke", thread="u")),
        _graph([_node("write")], "invoke", "invoke", _do("edit", back=4, value="z"), "continue", "history"),
        _graph([_node("write", depth=1), _node("ask")], "invoke", "answer", _do("continue", back=2), "history"),
        _graph([_node("write"), _node("ask", parallel=True)], "invoke", "answer", "invoke", channels="deltas"),
        _graph([_node("write")], "invoke", _do("invoke", durability="exit"), "invoke", channels="deltas and snapshots"),
        _graph([_node("write")], *(_do(do, value=WITH_NUL) for do in ("invoke", "edit", "continue"))),
    ],
    portable=[
        _graph([_node("write"), _node("ask twice")], _do("invoke", value=CHAT), "answer", "answer", "invoke"),
        _graph(
            [_node("write"), _node("ask", parallel=True)], _do("invoke", value={"js": "message"}), "answer", "invoke"
        ),
        _graph([_node("ask", depth=1), _node("write", sends=2)], "invoke", "answer", "invoke"),
    ],
    random=8,
    requires=_RUNTIME,
    installer="npm install",
    describe=_describe_graph,
    rests_on={
        rule: [one for one in direct if one not in _ONLY_IN_PYTHON]
        for rule, direct in checkpoint_runtime.PROGRAMS.rests_on.items()
    },
)

_USERS = ("ann", "anna", "Ann")
_MEMORY = {
    "user": draw.choice(*_USERS),
    "key": draw.choice("profile", "0b2f7c1e-5d0a-4c3b-9e6f-7a8b9c0d1e2f"),
    "topic": draw.choice("food", CHAT),
}
_CONTENT = draw.one_of(*[JSON, REAL_TEXT] * 40, draw.choice(_DOCUMENT, WITH_NUL))
_TURN = draw.records(
    writes=draw.lists(draw.records(do=draw.choice("put", "put", "delete"), **_MEMORY, value=_CONTENT), most=6),
    reads=draw.lists(draw.records(do=draw.choice("get", "search", "filter"), **_MEMORY), most=9),
)


def _turn(*writes: tuple[str, str, Any]) -> Json:
    memory = {"key": "profile", "topic": CHAT}
    return {
        "writes": [{"do": do, "user": user, **memory, "value": value} for do, user, value in writes],
        "reads": [{"do": do, "user": user, **memory} for user in _USERS for do in ("get", "search", "filter")],
    }


def _describe_turns(program: Json) -> str:
    def in_words(request: Json) -> str:
        value = f" = {request['value']!a}" if request["do"] == "put" else ""
        return f"{request['do']} {request['user']}/{request['key'][:8]}{value}"

    return "; then ".join(", ".join(map(in_words, turn["writes"] + turn["reads"])) for turn in program["turns"])


NODES = Programs(
    rules=NODE_RULES,
    program=draw.records(turns=draw.lists(_TURN, least=1, most=4)),
    directed=[
        {
            "turns": [
                _turn(("put", "ann", CHAT), ("put", "anna", _DOCUMENT), ("put", "Ann", {"k": None})),
                _turn(("put", "ann", "x"), ("delete", "anna", "x")),
                _turn(("put", "anna", []), ("delete", "Ann", "x")),
            ]
        },
        {"turns": [_turn(("put", "ann", WITH_NUL))]},
    ],
    random=8,
    requires=_RUNTIME,
    installer="npm install",
    describe=_describe_turns,
    rests_on=store_runtime.PROGRAMS.rests_on,
)
