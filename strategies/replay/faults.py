"""Ways to give a valid batch exactly one fault. Each edits a draft in place, and first adds whatever it needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from statecert.models.replay.documents import trim
from statecert.models.replay.paths import TOKEN, segments
from statecert.models.step import Json
from statecert.strategies.choices import Choices
from statecert.strategies.replay import shapes
from statecert.strategies.replay.recording import PATH_KEYS
from statecert.strategies.replay.shapes import Draft, copied

Fault = Callable[[Draft, Choices], None]
StateFault = Callable[[Json, Choices], None]

_BLANKS = ("", " ", "\t\n")
DEEP = 20
"""With its lists and the request around it, that is still within the 64 levels at which some parsers stop."""


def _cassette(draft: Draft, choices: Choices) -> Json:
    """Picks a cassette: mostly the last to be registered, which a backend that writes as it goes reaches too late."""
    registration = draft.registrations[-1] if choices.chance(60) else choices.pick(draft.registrations)
    return draft.cassettes[trim(registration["cassetteId"])]


def _continued(recorded: Json) -> Json:
    """Makes the cassette continue from an initial state, and returns that."""
    initial: Json = recorded["initial"] or copied(recorded["expected"])
    recorded |= {"mode": "continue", "initial": initial}
    return initial


def _join(draft: Draft, choices: Choices, initial: Json, expected: Json) -> None:
    """Registers one more cassette, anywhere in the batch."""
    first = draft.registrations[0]
    recorded = shapes.cassette(f"{trim(first['cassetteId'])}+{len(draft.cassettes)}", initial, expected)
    draft.cassettes[recorded["id"]] = recorded
    shared = {key: copied(first[key]) for key in ("workspaceId", "userId", "profile")}
    draft.registrations.insert(choices.below(len(draft.registrations) + 1), shapes.registration(recorded, **shared))


def _lone_state(draft: Draft) -> Json:
    return shapes.state(shapes.session(f"joined-{len(draft.cassettes)}"))


def _one_of_several(draft: Draft, choices: Choices) -> Json:
    if len(draft.registrations) < 2:
        _join(draft, choices, _lone_state(draft), _lone_state(draft))
    return choices.pick(draft.registrations)


def _set_profile(draft: Draft, **domains: bool) -> None:
    for registration in draft.registrations:
        registration["profile"] |= domains


def _drop_products(draft: Draft) -> None:
    for recorded in draft.cassettes.values():
        for state in filter(None, (recorded["initial"], recorded["expected"])):
            state |= {"workflows": [], "issues": []}


def _blank_id(key: str, draft: Draft, choices: Choices) -> None:
    blank = choices.pick(_BLANKS)
    for registration in (
        draft.registrations if key in ("workspaceId", "userId") else [choices.pick(draft.registrations)]
    ):
        registration[key] = blank


def _other_id(key: str, draft: Draft, choices: Choices) -> None:
    registration = _one_of_several(draft, choices)
    name = trim(registration[key])
    registration[key] = name.swapcase() if name.swapcase() != name and choices.chance(50) else name + "0"


def _other_profile(domain: str, draft: Draft, choices: Choices) -> None:
    # Nothing may use the domain, or the narrower profile would be a second fault.
    _drop_products(draft)
    profile = _one_of_several(draft, choices)["profile"]
    profile[domain] = not profile[domain]


def _no_agent(draft: Draft, choices: Choices) -> None:
    _set_profile(draft, agent=False)


def _blank_rewrite(side: int, draft: Draft, choices: Choices) -> None:
    blank = choices.pick(_BLANKS)
    choices.pick(draft.registrations)["rewrites"] |= {"unused": blank} if side else {blank: "live"}


def _registered_twice(padding: str, draft: Draft, choices: Choices) -> None:
    twin = copied(choices.pick(draft.registrations))
    twin["cassetteId"] += padding
    draft.registrations.insert(choices.below(len(draft.registrations) + 1), twin)


def _unknown_cassette(draft: Draft, choices: Choices) -> None:
    draft.registrations.append(copied(draft.registrations[0]) | {"cassetteId": "nowhere", "rootSessionId": "nobody"})


def _wrong_manifest(key: str, is_longer: bool, draft: Draft, choices: Choices) -> None:
    recorded = _cassette(draft, choices)
    recorded[key] = recorded[key] + choices.pick(("0", " ")) if is_longer else recorded[key][:-1]


def _no_initial(draft: Draft, choices: Choices) -> None:
    _cassette(draft, choices).update(mode="continue", initial=None)


def _foreign_initial(spelling: str, draft: Draft, choices: Choices) -> None:
    recorded = _cassette(draft, choices)
    recorded.update(mode="continue", initial=shapes.state(shapes.session(spelling.format(recorded["rootSessionId"]))))


def _relative_anchor(draft: Draft, choices: Choices) -> None:
    draft.anchor = choices.pick(("", "./")) + draft.anchor[1:]


def _spoiled_state(draft: Draft, choices: Choices, side: str) -> Json:
    recorded = _cassette(draft, choices)
    if side == "expected":
        expected: Json = recorded["expected"]
        return expected
    initial = _continued(recorded)
    if side == "unused":
        recorded["mode"] = "create"
    return initial


def _in_state(spoil: StateFault, side: str, draft: Draft, choices: Choices) -> None:
    spoil(_spoiled_state(draft, choices, side), choices)


def _add_message(state: Json, choices: Choices, payload: Json, kind: str = "tool_call") -> Json:
    """Gives a session the turn `odd-t` with the message `odd-m`."""
    session: Json = choices.pick(state["sessions"])
    session["turns"].append(shapes.turn("odd-t"))
    session["messages"].append(shapes.message("odd-m", "odd-t", payload, kind))
    return session


def _add_child(state: Json, choices: Choices, name: str = "odd-s", **fields: Any) -> None:
    child = shapes.session(name, choices.pick(state["sessions"])["id"]) | fields
    state["sessions"].insert(choices.below(len(state["sessions"]) + 1), child)


def buried(field: Json, choices: Choices, depth: int | None = None) -> Json:
    for _ in range(choices.pick((0, 0, 1, 1, 2, 2, 5, DEEP)) if depth is None else depth):
        field = {"input": [field] if choices.chance(50) else field}
    return field


def _escape(in_cwd: bool, side: str, draft: Draft, choices: Choices) -> None:
    state, leaf = _spoiled_state(draft, choices, side), segments(draft.anchor)[-1]
    siblings = (f"/../{leaf}2", f"/../{leaf}2", f"/../{leaf.swapcase()}/x", f"/../{leaf[:-1]}")
    path = TOKEN + choices.pick(("/..", "/../x", "/a/../../x", "/./../x/y", *siblings))
    if in_cwd:
        _add_child(state, choices, cwd=path)
    else:
        _add_message(state, choices, buried({choices.pick(PATH_KEYS): path}, choices))


def _outside_profile(domain: str, side: str, draft: Draft, choices: Choices) -> None:
    _drop_products(draft)
    _set_profile(draft, **{"workflows": True, "issues": True, domain: False})
    state = _spoiled_state(draft, choices, side)
    state["issues"] = [shapes.issue("odd-i")] if domain == "issues" else []
    state["workflows"] = [shapes.workflow("odd-w", state["rootSessionId"], *["odd-i"][: len(state["issues"])])]


def _half_linked_issue(missing: str, draft: Draft, choices: Choices) -> None:
    """Adds an issue without its link, or a link without its issue. Either is outside the profile."""
    _outside_profile("issues", "expected", draft, choices)
    for recorded in draft.cassettes.values():
        recorded["expected"][missing] = []


def _unequal(field: str, draft: Draft, choices: Choices) -> None:
    _set_profile(draft, workflows=True, issues=True)
    first, second = _continued(_cassette(draft, choices)), _lone_state(draft)
    for state in (first, second):
        state["workflows"].append(shapes.workflow("odd-w", first["rootSessionId"], "odd-i", "odd-j"))
        state["issues"] += [shapes.issue("odd-i", "same"), shapes.issue("odd-j")]
    workflow = second["workflows"][0]
    if field == "title":
        second["issues"][0]["title"] = choices.pick(("", "Same", "same "))
    elif field == "issueIds":
        workflow["issueIds"] = choices.pick((["odd-j", "odd-i"], ["odd-i"]))
    else:
        workflow[field] = second["rootSessionId"] if field == "sourceSessionId" else "accepted"
    _join(draft, choices, second, _lone_state(draft))


def _twin_session(change: StateFault, draft: Draft, choices: Choices, of: Json | None = None) -> None:
    recorded = of or _cassette(draft, choices)
    twin = copied(_continued(recorded))
    change(twin, choices)
    for registration in draft.registrations:
        registration["rewrites"] = {}
    _join(draft, choices, twin, copied(recorded["expected"]))


def _twin_with_other(part: str, field: str, value: Any, draft: Draft, choices: Choices) -> None:
    def change(twin: Json, choices: Choices) -> None:
        next(session for session in twin["sessions"] if session["id"] == talker["id"])[part][-1][field] = value

    recorded = draft.cassettes[trim(draft.registrations[-1]["cassetteId"])]
    talker = _add_message(_continued(recorded), choices, {"input": [1]})
    _twin_session(change, draft, choices, recorded)


def _message_on_two_turns(state: Json, choices: Choices) -> None:
    session = _add_message(state, choices, {})
    session["turns"].append(shapes.turn("odd-u"))
    session["messages"].insert(0, shapes.message("odd-m", "odd-u", {"text": "other"}))


def _repeated(part: str, state: Json, choices: Choices) -> None:
    items = _add_message(state, choices, {})[part]
    items.insert(choices.below(len(items)), copied(items[-1]))


def _blank_message(state: Json, choices: Choices) -> None:
    _add_message(state, choices, {})["messages"][-1]["id"] = choices.pick(_BLANKS)


def _absent_turn(state: Json, choices: Choices) -> None:
    _add_message(state, choices, {})["turns"].pop()


def _turn_of_another_session(state: Json, choices: Choices) -> None:
    _add_message(state, choices, {})
    _add_child(state, choices, messages=[shapes.message("odd-n", "odd-t", {})])


def _running_turn(state: Json, choices: Choices) -> None:
    _add_message(state, choices, {})["activeTurnId"] = "odd-t"


def _absent_root(state: Json, choices: Choices) -> None:
    state |= {"sessions": [shapes.session("odd-s")][: choices.below(2)], "workflows": [], "issues": []}


def _cycle(length: int, state: Json, choices: Choices) -> None:
    if length > 1:
        state["sessions"].append(shapes.session("odd-below", "odd-0"))
    state["sessions"] += [shapes.session(f"odd-{n}", f"odd-{(n + 1) % length}") for n in range(length)]


def _unportable(field: Json, state: Json, choices: Choices) -> None:
    _add_message(state, choices, buried(copied(field), choices), choices.pick(("text", "tool_call")))


def _changed(state: Json, choices: Choices, **fields: Any) -> None:
    choices.pick(state["sessions"]).update(copied(fields))


def _with_setting(value: Any, state: Json, choices: Choices) -> None:
    settings = choices.pick(state["sessions"])["settings"]
    settings[choices.pick(["odd", *(key for key, old in settings.items() if old not in (value, None, False, ""))])] = (
        value
    )


_STATE_FAULTS: tuple[StateFault, ...] = (
    lambda state, choices: state.update(schemaVersion=0),
    lambda state, choices: state.update(schemaVersion=2),
    lambda state, choices: state["sessions"].append(copied(choices.pick(state["sessions"]))),
    lambda state, choices: choices.pick(state["sessions"])["turns"].append(shapes.turn(choices.pick(_BLANKS))),
    *(partial(_add_child, name=blank) for blank in _BLANKS[:2]),
    lambda state, choices: _changed(state, choices, agentTargetId=choices.pick(_BLANKS)),
    partial(_add_child, parentId="nobody"),
    partial(_add_child, parentId=None),
    partial(_repeated, "turns"),
    _blank_message,
    _absent_turn,
    _turn_of_another_session,
    _running_turn,
    _absent_root,
    partial(_changed, cwd="/recorded/here"),
    partial(_changed, settings={"workspaceId": "recorded"}),
    partial(_changed, settings={"configPath": "/recorded/config"}),
    partial(_unportable, {"workspaceId": "recorded"}),
    partial(_unportable, {"workspaceId": None}),
    partial(_unportable, {"filePath": "/recorded/a.py"}),
    partial(_unportable, {"path": "file:///recorded/a.py"}),
    partial(_unportable, {"PATHS": ["src", "/recorded"]}),
    *(partial(_unportable, {key: "/recorded"}) for key in ("cwd", "CWD")),
)

BATCH_FAULTS: tuple[Fault, ...] = (
    *(partial(_blank_id, key) for key in ("workspaceId", "userId", "cassetteId", "rootSessionId")),
    *(partial(_other_id, key) for key in ("workspaceId", "userId", "rootSessionId")),
    *(partial(_other_profile, domain) for domain in ("workflows", "issues")),
    *(partial(_blank_rewrite, side) for side in (0, 1)),
    *(partial(_registered_twice, padding) for padding in ("", " ")),
    *(partial(_wrong_manifest, key, is_longer) for key in ("id", "rootSessionId") for is_longer in (True, False)),
    *(partial(_unequal, field) for field in ("title", "status", "issueIds", "sourceSessionId")),
    *(partial(_escape, in_cwd, side) for in_cwd in (True, False) for side in ("initial", "expected")),
    *(
        partial(_outside_profile, domain, side)
        for domain in ("workflows", "issues")
        for side in ("initial", "expected", "unused")
    ),
    *(partial(_half_linked_issue, missing) for missing in ("workflows", "issues")),
    _no_agent,
    _unknown_cassette,
    _no_initial,
    *(partial(_foreign_initial, spelling) for spelling in ("{}!", "!{}")),
    _relative_anchor,
)

STATE_FAULTS: dict[str, tuple[Fault, ...]] = {
    side: tuple(partial(_in_state, spoil, side) for spoil in _STATE_FAULTS)
    for side in ("initial", "expected", "unused")
}
"""By the state that has the fault. `unused` is the initial state of a cassette in create mode."""

STRICT_FAULTS: tuple[Fault, ...] = (
    *(partial(_in_state, partial(_cycle, length), "initial") for length in (1, 2, 3)),
    *(partial(_in_state, partial(_cycle, 2), side) for side in ("expected", "unused")),
    *(partial(_in_state, partial(_repeated, "messages"), side) for side in ("initial", "expected")),
    partial(_in_state, _message_on_two_turns, "initial"),
    partial(_twin_with_other, "messages", "payload", {"input": [True]}),
    partial(_twin_with_other, "messages", "kind", "text"),
    partial(_twin_with_other, "turns", "outcome", "failed"),
    *(partial(_twin_session, partial(_with_setting, value)) for value in ("on", True, 0)),
    partial(_twin_session, _add_child),
    partial(_twin_session, partial(_changed, title="odd")),
)


def share_sessions(draft: Draft, choices: Choices) -> None:
    """Adds a second cassette with the very same sessions. That is no fault, and may be accepted or refused."""
    _twin_session(lambda state, choices: None, draft, choices)


def apart(draft: Draft, suffix: str) -> Draft:
    """Returns a copy whose cassettes have other ids, so that it can be spoiled and put beside the original."""
    copy = draft.copy()
    copy.cassettes = {name + suffix: one | {"id": name + suffix} for name, one in copy.cassettes.items()}
    for registration in copy.registrations:
        registration["cassetteId"] = trim(registration["cassetteId"]) + suffix
    return copy
