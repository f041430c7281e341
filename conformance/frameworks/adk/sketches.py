"""A program of either suite as a small script with one agent on ADK's `Runner`, for a finding."""

from collections.abc import Iterator
from typing import Any

from statecert.frameworks.adk.agents import SIGNATURE, file_part
from statecert.frameworks.adk.application import CONVERSATIONS
from statecert.scripts.outline import Outline, Sketch
from statecert.scripts.values import quoted

Json = dict[str, Any]

_IMPORTS = (
    *(f"from google.adk import {name}" for name in ("Agent", "Runner")),
    "from google.adk.agents import RunConfig",
    "from google.adk.artifacts import InMemoryArtifactService",
    "from google.adk.events import Event",
    *(f"from google.adk.models import {name}" for name in ("BaseLlm", "LlmResponse")),
    "from google.adk.plugins.save_files_as_artifacts_plugin import SaveFilesAsArtifactsPlugin",
    "from google.adk.sessions import InMemorySessionService",
    "from google.adk.sessions.base_session_service import GetSessionConfig",
    *(f"from google.adk.tools import {name}" for name in ("FunctionTool", "LongRunningFunctionTool", "load_artifacts")),
    *(f"from google.genai.types import {name}" for name in ("FunctionResponse", "ModelContent", "Part", "UserContent")),
)
_MODEL = """\
class ScriptedModel(BaseLlm):
    replies: list = []
    requests: list = []

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        yield LlmResponse(content=ModelContent(self.replies.pop(0) if self.replies else "Done"))"""
_TOOLS = {
    "remember": ("remember", "def remember(key, value, tool_context):\n    tool_context.state[key] = value"),
    "recall": ("recall", "def recall(key, tool_context):\n    return [tool_context.state.get(key)]"),
    "pay": ("FunctionTool(pay, require_confirmation=True)", 'def pay():\n    return "paid"'),
    "order": ("LongRunningFunctionTool(order)", "def order():\n    return None"),
    "save": (
        "save",
        "async def save(key, tool_context):\n    return [await tool_context.save_artifact(key, parts.pop(0))]",
    ),
    "load": (
        "load",
        "async def load(key, tool_context):\n"
        "    loaded = [await tool_context.load_artifact(key, version) for version in (0, None)]\n"
        '    return [one and (one.text or one.inline_data.data.decode("latin-1")) for one in loaded]',
    ),
    "load_artifacts": ("load_artifacts", ""),
}
"""By name: what the agent is given, and its definition."""
_ANSWERS = {"pay": "adk_request_confirmation", "order": "order"}
"""The tools that pause a run, and the call that the user then answers."""


def on_sessions(program: Json, is_async: bool) -> Iterator[Outline]:
    return (_AgentSketch(program, "session_service", is_plain).outline() for is_plain in (True, False))


def on_artifacts(program: Json, is_async: bool) -> Iterator[Outline]:
    yield _AgentSketch(program, "artifact_service", True).outline()


class _AgentSketch(Sketch):
    def __init__(self, program: Json, tested: str, is_plain: bool) -> None:
        """Unless it is plain, the model's replies have signatures, and the agent's instruction shows the state."""
        super().__init__(*_IMPORTS)
        self._program, self._is_plain, self._app = program, is_plain, quoted(f"{self.PREFIX}app1")
        self._service, self._has_files = self.store("service"), tested == "artifact_service"
        calls = [call for turn in program["turns"] for calls in self._rounds(turn) for call in calls]
        tools = [_TOOLS[name] for name in dict.fromkeys(call["tool"] for call in calls)]
        self.definitions += [_MODEL, *(definition for _, definition in tools if definition)]
        if saved := [file_part(call["key"], call["value"]) for call in calls if call["tool"] == "save"]:
            self.definitions.append(f"parts = {self.source(saved)}")
        self._model = self.add('ScriptedModel(model="scripted")', "model")
        options = f", tools=[{', '.join(tool for tool, _ in tools)}]" * bool(tools)
        options += ', instruction="{topic?} {user:name?} {app:plan?}", output_key="answer"' * (not is_plain)
        agent = self.add(f'Agent(name="lead", model={self._model}{options})', "agent")
        services = {"session_service": "InMemorySessionService()"}
        if program["saves_uploads"] or any(call["tool"] in ("save", "load", "load_artifacts") for call in calls):
            services["artifact_service"] = "InMemoryArtifactService()"
        services |= {
            tested: self._service,
            **({"plugins": "[SaveFilesAsArtifactsPlugin()]"} if program["saves_uploads"] else {}),
        }
        listed = ", ".join(f"{name}={value}" for name, value in services.items())
        self._runner = self.add(
            f"Runner(app_name={self._app}, agent={agent}, {listed}, auto_create_session=True)", "runner"
        )
        self._places: dict[int, str] = {}
        self._runs: dict[int, list[str]] = {}
        for turn in program["turns"]:
            self._prepare(turn)
            self._converse(turn)
        for conversation, where in self._places.items():
            self._observe_the_end(
                where,
                [
                    call
                    for turn in program["turns"]
                    if turn["conversation"] == conversation
                    for calls in turn["rounds"]
                    for call in calls
                ],
            )

    def _rounds(self, turn: Json) -> list[list[Json]]:
        """Returns the calls of tools that a sketch has. Any that pauses the run stands for `pay`."""
        rounds = [
            [call | {"tool": "pay"} if call["tool"] in ("sign", "fetch") else call for call in calls]
            for calls in turn["rounds"]
        ]
        return [known for calls in rounds if (known := [call for call in calls if call["tool"] in _TOOLS])]

    def _prepare(self, turn: Json) -> None:
        conversation, sessions = (
            turn["conversation"],
            f"{self._runner}.session_service" if self._has_files else self._service,
        )
        runs = self._runs.setdefault(conversation, [])
        if is_new := conversation not in self._places:
            ids = dict(zip(("user_id", "session_id"), CONVERSATIONS[conversation], strict=True))
            self._places[conversation] = self.add(self.source(ids), "ids")
        where = f"**{self._places[conversation]}"
        if runs and turn["first"] == "delete":
            self.add(f"await {sessions}.delete_session(app_name={self._app}, {where})", "deleted")
            runs.clear()
        elif runs and turn["first"]:
            back = -1 if turn["first"] == "rewind" else 0
            before = f"rewind_before_invocation_id={runs[back]}[0].invocation_id"
            self.add(f"await {self._runner}.rewind_async({where}, {before})", "rewound")
            del runs[back:]
        if is_new and (self._program["initial"] or turn["earlier"]):
            state = f", state={self.source(self._program['initial'])}" * bool(self._program["initial"])
            session = self.add(f"await {sessions}.create_session(app_name={self._app}, {where}{state})", "session")
            event = 'Event(invocation_id=f"earlier{n}", author="user", content=UserContent(f"Message {n}"))'
            if turn["earlier"]:
                self.add(
                    f"[await {sessions}.append_event({session}, {event}) for n in range({turn['earlier']})]", "earlier"
                )

    def _converse(self, turn: Json) -> None:
        replies = [f"[{', '.join(map(self._call, calls))}]" for calls in self._rounds(turn)]
        if not self._is_plain:
            replies.append(f"[Part(text={self.source(turn['text'])}, thought_signature={self.source(SIGNATURE)})]")
        if replies:
            self.add(f"{self._model}.replies = [{', '.join(replies)}]")
        parts = self.source(turn["text"])
        if turn["attachment"]:
            upload: Any = file_part(turn["attachment"], turn["text"])
            upload.inline_data.display_name = turn["attachment"] if self._program["saves_uploads"] else None
            parts = f"[{parts}, {self.source(upload)}]"
        options = f", state_delta={self.source(turn['state'])}" * bool(turn["state"])
        if turn["recent"]:
            options += (
                f", run_config=RunConfig(get_session_config=GetSessionConfig(num_recent_events={turn['recent']}))"
            )
        events = self._run(turn, parts, options)
        self._runs[turn["conversation"]].append(events)
        for tool in (call["tool"] for calls in self._rounds(turn) for call in calls if call["tool"] in _ANSWERS):
            name = quoted(_ANSWERS[tool])
            call = self.add(
                f"[one for event in {events} for one in event.get_function_calls() if one.name == {name}][0]", "call"
            )
            response = self.source({"confirmed": turn["approves"]} if tool == "pay" else {"result": "done"})
            events = self._run(
                turn, f"Part(function_response=FunctionResponse(id={call}.id, name={name}, response={response}))"
            )

    def _call(self, call: Json) -> str:
        args = {"key": call["key"], "value": call["value"]} if call["tool"] == "remember" else {"key": call["key"]}
        args = (
            {}
            if call["tool"] in _ANSWERS
            else {"artifact_names": [call["key"]]}
            if call["tool"] == "load_artifacts"
            else args
        )
        return f"Part.from_function_call(name={quoted(call['tool'])}, args={self.source(args)})"

    def _run(self, turn: Json, parts: str, options: str = "") -> str:
        message = self.add(f"UserContent({parts})", "message")
        running = f"{self._runner}.run_async(**{self._places[turn['conversation']]}, new_message={message}{options})"
        events = self.add(f"[event async for event in {running}]", "events")
        self.add(
            f"[one.response for event in {events} for one in event.get_function_responses()]",
            "responses",
            "observation",
        )
        self.add(f"[event.content for event in {events}]", "contents", "observation")
        self.add(f"{self._model}.requests[-1].contents", "sent", "observation")
        if not self._is_plain:
            self.add(f"{self._model}.requests[-1].config.system_instruction", "instruction", "observation")
        return events

    def _observe_the_end(self, ids: str, calls: list[Json]) -> None:
        where = f"app_name={self._app}, **{ids}"
        if not self._has_files:
            session = f"(await {self._service}.get_session({where}))"
            self.add(f"{session}.state", "state", "observation")
            self.add(f"[event.content for event in {session}.events]", "history", "observation")
        for name in dict.fromkeys(call["key"] for call in calls if call["tool"] == "save" and self._has_files):
            self.add(
                f"sorted(await {self._service}.list_versions({where}, filename={quoted(name)}))",
                "versions",
                "observation",
            )
