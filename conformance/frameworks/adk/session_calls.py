"""The calls of the suite adk-session, made on a `BaseSessionService`."""

import asyncio
import copy
import itertools
import json
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from google.adk.auth.auth_credential import AuthCredential, AuthCredentialTypes
from google.adk.events.event import Event
from google.adk.sessions.base_session_service import BaseSessionService, GetSessionConfig
from google.adk.sessions.session import Session
from google.adk.version import __version__ as adk_version
from google.genai import types

from statecert.frameworks.adk.event_samples import full_event, lost_fields

REFUSALS: dict[type[Exception], str] = {ValueError: "invalid"}
"""StaleSessionError and SessionNotFoundError are kinds of ValueError, which older releases raise in their place."""
with suppress(ImportError):  # An upgrade may start from a release without it.
    from google.adk.errors.already_exists_error import AlreadyExistsError

    REFUSALS |= {AlreadyExistsError: "exists"}


@dataclass
class Subject:
    service: BaseSessionService
    prefix: str
    journal: Path
    """What was created, for `discard`. The interface cannot list apps."""
    held: dict[int, Session] = field(default_factory=dict)


async def connect(make: Callable[[], Awaitable[BaseSessionService]], prefix: str, folder: Path) -> Subject:
    return Subject(await make(), prefix, folder / "created-sessions.jsonl")


def address(subject: Subject, app: str, user: str, session: str) -> dict[str, Any]:
    return {"app_name": subject.prefix + app, "user_id": user, "session_id": session}


def noted(subject: Subject, where: dict[str, Any]) -> dict[str, Any]:
    with subject.journal.open("a") as journal:
        journal.write(json.dumps(where) + "\n")
    return where


def ids_of(subject: Subject, session: Session) -> list[str]:
    return [session.app_name.removeprefix(subject.prefix), session.user_id, session.id]


def by_scope(state: dict[str, Any]) -> dict[str, dict[str, Any]]:
    scopes: dict[str, dict[str, Any]] = {"session": {}, "app": {}, "user": {}, "temp": {}}
    for key, value in state.items():
        scopes[key.split(":")[0] if key.startswith(("app:", "user:", "temp:")) else "session"][key] = value
    return copy.deepcopy(scopes)


def new_event(event: dict[str, Any]) -> Event:
    """It gets a fresh id, and the time from the clock."""
    made = Event.model_validate_json(json.dumps(event["fields"] | {"invocation_id": f"i{event['number']}"}))
    made.actions.state_delta = copy.deepcopy(event["delta"])
    return made


def shown_event(event: Event) -> dict[str, Any]:
    left_out: Any = {"id": True, "timestamp": True, "invocation_id": True, "actions": {"state_delta"}}
    fields = event.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
    delta = by_scope(event.actions.state_delta)
    return {"invocation": event.invocation_id, "fields": fields, "delta": delta["session"], "temp": delta["temp"]}


async def flush(service: BaseSessionService, session: Session) -> None:
    """A service that buffers reports a refused append here, as the cause of another error."""
    try:
        if hasattr(service, "flush_session"):
            await service.flush_session(app_name=session.app_name, user_id=session.user_id, session_id=session.id)
        elif hasattr(service, "flush"):
            await service.flush()
    except Exception as error:
        if isinstance(error.__cause__, ValueError):
            raise error.__cause__ from None
        raise


async def append(service: BaseSessionService, session: Session, event: Event) -> None:
    await service.append_event(session=session, event=event)
    await flush(service, session)


def shown_changes(session: Session, events: list[dict[str, Any]]) -> dict[str, Any]:
    """What the session object shows of these events."""
    invocations = {f"i{event['number']}" for event in events}
    keys = {key for event in events if not event["fields"].get("partial") for key in event["delta"]}
    temp = by_scope(session.state)["temp"]
    return {
        "events": [event.invocation_id for event in session.events if event.invocation_id in invocations],
        "state": {key: copy.deepcopy(value) for key, value in session.state.items() if key in keys - temp.keys()},
        "temp": temp,
    }


async def create_session(subject: Subject, initial: dict[str, Any], **ids: str) -> Any:
    where = noted(subject, address(subject, **ids))
    session = await subject.service.create_session(**where, state=copy.deepcopy(initial) or None)
    given = {key: value for key, value in session.state.items() if key in initial and not key.startswith("temp:")}
    return {"ids": ids_of(subject, session), "events": len(session.events), "state": given}


async def append_event(subject: Subject, event: dict[str, Any], **ids: str) -> Any:
    service, where = subject.service, address(subject, **ids)
    session = await service.get_session(**where)
    if session is None:
        return False
    while True:
        # A read is no snapshot, so the events may be newer than the time that came with them.
        seen = len(session.events), session.last_update_time
        try:
            await append(service, session, made := new_event(event))
        except ValueError:
            # Only an append that another has overtaken has cause to try again.
            session = await service.get_session(**where)
            if session is None or (len(session.events), session.last_update_time) == seen:
                raise
            # A driver's error may be a ValueError too, and come after the event was stored.
            if any(one.id == made.id for one in session.events):
                raise
        else:
            return True


async def delete_session(subject: Subject, **ids: str) -> None:
    await subject.service.delete_session(**address(subject, **ids))


async def hold_session(subject: Subject, handle: int, recent: int | None, **ids: str) -> Any:
    where, config = address(subject, **ids), None if recent is None else GetSessionConfig(num_recent_events=recent)
    session = await subject.service.get_session(**where, config=config)
    subject.held[handle] = session or await subject.service.create_session(**noted(subject, where))
    return by_scope(subject.held[handle].state)


async def append_to_held(subject: Subject, handle: int, event: dict[str, Any]) -> Any:
    await append(subject.service, subject.held[handle], new_event(event))
    return shown_changes(subject.held[handle], [event])


async def append_batch_to_held(subject: Subject, handle: int, events: list[dict[str, Any]]) -> Any:
    if not hasattr(subject.service, "append_events"):
        raise NotImplementedError
    await subject.service.append_events(subject.held[handle], [new_event(event) for event in events])
    await flush(subject.service, subject.held[handle])
    return shown_changes(subject.held[handle], events)


async def is_accepted(service: BaseSessionService, session: Any, event: dict[str, Any]) -> bool:
    try:
        await append(service, session, new_event(event))
    except ValueError:
        return False
    return True


async def append_as_rivals(subject: Subject, first: Any, second: Any, late: Any, **ids: str) -> Any:
    service = subject.service
    one, other, third = [await service.get_session(**address(subject, **ids)) for _ in range(3)]
    at_once = await asyncio.gather(is_accepted(service, one, first), is_accepted(service, other, second))
    return [*at_once, await is_accepted(service, third, late)]


async def create_without_ids(subject: Subject, app: str, user: str) -> Any:
    service = subject.service
    sessions = [await service.create_session(app_name=subject.prefix + app, user_id=user) for _ in range(2)]
    places = [noted(subject, address(subject, app, user, id)) for id in {session.id for session in sessions}]
    found = [await service.get_session(**where) is not None for where in places]
    for where in places:
        await service.delete_session(**where)
    return {"distinct": len(places), "found": sum(found)}


async def create_with_padded_id(subject: Subject, app: str, user: str, session: str) -> Any:
    padded = noted(subject, address(subject, app, user, f"{session} "))
    created = await subject.service.create_session(**padded)
    is_found = await subject.service.get_session(**padded) is not None
    await subject.service.delete_session(**address(subject, app, user, created.id))
    return {"is_trimmed": created.id == session, "is_found": is_found}


async def append_and_edit(subject: Subject, number: int, app: str, user: str, session: str) -> None:
    service, where = subject.service, address(subject, app, user, session)
    delta = {"k": ["x"], "app:k": ["x"], "user:k": ["x"]}
    event = new_event({"number": number, "fields": {"author": "agent"}, "delta": delta})
    held: Any = await service.get_session(**where)
    await append(service, held, event)
    loaded: Any = await service.get_session(**where)
    listed = await service.list_sessions(app_name=subject.prefix + app, user_id=user)
    states = [event.actions.state_delta, loaded.state, *(one.state for one in listed.sessions if one.id == session)]
    for state, key in itertools.product(states, delta):
        state.get(key, []).append("edited")
    loaded.events.clear()


@asynccontextmanager
async def scratch_session(subject: Subject) -> AsyncIterator[Session]:
    where = noted(subject, address(subject, "scratch", "u1", str(uuid.uuid4())))
    session = await subject.service.create_session(**where)
    try:
        yield session
    finally:
        await subject.service.delete_session(**where)


async def stored_events(service: BaseSessionService, session: Session) -> list[Event]:
    loaded = await service.get_session(app_name=session.app_name, user_id=session.user_id, session_id=session.id)
    return loaded.events if loaded else []


async def append_every_field(subject: Subject) -> Any:
    event = full_event()
    # Which type an auth scheme is parsed as depends on how its defaults were stored, and the runtime does not mind.
    schemes: Any = {"actions": {"requested_auth_configs": {"__all__": {"auth_scheme"}}}}
    sent = event.model_dump(mode="json", exclude_none=True, exclude=schemes)
    timestamp = sent.pop("timestamp")
    async with scratch_session(subject) as session:
        await append(subject.service, session, event)
        # The runtime keeps credentials as objects under temp: keys.
        credential = AuthCredential(auth_type=AuthCredentialTypes.API_KEY, api_key="sample")
        for number, delta in enumerate(({"temp:credential": credential}, {"k": 1})):
            await append(
                subject.service, session, new_event({"number": number, "fields": {"author": "agent"}, "delta": delta})
            )
        loaded = await stored_events(subject.service, session)
    first = loaded[0].model_dump(mode="json") if len(loaded) == 3 else {"timestamp": 0}
    paths = set(lost_fields(sent, first))
    # Compaction picks events by their timestamps.
    if abs(first["timestamp"] - timestamp) > 0.001:
        paths.add("timestamp")
    return {"lost_fields": sorted({path.partition(".")[0] for path in paths}), "lost_paths": sorted(paths)}


async def append_with_earlier_times(subject: Subject) -> Any:
    async with scratch_session(subject) as session:
        events = [new_event({"number": number, "fields": {"author": "agent"}, "delta": {}}) for number in range(4)]
        events[2].timestamp = events[1].timestamp
        events[1], events[0] = events[0], events[1]
        for event in events:
            await append(subject.service, session, event)
        return sorted(event.invocation_id for event in await stored_events(subject.service, session))


async def append_tool_results(subject: Subject) -> Any:
    results = {"nul": "a\0b", "bytes": b"\x89PNG", "datetime": datetime(2026, 1, 1, tzinfo=UTC)}
    return {kind: await append_tool_result(subject, result) for kind, result in results.items()}


async def append_tool_result(subject: Subject, result: Any) -> Any:
    """Returns whether what stands beside the result was kept. The result itself may change, to fit into JSON."""
    parts = [types.Part.from_function_response(name="read", response={"result": result})]
    parts += [types.Part(text=f"{result} and the rest")]
    async with scratch_session(subject) as session:
        try:
            await append(
                subject.service, session, Event(author="agent", content=types.Content(role="user", parts=parts))
            )
        except Exception as error:
            return {"is_stored": False, "error": repr(error)[:200]}
        stored = await stored_events(subject.service, session)
    is_whole = any(event.get_function_responses() and "and the rest" in event.model_dump_json() for event in stored)
    return {"is_stored": is_whole, "error": None}


async def get_session(subject: Subject, **ids: str) -> Any:
    session = await subject.service.get_session(**address(subject, **ids))
    if session is None:
        return None
    events = [shown_event(event) for event in session.events]
    return {"ids": ids_of(subject, session), "events": events, "state": by_scope(session.state)}


async def get_some_events(subject: Subject, recent: int | None, since: int | None, **ids: str) -> Any:
    """`since` is the place of the event whose timestamp is sent."""
    whole = await subject.service.get_session(**address(subject, **ids))
    times = [event.timestamp for event in whole.events] if whole else []
    if since is not None and (since >= len(times) or times != sorted(set(times))):
        return None
    config = GetSessionConfig(num_recent_events=recent, after_timestamp=None if since is None else times[since])
    some = await subject.service.get_session(**address(subject, **ids), config=config)
    if whole is None or some is None:
        return "no session"
    return {"events": [event.invocation_id for event in some.events], "has_all_state": some.state == whole.state}


async def list_sessions(subject: Subject, app: str, user: str | None) -> Any:
    listed = await subject.service.list_sessions(app_name=subject.prefix + app, user_id=user)
    return [ids_of(subject, session) for session in listed.sessions]


async def list_in_order(subject: Subject, app: str, user: str | None) -> Any:
    if [int(number) for number in adk_version.split(".")[:2]] < [2, 7]:
        raise NotImplementedError
    return await list_sessions(subject, app, user)


async def get_user_state(subject: Subject, app: str, user: str) -> Any:
    if not hasattr(subject.service, "get_user_state"):
        raise NotImplementedError
    return copy.deepcopy(await subject.service.get_user_state(app_name=subject.prefix + app, user_id=user))


async def discard(subject: Subject) -> None:
    """The interface cannot delete the state of an app or a user, so that stays behind."""
    lines = subject.journal.read_text().splitlines() if subject.journal.exists() else []
    for line in dict.fromkeys(lines):
        # The store may have refused the id.
        with suppress(ValueError):
            await subject.service.delete_session(**json.loads(line))
