"""The states that the contract speaks of. Outside them correct backends may differ, so nothing else is sent."""

from statecert.models.replay.capture import extract
from statecert.models.replay.documents import fields, has_repeats, messages, trim
from statecert.models.replay.identity import MINTED_KEYS, declarations
from statecert.models.replay.merge import is_closed
from statecert.models.replay.paths import TOKEN, cleaned, has_token, is_path_key, paths_of, project, resolve
from statecert.models.replay.rewrites import TARGET
from statecert.models.replay.validation import broken_link, is_absolute, unrestorable
from statecert.models.step import Json

# White space to some languages' trim and not to Python's.
_DISPUTED_SPACE = "\ufeff\u180e\u200b"

# tutti shortens, masks or renames what a payload has under these keys, or beside them. Other backends need not.
_NORMALISED_KEYS = ("command", "toolCall", "attachmentId", "clientSubmitId", "noticeKind")


def trims_alike(text: str) -> bool:
    """Tells whether every usual `trim` gives the same result."""
    core = trim(text)
    return core == core.strip() == core.strip(_DISPUTED_SPACE)


def is_name(text: str) -> bool:
    """Tells whether it is not blank, and no `trim` changes it."""
    return bool(text) and text == text.strip() == text.strip(_DISPUTED_SPACE)


def is_anchor(anchor: str) -> bool:
    return is_name(anchor) and not anchor.startswith("//") and cleaned(anchor) != "/"


def is_cassette(cassette: Json, strict: bool) -> bool:
    states = filter(None, (cassette["initial"], cassette["expected"]))
    return all(_is_recorded(state, strict) and (strict or not unrestorable(state["sessions"])) for state in states)


def _is_recorded(state: Json, strict: bool) -> bool:
    sessions = state["sessions"]
    root_cwds = [session["cwd"] for session in sessions if session["parentId"] is None]
    return (
        all(cwd == TOKEN or is_absolute("cwd", cwd) for cwd in root_cwds)
        and all(trims_alike(path) if has_token(path) else _is_plain_path(path) for path in paths_of(sessions))
        and (strict or all(message["turnId"] is not None for message in messages(sessions)))
        and all(session.get("activeTurnId") != "" for session in sessions)
        and has_distinct_ids(state, across_sessions=not strict)
        and _has_known_fields(state, strict)
    )


def is_content(content: Json, anchor: str, strict: bool) -> bool:
    """Tells whether a workspace may be given this content."""
    sessions = content["sessions"]
    if broken_link(sessions) or unrestorable(sessions) or not is_closed(content):
        return False
    return (
        all(session["cwd"] == anchor for session in sessions if session["parentId"] is None)
        and all(not has_token(path) and _is_plain_path(path) for path in paths_of(sessions))
        and all(message["turnId"] is not None for message in messages(sessions))
        and all(is_name(session["userId"]) for session in sessions)
        and all(is_name(name) for name, _ in declarations(content))
        and not any(has_repeats([item["id"] for item in content[section]]) for section in ("workflows", "issues"))
        and _has_known_fields(content, strict)
    )


def is_capturable(expected: Json, anchor: str) -> bool:
    """Tells whether some capture gives this valid state: it is in capture order, and its paths are in shortest form."""
    return extract(expected, expected["rootSessionId"]) == expected and all(
        project(resolve(path, anchor), anchor) == path for path in paths_of(expected["sessions"])
    )


def has_distinct_ids(state: Json, across_sessions: bool = True) -> bool:
    """Tells whether each id names one thing. The repeats that a prepare must refuse count as one."""
    owners: dict[str, object] = {}
    for name, (kind, session, position) in declarations(state):
        owner: object
        if kind in MINTED_KEYS:
            owner, may_be_blank = "minted", False
        elif kind in ("workflows", "issues"):
            owner, may_be_blank = (kind, position), False
        elif kind == "sessions" or not across_sessions:
            owner, may_be_blank = kind, True
        else:
            owner, may_be_blank = (kind, state["sessions"][session]["id"]), True
        if owners.setdefault(name, owner) != owner or not (is_name(name) or (may_be_blank and not trim(name))):
            return False
    return True


def _is_plain_path(path: str) -> bool:
    if path.startswith("/"):
        return is_name(path) and cleaned(path) == path
    return path == "" or (is_name(path) and ".." not in path.split("/"))


def _has_known_fields(state: Json, strict: bool) -> bool:
    if any(has_repeats(workflow["issueIds"]) for workflow in state["workflows"]):
        return False
    return all(_is_known_session(session) for session in state["sessions"]) and all(
        _is_known_payload_field(key, value, listed, strict)
        for key, value, listed in fields({"": [message["payload"] for message in messages(state["sessions"])]})
    )


def _is_known_session(session: Json) -> bool:
    links = [session["parentId"], *(message["turnId"] for message in session["messages"])]
    target = session[TARGET]
    return (
        all(link is None or is_name(link) for link in links)
        and (is_name(target) or not trim(target))
        and all(
            trims_alike(value) if isinstance(value, str) else value is None or isinstance(value, int)
            for value in session["settings"].values()
        )
    )


def _is_known_payload_field(key: str, value: object, listed: bool, strict: bool) -> bool:
    # tutti drops the working directory of a tool call when it captures one.
    if key in _NORMALISED_KEYS or (key == "cwd" and not is_absolute(key, value)):
        return False
    if not isinstance(value, str):
        return not isinstance(value, float) and (strict or key != "settings")
    if key == TARGET:
        return not listed and trims_alike(value)
    return not (listed and has_token(value) and is_path_key(key)) and (strict or key != "settings")
