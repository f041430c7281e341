"""Runs that write at the same moment: each on a thread and a loop of its own as `Runner.run` has it, or on one loop.

ADK's own database service is bound to one loop, so no service is accused for that. One that waits on the loop is never
called from another, and one that raises on another thread has its runs again on the loop.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from google.adk.agents.base_agent import BaseAgent
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event
from google.adk.runners import Runner
from google.genai import types

from statecert.frameworks.adk.session_calls import flush

Kept = Callable[[dict[str, str]], Awaitable[dict[str, bool]]]
"""Tells for each kind of data whether the service has all of these writes."""

RIVALS_SESSIONS = ("r1", "r1", "r2")
"""Of the user u1."""


class Rival(BaseAgent):  # type: ignore[misc]
    write: Callable[[Context, str], Awaitable[None]]
    has_arrived: Any
    may_go: Any

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        self.has_arrived.set_result(None)
        await asyncio.wrap_future(self.may_go)
        for name in writes_of(self.name):
            context = Context(ctx)
            await self.write(context, name)
            yield Event(invocation_id=ctx.invocation_id, author=self.name, branch=name, actions=context.actions)
        await flush(ctx.session_service, ctx.session)


def writes_of(rival: str) -> list[str]:
    """Returns the names of a rival's writes. It makes several, since threads do not start at quite the same time."""
    return [f"{rival}_{number}" for number in range(4)]


async def waits_on_the_loop(work: Awaitable[Any]) -> bool:
    turns: list[bool] = []
    asyncio.get_running_loop().call_soon(turns.append, True)
    await work
    return bool(turns)


async def keep_awake() -> None:
    """An `asyncio.Lock` that another thread releases does not wake this loop, and the run would hang."""
    while True:
        await asyncio.sleep(0.01)


async def on_a_thread(runner: Runner, request: dict[str, Any]) -> None:
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            list(runner.run(**request))
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    await asyncio.wrap_future(outcome)


async def on_this_loop(runner: Runner, request: dict[str, Any]) -> None:
    async for _ in runner.run_async(**request):
        pass


async def race(services: dict[str, Any], write: Any, attempt: int, uses_threads: bool) -> dict[str, str]:
    """Returns the session of each write by a rival that did not raise, by its name. `services` are for `Runner`."""
    may_go: Future[None] = Future()
    runs, awake = {}, []

    async def write_awake(context: Context, name: str) -> None:
        if uses_threads:
            awake.append(asyncio.create_task(keep_awake()))
        await write(context, name)

    for number, session in enumerate(RIVALS_SESSIONS):
        rival = Rival(name=f"rival{attempt}{number}", write=write_awake, has_arrived=Future(), may_go=may_go)
        message = types.Content(role="user", parts=[types.Part(text="Go")])
        request = {"user_id": "u1", "session_id": session, "new_message": message}
        start = on_a_thread if uses_threads else on_this_loop
        runs[rival.name, session] = running = asyncio.ensure_future(start(Runner(agent=rival, **services), request))
        await asyncio.wait([running, asyncio.wrap_future(rival.has_arrived)], return_when=asyncio.FIRST_COMPLETED)
    may_go.set_result(None)
    errors = dict(zip(runs, await asyncio.gather(*runs.values(), return_exceptions=True), strict=True))
    for error in errors.values():
        # A ValueError is the refusal of a stale session.
        if error and not isinstance(error, ValueError) and not uses_threads:
            raise error
    return {name: session for (rival, session), error in errors.items() if not error for name in writes_of(rival)}


async def kept_writes(services: dict[str, Any], write: Any, kept: Kept, uses_threads: bool) -> dict[str, bool]:
    """Returns what `kept` says after a race, or after a second race if the first lost something.

    One loss is not enough, since a rare switch of threads can cause one in ADK's own services in memory.
    """
    for attempt in (1, 2):
        finished = await race(services, write, attempt, uses_threads)
        if uses_threads and set(finished.values()) != set(RIVALS_SESSIONS):
            finished = await race(services, write, attempt + 2, uses_threads=False)
        found = await kept(finished)
        if all(found.values()):
            break
    return found
