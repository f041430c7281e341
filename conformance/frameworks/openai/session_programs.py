"""Runs a program of `openai-session` on the SDK's `Runner`."""

import logging
import zlib
from typing import Any

from agents import AgentsException, RunConfig, Runner, RunState, SessionSettings

from statecert.frameworks.openai.items import user_input
from statecert.frameworks.openai.reference import ProtocolOnly
from statecert.frameworks.openai.reference import reference as reference
from statecert.frameworks.openai.scripted import ModelDown, ScriptedModel, agent_for
from statecert.frameworks.openai.session_calls import Sessions, get_items
from statecert.frameworks.playing import Run

WRITES = {"add_items", "pop_item", "clear_session"}

LONGEST_SHOWN_TEXT = 2000

# Or Python would print each failure that a program means to cause.
logging.getLogger("openai.agents").addHandler(logging.NullHandler())


async def play(run: Run, sessions: Sessions, program: Any) -> Any:
    """After a kill, the application asks the agent to go on with the turn that it was in."""
    outputs = run.memo.setdefault("outputs", [])
    first = len(outputs)
    names = [turn["session"] if sessions.has_session_ids else "a" for turn in program["turns"]]
    for place, turn in list(enumerate(program["turns"]))[first:]:
        session = ProtocolOnly(run.watched(await sessions.get(names[place])))
        await edit_history(session, turn["before"])
        model = ScriptedModel(turn, place + 1)
        given = "Go on." if run.is_resumed and place == first else user_input(turn["input"], turn["says"])
        outcome = await outcome_of(agent_for(run, model), given, session, turn)
        run.observe("agent-result", f"the result of run {place + 1}", shortened([outcome, run.effects]))
        for number, sent in enumerate(model.requests, 1):
            what = f"the model's input in request {number} of run {place + 1}"
            run.observe("agent-memory", what, shortened(sent), tests=number == 1 and names[place] in names[:place])
        outputs.append(outcome.get("output"))
    for name in dict.fromkeys(names):
        run.observe("agent-memory", f"the history of session {name}", shortened(await get_items(sessions, name)))
    return outputs


async def edit_history(session: Any, edit: str | None) -> None:
    """Does what the Sessions guide shows: `undo` takes back an answer and what led to it."""
    if edit == "undo":
        await session.pop_item()
        await session.pop_item()
    elif edit == "clear":
        await session.clear_session()


async def outcome_of(agent: Any, given: Any, session: Any, turn: Any) -> Any:
    """Runs the agent to its end, and answers each request for approval from a state that has been through JSON."""
    settings = None if turn["limit"] is None else SessionSettings(limit=turn["limit"])
    options: dict[str, Any] = {
        "session": session,
        "run_config": RunConfig(tracing_disabled=True, session_settings=settings),
        "max_turns": max(len(turn["responses"]), 1) if turn["ending"] == "out_of_turns" else 20,
    }
    try:
        while True:
            result = await finished_run(agent, given, turn["streamed"], options)
            if not result.interruptions:
                return {"output": result.final_output, "agent": result.last_agent.name}
            given = await RunState.from_string(agent, result.to_state().to_string())
            for request in given.get_interruptions():
                (given.approve if request.name == "approved" else given.reject)(request)
    except (AgentsException, ModelDown) as error:
        return {"error": type(error).__name__}


async def finished_run(agent: Any, given: Any, is_streamed: bool, options: dict[str, Any]) -> Any:
    if not is_streamed:
        return await Runner.run(agent, given, **options)
    result = Runner.run_streamed(agent, given, **options)
    async for _ in result.stream_events():
        pass
    return result


def shortened(value: Any) -> Any:
    """Returns the value with a summary in place of each long text."""
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shortened(item) for item in value]
    if isinstance(value, str) and len(value) > LONGEST_SHOWN_TEXT:
        return {"begins": value[:40], "length": len(value), "crc32": zlib.crc32(value.encode(errors="replace"))}
    return value
