"""Plain services, on which each program is run to see what it should give. They share no code with ADK's own."""

import copy
import threading
import uuid
from typing import Any

from google.adk.artifacts.base_artifact_service import ArtifactVersion, BaseArtifactService
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.events.event import Event
from google.adk.sessions.base_session_service import BaseSessionService, GetSessionConfig, ListSessionsResponse
from google.adk.sessions.session import Session
from google.genai import types


class ReferenceSessions(BaseSessionService):  # type: ignore[misc]
    """Keeps everything as JSON, in a dict that the caller may supply."""

    def __init__(self, rows: dict[str, Any] | None = None) -> None:
        self._rows = {} if rows is None else rows

    async def create_session(
        self, *, app_name: str, user_id: str, state: dict[str, Any] | None = None, session_id: str | None = None
    ) -> Session:
        session_id = session_id or str(uuid.uuid4())
        if session_id in self._user(app_name, user_id)["sessions"]:
            raise AlreadyExistsError(session_id)
        self._user(app_name, user_id)["sessions"][session_id] = {"state": {}, "events": []}
        self._apply(app_name, user_id, session_id, copy.deepcopy(state or {}))
        return self._loaded(app_name, user_id, session_id)

    async def get_session(
        self, *, app_name: str, user_id: str, session_id: str, config: GetSessionConfig | None = None
    ) -> Session | None:
        if session_id not in self._user(app_name, user_id)["sessions"]:
            return None
        session = self._loaded(app_name, user_id, session_id)
        if config and config.after_timestamp is not None:
            session.events = [event for event in session.events if event.timestamp >= config.after_timestamp]
        if config and config.num_recent_events is not None:
            session.events = session.events[max(len(session.events) - config.num_recent_events, 0) :]
        return session

    async def list_sessions(self, *, app_name: str, user_id: str | None = None) -> ListSessionsResponse:
        users = list(self._app(app_name)["users"]) if user_id is None else [user_id]
        found = [self._loaded(app_name, user, one) for user in users for one in self._user(app_name, user)["sessions"]]
        return ListSessionsResponse(sessions=sorted(found, key=lambda session: session.last_update_time))

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        self._user(app_name, user_id)["sessions"].pop(session_id, None)

    async def append_event(self, session: Session, event: Event) -> Event:
        event = await super().append_event(session, event)
        if not event.partial:
            row = self._user(session.app_name, session.user_id)["sessions"][session.id]
            row["events"].append(event.model_dump_json(exclude_none=True))
            delta = event.actions.model_dump(mode="json")["state_delta"]
            self._apply(session.app_name, session.user_id, session.id, delta)
            session.last_update_time = event.timestamp
        return event

    def _app(self, app: str) -> Any:
        return self._rows.setdefault(app, {"state": {}, "users": {}})

    def _user(self, app: str, user: str) -> Any:
        return self._app(app)["users"].setdefault(user, {"state": {}, "sessions": {}})

    def _apply(self, app: str, user: str, session: str, delta: dict[str, Any]) -> None:
        for key, value in delta.items():
            if key.startswith("app:"):
                self._app(app)["state"][key] = value
            elif key.startswith("user:"):
                self._user(app, user)["state"][key] = value
            elif not key.startswith("temp:"):
                self._user(app, user)["sessions"][session]["state"][key] = value

    def _loaded(self, app: str, user: str, session: str) -> Session:
        row = self._user(app, user)["sessions"][session]
        state = copy.deepcopy(row["state"] | self._user(app, user)["state"] | self._app(app)["state"])
        events = [Event.model_validate_json(event) for event in row["events"]]
        updated = events[-1].timestamp if events else 0.0
        return Session(app_name=app, user_id=user, id=session, state=state, events=events, last_update_time=updated)


class ReferenceArtifacts(BaseArtifactService):  # type: ignore[misc]
    def __init__(self) -> None:
        self._versions: dict[tuple[str, str, str | None, str], list[tuple[types.Part, ArtifactVersion]]] = {}
        self._lock = threading.Lock()

    async def save_artifact(self, *, artifact: Any, custom_metadata: Any = None, **place: Any) -> int:
        with self._lock:
            versions = self._versions.setdefault(self._key(**place), [])
            number, metadata = len(versions), copy.deepcopy(custom_metadata or {})
            record = ArtifactVersion(version=number, canonical_uri="reference:", custom_metadata=metadata)
            versions.append((copy.deepcopy(artifact), record))
        return number

    async def load_artifact(self, *, version: int | None = None, **place: Any) -> types.Part | None:
        part, _ = self._found(version, place)
        is_rewound = part == types.Part.from_bytes(data=b"", mime_type="application/octet-stream")
        return None if is_rewound else part

    async def list_artifact_keys(self, *, app_name: str, user_id: str, session_id: str | None = None) -> list[str]:
        scopes = ((app_name, user_id, session_id), (app_name, user_id, None))
        return sorted(key[3] for key in list(self._versions) if key[:3] in scopes)

    async def delete_artifact(self, **place: Any) -> None:
        self._versions.pop(self._key(**place), None)

    async def list_versions(self, **place: Any) -> list[int]:
        return [record.version for record in await self.list_artifact_versions(**place)]

    async def list_artifact_versions(self, **place: Any) -> list[ArtifactVersion]:
        return [copy.deepcopy(record) for _, record in self._versions.get(self._key(**place), [])]

    async def get_artifact_version(self, *, version: int | None = None, **place: Any) -> ArtifactVersion | None:
        return self._found(version, place)[1]

    def _found(self, version: int | None, place: dict[str, Any]) -> tuple[types.Part | None, ArtifactVersion | None]:
        versions = self._versions.get(self._key(**place), [])
        number = len(versions) - 1 if version is None else version
        return copy.deepcopy(versions[number]) if 0 <= number < len(versions) else (None, None)

    @staticmethod
    def _key(app_name: str, user_id: str, filename: str, session_id: str | None = None) -> Any:
        return app_name, user_id, None if filename.startswith("user:") else session_id, filename
