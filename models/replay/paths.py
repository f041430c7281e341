"""Portable paths. Resolution is by text alone, on lists of segments."""

from collections.abc import Callable, Iterator

from statecert.models.replay.documents import fields, map_strings, trim
from statecert.models.step import Json

TOKEN = "${REPLAY_CWD}"


def is_path_key(key: str) -> bool:
    return "path" in key.lower()


def has_token(path: str) -> bool:
    return trim(path).partition("/")[0] == TOKEN


def segments(path: str) -> list[str]:
    kept: list[str] = []
    for segment in path.split("/"):
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return kept


def cleaned(path: str) -> str:
    return "/" + "/".join(segments(path))


def resolve(path: str, anchor: str) -> str:
    return cleaned(anchor + trim(path)[len(TOKEN) :]) if has_token(path) else trim(path)


def project(path: str, anchor: str) -> str:
    """Returns the portable form of a stored path. One that is not under the anchor stays as it is."""
    base, whole = segments(anchor), segments(path)
    inside = path.startswith("/") and whole[: len(base)] == base
    return "/".join([TOKEN, *whole[len(base) :]]) if inside else path


def escapes(path: str, anchor: str) -> bool:
    return has_token(path) and not has_token(project(resolve(path, anchor), anchor))


def paths_of(sessions: list[Json]) -> Iterator[str]:
    for session in sessions:
        yield session["cwd"]
        for message in session["messages"]:
            if message["kind"] == "tool_call":
                for key, value, listed in fields(message["payload"]):
                    if isinstance(value, str) and not listed and is_path_key(key):
                        yield value


def map_paths(session: Json, change: Callable[[str, str], str], anchor: str) -> Json:
    def in_payload(key: str, text: str, listed: bool) -> str:
        return change(text, anchor) if not listed and is_path_key(key) else text

    converted = [
        {**message, "payload": map_strings(message["payload"], in_payload)}
        if message["kind"] == "tool_call"
        else message
        for message in session["messages"]
    ]
    return {**session, "cwd": change(session["cwd"], anchor), "messages": converted}


def stored(session: Json, anchor: str, user: str) -> Json:
    """Returns a portable session as a workspace holds it."""
    return map_paths(session, resolve, anchor) | {"userId": user}
