"""An agent with a tool of each kind, and a model that does what one turn of a program lists."""

import copy
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

import agents
from agents import Agent, FunctionTool, GuardrailFunctionOutput, Model, ModelResponse, ModelSettings, Usage
from openai.types.responses import Response, ResponseCompletedEvent

from statecert.frameworks.playing import Run

PICTURE = "data:image/png;base64,iVBORw0KGgo+/w=="
DOCUMENT = "data:application/pdf;base64,JVBERi0xLjQ="
LINK = "https://example.com/a?b=1&c=%20"


class ModelDown(Exception):
    pass


class ScriptedModel(Model):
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
            if calls - earlier_calls:
                return output + items
            output += [] if calls else items
        if self.turn["ending"] == "model_error":
            raise ModelDown("for good")
        return output + self._items(self.turn["ending"], f"{self._number}_end")

    def _items(self, act: str, key: str) -> list[Any]:
        if act == "handoff":
            act, self._has_handed_off = "text" if self._has_handed_off else "transfer_to_expert", True
        items = output_items(act, f"call_{key}", self.turn["says"])
        if self.turn["api"] == "chat":
            # The SDK gives this one id to every item from a Chat Completions model.
            return [item | {"id": "__fake_id__", "provider_data": {"model": "m"}} for item in items]
        return [item | {"id": f"item_{key}_{at}"} for at, item in enumerate(items)]


def output_items(act: str, call_id: str, text: str) -> list[dict[str, Any]]:
    """Returns what the model gives for an act, in the form of the Responses API."""

    def message(*parts: Any) -> dict[str, Any]:
        return {"type": "message", "role": "assistant", "status": "completed", "content": list(parts)}

    def done(kind: str, **fields: Any) -> dict[str, Any]:
        return {"type": kind, "status": "completed", **fields}

    said = {"type": "output_text", "text": text, "annotations": []}
    source = {"type": "url_citation", "url": LINK, "title": text, "start_index": 0, "end_index": 1}
    chances = [{"token": "x", "bytes": [120], "logprob": -1.9361265e-07, "top_logprobs": []}]
    summary = [{"type": "summary_text", "text": text}]
    found = [{"file_id": "file_1", "score": 0.8999999999999999, "text": text, "attributes": {"a.b": True, "$n": 1}}]
    command = {"type": "exec", "command": ["ls"], "env": {}}
    patch = {"type": "create_file", "path": "a.txt", "diff": "+x\n"}
    special = {
        **{plain: [message(said)] for plain in ("message", "answer", "blocked", "out_of_turns")},
        "citation": [message(said | {"annotations": [source], "logprobs": chances}, said)],
        "refusal": [message({"type": "refusal", "refusal": text})],
        "reasoning": [{"type": "reasoning", "summary": summary, "encrypted_content": "gAAAAB-_" * 300 + "=="}],
        "web_search": [done("web_search_call", action={"type": "search", "query": text})],
        "file_search": [done("file_search_call", queries=[text], results=found)],
        "code_interpreter": [done("code_interpreter_call", code=text, container_id="c", outputs=None)],
        "image_generation": [done("image_generation_call", result="iVBORw0KGgo+/w==")],
        "mcp": [
            {"type": "mcp_list_tools", "server_label": "s", "tools": [{"name": "f", "input_schema": {"$defs": {}}}]},
            {"type": "mcp_call", "server_label": "s", "name": "f", "arguments": "{}", "output": text, "error": None},
        ],
        "shell": [done("shell_call", call_id=call_id, action={"commands": ["ls"]})],
        "local_shell": [done("local_shell_call", call_id=call_id, action=command)],
        "apply_patch": [done("apply_patch_call", call_id=call_id, operation=patch)],
        "computer": [done("computer_call", call_id=call_id, action={"type": "wait"}, pending_safety_checks=[])],
    }
    if act == "custom" and hasattr(agents, "CustomTool"):
        return [{"type": "custom_tool_call", "call_id": call_id, "name": act, "input": text}]
    name, arguments = "text" if act == "custom" else act, json.dumps({"input": text}, ensure_ascii=False)
    return special.get(act) or [done("function_call", call_id=call_id, name=name, arguments=arguments)]


def user_input(turn: Any) -> Any:
    text = {"type": "input_text", "text": turn["says"]}
    image = {"type": "input_image", "detail": "auto", "image_url": PICTURE}
    file = {"type": "input_file", "filename": "a.pdf", "file_data": DOCUMENT}
    return {
        "text": turn["says"],
        "image": [{"role": "user", "content": [text, image]}],
        "file": [{"type": "message", "role": "user", "content": [file]}],
        "developer": [{"role": "developer", "content": turn["says"]}, {"role": "user", "content": turn["says"]}],
    }[turn["input"]]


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
        "binary": "PK\x03\x04\x00\x00\x1b[0m\ufffd",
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
    ]
    return tools + ([agents.CustomTool("custom", "", acting("custom", text))] if hasattr(agents, "CustomTool") else [])
