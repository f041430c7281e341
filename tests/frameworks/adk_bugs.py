"""ADK services with one planted bug each. `breaks` names the rules that the suites' directed traces must blame."""

import asyncio
import copy
import time

from google.adk.artifacts import InMemoryArtifactService
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types

BUGS = []
"""Pairs of a rule's id and a class."""


def breaks(*rules):
    def plant(kind):
        suite = "adk-session" if issubclass(kind, InMemorySessionService) else "adk-artifact"
        BUGS.extend((f"{suite}.{rule}", kind) for rule in rules)
        return kind

    return plant


class Sessions(InMemorySessionService):
    """Correct. `appended` may damage what an append has stored, and `loaded` what a load gives."""

    def row(self, session):
        return self.sessions.get(session.app_name, {}).get(session.user_id, {}).get(session.id)

    def is_stale(self, session):
        return self.row(session) and self.row(session).last_update_time != session.last_update_time

    def appended(self, row, event):
        pass

    def loaded(self, session):
        pass

    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        if not event.partial:
            self.appended(self.row(session), self.row(session).events[-1])
        return event

    async def get_session(self, **where):
        session = await super().get_session(**where)
        if session:
            self.loaded(session)
        return session


def parts_of(event):
    return event.content.parts if event.content else []


@breaks("create")
class DropsInitialState(Sessions):
    async def create_session(self, state=None, **where):
        return await super().create_session(**where)


@breaks("unique-id")
class CreationReplaces(Sessions):
    async def create_session(self, state=None, session_id=None, **owner):
        await self.delete_session(session_id=session_id, **owner)
        return await super().create_session(state=state, session_id=session_id, **owner)


@breaks("generated-id")
class GeneratesOneId(Sessions):
    async def create_session(self, state=None, session_id=None, **owner):
        if session_id is None:
            await self.delete_session(session_id="new", **owner)
        return await super().create_session(state=state, session_id=session_id or "new", **owner)


@breaks("append")
class LeavesTheObjectAlone(Sessions):
    async def append_event(self, session, event):
        return await super().append_event(copy.deepcopy(session), event)


@breaks("history")
class NewestEventFirst(Sessions):
    def loaded(self, session):
        session.events.reverse()


@breaks("model-input")
class LoadsOnePage(Sessions):
    def loaded(self, session):
        del session.events[100:]


@breaks("event-fields", "model-input")
class NarrowText(Sessions):
    def appended(self, row, event):
        for part in parts_of(event):
            part.text = part.text and part.text.encode("ascii", "replace").decode()


@breaks("event-fields", "model-input")
class CutsSignatures(Sessions):
    def appended(self, row, event):
        for part in parts_of(event):
            part.thought_signature = part.thought_signature and part.thought_signature[:255]


@breaks("event-fields", "model-input")
class WholeSeconds(Sessions):
    def appended(self, row, event):
        event.timestamp = float(int(event.timestamp))


@breaks("event-fields", "run-history")
class DropsAuthRequests(Sessions):
    def appended(self, row, event):
        event.actions.requested_auth_configs = {}


@breaks("event-fields")
class DropsFalseOutputs(Sessions):
    def appended(self, row, event):
        event.output = event.output or None


@breaks("event-fields", "side-effects")
class NarrowCallIds(Sessions):
    """Keeps 32 characters of a call's id, so that the answer to a pause finds no call."""

    def appended(self, row, event):
        for call in event.get_function_calls():
            call.id = call.id and call.id[:32]


@breaks("run-events")
class EditsTheCallersEvent(Sessions):
    """Takes a field from the event that it was given, which the runner goes on to yield."""

    async def append_event(self, session, event):
        await super().append_event(session, event.model_copy(deep=True))
        event.usage_metadata = None
        return event


@breaks("exact-events")
class DropsModelVersion(Sessions):
    def appended(self, row, event):
        event.model_version = None


@breaks("earlier-timestamp", "run-history")
class TakesOlderEventsForRepeats(Sessions):
    def appended(self, row, event):
        if len(row.events) > 1 and event.timestamp <= row.events[-2].timestamp:
            row.events.pop()


@breaks("tool-results")
class EndsTextAtNul(Sessions):
    def appended(self, row, event):
        for part in parts_of(event):
            part.text = part.text and part.text.partition("\0")[0]


@breaks("partial-events")
class StoresPartialEvents(Sessions):
    async def append_event(self, session, event):
        if event.partial and self.row(session):
            self.row(session).events.append(event)
        return await super().append_event(session, event)


@breaks("state")
class DeltaReplacesState(Sessions):
    def appended(self, row, event):
        row.state = {key: value for key, value in row.state.items() if key in event.actions.state_delta} or row.state


@breaks("exact-values")
class RoundsFloats(Sessions):
    def appended(self, row, event):
        row.state = {key: round(value, 6) if type(value) is float else value for key, value in row.state.items()}


@breaks("null-values")
class NullDeletesKey(Sessions):
    def appended(self, row, event):
        row.state = {key: value for key, value in row.state.items() if value is not None}


@breaks("app-state")
class AppStateOfAllApps(Sessions):
    def loaded(self, session):
        session.state |= {f"app:{key}": value for state in self.app_state.values() for key, value in state.items()}


@breaks("user-state")
class UserStateOfAllUsers(Sessions):
    def loaded(self, session):
        for state in self.user_state.get(session.app_name, {}).values():
            session.state |= {f"user:{key}": value for key, value in state.items()}


@breaks("get-user-state")
class UserStateWithPrefix(Sessions):
    async def get_user_state(self, **owner):
        return {f"user:{key}": value for key, value in (await super().get_user_state(**owner)).items()}


@breaks("temp-state")
class StoresTempState(Sessions):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        if not event.partial:
            self.row(session).state |= {key: value for key, value in session.state.items() if key.startswith("temp:")}
        return event


@breaks("recent-events")
class ZeroMeansAll(Sessions):
    async def get_session(self, config=None, **where):
        config = config and config.model_copy(update={"num_recent_events": config.num_recent_events or None})
        return await super().get_session(config=config, **where)


@breaks("events-since")
class SinceIsExclusive(Sessions):
    async def get_session(self, config=None, **where):
        if config and config.after_timestamp and config.num_recent_events is None:
            config = GetSessionConfig(after_timestamp=config.after_timestamp + 1e-6)
        return await super().get_session(config=config, **where)


class WritesTheWholeObject(Sessions):
    def overwrites(self, session):
        raise NotImplementedError

    async def append_event(self, session, event):
        if self.row(session) and not event.partial and self.overwrites(session):
            self.row(session).events = copy.deepcopy(session.events)
        return await super().append_event(session, event)


@breaks("filtered-append")
class WritesBackAFilteredSession(WritesTheWholeObject):
    def overwrites(self, session):
        return not self.is_stale(session)


@breaks("stale-append")
class LastWriterWins(WritesTheWholeObject):
    def overwrites(self, session):
        return self.is_stale(session)


@breaks("stale-policy")
class ChecksBeforeItLocks(Sessions):
    async def append_event(self, session, event):
        if self.is_stale(session) and not event.partial:
            raise ValueError("stale")
        await asyncio.sleep(0)
        return await super().append_event(session, event)


@breaks("uniform-staleness")
class RefusesOnlyStaleState(Sessions):
    async def append_event(self, session, event):
        if self.is_stale(session) and not event.partial and event.actions.state_delta:
            raise ValueError("stale")
        return await super().append_event(session, event)


@breaks("batch")
class BatchKeepsOnlyItsLast(Sessions):
    async def append_events(self, session, events):
        return await super().append_events(session, events[-1:])


@breaks("list")
class ListsAllUsers(Sessions):
    async def list_sessions(self, app_name, user_id=None):
        return await super().list_sessions(app_name=app_name)


@breaks("list-order")
class ListsById(Sessions):
    async def list_sessions(self, **owner):
        listed = await super().list_sessions(**owner)
        listed.sessions.sort(key=lambda session: session.id)
        return listed


@breaks("delete")
class DeletesOnlyEvents(Sessions):
    async def delete_session(self, app_name, user_id, session_id):
        if row := self.sessions.get(app_name, {}).get(user_id, {}).get(session_id):
            row.events.clear()


@breaks("separate-sessions")
class DeletesTheIdOfEveryUser(Sessions):
    async def delete_session(self, app_name, user_id, session_id):
        for user in list(self.sessions.get(app_name, ())):
            await super().delete_session(app_name=app_name, user_id=user, session_id=session_id)


@breaks("deleted-session")
class AppendsToADeletedSession(Sessions):
    async def append_event(self, session, event):
        return await super().append_event(session, event) if self.row(session) else event


@breaks("padded-id")
class TrimsOnlyOnCreation(Sessions):
    async def get_session(self, session_id, **others):
        return None if session_id != session_id.strip() else await super().get_session(session_id=session_id, **others)


@breaks("no-aliasing")
class HandsOutItsOwnValues(Sessions):
    def loaded(self, session):
        session.state |= self.row(session).state


class CopiesAndReplacesState(Sessions):
    async def append_event(self, session, event):
        row = self.row(session)
        before = dict(row.state) if row else {}
        await self.gap()
        event = await super().append_event(session, event)
        if not event.partial:
            row.state = before | {key: row.state[key] for key in event.actions.state_delta if key in row.state}
        return event


@breaks("concurrent-runs")
class LosesStateToAThread(CopiesAndReplacesState):
    async def gap(self):
        time.sleep(0.005)


@breaks("concurrent-runs", "linearizable")
class LosesStateToATask(CopiesAndReplacesState):
    async def gap(self):
        await asyncio.sleep(0)


@breaks("cancel-safe")
class StateAfterTheEvent(Sessions):
    async def append_event(self, session, event):
        before = dict(self.row(session).state) if self.row(session) else {}
        event = await super().append_event(session, event)
        try:
            await asyncio.sleep(0)
        except asyncio.CancelledError:
            self.row(session).state = before
            raise
        return event


class Artifacts(InMemoryArtifactService):
    """Correct. `placed` may confuse the place that any call names, and `saved` damage the part that a save stores."""

    def placed(self, app, user, filename, session):
        return app, user, filename, session

    def saved(self, part):
        pass

    def _artifact_path(self, app_name, user_id, filename, session_id):
        return super()._artifact_path(*self.placed(app_name, user_id, filename, session_id))

    async def save_artifact(self, artifact, **place):
        part = artifact.model_copy(deep=True)
        self.saved(part)
        return await super().save_artifact(artifact=part, **place)


@breaks("version-numbers")
class CountsFromOne(Artifacts):
    async def save_artifact(self, **given):
        return await super().save_artifact(**given) + 1


@breaks("load", "run-events")
class VersionZeroMeansLatest(Artifacts):
    async def load_artifact(self, version=None, **place):
        return await super().load_artifact(version=version or None, **place)


@breaks("load", "model-input")
class CutsLargeFiles(Artifacts):
    def saved(self, part):
        if part.inline_data:
            part.inline_data.data = part.inline_data.data[:65535]


@breaks("text")
class TrimsText(Artifacts):
    def saved(self, part):
        part.text = part.text and part.text.strip(" ")


@breaks("mime-type")
class ForgetsImageTypes(Artifacts):
    def saved(self, part):
        if part.inline_data and part.inline_data.mime_type == "image/png":
            part.inline_data.mime_type = "image/*"


@breaks("exact-content")
class ChangesLineEnds(Artifacts):
    def saved(self, part):
        part.text = part.text and part.text.replace("\r\n", "\n")


@breaks("empty-content")
class EmptyMeansAbsent(Artifacts):
    async def load_artifact(self, **place):
        part = await super().load_artifact(**place)
        return part if part and (part.text or (part.inline_data and part.inline_data.data)) else None


@breaks("rewind-marker", "run-events")
class RefusesEmptyBytes(Artifacts):
    def saved(self, part):
        if part.inline_data and not part.inline_data.data:
            raise ValueError("no data")


@breaks("rewind-marker")
class LoadsTheMarker(Artifacts):
    async def load_artifact(self, version=None, **place):
        exists = await self.get_artifact_version(version=version, **place)
        marker = types.Part.from_bytes(data=b"", mime_type="application/octet-stream")
        return await super().load_artifact(version=version, **place) or (exists and marker)


@breaks("list-keys")
class ListsNoUserFiles(Artifacts):
    async def list_artifact_keys(self, **scope):
        return [name for name in await super().list_artifact_keys(**scope) if not name.startswith("user:")]


@breaks("list-versions", "run-files")
class ListsOnlyTheLatest(Artifacts):
    async def list_versions(self, **place):
        return (await super().list_versions(**place))[-1:]


@breaks("version-info")
class RecordOfTheFirstVersion(Artifacts):
    async def get_artifact_version(self, version=None, **place):
        return await super().get_artifact_version(version=version or 0, **place)


@breaks("metadata")
class DropsMetadata(Artifacts):
    async def save_artifact(self, custom_metadata=None, **given):
        return await super().save_artifact(**given)


@breaks("exact-metadata")
class MetadataAsText(Artifacts):
    async def save_artifact(self, custom_metadata=None, **given):
        texts = {key: str(value) for key, value in (custom_metadata or {}).items()}
        return await super().save_artifact(custom_metadata=texts, **given)


@breaks("delete")
class DeletesOnlyTheLatest(Artifacts):
    async def delete_artifact(self, **place):
        del self.artifacts.get(self._artifact_path(**place), [])[-1:]


@breaks("delete-only")
class DeletesByPrefix(Artifacts):
    async def delete_artifact(self, **place):
        prefix = self._artifact_path(**place)
        self.artifacts = {path: entries for path, entries in self.artifacts.items() if not path.startswith(prefix)}


@breaks("separate-apps")
class AppsIgnoreCase(Artifacts):
    def placed(self, app, user, filename, session):
        return app.lower(), user, filename, session


@breaks("separate-scopes")
class SessionsIgnoreCase(Artifacts):
    def placed(self, app, user, filename, session):
        return app, user, filename, session and session.lower()


@breaks("separate-names")
class NamesIgnoreCase(Artifacts):
    def placed(self, app, user, filename, session):
        return app, user, filename.lower(), session


@breaks("user-scope")
class UserFilesOfOneSession(Artifacts):
    async def load_artifact(self, **place):
        is_hidden = place["filename"].startswith("user:") and place["session_id"] == "s2"
        return None if is_hidden else await super().load_artifact(**place)


@breaks("no-session")
class NeedsASession(Artifacts):
    def placed(self, app, user, filename, session):
        is_bare = session is None and not filename.startswith("user:")
        return app, user, filename, "none" if is_bare else session


@breaks("no-aliasing")
class HandsOutItsOwnRecord(Artifacts):
    async def get_artifact_version(self, version=None, **place):
        record = await super().get_artifact_version(version=version, **place)
        return record and self.artifacts[self._artifact_path(**place)][record.version].artifact_version


class CountsThenSaves(Artifacts):
    async def save_artifact(self, artifact, custom_metadata=None, **place):
        version = len(await self.list_versions(**place))
        await self.gap()
        del self.artifacts.get(self._artifact_path(**place), [])[version:]
        return await super().save_artifact(artifact, custom_metadata=custom_metadata, **place)


@breaks("concurrent-runs")
class LosesAVersionToAThread(CountsThenSaves):
    async def gap(self):
        time.sleep(0.005)


@breaks("concurrent-runs", "linearizable")
class LosesAVersionToATask(CountsThenSaves):
    async def gap(self):
        await asyncio.sleep(0)


@breaks("cancel-safe")
class RecordBeforeContent(Artifacts):
    async def save_artifact(self, **given):
        version = await super().save_artifact(**given)
        entries = self.artifacts[
            self._artifact_path(*map(given.get, ("app_name", "user_id", "filename", "session_id")))
        ]
        try:
            await asyncio.sleep(0)
        except asyncio.CancelledError:
            entries[version].data = types.Part()
            raise
        return version
