"""A long chat on the SDK's `Runner`, for `measure`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from agents import Agent, Model, ModelResponse, RunConfig, Runner, SessionSettings, SQLiteSession, Usage
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from statecert.frameworks.openai.reference import ProtocolOnly


class _Echo(Model):  # type: ignore[misc]
    async def get_response(self, system_instructions: Any, input: Any, *args: Any, **options: Any) -> Any:
        text = ResponseOutputText(type="output_text", text=input[-1]["content"][::-1], annotations=[])
        message = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])
        return ModelResponse(output=[message], usage=Usage(), response_id=None)

    def stream_response(self, *args: Any, **options: Any) -> Any:
        raise NotImplementedError


def sqlite_session(folder: Path, session_id: str) -> Any:
    return SQLiteSession(session_id, folder / "sessions.db")


async def chat(session: Any) -> Callable[[str, bool], Awaitable[None]]:
    """Returns a turn of an agent that answers a message. Only a turn that is timed loads the whole history."""
    agent = Agent(name="agent", model=_Echo())

    async def turn(message: str, is_timed: bool) -> None:
        config = RunConfig(tracing_disabled=True, session_settings=None if is_timed else SessionSettings(limit=2))
        await Runner.run(agent, message, session=ProtocolOnly(session), run_config=config)

    return turn
