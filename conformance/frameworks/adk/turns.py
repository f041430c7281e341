"""A long chat on ADK's `Runner`, for `measure`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.artifacts import FileArtifactService
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types

Turn = Callable[[str, bool], Awaitable[None]]

_APP, _USER, _NOTES = "app", "user", "user:notes.txt"


class _Echo(BaseLlm):  # type: ignore[misc]
    async def generate_content_async(self, llm_request: Any, stream: bool = False) -> AsyncIterator[Any]:
        yield LlmResponse(content=types.ModelContent(llm_request.contents[-1].parts[0].text[::-1]))


def sqlite_sessions(folder: Path) -> Any:
    return SqliteSessionService(str(folder / "sessions.db"))


def file_artifacts(folder: Path) -> Any:
    return FileArtifactService(folder)


async def chat_in_a_session(service: Any) -> Turn:
    """Returns a turn of an agent that keeps its answer in the state. Only a turn that is timed loads every event."""
    agent = LlmAgent(name="agent", model=_Echo(model="echo"), output_key="answer")
    runner = Runner(app_name=_APP, agent=agent, session_service=service)
    session = await service.create_session(app_name=_APP, user_id=_USER)
    recent = RunConfig(get_session_config=GetSessionConfig(num_recent_events=2))
    return lambda message, is_timed: _run(runner, session.id, message, None if is_timed else recent)


async def chat_with_a_file(service: Any) -> Turn:
    """Returns a turn of an agent that loads a user's file, and saves the message as its next version."""

    async def revise(callback_context: Any) -> None:
        await callback_context.load_artifact(_NOTES)
        await callback_context.save_artifact(_NOTES, callback_context.user_content.parts[0])

    agent = LlmAgent(name="agent", model=_Echo(model="echo"), after_agent_callback=revise)
    sessions = InMemorySessionService()
    runner = Runner(app_name=_APP, agent=agent, session_service=sessions, artifact_service=service)

    async def turn(message: str, is_timed: bool) -> None:
        await _run(runner, (await sessions.create_session(app_name=_APP, user_id=_USER)).id, message, None)

    return turn


async def _run(runner: Any, session_id: str, message: str, config: Any) -> None:
    content = types.UserContent(message)
    async for _ in runner.run_async(user_id=_USER, session_id=session_id, new_message=content, run_config=config):
        pass
