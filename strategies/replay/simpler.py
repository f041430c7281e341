"""Plainer variants of a failing trace.

A state appears in a cassette twice and again in each `put_state`, and most findings need the copies to agree.
So every change here is made in all of them at once, which dropping one list item at a time cannot do.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

from msgspec.structs import replace

from statecert.models.replay.capture import extract
from statecert.models.replay.documents import fields, fingerprint, ids_of, map_strings, messages, trim
from statecert.models.replay.identity import MINTED_KEYS, declarations, is_reference_key
from statecert.models.replay.paths import TOKEN, cleaned, has_token, is_path_key
from statecert.models.replay.rewrites import TARGET
from statecert.models.step import Json
from statecert.models.trace import Trace
from statecert.strategies.replay import shapes
from statecert.strategies.replay.outcomes import drop_orphans
from statecert.strategies.replay.shapes import copied
from statecert.strategies.replay.theme import PLAIN_PREFIXES

Calls = list[Json]
"""The args of each step, as copies that an edit changes in place."""
Edit = Callable[[Calls], None]

_PREFIXES = {kind + "s": prefix for kind, prefix in PLAIN_PREFIXES.items()} | dict.fromkeys(MINTED_KEYS, "k")


def simpler(trace: Trace) -> Iterator[Trace]:
    # The ids of a repeated step are forms, which no edit knows.
    calls = [{} if step.times else step.args for step in trace.steps]
    seen = {fingerprint(calls)}
    for edit in _edits(calls):
        edited = copied(calls)
        edit(edited)
        if (mark := fingerprint(edited)) not in seen:
            seen.add(mark)
            steps = (replace(step, args=args or step.args) for step, args in zip(trace.steps, edited, strict=True))
            yield Trace(trace.config, tuple(steps))


def _edits(calls: Calls) -> Iterator[Edit]:
    names = [call["cassetteId"] for call in calls if "cassette" in call]
    for name in names:
        yield from (partial(_in_cassette, name, change) for change in (_without_initial, _bare_expected, _bare_initial))
    yield partial(_set, _states, workflows=[], issues=[])
    yield partial(_set, _sessions, turns=[], messages=[])
    yield _without_children
    yield partial(_set, _registrations, rewrites={})
    yield partial(_set, _sessions, settings={})
    yield partial(_set, _messages, payload={})
    yield partial(_set, _sessions, title="")
    yield partial(_set, _sessions, agentTargetId="A")
    yield partial(_set, _sessions, messages=[])
    yield partial(_set, _messages, kind="text")
    yield partial(
        _set, lambda calls: [one for session in _sessions(calls) for one in session["turns"]], outcome="completed"
    )
    yield partial(_set, lambda calls: [one for state in _states(calls) for one in state["issues"]], title="")
    yield partial(
        _set, lambda calls: [one for state in _states(calls) for one in state["workflows"]], status="in_progress"
    )
    yield partial(_set, _registrations, profile=shapes.profile())
    yield from (_unpadded, _plain_anchor, _children_at_root, _plain_cassette_ids, _plain_entity_ids)
    yield from _removals(calls)
    for key in dict.fromkeys(key for part in _free_form(calls) for key in part):
        yield partial(_without_key, key)
        yield partial(_hoisted, key)
    texts = (value for key, value, _ in fields({"": calls}) if isinstance(value, str) and _is_text(key))
    for text in dict.fromkeys(texts):
        plain = f"{TOKEN}/a" if has_token(text) else "a"
        if len(text) > len(plain):
            yield partial(_replace_text, text, plain)


def _cassettes(calls: Calls) -> list[Json]:
    return [call["cassette"] for call in calls if "cassette" in call]


def _registrations(calls: Calls) -> list[Json]:
    return [registration for call in calls for registration in call.get("registrations", ())]


def _states(calls: Calls) -> list[Json]:
    recorded = [one[side] for one in _cassettes(calls) for side in ("initial", "expected") if one[side]]
    return recorded + [call for call in calls if "sessions" in call]


def _sessions(calls: Calls) -> list[Json]:
    return [session for state in _states(calls) for session in state["sessions"]]


def _messages(calls: Calls) -> list[Json]:
    return list(messages(_sessions(calls)))


def _free_form(calls: Calls) -> list[Json]:
    """Returns every object whose keys the schema leaves open."""
    tops = [message["payload"] for message in _messages(calls)] + [one["settings"] for one in _sessions(calls)]
    tops += [registration["rewrites"] for registration in _registrations(calls)]
    return [value for _, value, _ in fields({"": tops}) if isinstance(value, dict)]


def _set(select: Callable[[Calls], list[Json]], calls: Calls, **plain: Any) -> None:
    for item in select(calls):
        item |= copied(plain)


def _in_cassette(name: str, change: Callable[[Json], None], calls: Calls) -> None:
    for call in calls:
        if "cassette" in call and call["cassetteId"] == name:
            change(call["cassette"])


def _without_initial(cassette: Json) -> None:
    cassette |= {"mode": "create", "initial": None}


def _bare(side: str, cassette: Json) -> None:
    bare = shapes.state(shapes.session(cassette["rootSessionId"]))
    if cassette[side] and len(fingerprint(bare)) < len(fingerprint(cassette[side])):
        cassette[side] = bare


_bare_expected = partial(_bare, "expected")
_bare_initial = partial(_bare, "initial")


def _without_children(calls: Calls) -> None:
    for state in _states(calls):
        _remove(state, "sessions", [session for session in state["sessions"] if session["parentId"] is not None])


def _removals(calls: Calls) -> Iterator[Edit]:
    """Yields edits that remove items by their place in each root's capture, since a replay may have renamed ids."""
    views = [(root, view) for state in _states(calls) for root in _roots(state) if (view := extract(state, root))]
    for root, view in dict(views).items():
        for section in ("sessions", "workflows", "issues"):
            for span in _spans(len(view[section]), first=section == "sessions"):
                yield partial(_remove_items, root, section, span)
        for position, session in enumerate(view["sessions"]):
            for part in ("turns", "messages"):
                yield from (partial(_remove_parts, root, position, part, span) for span in _spans(len(session[part])))


def _roots(state: Json) -> list[str]:
    return [session["id"] for session in state["sessions"] if session["parentId"] is None]


def _spans(length: int, first: int = 0) -> Iterator[slice]:
    """Yields halves, quarters and so on, from the end. A long list gets only the last few of each width."""
    width = max(1, (length - first) // 2)
    while width:
        starts = range(length - width, first - 1, -width)
        yield from (slice(start, start + width) for start in starts[:8])
        width //= 2


def _remove_items(root: str, section: str, span: slice, calls: Calls) -> None:
    for state in _states(calls):
        if view := extract(state, root):
            _remove(state, section, view[section][span])


def _remove(state: Json, section: str, doomed: list[Json]) -> None:
    gone = set(ids_of(doomed))
    if not gone:
        return
    state[section] = [item for item in state[section] if item["id"] not in gone]
    for session in state["sessions"] if section == "sessions" else ():
        for removed in doomed:
            if session["parentId"] == removed["id"]:
                session["parentId"] = removed["parentId"]
    for workflow in state["workflows"] if section == "issues" else ():
        workflow["issueIds"] = [name for name in workflow["issueIds"] if name not in gone]
    drop_orphans(state)


def _remove_parts(root: str, position: int, part: str, span: slice, calls: Calls) -> None:
    for state in _states(calls):
        view = extract(state, root)
        for session in view["sessions"][position : position + 1] if view else ():
            gone = set(ids_of(session[part][span])) if part == "turns" else set()
            del session[part][span]
            session["messages"] = [message for message in session["messages"] if message["turnId"] not in gone]


def _without_key(key: str, calls: Calls) -> None:
    for part in _free_form(calls):
        part.pop(key, None)


def _hoisted(key: str, calls: Calls) -> None:
    for part in _free_form(calls):
        inner = part.get(key)
        if isinstance(inner, dict):
            part |= part.pop(key)
        elif isinstance(inner, list) and inner:
            part[key] = inner[0]


def _map_all(calls: Calls, change: Callable[[str, str], str]) -> None:
    calls[:] = map_strings(calls, lambda key, text, listed: change(key, text))


def _unpadded(calls: Calls) -> None:
    _map_all(calls, lambda key, text: trim(text) if key.endswith("Id") else text)
    for registration in _registrations(calls):
        registration["rewrites"] = {trim(old): trim(new) for old, new in registration["rewrites"].items()}


def _plain_anchor(calls: Calls) -> None:
    anchors = sorted({cleaned(call["anchor"]) for call in calls if "anchor" in call}, key=lambda one: (-len(one), one))

    def move(key: str, text: str) -> str:
        if key == "anchor":
            return shapes.ANCHOR if text.startswith("/") else text
        old = next((anchor for anchor in anchors if f"{text}/".startswith(f"{anchor}/")), None)
        return shapes.ANCHOR + text.removeprefix(old) if old and (key == "cwd" or is_path_key(key)) else text

    _map_all(calls, move)


def _children_at_root(calls: Calls) -> None:
    for state in _states(calls):
        root_cwds = [session["cwd"] for session in state["sessions"] if session["parentId"] is None]
        for session in state["sessions"] if root_cwds else ():
            session["cwd"] = root_cwds[0]


def _plain_names(prefixes: dict[str, str]) -> dict[str, str]:
    """Maps each name that is not yet its prefix and a number to the first free one that is."""
    table: dict[str, str] = {}
    for name in sorted(prefixes):
        prefix = prefixes[name]
        if trim(name) and not (name.startswith(prefix) and name.removeprefix(prefix).isdigit()):
            taken = {*prefixes, *table.values()}
            table[name] = next(f"{prefix}{n}" for n in count(1) if f"{prefix}{n}" not in taken)
    return table


def _plain_cassette_ids(calls: Calls) -> None:
    table = _plain_names({call["cassetteId"]: "c" for call in calls if "cassette" in call})
    _map_all(calls, lambda key, text: table.get(text, text) if key == "cassetteId" else text)
    for cassette in _cassettes(calls):
        cassette["id"] = table.get(cassette["id"], cassette["id"])


def _plain_entity_ids(calls: Calls) -> None:
    table = _plain_names({name: _PREFIXES[place[0]] for state in _states(calls) for name, place in declarations(state)})
    manifests = ids_of(_cassettes(calls))
    others = ("cassetteId", "workspaceId", "userId")
    _map_all(calls, lambda key, text: table.get(text, text) if _is_id(key) and key not in others else text)
    for cassette, name in zip(_cassettes(calls), manifests, strict=True):
        cassette["id"] = name


def _is_id(key: str) -> bool:
    return key == "id" or is_reference_key(key)


def _is_text(key: str) -> bool:
    return not _is_id(key) and key not in (TARGET, "anchor", "cwd", "kind", "mode", "outcome", "status")


def _replace_text(old: str, new: str, calls: Calls) -> None:
    _map_all(calls, lambda key, text: new if text == old and _is_text(key) else text)
