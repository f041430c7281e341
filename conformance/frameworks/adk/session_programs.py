"""Programs of the suite adk-session: agents on the service under test, with our own service for their artifacts."""

from dataclasses import replace
from functools import partial
from typing import Any

from google.adk.agents.context import Context
from google.adk.events.event import Event

from statecert.frameworks.adk.application import CONVERSATIONS, Application, comparable
from statecert.frameworks.adk.reference import ReferenceArtifacts, ReferenceSessions
from statecert.frameworks.adk.rivals import RIVALS_SESSIONS, kept_writes, waits_on_the_loop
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
        run.observe("concurrent-runs", "what is kept of runs at the same moment", await kept_of_rivals(subject))
    return states


async def kept_of_rivals(subject: Subject) -> dict[str, bool]:
    async def begin() -> None:
        for name in dict.fromkeys(RIVALS_SESSIONS):
            session = await subject.service.create_session(**noted(subject, address(subject, "app2", "u1", name)))
            await append(subject.service, session, Event(author="user", invocation_id="first"))

    async def write(context: Context, name: str) -> None:
        context.state.update(dict.fromkeys((name, f"user:{name}", f"app:{name}"), 1))

    uses_threads = not await waits_on_the_loop(begin())
    services = {"app_name": subject.prefix + "app2", "session_service": subject.service}
    return await kept_writes(services, write, partial(kept_in_sessions, subject), uses_threads)


async def kept_in_sessions(subject: Subject, finished: dict[str, str]) -> dict[str, bool]:
    loaded = {one: await subject.service.get_session(**address(subject, "app2", "u1", one)) for one in RIVALS_SESSIONS}
    writes: list[tuple[str, Any]] = [(name, loaded[session]) for name, session in finished.items()]
    return {
        "events": all(any(event.branch == name for event in session.events) for name, session in writes),
        "state": all(name in session.state for name, session in writes),
        "user_state": all(f"user:{name}" in session.state for name, session in writes),
        "app_state": all(f"app:{name}" in session.state for name, session in writes),
    }
