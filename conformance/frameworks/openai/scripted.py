"""An agent with a tool of each kind, and a model that does what one turn of a program lists."""

import copy
from collections.abc import AsyncIterator, Callable
from typing import Any

import agents
from agents import Agent, FunctionTool, GuardrailFunctionOutput, Model, ModelResponse, ModelSettings, Usage
from openai.types.responses import Response, ResponseCompletedEvent

from statecert.frameworks.openai.items import BINARY_TEXT, DOCUMENT, PICTURE, output_items, with_ids
from statecert.frameworks.playing import Run


class ModelDown(Exception):
    pass


class ScriptedModel(Model):  # type: ignore[misc]
    def __init__(self, turn: Any, number: int) -> None:
        self.turn, self.requests = turn, list[Any]()
        self._number, self._responses = number, list(enumerate(copy.deepcopy(turn["responses"]), 1))
        self._has_handed_off = False

    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> ModelResponse:
        return ModelResponse(output=self._response(input).output, usage=Usage(), response_id=None)

    async def stream_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> AsyncIterator[Any]:
        yield ResponseCompletedEvent.construct(
            type="response.completed", response=self._response(input), sequence_number=0
        )

    def _response(self, sent: Any) -> Response:
        self.requests.append(copy.deepcopy(sent))
        return Response.construct(id="resp_1", output=self._next_items({item.get("call_id") for item in sent}))

    def _next_items(self, earlier_calls: set[Any]) -> list[Any]:
        """Like a real model, this does not repeat a call that its input shows."""
        output: list[Any] = []
        while self._responses:
            number, acts = self._responses[0]
            if "retry" in acts:
                acts.remove("retry")
                raise ModelDown("try again")
            del self._responses[0]
            items = [item for at, act in enumerate(acts) for item in self._items(act, f"{self._number}_{number}_{at}")]
            calls = {item["call_id"] for item in items if "call_id" in item}
            if calls - earlier_calls or "mcp_approval" in acts:
                return output + items
            output += [] if calls else items
        if self.turn["ending"] == "model_error":
            raise ModelDown("for good")
        return output + self._items(self.turn["ending"], f"{self._number}_end")

    def _items(self, act: str, key: str) -> list[Any]:
        if act == "handoff":
            act, self._has_handed_off = "text" if self._has_handed_off else "transfer_to_expert", True
        if act == "custom" and not hasattr(agents, "CustomTool"):
            act = "text"
        return with_ids(output_items(act, f"call_{key}", self.turn["says"]), f"item_{key}", self.turn["api"])


def agent_for(run: Run, model: ScriptedModel) -> Agent[Any]:
    def check(*_: Any) -> GuardrailFunctionOutput:
        return GuardrailFunctionOutput(None, tripwire_triggered=model.turn["ending"] == "blocked")

    def is_passing(context: Any) -> bool:
        return str(context.error) == "try again"

    at_once = agents.ModelRetryBackoffSettings(initial_delay=0, jitter=False)
    retry = agents.ModelRetrySettings(max_retries=9, backoff=at_once, policy=is_passing)
    common: dict[str, Any] = {
        "model": model,
        "model_settings": ModelSettings(retry=retry),
        "tools": [*function_tools(run, model.turn["says"]), *local_tools(run, model.turn["says"])],
        "output_guardrails": [agents.OutputGuardrail(check, "check")],
    }
    return Agent(name="assistant", handoffs=[Agent(name="expert", **common)], **common)


def function_tools(run: Run, text: str) -> list[Any]:
    def tool(name: str, output: Any) -> FunctionTool:
        async def invoke(*_: Any) -> Any:
            run.effect(name)
            return output

        schema = {"type": "object", "properties": {"input": {"type": "string"}}}
        return FunctionTool(name, "", schema, invoke, needs_approval=name in ("approved", "rejected"))

    image = agents.ToolOutputImage(image_url=PICTURE, detail="low")
    outputs = {
        **dict.fromkeys(("text", "approved", "rejected"), text),
        "number": 1.0,
        "record": {"b": [1, None], "a": text},
        "nothing": "",
        "image": image,
        "file": agents.ToolOutputFileContent(file_data=DOCUMENT, filename="a.pdf"),
        "parts": [agents.ToolOutputText(text=text), image, agents.ToolOutputFileContent(file_id="file_1")],
        "binary": BINARY_TEXT,
        "long": "A line of a long page, caf\u00e9 \U0001f600.\r\n" * 8000,
    }
    return [*(tool(name, output) for name, output in outputs.items()), FAILING_TOOL, NESTED_AGENT]


def failing(input: str) -> str:
    raise LookupError(input)


class EchoingModel(ScriptedModel):
    def _response(self, sent: Any) -> Response:
        return Response.construct(id="resp_1", output=self._items("answer", "nested"))


FAILING_TOOL = agents.function_tool(failing)
NESTED_TURN = {"says": "nested", "responses": [], "api": "responses"}
NESTED_AGENT = Agent(name="nested", model=EchoingModel(NESTED_TURN, 0)).as_tool("agent", "")


def local_tools(run: Run, text: str) -> list[Any]:
    def acting(name: str, output: str) -> Callable[..., str]:
        def act(*_: Any) -> str:
            run.effect(name)
            return output

        return act

    editor = type("Editor", (), {"create_file": acting("apply_patch", text)})()
    screen = dict.fromkeys(agents.Computer.__abstractmethods__, acting("computer", "iVBORw0KGgo+/w=="))
    computer = type("Screen", (agents.Computer,), screen | {"environment": "browser", "dimensions": (800, 600)})()
    tools: list[Any] = [
        agents.ShellTool(executor=acting("shell", text)),
        agents.LocalShellTool(executor=acting("local_shell", text)),
        agents.ApplyPatchTool(editor=editor),
        agents.ComputerTool(computer=computer),
        agents.HostedMCPTool({"type": "mcp", "server_label": "s"}, on_approval_request=lambda _: {"approve": True}),
    ]
    return tools + ([agents.CustomTool("custom", "", acting("custom", text))] if hasattr(agents, "CustomTool") else [])
