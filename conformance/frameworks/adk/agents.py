"""The agents that a program runs: a scripted model, its tools, and the ways in which ADK composes them."""

import json
from collections.abc import AsyncGenerator, Callable
from typing import Any

from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.agents.context import Context
from google.adk.auth.auth_tool import AuthConfig
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.adk.events.request_input import RequestInput
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.load_artifacts_tool import LoadArtifactsTool
from google.adk.tools.long_running_tool import LongRunningFunctionTool
from google.adk.workflow import START, JoinNode, Workflow
from google.genai import types

from statecert.frameworks.playing import Run

END_OF_INSTRUCTION = " [end]"
"""What ADK adds after it includes a listing of artifacts, whose order is free."""
SIGNATURE = b"\x00\xff\xfb\xef" * 300


class ToolCrash(Exception):
    pass


class ScriptedModel(BaseLlm):  # type: ignore[misc]
    answer: Callable[[LlmRequest], list[types.Part]]

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        parts = self.answer(llm_request)
        if stream and parts[-1].text:
            yield LlmResponse(content=types.ModelContent(parts[-1].text[:2]), partial=True)
        # Compaction by tokens reads this count from the stored events.
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=1000 * len(llm_request.contents))
        content = types.Content(role="model", parts=parts)
        yield LlmResponse(content=content, usage_metadata=usage, finish_reason=types.FinishReason.STOP)


def file_part(filename: str, value: Any) -> types.Part:
    """Returns content of the type that the name suggests, since a service may go by the name."""
    text = value if isinstance(value, str) and value else json.dumps(value)
    if filename.endswith(".txt"):
        return types.Part(text=text)
    if filename.endswith(".pdf"):
        return types.Part.from_bytes(data=bytes(range(256)) * 400 + text.encode(), mime_type="application/pdf")
    return types.Part.from_bytes(data=b"\x89PNG\r\n\x1a\n\x00" + text.encode(), mime_type="image/png")


def file_content(part: types.Part | None) -> str | None:
    """Returns the bytes, with a character for each. Text may load as its bytes."""
    if part is None:
        return None
    return (part.inline_data.data or b"" if part.inline_data else (part.text or "").encode()).decode("latin-1")


def tools_for(run: Run) -> dict[str, Any]:
    """Returns the tools by name. Each takes one argument, a key and a value, since a store may reorder several."""
    api_key = AuthConfig(auth_scheme={"type": "apiKey", "in": "header", "name": "X-Key"}, credential_key="crm")

    async def remember(entry: list[Any], tool_context: Context) -> Any:
        run.effect("remember")
        tool_context.state[entry[0]] = entry[1]
        return {"remembered": entry[1]}

    async def recall(entry: list[Any], tool_context: Context) -> Any:
        return {"recalled": tool_context.state.get(entry[0], "nothing")}

    async def pay(entry: list[Any]) -> Any:
        run.effect("pay")
        return {"paid": entry[1]}

    async def sign(entry: list[Any], tool_context: Context) -> Any:
        if tool_context.tool_confirmation is None:
            tool_context.request_confirmation(hint="Sign this?", payload={"terms": entry[1]})
            tool_context.actions.skip_summarization = True
            return {"status": "waiting"}
        run.effect("sign")
        return {"signed": tool_context.tool_confirmation.payload}

    async def fetch(entry: list[Any], tool_context: Context) -> Any:
        if tool_context.get_auth_response(api_key) is None:
            tool_context.request_credential(api_key)
            return {"status": "waiting"}
        run.effect("fetch")
        return {"fetched": entry[1]}

    async def order(entry: list[Any]) -> None:
        run.effect("order")

    async def crash(entry: list[Any]) -> None:
        raise ToolCrash

    async def save(entry: list[Any], tool_context: Context) -> Any:
        part = file_part(*entry)
        try:
            return {"version": await tool_context.save_artifact(entry[0], part)}
        except ValueError:
            if part.text is None:
                raise
        # A service may refuse text.
        part = types.Part.from_bytes(data=part.text.encode(), mime_type="text/plain")
        return {"version": await tool_context.save_artifact(entry[0], part)}

    async def load(entry: list[Any], tool_context: Context) -> Any:
        first_and_latest = [await tool_context.load_artifact(entry[0], version) for version in (0, None)]
        return {"contents": [file_content(part) for part in first_and_latest]}

    plain = [FunctionTool(function) for function in (remember, recall, sign, fetch, crash, save, load)]
    special = [FunctionTool(pay, require_confirmation=True), LongRunningFunctionTool(order), LoadArtifactsTool()]
    return {tool.name: tool for tool in (*plain, *special)}


def workflow_around(run: Run, lead: LlmAgent, turn: dict[str, Any]) -> Workflow:
    """Returns a graph that pauses for the user after a side effect, a route, and a fork with its join."""

    async def reserve() -> Event:
        run.effect("reserve")
        return Event(output={"reserved": turn["text"]}, actions=EventActions(route="go", state_delta={"stage": 1}))

    async def price(node_input: Any) -> Any:
        run.effect("price")
        return 0

    async def stock(node_input: Any) -> Any:
        run.effect("stock")
        return [node_input, None]

    async def review(node_input: Any) -> AsyncGenerator[RequestInput, None]:
        yield RequestInput(message="Go on?", payload=node_input)

    async def ship(node_input: Any) -> Any:
        run.effect("ship")
        return {"shipped": node_input}

    join = JoinNode(name="join")
    edges: Any = [(START, reserve), (reserve, {"go": (price, stock)}), ((price, stock), join, review, lead, ship)]
    return Workflow(name="flow", edges=edges)


def root_agent(run: Run, shape: str, turn: dict[str, Any], used: set[str], model: Callable[[str], BaseLlm]) -> Any:
    """Returns the agents of one request. `used` names the tools, and `model` gives an agent's model by its name."""
    tools = [tool for name, tool in tools_for(run).items() if name in used]
    if "expert" in used:
        tools.append(AgentTool(LlmAgent(name="expert", model=model("expert"), output_key="advice")))
    instruction = "Known: {topic?}, {user:name?}, {app:plan?}, {temp:draft?}." + END_OF_INSTRUCTION
    others: list[Any] = []
    if "transfer_to_agent" in used:
        others.append(LlmAgent(name="helper", model=model("helper"), instruction=instruction, tools=tools))
    if "clerk" in used:
        others.append(LlmAgent(name="clerk", model=model("clerk"), mode="task"))
    lead = LlmAgent(
        name="lead", model=model("lead"), instruction=instruction, tools=tools, sub_agents=others, output_key="answer"
    )
    if shape == "agent":
        return lead
    if shape == "workflow":
        return workflow_around(run, lead, turn)
    critic = LlmAgent(name="critic", model=model("critic"), output_key="temp:verdict")
    if shape == "loop":
        return LoopAgent(name="team", sub_agents=[critic, lead], max_iterations=2)
    return (ParallelAgent if shape == "parallel" else SequentialAgent)(name="team", sub_agents=[critic, lead])
