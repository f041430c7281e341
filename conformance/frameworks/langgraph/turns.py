"""A long chat on LangGraph's runtime, for `measure`. Its state has a fixed size, so any growth is the store's."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableLambda
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import PutOp, SearchOp

Turn = Callable[[str, bool], Awaitable[None]]

_CONFIG: Any = {"configurable": {"thread_id": "chat", "checkpoint_ns": ""}}
_KEPT_MESSAGES = 10


class _Chat(TypedDict):
    messages: Annotated[list[str], lambda old, new: [*old, *new][-_KEPT_MESSAGES:]]


def sqlite_saver(folder: Path) -> Any:
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver.from_conn_string(str(folder / "checkpoints.db"))


def sqlite_store(folder: Path) -> Any:
    from langgraph.store.sqlite import SqliteStore

    return SqliteStore.from_conn_string(str(folder / "store.db"))


async def chat_with_checkpoints(saver: Any) -> Turn:
    """Returns a turn of a graph that answers a message, and keeps the last ten in one thread."""

    def answer(state: _Chat) -> _Chat:
        return {"messages": [state["messages"][-1][::-1]]}

    return await _turn_of(answer, lambda: saver.aget_tuple(_CONFIG), checkpointer=saver)


async def chat_with_memories(store: Any) -> Turn:
    """Returns a turn of a graph that looks up ten memories, adds one and rewrites a profile."""

    def operations(message: str) -> list[Any]:
        memory = PutOp(("memories",), message[:16], {"text": message})
        return [SearchOp(("memories",), limit=_KEPT_MESSAGES), memory, PutOp(("profiles",), "user", {"last": message})]

    def answer(state: _Chat) -> None:
        get_store().batch(operations(state["messages"][-1]))

    async def answer_async(state: _Chat) -> None:
        await get_store().abatch(operations(state["messages"][-1]))

    return await _turn_of(RunnableLambda(answer, answer_async), lambda: store.aget(("profiles",), "user"), store=store)


async def _turn_of(node: Any, async_read: Callable[[], Awaitable[Any]], **stores: Any) -> Turn:
    graph = StateGraph(_Chat).add_node("answer", node).add_edge(START, "answer").compile(**stores)
    try:
        await async_read()
    except NotImplementedError:
        return lambda message, is_timed: asyncio.to_thread(graph.invoke, {"messages": [message]}, _CONFIG)
    return lambda message, is_timed: graph.ainvoke({"messages": [message]}, _CONFIG)
