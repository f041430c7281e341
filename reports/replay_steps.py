"""The calls of the replay suite in a few words. A field that has its plainest value is left out."""

from collections.abc import Callable, Sequence
from typing import Any

from statecert.models.step import Json
from statecert.reports.text import word

_TOKEN = "${REPLAY_CWD}"
_SHOWN_ITEMS = 4
_PLAIN_SESSION: Json = {"parentId": None, "agentTargetId": "A", "title": "", "settings": {}, "userId": "user-1"}
_PLAIN_REGISTRATION = {"userId": "user-1", "rewrites": {}}


def describe_replay(method: str, params: Json) -> str:
    if method == "put_cassette":
        return _cassette(params["cassetteId"], params["cassette"])
    if method == "prepare":
        fault = f"  write {params['fault']} fails" if "fault" in params else ""
        return f"[{_several(params['registrations'], _registration, '; ')}] at {word(params['anchor'])}{fault}"
    if method == "put_state":
        return f"{word(params['workspaceId'])}  {_state(params)}"
    return "  ".join(word(params[key]) for key in ("workspaceId", "cassetteId", "rootSessionId") if key in params)


def _several(items: Sequence[Any], show: Callable[[Any], str], separator: str = " ") -> str:
    more = [f"... {len(items)} in all"] if len(items) > _SHOWN_ITEMS else []
    return separator.join([*map(show, items[:_SHOWN_ITEMS]), *more])


def _unusual(item: Json, plain: Json) -> list[str]:
    return [f"{key}={word(item[key], 80)}" for key, value in plain.items() if item.get(key, value) != value]


def _cassette(name: str, cassette: Json) -> str:
    initial, expected = cassette["initial"], cassette["expected"]
    parts = [
        word(name),
        *_unusual(cassette, {"id": name, "rootSessionId": expected["rootSessionId"]}),
        cassette["mode"],
    ]
    if initial is not None:
        parts.append(f"from {_state(initial)}")
    same = initial is not None and repr(initial) == repr(expected)
    return "  ".join([*parts, f"expecting {'the same' if same else _state(expected)}"])


def _registration(registration: Json) -> str:
    cassette, root, workspace = (word(registration[key]) for key in ("cassetteId", "rootSessionId", "workspaceId"))
    lacking = [f"no {domain}" for domain, present in registration["profile"].items() if not present]
    return " ".join([f"{cassette} root {root} in {workspace}", *_unusual(registration, _PLAIN_REGISTRATION), *lacking])


def _state(state: Json) -> str:
    roots = [session["id"] for session in state["sessions"] if session["parentId"] is None]
    parts = [
        *_unusual(state, {"schemaVersion": 1, "rootSessionId": roots[0] if roots else None}),
        _several(state["sessions"], _session),
        _several(state["workflows"], _workflow),
        _several(state["issues"], lambda issue: _entity("issue ", issue, _unusual(issue, {"title": ""}))),
    ]
    return "{" + " ".join(filter(None, parts)) + "}"


def _entity(label: str, item: Json, details: list[str]) -> str:
    inside = " ".join(filter(None, details))
    return label + word(item["id"]) + (f"({inside})" if inside else "")


def _session(session: Json) -> str:
    turns = _several(session["turns"], lambda turn: _entity("turn ", turn, _unusual(turn, {"outcome": "completed"})))
    details = _unusual(session, {**_PLAIN_SESSION, "cwd": _TOKEN, "activeTurnId": None})
    return _entity("", session, [*details, turns, _several(session["messages"], _message)])


def _message(message: Json) -> str:
    turn = "no turn" if message["turnId"] is None else word(message["turnId"])
    return _entity(f"{message['kind']} ", message, [turn, word(message["payload"], 120) if message["payload"] else ""])


def _workflow(workflow: Json) -> str:
    details = [
        f"of {word(workflow['sourceSessionId'])}",
        *_unusual(workflow, {"status": "in_progress", "issueIds": []}),
    ]
    return _entity("workflow ", workflow, details)
