"""Programs that one release of ADK stops between two requests, and another goes on with.

They use only what google-adk 1.16 has, and observe only what every release since then shows alike.
"""

import logging
import warnings
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.long_running_tool import LongRunningFunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from statecert.frameworks.adk.session_calls import Subject, address, flush, noted
from statecert.frameworks.playing import REQUEST, Run

WRITES = {REQUEST}

CONFIRMATION = "adk_request_confirmation"


class ListedModel(BaseLlm):  # type: ignore[misc]
    answer: Callable[[Any], list[types.Part]]

    async def generate_content_async(self, llm_request: Any, stream: bool = False) -> AsyncGenerator[LlmResponse, None]:
        yield LlmResponse(content=types.Content(role="model", parts=self.answer(llm_request)))


async def reference(subject: Subject) -> Subject:
    """Our own reference service needs a later release."""
    return replace(subject, service=InMemorySessionService(), held={})


async def play(run: Run, subject: Subject, started: dict[str, Any]) -> Any:
    """In each turn the model makes the first call of each round. The user answers whatever pauses the run."""
    logging.getLogger("google_adk").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message=r".*\[EXPERIMENTAL\]")
    program, memo, service = started["portable"], run.memo, subject.service
    where = noted(subject, address(subject, "app1", "u1", "s1"))
    if not run.is_resumed:
        await service.create_session(**where, state=program["initial"])
        memo.update(turn=0, rounds=0, waiting=None)
    while memo["turn"] < len(program["turns"]):
        run.before_call(REQUEST)
        turn, sent = program["turns"][memo["turn"]], list[Any]()
        when = f"the answer in turn {memo['turn'] + 1}" if memo["waiting"] else f"turn {memo['turn'] + 1}"
        run.observe("run-events", f"the start of {when}", None, tests=False)
        runner = Runner(app_name=where["app_name"], agent=agent_for(run, turn, sent), session_service=service)
        message, memo["waiting"] = message_for(turn, memo["waiting"]), None
        async for event in runner.run_async(user_id="u1", session_id="s1", new_message=message):
            for call in event.get_function_calls():
                if call.id in (event.long_running_tool_ids or ()):
                    memo["waiting"] = {"id": call.id, "name": call.name}
        if not memo["waiting"]:
            memo.update(turn=memo["turn"] + 1, rounds=0)
        run.observe("side-effects", f"how often each tool had run after {when}", run.effects)
        run.observe("model-input", f"what the model was sent for {when}", sent)
        session = await service.get_session(**where)
        await flush(service, session)
        run.observe("run-history", f"the state after {when}", session.state)
        memo["seen"] = [gist_of(event.content for event in session.events), session.state]
    return memo["seen"]


def message_for(turn: dict[str, Any], waiting: dict[str, str] | None) -> types.Content:
    if waiting is None:
        return types.Content(role="user", parts=[types.Part(text=turn["text"])])
    response = {"confirmed": turn["approves"]} if waiting["name"] == CONFIRMATION else {"result": "done"}
    answer = types.FunctionResponse(**waiting, response=response)
    return types.Content(role="user", parts=[types.Part(function_response=answer)])


def agent_for(run: Run, turn: dict[str, Any], sent: list[Any]) -> LlmAgent:
    async def remember(entry: list[Any], tool_context: ToolContext) -> Any:
        run.effect("remember")
        tool_context.state[entry[0]] = entry[1]
        return {"remembered": entry[1]}

    async def recall(entry: list[Any], tool_context: ToolContext) -> Any:
        return {"recalled": tool_context.state.get(entry[0], "nothing")}

    async def pay(entry: list[Any]) -> Any:
        run.effect("pay")
        return {"paid": entry[1]}

    async def order(entry: list[Any]) -> None:
        run.effect("order")

    tools = [FunctionTool(remember), FunctionTool(recall)]
    tools += [FunctionTool(pay, require_confirmation=True), LongRunningFunctionTool(order)]
    calls = [first for first, *_ in turn["rounds"] if any(tool.name == first["tool"] for tool in tools)]

    def answer(request: Any) -> list[types.Part]:
        sent.append(gist_of(request.contents))
        if run.memo["waiting"] or run.memo["rounds"] >= len(calls):
            return [types.Part(text=f"Done: {turn['text']}")]
        call = calls[run.memo["rounds"]]
        run.memo["rounds"] += 1
        return [types.Part.from_function_call(name=call["tool"], args={"entry": [call["key"], call["value"]]})]

    return LlmAgent(name="lead", model=ListedModel(model="listed", answer=answer), tools=tools, output_key="answer")


def gist_of(contents: Any) -> list[Any]:
    """Returns the texts, the calls of tools and their results, without ids and without what ADK words itself."""
    gist: list[Any] = []
    for part in (part for content in contents if content for part in content.parts or ()):
        call, result = part.function_call, part.function_response
        if part.text:
            gist.append(part.text)
        elif call and call.name != CONFIRMATION:
            gist.append({call.name: call.args})
        elif result and result.name != CONFIRMATION and "error" not in (result.response or ()):
            gist.append({result.name: result.response})
    return gist
