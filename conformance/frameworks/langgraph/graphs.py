"""The state graph that a program describes. Each node leaves its mark in every kind of channel."""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage
from langgraph import channels, types
from langgraph.func import task
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.runtime import get_runtime
from langgraph.types import Command, RetryPolicy, Send, interrupt

Node = dict[str, Any]

FAILING = ("fail", "ask and fail")
SNAPSHOT_FREQUENCIES = {"deltas": 1000, "deltas and snapshots": 3}


class Declined(Exception):
    """What a node raises when the program tells it to fail."""


def latest(old: Any, new: Any) -> Any:
    """Unlike a plain channel, it lets parallel nodes write."""
    return new


def extended(events: list[Any], writes: Sequence[list[Any]]) -> list[Any]:
    return [*events, *(event for write in writes for event in write)]


def schemas(kind: str) -> dict[str, Any]:
    """Returns the state of a graph, and the parts of it that a subgraph takes and gives."""
    messages: Any = add_messages
    events: Any = operator.add
    if kind == "transcript":
        from langgraph.channels.transcript import TranscriptChannel

        messages = TranscriptChannel
    elif kind in SNAPSHOT_FREQUENCIES:
        events = channels.DeltaChannel(extended, snapshot_frequency=SNAPSHOT_FREQUENCIES[kind])
    value = {"value": Annotated[Any, latest]}
    taken = {**value, "worker": str}
    given = {**value, "messages": Annotated[list, messages], "events": Annotated[list, events]}
    if kind in SNAPSHOT_FREQUENCIES:
        given["plain_events"] = Annotated[list, operator.add]
    fields = {"state_schema": {**taken, **given, "rounds": int}, "input_schema": taken, "output_schema": given}
    declare: Any = TypedDict
    return {name: declare(name, some) for name, some in fields.items()}


def logged(events: Any) -> dict[str, Any]:
    """Returns an update of the events. Where they are a delta channel, a plain list beside it gets them too."""
    return {"events": events, "plain_events": events}


def happens(name: str) -> int:
    """Counts a side effect, such as a charge, and returns how often it has now happened."""
    effect: Callable[[str], int] = get_runtime().context
    return effect(name)


def errand(name: str, value: Any) -> Any:
    happens(f"{name}'s errand")
    return value


async def async_errand(name: str, value: Any) -> Any:
    return errand(name, value)


@dataclass(frozen=True)
class Step:
    """What a node does."""

    name: str
    does: str

    def run(self, state: Any) -> Any:
        name, value = self.name + state.get("worker", ""), state.get("value")
        return self.finish(name, task(errand)(name, value).result() if self.does == "task and ask" else value, state)

    async def arun(self, state: Any) -> Any:
        name, value = self.name + state.get("worker", ""), state.get("value")
        return self.finish(name, await task(async_errand)(name, value) if self.does == "task and ask" else value, state)

    def finish(self, name: str, value: Any, state: Any) -> Any:
        questions = {"ask": 1, "ask and fail": 1, "task and ask": 1, "ask twice": 2}.get(self.does, 0)
        answers = [interrupt({"from": name, "number": number, "about": value}) for number in range(questions)]
        if happens(name) == 1 and self.does in (*FAILING, "retry", "recover"):
            raise Declined(name)
        if self.does == "nothing":
            return None
        events = [[name, value, *answers]]
        call = {"name": "charge", "args": {"cents": 1250}, "id": f"call_{name}"}
        text = value if isinstance(value, str) else ""
        # In a subgraph the id comes again in each turn, so that the message is edited.
        message = AIMessage(text, id=f"{name}-{len(state.get('messages', ()))}", tool_calls=[call])
        return logged(types.Overwrite(events) if self.does == "overwrite" else events) | {"messages": [message]}


def intake(state: Any) -> Any:
    """The first node of each graph. It runs once more for each of the input's rounds."""
    happens("intake")
    return logged(["intake"]) | {"rounds": state.get("rounds", 0) - 1}


async def async_intake(state: Any) -> Any:
    return intake(state)


def recovered(state: Any) -> Any:
    return logged(["recovered"])


@dataclass(frozen=True)
class Dispatch:
    """A node that starts the next ones with a Command: some by name, and some several times with a Send."""

    sends: dict[str, int]

    def __call__(self, state: Any) -> Any:
        plain = [name for name, count in self.sends.items() if not count]
        sent = [
            Send(name, {"worker": f" #{number}", "value": state.get("value")})
            for name, count in self.sends.items()
            for number in range(count)
        ]
        return Command(update=logged(["dispatched"]), goto=[*plain, *sent])


def stages_of(nodes: list[Node], path: str) -> list[dict[str, Node]]:
    """Names the nodes, and groups those that run in parallel.

    The runtime leaves open how far a failing node's siblings get, and which of two overwrites counts. So such a node
    runs alone, or beside one that has finished by the time it is answered and fails.
    """
    stages: list[dict[str, Node]] = []
    is_open = False
    for number, node in enumerate(nodes, 1):
        name, is_alone = f"research_agent_{path}{number}", node["does"] in (*FAILING, "recover", "overwrite")
        if is_alone or not (is_open and node["parallel"]):
            stages.append({})
        # Parallel calls of a subgraph that remembers would share one namespace. Many deep ones cost too much.
        sends = 0 if is_alone or node["remembers"] else min(node["sends"], 2 if node["depth"] else node["sends"])
        stages[-1][name], is_open = node | {"sends": sends}, not is_alone
        if node["does"] == "ask and fail":
            stages[-1][f"{name}_sibling"] = node | {"does": "write", "depth": 0, "sends": 0}
    return stages


def builder_of(nodes: list[Node], schema: dict[str, Any], is_async: bool, path: str = "") -> Any:
    builder = StateGraph(**schema) if path else StateGraph(schema["state_schema"])
    builder.add_node("intake", async_intake if is_async else intake).add_edge(START, "intake")
    previous: list[str] = []
    first = [END]
    for stage in stages_of(nodes, path):
        for name, node in stage.items():
            add_node(builder, name, node, schema, is_async)
        entries = list(stage)
        if any(node["sends"] for node in stage.values()):
            entries = [f"before_{entries[0]}"]
            builder.add_node(entries[0], Dispatch({name: node["sends"] for name, node in stage.items()}))
        for entry in entries if previous else ():
            builder.add_edge(previous if previous[1:] else previous[0], entry)
        first, previous = first if previous else entries, list(stage)
    return builder.add_conditional_edges("intake", lambda state: "intake" if state.get("rounds", -1) >= 0 else first)


def add_node(builder: Any, name: str, node: Node, schema: dict[str, Any], is_async: bool) -> None:
    if node["depth"]:
        inner = node | {"depth": node["depth"] - 1, "sends": 0}
        subgraph = builder_of([inner], schema, is_async, name.removeprefix("research_agent_"))
        builder.add_node(name, subgraph.compile(checkpointer=(node["remembers"] and not inner["depth"]) or None))
        return
    step, options = Step(name, node["does"]), dict[str, Any]()
    if node["does"] == "retry":
        options["retry_policy"] = RetryPolicy(initial_interval=0, jitter=False, retry_on=Declined)
    if node["does"] == "recover" and "error_handler" in inspect.signature(builder.add_node).parameters:
        options["error_handler"] = recovered
    builder.add_node(name, step.arun if is_async else step.run, **options)
