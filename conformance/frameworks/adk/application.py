"""An application that takes a program's turns on the real `Runner`, and says what it saw of each."""

import copy
import logging
import re
import time
import warnings
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps.app import App, EventsCompactionConfig, ResumabilityConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.events.event import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.platform.time import get_time, set_time_provider
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.plugins.save_files_as_artifacts_plugin import SaveFilesAsArtifactsPlugin
from google.adk.runners import Runner
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types

from statecert.frameworks.adk.agents import (
    END_OF_INSTRUCTION,
    SIGNATURE,
    ScriptedModel,
    ToolCrash,
    file_part,
    root_agent,
)
from statecert.frameworks.playing import Run

CONVERSATIONS = (("u1", "s1"), ("u1", "6f1c2a9e-3b7d-4c58-9e0a-d24b81f5c637"), ("u2", "s1"))
"""The user and the session that a turn names by its place here."""
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
LONGEST_SHOWN = 400
MOST_REQUESTS = 6
"""In one turn. A store that forgets an answer may make the agent ask for ever."""
HANDING_OVER = ("transfer_to_agent", "clerk")


@dataclass
class Seen:
    """What the application saw of one turn."""

    is_continued: bool
    """Whether a run began on a session that had events."""
    answers: int = 0
    """How often the user answered a run that had paused."""
    events: list[Any] = field(default_factory=list)
    requests: dict[str, list[Any]] = field(default_factory=dict)
    """What the model was sent, by agent."""


class MillisecondClock:
    """Gives each event a millisecond of its own, as a real model's delay does. So a store need keep no finer time."""

    last = 0.0

    def __call__(self) -> float:
        while (now := round(time.time(), 3)) == self.last:
            time.sleep(0.0003)
        self.last = now
        return now


class RisingTimestamps(BasePlugin):  # type: ignore[misc]
    """Stamps each event as it is appended, so that the order of appends is also that of the timestamps.

    A service may sort by either. Resuming, compaction and a window of recent events would go differently for the two.
    """

    async def on_event_callback(self, *, invocation_context: Any, event: Event) -> None:
        event.timestamp = get_time()


def silence_runtime() -> None:
    """Hides what ADK says of its experimental features, and of the errors that a program means to cause."""
    logging.getLogger("google_adk").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module=r"google\.adk\.")
    warnings.filterwarnings("ignore", message=r".*(\[EXPERIMENTAL\]|Agent is deprecated)")


def comparable(value: Any) -> Any:
    """Returns JSON without the ids that the runtime makes up, and with a checksum in place of the end of long text."""
    if isinstance(value, dict):
        return {comparable(key): comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if not isinstance(value, str):
        return value
    text = UUID.sub("<id>", value)
    if len(text) <= LONGEST_SHOWN:
        return text
    return f"{text[:60]}... ({len(text)} characters, CRC {zlib.crc32(text.encode(errors='replace')):08x})"


def comparable_event(event: Event) -> Any:
    """Leaves out clocks, and what a service is free to add to an event or to take from it."""
    clocks: Any = {"id": True, "timestamp": True, "actions": {"compaction": {"start_timestamp", "end_timestamp"}}}
    fields = event.model_dump(mode="json", exclude_none=True, exclude=clocks)
    fields["custom_metadata"] = (event.custom_metadata or {}).get("request")
    fields |= fields.pop("actions")
    delta, configs = fields["state_delta"], fields["requested_auth_configs"]
    fields["state_delta"] = {key: delta[key] for key in delta if not key.startswith(("app:", "user:", "temp:"))}
    # ADK parses an auth scheme as another type if it was stored with its empty fields.
    fields["requested_auth_configs"] = [config.get("credential_key") for config in configs.values()]
    return comparable({name: value for name, value in fields.items() if value or name == "output"})


def answer_to(call: dict[str, Any], approves: bool) -> types.Part:
    """Returns what the user, or the job that a tool began, replies to a call that paused the run."""
    response: dict[str, Any] = {"result": "done \u2713"}
    if call["name"] == "adk_request_confirmation":
        response = {"confirmed": approves, "payload": call["args"]["toolConfirmation"].get("payload")}
    elif call["name"] == "adk_request_credential":
        response = call["args"]["authConfig"] | {"exchangedAuthCredential": {"authType": "apiKey", "apiKey": "sample"}}
    return types.Part(function_response=types.FunctionResponse(id=call["id"], name=call["name"], response=response))


class Application:
    """Has a new `Runner` for each request, as a server may. Its progress is in `run.memo`, which outlives a kill."""

    def __init__(self, run: Run, program: dict[str, Any], app_name: str, sessions: Any, artifacts: Any) -> None:
        self.run, self.program, self.app_name = run, program, app_name
        self.sessions, self.artifacts = sessions, artifacts
        self.has_branches = program["shape"] in ("parallel", "workflow")
        self.seen = Seen(False)

    def place(self, conversation: int) -> dict[str, Any]:
        user, session = CONVERSATIONS[conversation]
        return {"app_name": self.app_name, "user_id": user, "session_id": session}

    def in_order(self, events: list[Event]) -> list[Any]:
        """Returns the events in an order that depends on no race, and on no choice that a service has."""

        def place(event: Event) -> tuple[Any, ...]:
            # A request to the user is appended before the response that caused it, which has an earlier timestamp.
            is_request = any((call.name or "").startswith("adk_request_") for call in event.get_function_calls())
            return (is_request, event.branch or "", event.node_info.path) if self.has_branches else (is_request,)

        # A workflow's checkpoints show which of its parallel nodes ended first.
        kept = (event for event in events if "nodes" not in (event.actions.agent_state or ()))
        return [comparable_event(event) for event in sorted(kept, key=place)]

    async def turns(self) -> AsyncIterator[tuple[int, Seen]]:
        """Takes the turns that are still to be taken, and yields what was seen of each with its number."""
        silence_runtime()
        set_time_provider(MillisecondClock())
        memo = self.run.memo
        memo.setdefault("invocations", [[] for _ in CONVERSATIONS])
        while (done := memo.setdefault("done", 0)) < len(self.program["turns"]):
            await self.take(self.program["turns"][done])
            memo["done"] += 1
            del memo["turn"]
            yield done + 1, self.seen

    async def take(self, turn: dict[str, Any]) -> None:
        """Sends the user's message, and then answers each time that the run pauses."""
        memo = self.run.memo
        if "turn" not in memo:
            await self.prepare(turn)
            memo["turn"] = {"requests": 0, "rounds": 0, "answering": None, "waiting": []}
        self.seen = Seen(bool(memo["invocations"][turn["conversation"]] or turn["earlier"]))
        progress, events = memo["turn"], list[Event]()
        try:
            while True:
                await self.request(turn, events)
                if not progress["waiting"] or progress["requests"] == MOST_REQUESTS:
                    break
                progress.update(requests=progress["requests"] + 1, answering=progress["waiting"].pop(0))
                self.seen.is_continued, self.seen.answers = True, self.seen.answers + 1
        except* ToolCrash:
            self.seen.events.append("the tool's error")
        self.seen.events += self.in_order(events)

    async def prepare(self, turn: dict[str, Any]) -> None:
        """Does what comes before the user's message: a deletion or a rewind, a creation, and an imported history."""
        where, invocations = self.place(turn["conversation"]), self.run.memo["invocations"][turn["conversation"]]
        if turn["first"] == "delete" and invocations:
            await self.sessions.delete_session(**where)
            invocations.clear()
        elif turn["first"] in ("rewind", "rewind all") and invocations:
            back = -1 if turn["first"] == "rewind" else 0
            await self.runner(turn).rewind_async(
                user_id=where["user_id"], session_id=where["session_id"], rewind_before_invocation_id=invocations[back]
            )
            del invocations[back:]
        if self.program["initial"] or turn["earlier"]:
            session = await self.sessions.get_session(**where)
            session = session or await self.sessions.create_session(
                **where, state=copy.deepcopy(self.program["initial"])
            )
            for number in range(0 if session.events else turn["earlier"]):
                author, role = ("lead", "model") if number % 2 else ("user", "user")
                content = types.Content(role=role, parts=[types.Part(text=f"Message {number}")])
                event = Event(invocation_id=f"imported-{number // 2}", author=author, content=content)
                await self.sessions.append_event(session, event)

    async def request(self, turn: dict[str, Any], events: list[Event]) -> None:
        memo, where = self.run.memo, self.place(turn["conversation"])
        progress, invocations = memo["turn"], memo["invocations"][turn["conversation"]]
        tag = f"{memo['done']}.{progress['requests']}"
        # Which events are the most recent is open after parallel work, and a pause needs all of its run.
        is_filtered = turn["recent"] and not self.has_branches and not progress["answering"]
        config = RunConfig(
            streaming_mode=StreamingMode.SSE if turn["streams"] else StreamingMode.NONE,
            get_session_config=GetSessionConfig(num_recent_events=turn["recent"]) if is_filtered else None,
            custom_metadata={"request": tag},
        )
        inputs = await self.unfinished(where, tag) or self.message(turn, progress["answering"])
        running = self.runner(turn).run_async(
            user_id=where["user_id"], session_id=where["session_id"], run_config=config, **inputs
        )
        async with aclosing(running):
            async for event in running:
                events.append(event.model_copy(deep=True))
                if event.invocation_id not in invocations:
                    invocations.append(event.invocation_id)
                calls = event.get_function_calls()
                progress["rounds"] += any(call.name in self.tool_names() for call in calls)
                paused = [call for call in calls if call.id in (event.long_running_tool_ids or ())]
                progress["waiting"] += [call.model_dump(mode="json") for call in paused]

    async def unfinished(self, where: dict[str, Any], tag: str) -> dict[str, Any]:
        """Returns the arguments that resume this request, if a process that was killed had stored a part of it."""
        session = await self.sessions.get_session(**where) if self.run.is_resumed else None
        begun = [one for one in session.events if (one.custom_metadata or {}).get("request") == tag] if session else []
        return {"invocation_id": begun[0].invocation_id} if begun else {}

    def message(self, turn: dict[str, Any], answering: dict[str, Any] | None) -> dict[str, Any]:
        if answering:
            return {"new_message": types.Content(role="user", parts=[answer_to(answering, turn["approves"])])}
        parts = [types.Part(text=turn["text"])]
        if turn["attachment"]:
            blob: Any = file_part(turn["attachment"], turn["text"]).inline_data
            parts.append(types.Part(inline_data=blob.model_copy(update={"display_name": turn["attachment"]})))
        return {"new_message": types.Content(role="user", parts=parts), "state_delta": copy.deepcopy(turn["state"])}

    def tool_names(self) -> set[str]:
        names = {call["tool"] for turn in self.program["turns"] for calls in turn["rounds"] for call in calls}
        return names if self.program["shape"] == "agent" else names.difference(HANDING_OVER)

    def runner(self, turn: dict[str, Any]) -> Runner:
        def model(agent: str) -> ScriptedModel:
            return ScriptedModel(model="scripted", answer=partial(self.reply, agent, turn))

        program, compaction = self.program, None
        if program["compaction"] and not self.has_branches:
            by_tokens = {"compaction_interval": 100, "token_threshold": 3000, "event_retention_size": 2}
            trigger = by_tokens if program["compaction"] == "tokens" else {"compaction_interval": 2}
            summariser = LlmEventSummarizer(model("summariser"))
            compaction = EventsCompactionConfig(summarizer=summariser, overlap_size=1, **trigger)
        plugins: list[BasePlugin] = []
        if program["saves_uploads"]:
            plugins.append(SaveFilesAsArtifactsPlugin(attach_file_reference=False))
        if program["is_resumable"] or compaction or any(one["recent"] for one in program["turns"]):
            plugins.append(RisingTimestamps("rising_timestamps"))
        app = App(
            name="app",
            root_agent=root_agent(self.run, program["shape"], turn, self.tool_names(), model),
            plugins=plugins,
            events_compaction_config=compaction,
            resumability_config=ResumabilityConfig(is_resumable=program["is_resumable"]),
        )
        services = {"session_service": self.sessions, "artifact_service": self.artifacts}
        return Runner(app=app, app_name=self.app_name, auto_create_session=True, **services)

    def reply(self, agent: str, turn: dict[str, Any], request: LlmRequest) -> list[types.Part]:
        """Notes what the model was sent, and returns its answer: the turn's next round of calls, or else text."""
        if agent == "summariser":
            # Its prompt spells out dicts, whose keys a store may reorder.
            lines = sum((part.text or "").count("\n") for part in request.contents[0].parts or ())
            return [types.Part(text=f"Summary of {lines} lines \u2026")]
        # A display name is the matter of the rule exact-content, which a user can skip.
        names: Any = {"parts": {"__all__": {"inline_data": {"display_name"}}}}
        sent = [content.model_dump(mode="json", exclude_none=True, exclude=names) for content in request.contents]
        instruction = str(request.config.system_instruction).partition(END_OF_INSTRUCTION)[0]
        self.seen.requests.setdefault(agent, []).append(comparable({"instruction": instruction, "contents": sent}))
        if agent == "clerk" and any(content.role == "model" for content in request.contents):
            return [types.Part.from_function_call(name="finish_task", args={"result": turn["text"]})]
        rounds = [calls for calls in map(partial(self.calls_of, agent), turn["rounds"]) if calls]
        taken = self.run.memo["turn"]["rounds"]
        thought = types.Part(text="Let me think.", thought=True)
        if agent in ("lead", "helper") and taken < len(rounds):
            rounds[taken][0].thought_signature = SIGNATURE
            return [thought, *rounds[taken]]
        return [thought, types.Part(text=f"{agent}: {turn['text']}", thought_signature=SIGNATURE[:4])]

    def calls_of(self, agent: str, calls: list[dict[str, Any]]) -> list[types.Part]:
        """Returns a round's calls, without those that would race for one key or that make no sense together."""
        calls = list({call["key"]: call for call in calls if call["tool"] in self.tool_names()}.values())
        alone = [call for call in calls if call["tool"] in (*HANDING_OVER, "crash")]
        parts = []
        for call in alone[:1] or calls:
            name = "transfer_to_agent" if (call["tool"], agent) == ("clerk", "helper") else call["tool"]
            arguments: dict[str, Any] = {
                "transfer_to_agent": {"agent_name": "helper" if agent == "lead" else "lead"},
                "load_artifacts": {"artifact_names": [call["key"]]},
                "clerk": {"request": call["key"]},
                "expert": {"request": call["key"]},
            }
            args = arguments.get(name, {"entry": [call["key"], copy.deepcopy(call["value"])]})
            parts.append(types.Part.from_function_call(name=name, args=args))
        return parts
