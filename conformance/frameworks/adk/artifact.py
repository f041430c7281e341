"""The contract of `BaseArtifactService`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from statecert import Suite, draw, expect, refused
from statecert.frameworks.adk.common import APP, USER, including
from statecert.frameworks.adk.harms import ARTIFACT_HARMS
from statecert.frameworks.adk.programs import ARTIFACT_PROGRAMS
from statecert.frameworks.names import are_plain, is_safe, nearest

Json = dict[str, Any]


class Place(NamedTuple):
    """How a call names an artifact. Its filename is the namespace and then the name."""

    app: str
    user: str
    session: str | None
    namespace: str
    name: str

    @property
    def key(self) -> "Place":
        """The same for every way to name one artifact."""
        return self._replace(session=None, namespace="user:") if self.namespace or self.session is None else self


class Version(NamedTuple):
    part: Json
    metadata: Json | None


class State(NamedTuple):
    artifacts: dict[Place, dict[int, Version]] = {}
    last: Place | None = None
    """Where the last write went."""
    cause: str | None = None
    """The rule that answers for what the last write left there, if it is not the reader's own."""
    has_removed: bool = False
    """Whether the last write was a delete that had several versions to remove."""
    has_restarted: bool = False
    half_deleted: frozenset[Place] = frozenset()


SUITE = Suite(
    "adk-artifact",
    initial=State(),
    rules={
        "version-numbers": "An artifact's first save must give version 0, and each later one the next number "
        "(docstring of save_artifact).",
        "load": "A load must give the version that it names, the latest if it names none, and None if there is no "
        "such version (docstring of load_artifact).",
        "text": "Text that a save accepts must load as that text (docstring of load_artifact).",
        "mime-type": "Bytes must keep a MIME type that their filename bears out (LoadArtifactsTool decides by it what "
        "the model is given).",
        "exact-content": "Line ends, control characters, any MIME type and a display name must come back as they "
        "went in (the model is given them; FileArtifactService once changed line ends, and was fixed).",
        "empty-content": "Empty text or bytes that a save accepts must load, and not read as absent "
        "(InMemoryArtifactService once lost them, and was fixed).",
        "rewind-marker": "No bytes of the type application/octet-stream must be accepted as a version, which loads as "
        "None (Runner.rewind_async removes an artifact so).",
        "list-keys": "A listing must name just the session's artifacts and its user's "
        "(docstring of list_artifact_keys).",
        "list-versions": "A list of versions must have each saved version once (docstring of list_versions).",
        "version-info": "Each saved version must have a record with its number, and no other may "
        "(docstrings of get_artifact_version and list_artifact_versions).",
        "metadata": "A version's record must have the custom metadata of its own save (docstring of save_artifact).",
        "delete": "A deleted artifact must be gone, with all of its versions (docstring of delete_artifact).",
        "delete-only": "A delete must leave the artifacts of other filenames alone (docstring of delete_artifact).",
        "separate-apps": "A write must change nothing in another app (docstring of save_artifact).",
        "separate-scopes": "A write must change nothing of another user, or of another session "
        "(docstring of save_artifact).",
        "separate-names": "A save must change nothing under another filename (docstring of save_artifact).",
        "user-scope": "A filename that starts with user: must name one artifact in all of a user's sessions "
        "(docstring of list_artifact_keys).",
        "linearizable": "Overlapping saves must get versions of their own, and a load meanwhile must give a whole one "
        "(docstring of save_artifact; the runtime runs a turn's tool calls at once).",
        "durable": "What a save or a delete has acknowledged must outlast a reopen or a kill, and a save that is cut "
        "short must land whole or not at all (what --durable claims).",
    },
    strict_rules={
        "cancel-safe": "A write whose task is cancelled must happen wholly or not at all (runs get cancelled).",
        "no-session": "With no session id, a filename without user: must name the user's artifact too "
        "(docstring of save_artifact, which the memory service long refused to follow).",
        "exact-metadata": "Custom metadata must come back as it went in, whatever JSON it holds "
        "(the memory and file services agree).",
        "no-aliasing": "Editing a part or metadata that was saved or loaded must not edit the store "
        "(the memory and file services agree).",
    },
    harms=ARTIFACT_HARMS,
    overlaps=lambda first, second: _may_overlap(*first, *second),
    reopened=lambda state: state._replace(has_restarted=True),
    cost=10,
    shares_objects=True,
    programs=ARTIFACT_PROGRAMS,
)

_MOST_SKIPPED = 3
"""A save that is killed may use up its number (the layout notes of FileArtifactService)."""
_PLAIN_METADATA = ({"note": "x"}, {"note": "y", "tag": "z"})
_INVALID = refused("invalid")

_SESSION = draw.ids("s1", "s2", allowed=is_safe, lookalikes=[("s1", "user", "user/a")])
_LAYOUT_WORDS = [("a", "a/versions", "a/0"), ("a", "versions", "metadata.json"), ("a.txt", "a.png", "a")]
_NAME = draw.ids("a", "a/b", "c.png", allowed=is_safe, lookalikes=[("a", "a/b", "a/b/c"), *_LAYOUT_WORDS])
_SCOPE: Json = {
    "app": draw.known(lambda state: [key.app for key in state.artifacts], APP),
    "user": draw.known(lambda state: [key.user for key in state.artifacts], USER),
    "session": draw.one_of(*[_SESSION] * 7, draw.choice(None)),
}
_PLACE: Json = _SCOPE | {
    "namespace": draw.choice("", "", "", "user:"),
    "name": draw.one_of(_NAME, draw.known(lambda state: [state.last.name] if state.last else [], _NAME)),
}
_VERSION = draw.choice(None, 0, 1, 2, 10)
_BYTES = draw.records(
    hex=draw.choice("89504e47", "00ff0d0a80", "efbbbf20", "68692121", ""),
    number=draw.serial(),
    mime_type=draw.choice("image/png", "image/png", "text/plain", "application/json", "audio/pcm;rate=16000"),
    display_name=draw.choice(None, None, "Photo 1"),
)
_MARKER = {"hex": "", "number": 1, "mime_type": "application/octet-stream", "display_name": None}
_PART = draw.one_of(*[_BYTES] * 4, *[draw.records(text=draw.texts())] * 2, draw.choice(_MARKER))
_METADATA = draw.choice(None, *_PLAIN_METADATA)
_ANY_METADATA = draw.maps(draw.choice("note", "Note", "a_b", "version", "mime_type"), draw.values())


@SUITE.write(
    "version-numbers",
    **_PLACE,
    part=_PART,
    metadata=draw.by_level(_METADATA, draw.one_of(_METADATA, _ANY_METADATA)),
)
def save_artifact(state: State, part: Json, metadata: Json | None, **named: Any) -> Iterator[tuple[State, Any]]:
    """The filename is `namespace`, which is empty or `user:`, and then `name`."""
    place = Place(**named)
    if place.key in state.half_deleted:
        return
    versions = state.artifacts.get(place.key, {})
    is_empty = not part.get("text", part.get("hex")) and part != _MARKER
    rule = "empty-content" if is_empty else "version-numbers" if versions else _blamed(state, place, "version-numbers")
    rule = "no-session" if _is_bare(place) else "rewind-marker" if part == _MARKER else rule
    # FsspecArtifactService takes neither text nor metadata where its file system has no place for them.
    may_refuse = is_empty or "text" in part or bool(metadata) or _may_refuse(state, place)
    is_telling = rule in ("version-numbers", "no-session") or (rule == "rewind-marker" and not may_refuse)
    following = max(versions, default=-1) + 1
    for number in range(following, following + 1 + _MOST_SKIPPED * state.has_restarted):
        artifacts = state.artifacts | {place.key: versions | {number: Version(part, metadata)}}
        saved = state._replace(artifacts=artifacts, last=place, cause=None, has_removed=False)
        yield saved, expect.under(rule, number, tests=is_telling)
    if may_refuse:
        own = rule if rule in ("empty-content", "no-session") else "version-numbers"
        yield state, expect.under(own, _INVALID, tests=own != "version-numbers")


@SUITE.write("delete", **_PLACE)
def delete_artifact(state: State, **named: Any) -> Iterator[tuple[State, Any]]:
    place = Place(**named)
    rule = "no-session" if _is_bare(place) else "delete"
    artifacts = {key: versions for key, versions in state.artifacts.items() if key != place.key}
    has_removed = len(state.artifacts.get(place.key, ())) > 1
    deleted = State(artifacts, place, "delete", has_removed, state.has_restarted, state.half_deleted - {place.key})
    yield deleted, expect.under(rule, None, tests=False)
    if _may_refuse(state, place):
        yield state, expect.under(rule, _INVALID, tests=False)
    elif len(state.artifacts.get(place.key, ())) > 0:
        # No reply is ever this one, so only a delete that was killed can have done a part of its work.
        killed = refused("killed")
        yield state._replace(half_deleted=state.half_deleted | {place.key}), expect.under(rule, killed, tests=False)


@SUITE.write("no-aliasing", local=True, **_PLACE, part=_BYTES)
def save_and_edit(state: State, part: Json, **named: Any) -> Iterator[tuple[State, Any]]:
    """A save, after which the caller edits what it passed in, and what a load and the version's record give."""
    for after, reply in save_artifact(state, part, {"tags": ["x"]}, **named):
        yield (state, _INVALID) if after is state else (after._replace(cause="no-aliasing"), reply)


@SUITE.write("load", local=True)
def save_large_file(state: State) -> Any:
    """Saves, loads, lists and deletes 1.2 MB, under a session id and a filename like the runtime's."""
    if state.last:
        return expect.never_sent
    after = state._replace(last=Place("app1", "u1", "s1", "", "a"))
    return after, expect.one_of({"length": 1_200_000, "is_same": True, "is_listed": True}, _INVALID)


def _latest(state: State) -> list[Json]:
    return [state.last._asdict() | {"version": None}] if state.last else []


def _loads(state: State) -> list[Json]:
    """The last two versions of what was written, also from another session if it is the user's, and its neighbours."""
    if state.last is None:
        return []
    last = state.last
    earlier = [last._asdict() | {"version": number} for number in list(state.artifacts.get(last.key, ()))[-2:-1]]
    places = [last._replace(session="s2" if last.session == "s1" else "s1")] if last.namespace else []
    places += nearest(state.artifacts, last.key, 5 if state.cause == "delete" else 1)
    return [*_latest(state), *earlier, *(place._asdict() | {"version": None} for place in places)]


def _listings(state: State) -> list[Json]:
    scopes = dict.fromkeys(key[:3] for key in state.artifacts)
    return [dict(zip(_SCOPE, scope, strict=True)) for scope in nearest(scopes, state.last[:3], 1)] if state.last else []


@SUITE.read("load", audit=_loads, **_PLACE, version=_VERSION)
def load_artifact(state: State, version: int | None, **named: Any) -> Any:
    place = Place(**named)
    found = _found(state, place, version)
    answer = _answer(state, place, "load", None if found is None else _loaded(state, place, found[1].part))
    if _is_bare(place) and found and "text" in found[1].part and answer is not expect.never_sent:
        # Core certificates of plan 2 have this call. So it is sent at that level too, but is not judged there.
        return expect.under("load", expect.one_of(answer), tests=False)
    return answer


@SUITE.read("list-keys", audit=_listings, **_SCOPE)
def list_artifact_keys(state: State, app: str, user: str, session: str | None) -> Any:
    listed = [key for key in state.artifacts if (key.app, key.user) == (app, user) and key.session in (session, None)]
    if any((key.app, key.user) == (app, user) for key in state.half_deleted):
        return expect.never_sent
    own = {key.name for key in listed if key.session}
    # A user's artifact may be listed under its bare name, and so may coincide with the session's.
    spellings = [{key.name} if key.session else {key.name, f"user:{key.name}"} for key in listed]

    # One that a rewind has removed may be left out.
    due = [ways for key, ways in zip(listed, spellings, strict=True) if not _is_rewound(state, key, None)]

    def is_complete(got: Any) -> bool:
        names = set(got)
        return all(names & ways for ways in due) and names <= own.union(*spellings) and len(got) <= len(listed)

    wanted = expect.such_that(is_complete, f"just {sorted(key.namespace + key.name for key in listed)}")
    if not (listed or are_plain(app, user)) or not (own or are_plain(session)):
        wanted = expect.one_of(wanted, _INVALID)
    last = state.last and state.last.key
    if last and ((last.app, last.user) != (app, user) or last.session not in (session, None)):
        rule = _blamed(state, Place(app, user, session, "", ""), "list-keys")
        return expect.under(rule, wanted, tests=bool(listed) or last in state.artifacts)
    return expect.under("list-keys", wanted, tests=bool(due) or state.has_removed)


@SUITE.read("list-versions", read_back=1, **_PLACE)
def list_versions(state: State, **named: Any) -> Any:
    place = Place(**named)
    return _answer(state, place, "list-versions", expect.any_order(state.artifacts.get(place.key, ())))


@SUITE.read("version-info", optional=True, audit=_latest, **_PLACE, version=_VERSION)
def get_artifact_version(state: State, version: int | None, **named: Any) -> Any:
    place = Place(**named)
    found = _found(state, place, version)
    record = None if found is None else _record(state, place, *found)
    is_rewound = _is_rewound(state, place, version)
    return _answer(state, place, "version-info", expect.one_of(record, None) if is_rewound else record)


@SUITE.read("version-info", optional=True, read_back=1, **_PLACE)
def list_artifact_versions(state: State, **named: Any) -> Any:
    place = Place(**named)
    records = [_record(state, place, *entry) for entry in state.artifacts.get(place.key, {}).items()]
    return _answer(state, place, "version-info", expect.any_order(records))


def _found(state: State, place: Place, version: int | None) -> tuple[int, Version] | None:
    versions = state.artifacts.get(place.key, {})
    number = max(versions, default=0) if version is None else version
    return (number, versions[number]) if number in versions else None


def _is_rewound(state: State, place: Place, version: int | None) -> bool:
    found = _found(state, place, version)
    return found is not None and found[1].part == _MARKER


def _answer(state: State, place: Place, rule: str, wanted: Any) -> Any:
    if place.key in state.half_deleted:
        return expect.never_sent
    if _may_refuse(state, place):
        wanted = expect.one_of(wanted, _INVALID)
    blamed, versions = _blamed(state, place, rule), len(state.artifacts.get(place.key, ()))
    if blamed == rule:
        tests = versions > 1
    elif state.last and state.last.key == place.key:
        tests = versions > 0 or state.has_removed
    else:
        # A delete can only take from a neighbour, and a save can also give to one.
        tests = versions > 0 or state.cause != "delete"
    if _is_bare(place):
        # Without `one_of`, a core rule that answers for all of `wanted` would have this call sent at the core level.
        return expect.under("no-session", expect.one_of(wanted), tests=versions > 0)
    return expect.under(blamed, wanted, tests=tests)


def _loaded(state: State, place: Place, part: Json) -> Any:
    if part == _MARKER:
        return expect.under(_blamed(state, place, "rewind-marker"), None)
    if "text" in part:
        text = part["text"]
        rule = "empty-content" if not text else _blamed(state, place, "text") if text.isprintable() else "exact-content"
        # GcsArtifactService has given text back as bytes.
        as_bytes = including({"hex": text.encode().hex()})
        return expect.under(rule, expect.one_of({"text": text}, as_bytes))
    is_borne_out = place.name.endswith(".png") and part["mime_type"] == "image/png"
    loaded = {
        "hex": part["hex"] and part["hex"] + str(part["number"]).encode().hex(),
        "mime_type": expect.under(
            _blamed(state, place, "mime-type") if is_borne_out else "exact-content", part["mime_type"]
        ),
        "display_name": expect.under("exact-content", part["display_name"])
        if part["display_name"]
        else expect.anything,
    }
    return loaded if part["hex"] else expect.under("empty-content", loaded)


def _record(state: State, place: Place, number: int, version: Version) -> Json:
    metadata = version.metadata
    if metadata in _PLAIN_METADATA:
        return {"version": number, "metadata": expect.under(_blamed(state, place, "metadata"), including(metadata))}
    rule = "no-aliasing" if state.cause == "no-aliasing" else "exact-metadata"
    return {"version": number, "metadata": expect.under(rule, metadata or {}, tests=bool(metadata))}


def _blamed(state: State, place: Place, rule: str) -> str:
    """The store is read back after each write, so a wrong reply is the fault of the last one."""
    if state.last is None:
        return rule
    read, written = place.key, state.last.key
    if read == written:
        return state.cause or ("user-scope" if place.namespace and place.session != state.last.session else rule)
    if read.app != written.app:
        return "separate-apps"
    if (read.user, read.session) != (written.user, written.session):
        return "separate-scopes"
    return "delete-only" if state.cause == "delete" else "separate-names"


def _may_refuse(state: State, place: Place) -> bool:
    """A store may have reserved names. But what it has accepted, it must keep."""
    if not are_plain(place.session) and place.namespace:
        return True
    is_plain = are_plain(place.app, place.user, place.session) and place.name in ("a", "c.png")
    return not is_plain and place.key not in state.artifacts


def _is_bare(place: Place) -> bool:
    return place.session is None and not place.namespace


def _may_overlap(call: str, args: Json, other_call: str, other_args: Json) -> bool:
    """Tools save and load at once. Nothing says that a listing or a delete is atomic, or that versions show in turn."""
    if {call, other_call} & {"save_and_edit", "save_large_file"}:
        return False
    if call not in ("save_artifact", "delete_artifact"):
        return True
    if other_call == "list_artifact_keys":
        return bool(args["app"] != other_args["app"])
    first, second = (Place(*(given[name] for name in Place._fields)).key for given in (args, other_args))
    wants_latest = other_args.get("version", 0) is None
    return first != second or (call == "save_artifact" and (other_call == call or wants_latest))
