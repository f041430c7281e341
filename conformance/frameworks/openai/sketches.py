"""What the scripts of `openai-session` need: a program as a small agent, and correct sessions to be tried on."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents import FunctionTool

from statecert.frameworks.openai.items import HOSTED_TOOLS, output_items, user_input, with_ids
from statecert.frameworks.openai.reference import ReferenceSession
from statecert.frameworks.openai.scripted import FAILING_TOOL, NESTED_AGENT, function_tools
from statecert.frameworks.playing import Run
from statecert.scripts.outline import Outline, Sketch
from statecert.scripts.values import quoted

_IMPORTS = (
    *(f"from agents import {name}" for name in ("Agent", "Model", "ModelResponse", "RunConfig", "Runner", "Usage")),
    *(f"from agents import {name}" for name in ("SessionSettings", "function_tool", "set_tracing_disabled")),
    "from openai.types.responses import Response",
)
_MODEL = """\
class ScriptedModel(Model):
    outputs, inputs, stream_response = [], [], None

    async def get_response(self, system_instructions, input, *args, **kwargs):
        self.inputs.append(input)
        return ModelResponse(Response.construct(output=self.outputs.pop(0)).output, Usage(), None)"""
_SAID = ("reasoning", "message", "compaction", *(act for act in HOSTED_TOOLS if act != "mcp_approval"))
"""The acts that need no tool."""


def conversations(program: Any, is_async: bool) -> Iterator[Outline]:
    """Yields the program's turns, with its function tools and hosted tools."""
    sketch = Sketch(*_IMPORTS)
    sketch.definitions.append(_MODEL)
    sketch.add("set_tracing_disabled(True)")
    model, sessions = sketch.add("ScriptedModel()", "model"), list[str]()
    for number, turn in enumerate(program["turns"], 1):
        session = sketch.store("session", f"{Sketch.PREFIX}_{turn['session']}")
        if session not in sessions:
            sessions.append(session)
            sketch.add(f"{session}.session_settings = None", role="edit")
        for method in {"undo": ["pop_item"] * 2, "clear": ["clear_session"]}.get(turn["before"], []):
            sketch.add(f"await {session}.{method}()", "item", "action")
        outputs, tools = _outputs(turn, number)
        listed = [
            f"function_tool(lambda input: {sketch.source(tools[name])}, name_override={quoted(name)})" for name in tools
        ]
        options = f", tools=[{', '.join(listed)}]" * bool(tools)
        sketch.add(f"{model}.outputs = {sketch.source(outputs)}")
        agent = sketch.add(f'Agent("assistant", model={model}{options})', "agent")
        limit = f", run_config=RunConfig(session_settings=SessionSettings(limit={turn['limit']}))"
        given = sketch.source(user_input(turn["input"], turn["says"]))
        sketch.add(f"await Runner.run({agent}, {given}, session={session}{limit * (turn['limit'] is not None)})", "run")
        sketch.add(f"{model}.inputs[-1]", "sent", "observation")
    for session in sessions:
        sketch.add(f"await {session}.get_items()", "items", "observation")
    yield sketch.outline()


def _outputs(turn: Any, number: int) -> tuple[list[Any], dict[str, Any]]:
    """Returns each response of the model, and what each tool that it calls gives."""
    plain: list[FunctionTool] = [
        one for one in function_tools(Run(()), turn["says"]) if one not in (FAILING_TOOL, NESTED_AGENT)
    ]
    results = {tool.name: asyncio.run(tool.on_invoke_tool(None, "")) for tool in plain}
    ending = turn["ending"] if turn["ending"] in ("citation", "refusal") else "answer"
    outputs, pending, tools = [], list[Any](), dict[str, Any]()
    for place, acts in enumerate([*turn["responses"], [ending]]):
        for at, act in enumerate(act for act in acts if act in (*results, *_SAID, ending)):
            key = f"{number}_{place}_{at}"
            pending += with_ids(output_items(act, f"call_{key}", turn["says"]), f"item_{key}", turn["api"])
            tools |= {act: results[act]} if act in results else {}
        if place == len(turn["responses"]) or not results.keys().isdisjoint(acts):
            outputs.append(pending)
            pending = []
    return outputs, tools


class PlainSession(ReferenceSession):
    def __init__(self, session_id: str) -> None:
        super().__init__(session_id, None, [])


def branching_session(folder: Path, session_id: str) -> Any:
    from agents.extensions.memory import AdvancedSQLiteSession

    return AdvancedSQLiteSession(session_id=session_id, db_path=folder / "sessions.db", create_tables=True)
