"""Comparing the sessions that replies show with the model's, and naming the rule behind a difference."""

import json
from collections import Counter
from itertools import permutations

from msgspec.structs import replace

from statecert.models.fork.changes import revealed
from statecert.models.fork.state import UNSEEN, Forks
from statecert.models.step import Accepted, Json, Violation, counted

RULE_OF_FIELD = {
    "id": "idempotent",
    "history": "copies-prefix",
    "access": "never-widens",
    "requestPermissions": "never-widens",
    "tools": "never-widens",
    "parent": "inherits",
    "title": "inherits",
    "labels": "inherits",
    "workspace": "inherits",
    "managed": "inherits",
    "busy": "inherits",
    "revision": "revision-checked",
}


def known_fields(shown: Json) -> Json:
    history = [{"turn": event["turn"], "text": event["text"], "end": event["end"]} for event in shown["history"]]
    return {field: shown[field] for field in RULE_OF_FIELD} | {"history": history}


def differing_field(session: Json, shown: Json) -> str | None:
    if session == shown:
        return None
    shown = known_fields(shown)
    return next((field for field in RULE_OF_FIELD if session[field] != shown[field]), None)


def mismatch(rule: str, field: str, session: Json, shown: Json, at: str = "session") -> Violation:
    return Violation(rule, f"the right {field}", known_fields(session), known_fields(shown), at=at)


def observe(state: Forks, filed_as: str, shown: Json) -> tuple[Forks, str | None]:
    """Learns what a lost write hid about one session. Also returns the first field that is wrong, if any."""
    if state.sessions[filed_as]["revision"] is None:
        unseen = filed_as.startswith(UNSEEN)
        if shown["id"] in state.sessions if unseen else shown["id"] != filed_as:
            return state, "id"
        if shown["revision"] < state.floors.get(filed_as, shown["revision"]):
            return state, "revision"
        state, filed_as = revealed(state, filed_as, shown), shown["id"]
    return state, differing_field(state.sessions[filed_as], shown)


def marked_revisions(state: Forks, method: str, params: Json, reply: Json) -> dict[str, int]:
    """Returns the revision that a reply shows for each session that was marked since its last one was shown."""
    shown: list[tuple[str, int]] = []
    if method == "sessions":
        shown = [(session["id"], session["revision"]) for session in reply["sessions"]]
    elif reply.get("outcome") in ("forked", "answered") and reply["session"]:
        shown = [(reply["session"]["id"], reply["session"]["revision"])]
        if "source" in params and params["reference"]["id"] not in state.receipts:
            shown.append((params["source"], params["expectedRevision"]))
    elif (reply.get("outcome"), reply.get("reason")) == ("refused", "revision_conflict"):
        shown = [(params["source"], reply["actual"])] if type(reply.get("actual")) in (int, float) else []
    return {
        session_id: revision
        for session_id, revision in shown
        if revision >= state.floors.get(session_id, revision + 1) and state.sessions[session_id]["revision"] is not None
    }


def listing(state: Forks, shown: list[Json]) -> Accepted[Forks] | Violation:
    by_id = {session["id"]: session for session in shown}
    if len(by_id) == len(shown) and by_id == state.sessions:
        return _confirmed([state])
    unseen = [filed_as for filed_as in state.sessions if filed_as.startswith(UNSEEN)]
    strangers = [session_id for session_id in by_id if session_id not in state.sessions]
    if not len(shown) == len(by_id) == len(state.sessions) or len(strangers) != len(unseen):
        return _wrong_sessions(state, shown)
    for session_id, session in by_id.items():
        if session_id in state.sessions:
            seen, field = observe(state, session_id, session)
            if field:
                at = f"sessions[{shown.index(session)}]"
                return mismatch(_blame(state, session_id, field), field, state.sessions[session_id], session, at)
            state = seen
    # Lost forks can look alike, so every pairing with the new ids that fits stays possible.
    pairings = (_paired(state, unseen, [by_id[name] for name in order]) for order in permutations(strangers))
    states = [paired for paired in pairings if paired]
    return _confirmed(states) if states else _wrong_sessions(state, shown)


def _paired(state: Forks, unseen: list[str], shown: list[Json]) -> Forks | None:
    for filed_as, session in zip(unseen, shown, strict=True):
        state, field = observe(state, filed_as, session)
        if field:
            return None
    return state


def _confirmed(states: list[Forks]) -> Accepted[Forks]:
    last = states[0].last
    if last.hits:
        states = [replace(state, last=replace(last, hits=())) for state in states]
    return Accepted(states[0], last.hits, tuple(states[1:]))


def _blame(state: Forks, session_id: str, field: str) -> str:
    last, rule = state.last, RULE_OF_FIELD[field]
    if last.rule:
        return rule if last.rule == "idempotent" and rule == "never-widens" else last.rule
    if last.session is None or last.session == session_id or field == "parent":
        return rule
    return "independent"


def _wrong_sessions(state: Forks, shown: list[Json]) -> Violation:
    wanted, got = sorted(state.sessions), sorted(session["id"] for session in shown)
    rule = "unknown-outcome" if state.doubted else state.last.rule or "independent"
    lost, extra = Counter(wanted) - Counter(got), Counter(got) - Counter(wanted)
    named = [f"lacks {json.dumps(one)}" for one in lost if not one.startswith(UNSEEN)]
    named += [f"has an extra {json.dumps(one)}" for one in extra]
    detail = f"the reply {named[0]}" if named else ""
    return Violation(rule, counted(len(wanted), "session"), wanted, got, at="sorted ids", detail=detail)
