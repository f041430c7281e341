"""Bugs that show only when a caller's id, key or text is a word that the backend uses for itself."""

from typing import Any

from statecert.backends.grants import Grant
from statecert.backends.memory.fork import MemoryForks
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic import Plan
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json


@planted("registry.publishes-whole")
class OwnEnvelopeIsUnwrapped(MemoryRegistry):
    """Any object with just the two keys of the encoder's envelope is decoded as one."""

    def edit(self, draft: Json, edit: Json) -> None:
        super().edit(draft, self.decoded(edit))

    def decoded(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value.keys() == {"~codec", "~body"}:
            return {value["~codec"]: value["~body"]}
        return {key: self.decoded(item) for key, item in value.items()}


@planted("registry.publishes-whole")
class AgentRemovedWithItsSidecar(MemoryRegistry):
    """Removing an agent also removes its `:meta` record, which may be another agent."""

    def edit(self, draft: Json, edit: Json) -> None:
        super().edit(draft, edit)
        if edit["op"] == "remove_agent":
            draft["agents"].pop(edit["id"] + ":meta", None)


@planted("permissions.sessions-isolated")
class SealMarkerIsASession(MemoryPermissions):
    """The mark of an ended session is filed among the sessions, under its id and a suffix."""

    def end(self, session: str) -> None:
        super().end(session)
        self.grants.pop(f"{session}~ended", None)


@planted("permissions.grant-lands")
class HousekeepersGrantIsDropped(MemoryPermissions):
    """A grant whose actor has the name that the store gives to its own housekeeping is never kept."""

    HOUSEKEEPER = "janitor"

    def land(self, grant: Grant) -> None:
        super().land(grant)
        if grant.dot[0] == self.HOUSEKEEPER:
            del self.grants[grant.session][grant.dot]


@planted("fork.copies-prefix")
class ErasedMarkerHidesAnEvent(MemoryForks):
    """An erased event is overwritten with a marker, so an event whose text is that marker is never shown."""

    def shown(self, id: str) -> Json:
        session = super().shown(id)
        return session | {"history": [event for event in session["history"] if event["text"] != "<erased>"]}


@planted("replay.restores-initial")
class OwnFieldStrippedFromPayloads(MemoryReplay):
    """The field that the database adds to each document is stripped from payloads too."""

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        for message in (message for session in graph for message in session["messages"]):
            message["payload"].pop("_etag", None)
        super().restore_graph(plan, graph)
