"""Calls and replies in a few words."""

from collections.abc import Callable, Sequence
from typing import Any

from statecert.models.step import Json
from statecert.reports.redaction import spare
from statecert.reports.text import clipped, word

_SHOWN_ITEMS = 3
_PLAIN_ORIGIN, _PLAIN_TIME = "user", "t1"
_PLAIN_REFERENCE = {"scope": "local", "method": "fork"}


def describe_any(method: str, params: Json) -> str:
    spare(params)  # A suite may have an argument named `token`.
    return "  ".join(f"{name}={word(value, 100)}" for name, value in params.items() if name != "hold")


def describe_reply(reply: Any) -> str:
    if not isinstance(reply, dict):
        return word(reply)
    outcome = reply.get("outcome")
    if outcome == "refused":
        numbers = "".join(f", {name} {word(reply[name])}" for name in ("expected", "actual") if name in reply)
        return f"refused ({word(reply.get('reason'))}{numbers})"
    if outcome == "ok":
        return word(reply.get("value"), 60)
    parts = [] if outcome is None else [word(outcome)]
    for name, value in reply.items():
        if isinstance(value, list):
            parts.append(f"{len(value)} {word(name.removesuffix('s') if len(value) == 1 else name)}")
        elif isinstance(value, dict):
            parts += [word(value["id"])] if "id" in value else []
        elif name != "outcome":
            parts.append(word(value, 100) if outcome else f"{word(name)} {word(value)}")
    return clipped(" ".join(parts), 120) or "done"


def _list(items: Sequence[Any], show: Callable[[Any], str] = word) -> str:
    more = f", ... {len(items)} in all" if len(items) > _SHOWN_ITEMS else ""
    return f"[{', '.join(map(show, items[:_SHOWN_ITEMS]))}{more}]"


def _joined(*parts: str | bool | None) -> str:
    return "  ".join(part for part in parts if isinstance(part, str) and part)


def _keep(params: Json) -> str:
    return f"keep={word(params['keep'])}" if "keep" in params else ""


def describe_permissions(method: str, params: Json) -> str:
    session = word(params["session"]) if "session" in params else ""
    if method == "apply":
        return _joined(session, _rule(params["grant"]), _add(params["grant"]["add"]))
    if method == "restore":
        return _joined(session, _list(params["rows"], lambda row: _row(row, params["session"])))
    return _joined(session, _keep(params))


def _rule(row: Json) -> str:
    text = f"{word(row['behavior'])} {word(row['rule'])}"
    ending = {"exact": ")", "prefix": ":*)"}.get(row["match"])
    if ending and row["rule"] == f"{row['tool']}({row['command']}{ending}":
        return text
    return f"{text} (tool {word(row['tool'])}, match {word(row['match'])}, command {word(row['command'])})"


def _add(add: Json) -> str:
    origin = "" if add["origin"] == _PLAIN_ORIGIN else f" from {word(add['origin'])}"
    time = "" if add["createdAt"] == _PLAIN_TIME else f" at {word(add['createdAt'])}"
    return f"{word(add['dot']['actor'])}#{add['dot']['counter']}{origin}{time}"


def _row(row: Json, session: str) -> str:
    kind, owner = row["scope"]["kind"], row["scope"]["sessionId"]
    scope = "" if (kind, owner) == ("session", session) else f" of {word(kind)} {word(owner)}"
    return f"{_rule(row)} {_list(row['adds'], _add)}{scope}"


def describe_registry(method: str, params: Json) -> str:
    if method == "update":
        return _joined(_list(params["edits"], _edit), params["fail"] and "then fail")
    if method == "ids":
        return _joined(f"agent {word(params['agent'])}", f"tool {word(params['tool'])}", _keep(params))
    if "content" not in params:
        return _keep(params)
    agents, tools = (list(params["content"][part].items()) for part in ("agents", "tools"))
    return _joined(
        "agents " + _list(agents, lambda agent: f"{word(agent[0])}: {word(agent[1])}"),
        "tools " + _list(tools, lambda tool: f"{word(tool[0])}: {' '.join(map(word, tool[1].values()))}"),
    )


def _edit(edit: Json) -> str:
    return " ".join(
        word(edit[field]) for field in ("op", "id", "prompt", "text", "description", "parameters") if field in edit
    )


def describe_fork(method: str, params: Json) -> str:
    if method == "fork":
        turn = "all turns" if params["turn"] is None else f"turn {word(params['turn'])}"
        source = f"of {word(params['source'])} at revision {params['expectedRevision']}"
        extras = params.get("cancelled") and "cancelled", params.get("fault")
        return _joined(word(params["reference"]["id"]), source, turn, _metadata(params), *extras)
    if method == "create":
        workspace, managed = f"in {word(params['workspace'])}", params["managed"] and "managed"
        return _joined(word(params["id"]), _metadata(params), workspace, _limits(params), managed)
    if method == "append":
        events = _list(params["events"], lambda e: f"{word(e['turn'])}: {word(e['text'])}{' end' * e['end']}")
        return _joined(word(params["id"]), events)
    if method == "receipt":
        reference = params["reference"]
        unusual = (
            f"{key} {word(reference[key])}" for key, plain in _PLAIN_REFERENCE.items() if reference[key] != plain
        )
        return _joined(word(reference["id"]), *unusual)
    if "host" in params:
        host, lost = params["host"], params["host"]["lostWorkspaces"]
        return _joined(
            f"host with {_limits(host)}", host["closing"] and "closing", bool(lost) and f"lost {_list(lost)}"
        )
    busy = "busy" in params and ("busy" if params["busy"] else "idle")
    return _joined("id" in params and word(params["id"]), busy)


def _metadata(params: Json) -> str:
    return _joined(f"title {word(params['title'])}", bool(params["labels"]) and _list(params["labels"]))


def _limits(settings: Json) -> str:
    tools = settings["tools"] is not None and f"tools {_list(settings['tools'])}"
    return _joined(f"access {settings['access']}", not settings["requestPermissions"] and "no requests", tools)
