"""Makes a store from any kind of factory. A script that calls the suite's own functions has a copy of this."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any


def called_with(function: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Calls the function with those of the keyword arguments that it asks for."""
    parameters = inspect.signature(function).parameters.values()
    return function(*args, **{one.name: offered[one.name] for one in parameters if one.name in offered})


async def settled(job: Callable[[], Any]) -> Any:
    """Returns the result of a sync or async function, even of one that refuses to run inside an event loop."""
    try:
        result = job()
    except RuntimeError:
        result = await asyncio.to_thread(job)
    return await result if inspect.isawaitable(result) else result


async def entered(made: Any, stack: contextlib.AsyncExitStack) -> Any:
    inside = None
    if isinstance(made, contextlib.AbstractAsyncContextManager):
        inside = await stack.enter_async_context(made)
    elif isinstance(made, contextlib.AbstractContextManager):
        inside = await settled(lambda: stack.enter_context(made))
    elif closer := getattr(made, "aclose", None) or getattr(made, "close", None):
        stack.push_async_callback(settled, closer)
    return made if inside is None else inside


@contextlib.asynccontextmanager
async def connected(
    factory: Any, connect: Any, folder: Path, prefix: str, watched: Any = None, proxy: Any = None
) -> AsyncIterator[Any]:
    """Gives what the suite's functions take as their first argument."""
    for name in ("store", "notes"):
        (folder / name).mkdir(exist_ok=True)
    async with contextlib.AsyncExitStack() as stack:

        async def make(session_id: str = prefix) -> Any:
            offered: dict[str, Any] = {"folder": Path(folder, "store"), "session_id": session_id}
            if proxy or not inspect.isclass(factory):
                offered["proxy"] = proxy or (lambda *address: address if address[1:] else address[0])
            made = await settled(lambda: called_with(factory, **offered))
            store = await entered(made, stack)
            return watched(store, session_id) if watched else store

        has_session_ids = "session_id" in inspect.signature(factory).parameters
        yield await called_with(connect, make, prefix, folder=folder / "notes", has_session_ids=has_session_ids)
