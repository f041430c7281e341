"""The contract of the OpenAI Agents SDK's `Session`, and of the branches of its `AdvancedSQLiteSession`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from statecert import Suite, draw, expect, refused
from statecert.frameworks.openai.harms import HARMS
from statecert.frameworks.openai.history import ITEM, MAIN, TEXT, Conversation, Item, State, dialogue
from statecert.frameworks.openai.overlaps import may_overlap, promised
from statecert.frameworks.openai.scenarios import SCENARIOS
from statecert.frameworks.openai.session_runtime import PROGRAMS

History = tuple[State, Any]

_MOST_SESSIONS = 5
"""Each is an object of its own, which may hold a pool of connections."""
_INVALID = refused("invalid")

SUITE = Suite(
    "openai-session",
    initial=State(),
    rules={
        "history": "get_items must give every item that was added, unchanged and oldest first, equal ones included "
        "(Session.get_items; the runner compares stored items with its own before it rewinds a retry).",
        "limit": "With a limit, get_items must give that many of the latest items, oldest first (Session.get_items).",
        "zero-limit": "With a limit of 0, get_items must give nothing (resolve_session_limit; the runner passes "
        "SessionSettings.limit on as it is).",
        "pop": "pop_item must remove and return the latest item, or give None if there is none (Session.pop_item).",
        "clear": "clear_session must remove every item, on every branch (Session.clear_session and "
        "AdvancedSQLiteSession.clear_session).",
        "isolation": "Sessions with different ids must have separate histories (the Sessions guide, Multiple "
        "sessions).",
        "branch-create": "A new branch must become current, and hold just the items before the chosen user message. "
        "A turn that does not exist must be refused (AdvancedSQLiteSession.create_branch_from_turn; the guide "
        "to AdvancedSQLiteSession, Branch workflow example).",
        "branch-ids": "A branch must never get a blank id, or that of another branch "
        "(AdvancedSQLiteSession.create_branch_from_turn).",
        "branch-id-reuse": "The id of a branch that was deleted or cleared must not be used again "
        "(AdvancedSQLiteSession.delete_branch and clear_session, since 0.20).",
        "branch-add": "add_items must extend the current branch, and no other (the guide to AdvancedSQLiteSession, "
        "Conversation branching).",
        "branch-pop": "pop_item must take from the current branch, and no other (AdvancedSQLiteSession.pop_item).",
        "branch-switch": "switch_to_branch must make a branch current, and refuse one that does not exist "
        "(AdvancedSQLiteSession.switch_to_branch).",
        "branch-delete": "delete_branch must remove just that branch. It must refuse main, an unknown branch, and "
        "without force the current one (AdvancedSQLiteSession.delete_branch).",
        "branch-list": "list_branches must give each branch once, with its counts and whether it is current "
        "(AdvancedSQLiteSession.list_branches).",
        "empty-branch": "A branch other than main must exist until it is deleted, even while it has no items (a fix in "
        "openai-agents 0.26.2, which the SDK keeps with test_empty_branch_remains_available_until_deleted).",
        "turns": "get_conversation_turns must number the branch's user messages from 1, each with its content and a "
        "preview as text (AdvancedSQLiteSession.get_conversation_turns).",
        "turn-search": "A search must find the user messages whose text contains the term, and no others "
        "(AdvancedSQLiteSession.find_turns_by_content).",
        "branch-from-content": "A branch from a search term must start at the first user message that contains it, "
        "and be refused if none does (AdvancedSQLiteSession.create_branch_from_content).",
        "linearizable": "Overlapping adds must each store their batch whole, a read meanwhile must show all or "
        "none of each, and two pops must never get one item (the runner saves a tool call and its output as one batch; "
        "a fix of SQLAlchemySession.pop_item in openai-agents 0.20.0). Only the strict level demands that all "
        "overlapping calls act as if made one at a time.",
        "durable": "What a call stored or removed must stay so after a reopen or a kill (the Sessions guide, Memory "
        "persistence; what --durable claims).",
    },
    strict_rules={
        "cancel-safe": "A write whose task is cancelled must happen wholly or not at all (runs get cancelled).",
        "unusual-ids": "A session id that is very long, has unprintable characters, or ends like a storage key must "
        "be refused or get a history of its own (what a careful user expects).",
        "default-limit": "Without a limit, a store that keeps session_settings must apply their limit "
        "(SQLiteSession.get_items, and the other first-party stores).",
        "own-list": "Changing the list that get_items gave must not change the history (the Sessions guide's custom "
        "session gives a copy, as the first-party stores do).",
    },
    harms=HARMS,
    overlaps=may_overlap,
    when_overlapped=promised,
    reopened=State.reopened,
    cost=10,
    shares_objects=True,
    scenarios=SCENARIOS,
    programs=PROGRAMS,
)


def _names(conversation: Conversation) -> list[str]:
    return sorted(name for name in conversation.used if isinstance(name, str))


def _likely_branches(state: State, session: str) -> list[str]:
    conversation = state.sessions.get(session, Conversation())
    return [*_names(conversation), *(name for name in _names(conversation) if name != MAIN)]


def _retired_branches(state: State, session: str) -> list[str]:
    conversation = state.sessions.get(session, Conversation())
    return [name for name in _names(conversation) if name not in conversation.branches]


def _likely_turns(state: State, session: str) -> list[int]:
    """Often the last, which leaves the new branch turns to branch from in its own right."""
    numbers = [number for number, *_ in state.sessions.get(session, Conversation()).turns()]
    return numbers + numbers[-1:] * len(numbers)


def _likely_limits(state: State, session: str) -> list[int]:
    length = len(state.sessions.get(session, Conversation()).items)
    return [0, 1, 2, max(length - 1, 0), length, length + 1]


_KEY_ENDINGS = (":messages", ":counter", ":items", ":meta", "_messages", ".json")
_SESSION_ID = draw.ids(lookalikes=[("k", f"k{ending}") for ending in _KEY_ENDINGS])
_SESSION = draw.known(lambda state: state.sessions, _SESSION_ID)
_ITEMS = draw.lists(ITEM)
_LIMIT = draw.known(_likely_limits, draw.integers(0, 2**31 - 1))

_BRANCH_NAME = draw.ids("b1", "b2", "b3", lookalikes=[("main ", "Main", " main")])
_BRANCH = draw.known(_likely_branches, _BRANCH_NAME)
_NEW_BRANCH = draw.one_of(_BRANCH_NAME, _BRANCH_NAME, _BRANCH)
_RETIRED_BRANCH = draw.known(_retired_branches, _BRANCH_NAME)
_GENERATED_ID = SUITE.handle("branch", per="session")
_TURN = draw.known(_likely_turns, draw.choice(*range(20)))
# Also what a search of the stored JSON, or one by pattern, would get wrong.
_TERM = draw.choice("x", "y", "age 2", "role", "%", "_", "\u00e9", '"', "\\", "\n")


def _each_session(state: State) -> list[dict[str, str]]:
    return [{"session": session} for session in reversed(list(state.sessions))]


# A second process has its own current branch. So the protocol's calls are sent only while ours is main too, and each
# has a local twin further down, for a store with branches.


def _is_on_main(state: State, session: str) -> bool:
    return session in state.sessions and state.sessions[session].current == MAIN


def _is_off_main(state: State, session: str) -> bool:
    return session in state.sessions and not _is_on_main(state, session)


def _nothing(rule: str) -> Any:
    """Returns the reply of a write that only the next read can show to be right."""
    return expect.under(rule, None, tests=False)


def _added(state: State, rule: str, session: str, items: list[Item]) -> History:
    conversation = state.sessions.get(session, Conversation())
    return state.after(rule, session, conversation.holding((*conversation.items, *items))), _nothing(rule)


def _popped(state: State, rule: str, session: str) -> History:
    conversation = state.sessions[session]
    latest = conversation.items[-1] if conversation.items else None
    # With one item, or equal ones, a pop from the wrong end gives the same.
    reply = expect.under(rule, latest, tests=not conversation.items or latest != conversation.items[0])
    return state.after(rule, session, conversation.holding(conversation.items[:-1])), reply


def _cleared(state: State, session: str) -> History:
    return state.after("clear", session, Conversation(used=state.sessions[session].used)), _nothing("clear")


def _latest(conversation: Conversation, limit: int, rule: str = "limit") -> Any:
    """A limit tests its rule if a store that ignored it, or counted from the wrong end, would give other items."""
    items = conversation.items
    if not limit:
        return expect.under("zero-limit", (), tests=items)
    return expect.under(rule, items[-limit:], tests=items[-limit:] != items[:limit])


@SUITE.write("isolation", optional="more than one session id", session=_SESSION_ID, items=draw.lists(ITEM, 1, 3))
def start_session(state: State, session: str, items: list[Item]) -> Any:
    """The first items of another session. A store may refuse an id that is not plain."""
    if session in state.sessions or len(state.sessions) == _MOST_SESSIONS:
        return expect.never_sent
    is_usual = len(session) <= 64 and session.isprintable() and not session.endswith(_KEY_ENDINGS)
    rule = "isolation" if is_usual else "unusual-ids"
    # Only ids that could be confused point away from a plain failure to store.
    may_collide = len(session) > 1 and any(one.items for one in state.sessions.values())
    started, _ = _added(state, rule if may_collide or not is_usual else "history", session, items)
    may_refuse = not re.fullmatch(r"[a-z0-9_]{1,32}", session)
    return [(started, _nothing(rule))] + [(state, expect.under(rule, _INVALID))] * may_refuse


@SUITE.write("history", session=_SESSION, items=_ITEMS)
def add_items(state: State, session: str, items: list[Item]) -> Any:
    return _added(state, "history", session, items) if _is_on_main(state, session) else expect.never_sent


@SUITE.write("history", session=_SESSION, count=draw.choice(4, 6, 12, 30, 110))
def add_dialogue(state: State, session: str, count: int) -> Any:
    """`add_items` with up to 110 numbered messages, which may be more than a page or a batch."""
    if not _is_on_main(state, session) or len(state.sessions[session].items) > 30:
        return expect.never_sent
    return _added(state, "history", session, dialogue(count))


# These come after the adds, so that the first trace, whose writes are raced, gives them items to race for.


@SUITE.write("pop", session=_SESSION)
def pop_item(state: State, session: str) -> Any:
    return _popped(state, "pop", session) if _is_on_main(state, session) else expect.never_sent


@SUITE.write("clear", session=_SESSION)
def clear_session(state: State, session: str) -> Any:
    return _cleared(state, session) if _is_on_main(state, session) else expect.never_sent


@SUITE.read("history", audit=_each_session, read_back=3, session=_SESSION)
def get_items(state: State, session: str) -> Any:
    if not _is_on_main(state, session):
        return expect.never_sent
    return state.reading(session, state.sessions[session].items)


def _all_but_the_oldest(state: State) -> list[dict[str, Any]]:
    length = len(state.sessions[state.last_session].items)
    return [{"session": state.last_session, "limit": length - 1}] if length > 2 else []


@SUITE.read("limit", audit=_all_but_the_oldest, session=_SESSION, limit=_LIMIT)
def get_latest(state: State, session: str, limit: int) -> Any:
    """`get_items` with a limit of 0 or more."""
    if not _is_on_main(state, session):
        return expect.never_sent
    return _latest(state.sessions[session], limit)


@SUITE.read("default-limit", optional="session_settings", local=True, session=_SESSION, limit=draw.integers(1, 3))
def get_with_settings(state: State, session: str, limit: int) -> Any:
    """`get_items` under a default limit."""
    return _latest(state.sessions[session], limit, "default-limit") if session in state.sessions else expect.never_sent


@SUITE.write("own-list", local=True, session=_SESSION)
def change_returned_list(state: State, session: str) -> Any:
    """`get_items`, after which the caller changes the list that it got."""
    if session not in state.sessions:
        return expect.never_sent
    return state.after("own-list", session, state.sessions[session]), _nothing("own-list")


def _branched(state: State, session: str, turn: int | None, name: Any, rule: str = "branch-create") -> History:
    conversation = state.sessions[session]
    place = next((place for number, place, _ in conversation.turns() if number == turn), None)
    if place is None:
        return state.after(rule, session, conversation), expect.under(rule, _INVALID)
    if name in conversation.used or (isinstance(name, str) and not name.strip()):
        rule = "branch-ids" if name in conversation.branches or name not in conversation.used else "branch-id-reuse"
        return state.after(rule, session, conversation), expect.under(rule, _INVALID)
    branches = {**conversation.branches, name: conversation.items[:place]}
    reply = expect.under(rule if isinstance(name, str) else "branch-ids", name)
    return state.after(rule, session, Conversation(branches, name, conversation.used | {name})), reply


@SUITE.write("branch-create", optional="branches", local=True, session=_SESSION, turn=_TURN, name=_NEW_BRANCH)
def create_branch(state: State, session: str, turn: int, name: str) -> Any:
    """`create_branch_from_turn` with a name."""
    return _branched(state, session, turn, name) if session in state.sessions else expect.never_sent


@SUITE.write("branch-ids", optional="branches", local=True, session=_SESSION, turn=_TURN)
def create_unnamed_branch(state: State, session: str, turn: int) -> Any:
    """`create_branch_from_turn` without a name."""
    if session not in state.sessions:
        return expect.never_sent
    return _branched(state, session, turn, _GENERATED_ID(session, len(state.sessions[session].used)))


def _matching_turns(conversation: Conversation, term: str, ignoring_case: bool = False) -> list[int]:
    def texts(content: Any) -> Iterator[str]:
        yield from [content] if isinstance(content, str) else (part.get("text", "") for part in content)

    fold = str.casefold if ignoring_case else str
    turns = conversation.turns()
    return [number for number, _, item in turns if any(fold(term) in fold(text) for text in texts(item["content"]))]


def _depends_on_case(conversation: Conversation, term: str) -> bool:
    return _matching_turns(conversation, term) != _matching_turns(conversation, term, ignoring_case=True)


@SUITE.write("branch-from-content", optional="branches", local=True, session=_SESSION, term=_TERM, name=_BRANCH_NAME)
def create_branch_from_content(state: State, session: str, term: str, name: str) -> Any:
    if session not in state.sessions or _depends_on_case(state.sessions[session], term):
        return expect.never_sent
    first = next(iter(_matching_turns(state.sessions[session], term)), None)
    return _branched(state, session, first, name, "branch-from-content")


def _rule_of_using(conversation: Conversation, branch: str, usual: str) -> str:
    return "empty-branch" if branch != MAIN and conversation.branches.get(branch) == () else usual


@SUITE.write("branch-switch", optional="branches", local=True, session=_SESSION, branch=_BRANCH)
def switch_to_branch(state: State, session: str, branch: str) -> Any:
    if session not in state.sessions:
        return expect.never_sent
    conversation = state.sessions[session]
    unchanged = state.after("branch-switch", session, conversation), _INVALID
    if branch not in conversation.branches:
        return unchanged
    reply = expect.under(_rule_of_using(conversation, branch, "branch-switch"), None)
    switched = state.after("branch-switch", session, replace(conversation, current=branch)), reply
    # Whether main exists before it has items is not stated.
    return [switched, unchanged] if branch == MAIN and not conversation.branches[MAIN] else switched


@SUITE.write(
    "branch-delete", optional="branches", local=True, session=_SESSION, branch=_BRANCH, force=draw.choice(True, False)
)
def delete_branch(state: State, session: str, branch: str, force: bool) -> Any:
    if session not in state.sessions:
        return expect.never_sent
    conversation = state.sessions[session]
    is_current = branch == conversation.current
    if branch == MAIN or branch not in conversation.branches or (is_current and not force):
        return state.after("branch-delete", session, conversation), _INVALID
    others = {name: items for name, items in conversation.branches.items() if name != branch}
    left = Conversation(others, MAIN if is_current else conversation.current, conversation.used)
    reply = expect.under(_rule_of_using(conversation, branch, "branch-delete"), None)
    return state.after("branch-delete", session, left), reply


@SUITE.write("branch-id-reuse", optional="branches", local=True, session=_SESSION, turn=_TURN, name=_RETIRED_BRANCH)
def create_branch_again(state: State, session: str, turn: int, name: str) -> Any:
    """`create_branch_from_turn` with the id of a branch that is gone, if there is one."""
    return create_branch(state, session, turn, name)


@SUITE.write("branch-add", optional="branches", local=True, session=_SESSION, items=draw.lists(ITEM, 1, 3))
def add_on_branch(state: State, session: str, items: list[Item]) -> Any:
    """`add_items`, while another branch than `main` may be current."""
    is_off_main = _is_off_main(state, session)
    return _added(state, "branch-add", session, items) if is_off_main else add_items(state, session, items)


@SUITE.write("branch-pop", optional="branches", local=True, session=_SESSION)
def pop_on_branch(state: State, session: str) -> Any:
    """`pop_item`, while another branch than `main` may be current."""
    return _popped(state, "branch-pop", session) if _is_off_main(state, session) else pop_item(state, session)


@SUITE.write("clear", optional="branches", local=True, session=_SESSION)
def clear_on_branch(state: State, session: str) -> Any:
    """`clear_session`, while another branch than `main` may be current."""
    return _cleared(state, session) if _is_off_main(state, session) else expect.never_sent


@SUITE.read("branch-add", optional="branches", local=True, read_back=1, session=_SESSION)
def get_on_branch(state: State, session: str) -> Any:
    """`get_items`, while another branch than `main` may be current."""
    if not _is_off_main(state, session):
        return expect.never_sent
    return state.reading(session, state.sessions[session].items)


def _each_other_branch(state: State) -> list[dict[str, Any]]:
    conversation = state.sessions[state.last_session]
    others = (name for name in _names(conversation) if name != conversation.current)
    return [{"session": state.last_session, "branch": name, "limit": None} for name in others]


@SUITE.read(
    "empty-branch",
    optional="branches",
    audit=_each_other_branch,
    read_back=2,
    session=_SESSION,
    branch=_BRANCH,
    limit=draw.maybe(_LIMIT),
)
def get_branch(state: State, session: str, branch: str, limit: int | None) -> Any:
    """`get_items` with a `branch_id`."""
    if session not in state.sessions or branch not in state.sessions[session].branches:
        return expect.never_sent
    conversation = replace(state.sessions[session], current=branch)
    if limit is not None:
        return _latest(conversation, limit)
    is_empty = branch != MAIN and not conversation.items
    return expect.under("empty-branch", ()) if is_empty else state.reading(session, conversation.items)


@SUITE.read("branch-list", optional="branches", local=True, read_back=1, session=_SESSION)
def list_branches(state: State, session: str) -> Any:
    if session not in state.sessions:
        return expect.never_sent
    conversation = state.sessions[session]
    rows = {
        name: {
            "branch_id": name,
            "message_count": len(items),
            "user_turns": sum(item.get("role") == "user" for item in items),
            "is_current": name == conversation.current,
        }
        for name, items in conversation.branches.items()
    }
    listed = expect.any_order(rows.values())
    if not conversation.branches[MAIN]:
        listed = expect.one_of(expect.any_order(row for name, row in rows.items() if name != MAIN), listed)
    has_empty = any(name != MAIN and not items for name, items in conversation.branches.items())
    rule = state.rule_of_reading(session)
    if has_empty:
        return expect.under("empty-branch", listed)
    if rule in ("history", "pop"):
        return expect.under("branch-list", listed, tests=conversation.items)
    return state.reading(session, listed)


@SUITE.read("turns", optional="branches", local=True, read_back=1, session=_SESSION)
def get_turns(state: State, session: str) -> Any:
    """`get_conversation_turns`."""
    if session not in state.sessions:
        return expect.never_sent
    preview = expect.such_that(lambda value: isinstance(value, str), "text")
    turns = state.sessions[session].turns()
    rows = [{"turn": number, "content": preview, "full_content": item["content"]} for number, _, item in turns]
    return expect.under("turns", rows, tests=rows)


@SUITE.read("turn-search", optional="branches", local=True, session=_SESSION, term=draw.one_of(_TERM, TEXT))
def find_turns(state: State, session: str, term: str) -> Any:
    """`find_turns_by_content`."""
    if session not in state.sessions or not 0 < len(term) < 100 or _depends_on_case(state.sessions[session], term):
        return expect.never_sent
    conversation = state.sessions[session]
    return expect.under("turn-search", _matching_turns(conversation, term), tests=any(conversation.turns()))
