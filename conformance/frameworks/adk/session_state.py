"""What a session service holds, as the suite adk-session models it."""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Key(NamedTuple):
    app: str
    user: str
    session: str


class Session(NamedTuple):
    state: Json = {}
    events: tuple[Json, ...] = ()


class Handle(NamedTuple):
    """A `Session` object that an invocation holds and appends through."""

    key: Key
    seen: int
    """How many events the session had when the handle was last current."""
    is_filtered: bool
    temp: Json = {}


class State(NamedTuple):
    sessions: dict[Key, Session] = {}
    shared: dict[tuple[str, ...], Json] = {}
    """By app, and by app and user. Keys have their prefixes."""
    handles: dict[int, Handle] = {}
    refuses_stale: bool | None = None
    """Whether it refused the last superseded object. At the strict level it must treat all alike."""
    recency: tuple[Key, ...] = ()
    """Sessions by their last update. Only those whose last write cannot have overlapped another."""
    last: Key | None = None
    """Where the last write went."""
    cause: str | None = None
    """The rule that answers for what the last write left there, if it is not the reader's own."""

    def with_session(self, key: Key, initial: Json) -> "State":
        # What a handle of an earlier session of this id may do now is left open.
        handles = {number: handle for number, handle in self.handles.items() if handle.key != key}
        return self._replace(sessions=self.sessions | {key: Session()}, handles=handles)._with_delta(key, initial)

    def with_events(self, key: Key, events: list[Json]) -> "State":
        state = self
        for event in stored(events):
            session = state.sessions[key]
            sessions = state.sessions | {key: session._replace(events=(*session.events, event))}
            state = state._replace(sessions=sessions)._with_delta(key, event["delta"])
        return state

    def without(self, key: Key) -> "State":
        sessions = {other: session for other, session in self.sessions.items() if other != key}
        return self._replace(sessions=sessions, recency=self._recency_without(key))

    def holding(self, number: int, handle: Handle | None) -> "State":
        others = {other: held for other, held in self.handles.items() if other != number}
        return self._replace(handles=others | ({number: handle} if handle else {}))

    def with_newest(self, key: Key) -> "State":
        return self._replace(recency=(*self._recency_without(key), key))

    def written(self, key: Key, cause: str | None = None) -> "State":
        return self._replace(last=key, cause=cause)

    def _with_delta(self, key: Key, delta: Json) -> "State":
        session, shared = self.sessions[key], self.shared
        for scope, owner in (("app", key[:1]), ("user", key[:2])):
            if changes := in_scope(delta, scope):
                shared = shared | {owner: shared.get(owner, {}) | changes}
        sessions = self.sessions | {key: session._replace(state=session.state | in_scope(delta, "session"))}
        return self._replace(sessions=sessions, shared=shared, recency=self._recency_without(key))

    def _recency_without(self, key: Key) -> tuple[Key, ...]:
        return tuple(other for other in self.recency if other != key)


def stored(events: list[Json]) -> list[Json]:
    return [event for event in events if not event["fields"].get("partial")]


def scope_of(name: str) -> str:
    return next((scope for scope in ("app", "user", "temp") if name.startswith(f"{scope}:")), "session")


def in_scope(values: Json, scope: str) -> Json:
    return {name: value for name, value in values.items() if scope_of(name) == scope}
