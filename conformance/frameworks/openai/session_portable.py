"""Programs that one release of the SDK stops between two runs, and another goes on with.

They use only what openai-agents 0.3 has. A run that waits for an approval is not among that, and is kept in a
`RunState`, which is no part of the session.
"""

from typing import Any

from agents import Agent, FunctionTool, Model, ModelResponse, RunConfig, Runner, Usage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

from statecert.frameworks.openai.reference import ProtocolOnly
from statecert.frameworks.openai.reference import reference as reference
from statecert.frameworks.openai.session_calls import Sessions, get_items
from statecert.frameworks.playing import REQUEST, Run

WRITES = {REQUEST}


class ListedModel(Model):  # type: ignore[misc]
    """Calls a tool in each of the turn's responses, and then answers."""

    def __init__(self, turn: Any, number: int) -> None:
        self.turn, self.number, self.requests = turn, number, list[Any]()

    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> ModelResponse:
        self.requests.append(gist_of(input))
        key = f"{self.number}_{len(self.requests)}"
        if len(self.requests) <= len(self.turn["responses"]):
            item = ResponseFunctionToolCall(type="function_call", call_id=f"call_{key}", name="look_up", arguments="{}")
        else:
            text = ResponseOutputText(type="output_text", text=f"Done: {self.turn['says']}", annotations=[])
            item = ResponseOutputMessage(
                type="message", id=f"msg_{key}", role="assistant", status="completed", content=[text]
            )
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError


async def play(run: Run, sessions: Sessions, program: Any) -> Any:
    for number, turn in list(enumerate(program["portable"]["turns"], 1))[run.memo.get("done", 0) :]:
        run.before_call(REQUEST)
        run.observe("agent-result", f"the start of run {number}", None, tests=False)
        model, session = ListedModel(turn, number), ProtocolOnly(await sessions.get("a"))
        agent = Agent(name="assistant", model=model, tools=[tool_for(run, turn["says"])])
        result = await Runner.run(agent, turn["says"], session=session, run_config=RunConfig(tracing_disabled=True))
        run.observe("agent-result", f"the result of run {number}", [result.final_output, run.effects])
        run.observe("agent-memory", f"the model's input in run {number}", model.requests)
        run.memo.update(done=number, seen=gist_of(await get_items(sessions, "a")))
        run.observe("agent-memory", f"the history after run {number}", run.memo["seen"])
    return run.memo["seen"]


def tool_for(run: Run, output: str) -> FunctionTool:
    async def look_up(*_: Any) -> str:
        run.effect("look_up")
        return output

    return FunctionTool("look_up", "", {"type": "object", "properties": {}}, look_up)


def gist_of(items: list[Any]) -> list[Any]:
    """Returns the items without the fields that releases fill in differently."""
    kept = ("role", "content", "text", "call_id", "name", "arguments", "output")
    return [
        {name: gist_of(value) if isinstance(value, list) else value for name, value in item.items() if name in kept}
        for item in items
    ]
