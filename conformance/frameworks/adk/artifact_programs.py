"""Programs of the suite adk-artifact: agents on the service under test, with our own service for their sessions."""

from dataclasses import replace
from typing import Any

from google.adk.agents.context import Context

from statecert.frameworks.adk.agents import file_content, file_part
from statecert.frameworks.adk.application import Application, comparable
from statecert.frameworks.adk.artifact_calls import Subject, noted
from statecert.frameworks.adk.reference import ReferenceArtifacts, ReferenceSessions
from statecert.frameworks.adk.rivals import kept_writes, waits_on_the_loop
from statecert.frameworks.playing import Run

WRITES = {"save_artifact"}


async def reference(subject: Subject) -> Subject:
    return replace(subject, service=ReferenceArtifacts())


async def play(run: Run, subject: Subject, program: dict[str, Any]) -> Any:
    # The sessions are in the memo, so that they outlive a kill.
    sessions = ReferenceSessions(run.memo.setdefault("sessions", {}))
    app = Application(run, program, subject.prefix + "app1", sessions, run.watched(subject.service))
    files = sorted({(turn["conversation"], name) for turn in program["turns"] for name in files_of(turn)})
    places = [noted(subject, app.place(conversation) | {"filename": name}) for conversation, name in files]
    async for number, seen in app.turns():
        tools = {call["tool"] for calls in program["turns"][number - 1]["rounds"] for call in calls}
        has_files = bool(run.writes) or run.is_resumed
        run.observe("run-events", f"the events of turn {number}", seen.events, has_files and "load" in tools)
        is_shown = has_files and "load_artifacts" in tools
        run.observe("model-input", f"what the model was sent in turn {number}", seen.requests, is_shown)
    contents = []
    for where in places:
        versions = sorted(await subject.service.list_versions(**where))
        contents.append(comparable(file_content(await subject.service.load_artifact(**where))))
        name = "{filename} in the session {session_id} of {user_id}".format(**where)
        run.observe("run-files", name, {"versions": versions, "content": contents[-1]}, bool(versions))
    if program["has_rivals"]:
        run.observe("concurrent-runs", "what is kept of runs at the same moment", await kept_of_rivals(subject))
    return contents


def files_of(turn: dict[str, Any]) -> set[str]:
    named = {call["key"] for calls in turn["rounds"] for call in calls if call["tool"] == "save"}
    return named | ({turn["attachment"]} if turn["attachment"] else set())


async def kept_of_rivals(subject: Subject) -> dict[str, bool]:
    app_name, filename, versions = subject.prefix + "app2", "user:photo.png", {}
    where = noted(subject, {"app_name": app_name, "user_id": "u1", "session_id": "r1", "filename": filename})

    async def write(context: Context, name: str) -> None:
        versions[name] = await context.save_artifact(filename, file_part(filename, name))

    async def kept(finished: dict[str, str]) -> dict[str, bool]:
        loaded = {name: await subject.service.load_artifact(**where, version=versions[name]) for name in finished}
        is_whole = all(file_content(part) == file_content(file_part(filename, name)) for name, part in loaded.items())
        return {"versions": is_whole}

    uses_threads = not await waits_on_the_loop(subject.service.save_artifact(**where, artifact=file_part(filename, 0)))
    services = {"session_service": ReferenceSessions(), "artifact_service": subject.service}
    return await kept_writes(services | {"app_name": app_name, "auto_create_session": True}, write, kept, uses_threads)
