"""Programs of the suite adk-session: agents on the service under test, with our own service for their artifacts."""

from dataclasses import replace
from functools import partial
from typing import Any

from google.adk.agents.context import Context
from google.adk.events.event import Event

from statecert.frameworks.adk.application import CONVERSATIONS, Application, comparable
from statecert.frameworks.adk.reference import ReferenceArtifacts, ReferenceSessions
from statecert.frameworks.adk.rivals import RIVALS_SESSIONS, lost_writes, waits_on_the_loop
from statecert.frameworks.adk.session_calls import Subject, address, append, noted
from statecert.frameworks.playing import Run

WRITES = {"create_session", "append_event", "delete_session"}


async def reference(subject: Subject) -> Subject:
    return replace(subject, service=ReferenceSessions(), held={})


async def play(run: Run, subject: Subject, program: dict[str, Any]) -> Any:
    app = Application(run, program, subject.prefix + "app1", run.watched(subject.service), ReferenceArtifacts())
    used = sorted({turn["conversation"] for turn in program["turns"]})
    for conversation in used:
        noted(subject, app.place(conversation))
    try:
        async for number, seen in app.turns():
            run.observe(
                "side-effects", f"how often each tool had run after turn {number}", run.effects, seen.answers > 0
            )
            run.observe("model-input", f"what the model was sent in turn {number}", seen.requests, seen.is_continued)
            run.observe("run-events", f"the events of turn {number}", seen.events, seen.is_continued)
    finally:
        # A kill may come next, and a service that buffers promises nothing before a flush.
        await subject.service.flush()
    states = []
    for conversation in used:
        session = await subject.service.get_session(**app.place(conversation))
        name = "the session {1} of {0}".format(*CONVERSATIONS[conversation])
        states.append(session and comparable(session.model_dump(mode="json", include={"state"})))
        run.observe("run-history", f"the state of {name}", states[-1])
        run.observe("run-history", f"the events of {name}", session and app.in_order(session.events))
    if program["has_rivals"]:
        run.observe("concurrent-runs", "what runs at the same moment lost", await lost_by_rivals(subject))
    return states


async def lost_by_rivals(subject: Subject) -> list[str]:
    async def begin() -> None:
        for name in dict.fromkeys(RIVALS_SESSIONS):
            session = await subject.service.create_session(**noted(subject, address(subject, "app2", "u1", name)))
            await append(subject.service, session, Event(author="user", invocation_id="first"))

    async def write(context: Context, name: str) -> None:
        context.state.update(dict.fromkeys((name, f"user:{name}", f"app:{name}"), 1))

    uses_threads = not await waits_on_the_loop(begin())
    services = {"app_name": subject.prefix + "app2", "session_service": subject.service}
    return await lost_writes(services, write, partial(missing_writes, subject), uses_threads)


async def missing_writes(subject: Subject, finished: dict[str, str]) -> list[str]:
    missing = set()
    for name, session_id in finished.items():
        session: Any = await subject.service.get_session(**address(subject, "app2", "u1", session_id))
        keys = {"a key of the session": name, "a user: key": f"user:{name}", "an app: key": f"app:{name}"}
        missing |= {what for what, key in keys.items() if key not in session.state}
        if all(event.author != name for event in session.events):
            missing.add("an event")
    return sorted(missing)
