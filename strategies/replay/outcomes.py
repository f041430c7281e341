"""What a replay might leave behind: the expected state in another guise, or with one meaningful edit.

Each function edits a copy of the expected state in place, and does nothing if the state lacks what it works on.
"""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any

from statecert.models.replay.documents import ids_of, messages, trim
from statecert.models.replay.identity import MINTED_KEYS, is_reference_key, map_ids, places
from statecert.models.replay.paths import TOKEN, is_path_key
from statecert.models.step import Json
from statecert.strategies.choices import Choices
from statecert.strategies.replay import shapes
from statecert.strategies.replay.shapes import copied

Change = Callable[[Json, Choices], None]

_EMPTY_SETTINGS = (None, False, "", " ")
_CHOICES = {
    "outcome": ("completed", "failed"),
    "kind": ("text", "tool_call"),
    "agentTargetId": ("A", "B"),
    "status": shapes.STATUSES,
}


def _rename(kinds: tuple[str, ...], state: Json, choices: Choices) -> None:
    """Gives these ids, but for the root's, a common prefix. That keeps the order of lists that are sorted by id."""
    prefix = choices.pick(("new-", "0"))
    names = {name: prefix + name for name, place in places(state).items() if place[0] in kinds}
    names.pop(state["rootSessionId"], None)
    state |= map_ids(state, lambda name: names.get(name, name))


def _trade_ids(state: Json, choices: Choices) -> None:
    """Gives the same turn and message ids to other turns and messages."""
    names = [name for name, place in places(state).items() if place[0] in ("turns", "messages")]
    traded = dict(zip(names, choices.shuffled(names), strict=True))
    state |= map_ids(state, lambda name: traded.get(name, name))


def _reverse_keys(state: Json, choices: Choices) -> None:
    def reverse(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: reverse(value[key]) for key in reversed(value)}
        return list(map(reverse, value)) if isinstance(value, list) else value

    state["sessions"] = reverse(state["sessions"])


def _extra_setting(value: Any, state: Json, choices: Choices) -> None:
    choices.pick(state["sessions"])["settings"]["extra"] = value


def _respell_settings(state: Json, choices: Choices) -> None:
    for session in state["sessions"]:
        settings = session["settings"]
        for key, value in list(settings.items()):
            if not _is_empty(value):
                settings[key] = f" {value}\n" if isinstance(value, str) else value
            elif choices.chance(50):
                del settings[key]
            else:
                settings[key] = choices.pick(_EMPTY_SETTINGS)


def _is_empty(value: Any) -> bool:
    return value is None or value is False or (isinstance(value, str) and not trim(value))


def _renumber(state: Json, choices: Choices) -> None:
    for message in messages(state["sessions"]):
        if message["payload"].pop("seq", None) is None or choices.chance(50):
            message["payload"]["seq"] = 10 + choices.below(5)


GUISES: tuple[Change, ...] = (
    *(partial(_rename, kinds) for kinds in (("sessions",), ("turns",), ("messages",), MINTED_KEYS, ("workflows",))),
    partial(_rename, ("sessions", "turns", "messages", *MINTED_KEYS, "workflows")),
    _trade_ids,
    _reverse_keys,
    *(partial(_extra_setting, value) for value in ("on", True)),
    _respell_settings,
    _renumber,
)
STRICT_GUISES: tuple[Change, ...] = (partial(_rename, ("issues",)),)


def near_misses(value: Any) -> list[Any]:
    """Returns other values, which a careless comparison takes for the same."""
    options: list[Any]
    if isinstance(value, str):
        options = [value + "x", value.swapcase(), value + " ", value + "\n", unicodedata.normalize("NFKD", value), ""]
        options += [value.replace("\n", "\r\n"), value.replace(" ", "  "), " " + value, value[:-1]]
    elif isinstance(value, bool):
        options = [not value, int(value), str(value).lower(), None]
    elif isinstance(value, int):
        options = [value - 1, str(value), bool(value), None]
    else:
        options = [None, [], {}, "", False, [None], {"added": None}]
    return [option for option in options if type(option) is not type(value) or option != value]


def _latest(items: list[Any], choices: Choices) -> Any:
    """Picks an item: often the last, which a comparison that stops early never reaches."""
    return items[-1] if choices.chance(35) else choices.pick(items)


def _containers(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from _containers(child)


def _payload_parts(state: Json, kind: type) -> list[Any]:
    parts = (part for message in messages(state["sessions"]) for part in _containers(message["payload"]))
    return [part for part in parts if isinstance(part, kind)]


def _slots(state: Json, wanted: Callable[[str, Any], bool]) -> list[tuple[Json, str]]:
    return [(part, key) for part in _payload_parts(state, dict) for key, value in part.items() if wanted(key, value)]


def _change_value(kind: Any, state: Json, choices: Choices) -> None:
    if slots := _slots(state, lambda key, value: isinstance(value, kind)):
        part, key = _latest(slots, choices)
        part[key] = choices.pick(near_misses(part[key]))


def _drop_key(state: Json, choices: Choices) -> None:
    if slots := _slots(state, lambda key, value: True):
        part, key = _latest(slots, choices)
        del part[key]


def _add_key(field: Json, state: Json, choices: Choices) -> None:
    if parts := _payload_parts(state, dict):
        _latest(parts, choices).update(copied(field))


def _change_list(state: Json, choices: Choices) -> None:
    if lists := _payload_parts(state, list):
        items = choices.pick(lists)
        items[:] = choices.pick(([*items, None], items[:-1], items[::-1], items + copied(items[-1:])))


def _retarget_reference(state: Json, choices: Choices) -> None:
    if slots := _slots(state, lambda key, value: is_reference_key(key) and key not in MINTED_KEYS):
        part, key = choices.pick(slots)
        part[key] = choices.pick([name for name in places(state) if name != part[key]] or ["nothing"])


def _change_path(state: Json, choices: Choices) -> None:
    slots = _slots(state, lambda key, value: is_path_key(key) and isinstance(value, str) and value.startswith(TOKEN))
    if slots := slots + [(child, "cwd") for child in state["sessions"][1:]]:
        part, key = choices.pick(slots)
        part[key] = choices.pick((f"{TOKEN}/other", part[key].removeprefix(TOKEN + "/"), "/elsewhere/src"))


def _items(state: Json, part: str) -> list[Json]:
    items: list[Json] = state.get(part) or [item for session in state["sessions"] for item in session.get(part, ())]
    return items


def _change_field(part: str, key: str, state: Json, choices: Choices) -> None:
    if items := _items(state, part):
        item = _latest(items, choices)
        item[key] = choices.pick([one for one in _CHOICES.get(key) or near_misses(item[key]) if one != item[key]])


def _change_setting(state: Json, choices: Choices) -> None:
    if slots := [(session["settings"], key) for session in state["sessions"] for key in session["settings"]]:
        settings, key = choices.pick(slots)
        value = settings[key]
        settings[key] = choices.pick((0, True, "x")) if _is_empty(value) else choices.pick(near_misses(value))


def _drop_setting(state: Json, choices: Choices) -> None:
    settings = [(session["settings"], key) for session in state["sessions"] for key in session["settings"]]
    if slots := [(part, key) for part, key in settings if not _is_empty(part[key])]:
        part, key = choices.pick(slots)
        del part[key]


def _lists(state: Json, part: str, shortest: int) -> list[list[Any]]:
    owners = state["workflows" if part == "issueIds" else "sessions"]
    return [owner[part] for owner in owners if len(owner[part]) >= shortest]


def _swap(part: str, state: Json, choices: Choices) -> None:
    if lists := _lists(state, part, 2):
        items = choices.pick(lists)
        at = _latest(list(range(len(items) - 1)), choices)
        items[at : at + 2] = items[at + 1], items[at]


def _drop(part: str, state: Json, choices: Choices) -> None:
    if lists := _lists(state, part, 1):
        items = choices.pick(lists)
        items.remove(_latest(items, choices))
        drop_orphans(state)


def _add_message(state: Json, choices: Choices) -> None:
    if lists := _lists(state, "messages", 1):
        items = choices.pick(lists)
        items.append(copied(items[-1]) | {"id": "added-m"})


def _add_turn(state: Json, choices: Choices) -> None:
    choices.pick(state["sessions"])["turns"].append(shapes.turn("added-t"))


def _add_child(state: Json, choices: Choices) -> None:
    state["sessions"].append(
        shapes.session(f"added-{state['rootSessionId']}", _latest(state["sessions"], choices)["id"])
    )


def _add_workflow(state: Json, choices: Choices) -> None:
    source = _latest(state["sessions"], choices)["id"]
    state["workflows"].append(shapes.workflow(f"added-w-{source}", source))


def _add_issue(state: Json, choices: Choices) -> None:
    if state["workflows"]:
        choices.pick(state["workflows"])["issueIds"].append("added-i")
        state["issues"].append(shapes.issue("added-i"))


def _drop_item(section: str, state: Json, choices: Choices) -> None:
    parents = set(map(itemgetter("parentId"), state["sessions"]))
    if leaves := [item for item in state[section] if item["id"] not in (*parents, state["rootSessionId"])]:
        state[section].remove(_latest(leaves, choices))
        drop_orphans(state)


def _drop_everything(state: Json, choices: Choices) -> None:
    state |= {"sessions": [], "workflows": [], "issues": []}


def drop_orphans(state: Json) -> None:
    for session in state["sessions"]:
        turns = ids_of(session["turns"])
        session["messages"] = [message for message in session["messages"] if message["turnId"] in turns]
    state["workflows"] = [one for one in state["workflows"] if one["sourceSessionId"] in ids_of(state["sessions"])]
    linked = {name for workflow in state["workflows"] for name in workflow["issueIds"]}
    state["issues"] = [issue for issue in state["issues"] if issue["id"] in linked]


def _move_message(state: Json, choices: Choices) -> None:
    if sessions := [session for session in state["sessions"] if session["messages"] and len(session["turns"]) > 1]:
        session = choices.pick(sessions)
        message = choices.pick(session["messages"])
        message["turnId"] = choices.pick([name for name in ids_of(session["turns"]) if name != message["turnId"]])


def _move_child(state: Json, choices: Choices) -> None:
    root = state["rootSessionId"]
    if deep := [session for session in state["sessions"] if session["parentId"] not in (None, root)]:
        choices.pick(deep)["parentId"] = root


def _move_workflow(state: Json, choices: Choices) -> None:
    if state["workflows"] and len(state["sessions"]) > 1:
        workflow = choices.pick(state["workflows"])
        others = [name for name in ids_of(state["sessions"]) if name != workflow["sourceSessionId"]]
        workflow["sourceSessionId"] = choices.pick(others)


def _link_another_issue(instead: bool, state: Json, choices: Choices) -> None:
    """Links an issue that the state has already, so that only the link differs."""
    lists = _lists(state, "issueIds", 1 if instead else 0)
    if options := [(links, name) for links in lists for name in ids_of(state["issues"]) if name not in links]:
        links, name = choices.pick(options)
        links[:] = sorted([*(links[:-1] if instead else links), name])
        drop_orphans(state)


_FIELDS = (
    ("sessions", "title"),
    ("sessions", "agentTargetId"),
    ("turns", "outcome"),
    ("messages", "kind"),
    ("workflows", "status"),
    ("issues", "title"),
)

EDITS: tuple[Change, ...] = (
    *(partial(_change_field, part, key) for part, key in _FIELDS),
    *(partial(_change_value, kind) for kind in (str, str, bool, int, type(None), dict | list)),
    *(partial(_add_key, field) for field in ({"added": "x"}, {"added": None}, {"workspaceId": "x"}, {"seq": 7})),
    *(partial(change, part) for change in (_swap, _drop) for part in ("messages", "turns", "issueIds")),
    *(partial(_drop_item, section) for section in ("sessions", "workflows")),
    *(partial(_link_another_issue, instead) for instead in (True, False)),
    _drop_key,
    _change_list,
    _retarget_reference,
    _change_path,
    _change_setting,
    _drop_setting,
    _add_message,
    _add_turn,
    _add_child,
    _add_workflow,
    _add_issue,
    _drop_everything,
    _move_message,
    _move_child,
    _move_workflow,
)
