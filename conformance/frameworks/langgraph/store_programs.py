"""Runs a program's steps as parallel nodes that use a store, and observes what the nodes read."""

import operator
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, TypedDict

from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from statecert.frameworks.langgraph.calling import Subject, call_only
from statecert.frameworks.langgraph.reference import PlainStore
from statecert.frameworks.langgraph.runs import abridged, flavour_for, spelled_out, untraced, whole_flavours
from statecert.frameworks.langgraph.store_calls import labels_of, lacking, noted
from statecert.frameworks.playing import Run

WRITES = {"put", "aput", "delete", "adelete"}

Request = tuple[str, tuple[Any, ...], dict[str, Any]]
"""A method of the store, and its arguments."""


class Requests(TypedDict):
    requests: list[Request]
    replies: Annotated[list[Any], operator.add]


def use_store(request: Any) -> Any:
    name, args, options = request
    return {"replies": [getattr(get_store(), name)(*args, **options)]}


async def use_store_async(request: Any) -> Any:
    name, args, options = request
    return {"replies": [await getattr(get_store(), f"a{name}")(*args, **options)]}


@cache
def fan_out(is_async: bool) -> Any:
    """Returns a graph that makes each request in a node of its own, all at once."""
    builder: Any = StateGraph(Requests)
    builder.add_node("use", use_store_async if is_async else use_store)
    return builder.add_conditional_edges(START, lambda state: [Send("use", one) for one in state["requests"]]).compile()


async def reference(subject: Subject) -> Subject:
    if not subject.abilities:
        subject.abilities |= await untraced(lambda: whole_flavours(subject, lacking))
    return replace(subject, store=PlainStore(), answered=set())


async def play(run: Run, subject: Subject, program: dict[str, Any]) -> Any:
    return await untraced(lambda: take_turns(run, subject, program))


def take_turns(run: Run, subject: Subject, program: dict[str, Any]) -> Any:
    """In each turn the nodes write, then others read. After a restart, what had been written is read first."""
    flavour = flavour_for(subject, program["flavour"])
    graph = replace(subject, store=fan_out(flavour == "async").copy({"store": run.watched(subject.store)}))

    def read(requests: list[Request]) -> list[Any]:
        replies = call_only(graph, flavour, "invoke", {"requests": requests})["replies"]
        return [as_seen(subject, reply) for reply in replies]

    everything: list[Request] = [("search", ((subject.prefix,),), {"limit": 100})]
    if run.is_resumed:
        run.observe("node-reads", "the memories after the restart", read(everything))
    for number, turn in list(enumerate(program["turns"], 1))[run.memo.get("done", 0) :]:
        # Which of two parallel writes to one item counts is open, so only the last is made.
        writes = {(one["user"], one["key"]): writing(subject, **one) for one in turn["writes"]}
        read(list(writes.values()))
        seen = read([*(reading(subject, **one) for one in turn["reads"]), *everything])
        run.observe("node-reads", f"what the nodes read in turn {number}", seen, tests=bool(writes and seen[-1]))
        run.memo["done"] = number
    return read(everything)


def writing(subject: Subject, do: str, user: str, key: str, topic: str, value: Any) -> Request:
    item = noted(subject, (subject.prefix, user, "memories"), key)
    if do == "forget":
        return "delete", item, {}
    memory = {"topic": topic, "content": spelled_out(value), "source": {"turns": [1, 2], "confidence": 0.9}}
    return "put", (*item, memory), {}


def reading(subject: Subject, do: str, user: str, key: str, topic: str) -> Request:
    if do == "get":
        return "get", ((subject.prefix, user, "memories"), key), {}
    return "search", ((subject.prefix, user),), {"filter": {"topic": topic}} if do == "filter" else {}


def as_seen(subject: Subject, reply: Any) -> Any:
    """Returns an item as JSON, or a search's items in a fixed order."""
    if isinstance(reply, list):
        return sorted((as_seen(subject, item) for item in reply), key=lambda item: item[:2])
    if reply is None:
        return None
    return [labels_of(subject, reply.namespace), reply.key, {key: abridged(one) for key, one in reply.value.items()}]
