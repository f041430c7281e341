"""The reference model of the permissions suite."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from statecert.models.permissions import writes
from statecert.models.permissions.rows import entry_of, has_repeats, in_order, is_ambiguous, shows, to_rows
from statecert.models.permissions.rules import RULES
from statecert.models.permissions.state import Hold, LastWrite, Permissions
from statecert.models.rules import REFUSAL_IS_CLEAN
from statecert.models.step import Accepted, Call, Json, Model, Violation, counted, refusal

Judgement = Accepted[Permissions] | Violation

_AUDITED_SESSIONS = 6
_MAX_REPEATED_ADDS = 4  # Each one doubles the number of possible states.


class PermissionsModel(Model[Permissions]):
    suite = "permissions"
    rules = RULES
    writes = frozenset({"apply", "restore", "end"})
    aliasing_rule = "snapshot-isolated"
    circumstantial = frozenset({"no-duplicates"})

    def initial(self, config: Json, strict: bool) -> Permissions:
        return Permissions(strict)

    def step(self, state: Permissions, call: Call, reply: Json, overlapping: Sequence[Call]) -> Judgement:
        method, params = call.method, call.params
        if method == "read":
            return _read(state, params["session"], reply)
        if method == "snapshot":
            session = params["session"]
            kept = {**state.kept, params["keep"]: (session, state.sessions.get(session, {}))}
            return _read(replace(state, kept=kept), session, reply)
        if method == "kept":
            return _kept(state, params["keep"], reply)
        if method == "end":
            return Accepted(writes.ended(state, params["session"]))
        if method == "release":
            return _write(replace(state, hold=None), params["method"], params["params"], reply, overlapping, state.hold)
        if reply["outcome"] == "held":
            return Accepted(replace(state, hold=Hold(params["session"], params["session"] in state.sealed)))
        return _write(state, method, params, reply, overlapping, None)

    def effects(self, state: Permissions, call: Call) -> Iterable[Permissions]:
        params = call.params
        if call.method == "end":
            return [writes.ended(state, params["session"])]
        if call.method == "apply":
            return [] if writes.apply_grounds(state, params, None).compelling else [writes.applied(state, params)]
        return [] if writes.restore_grounds(state, params, None, False).compelling else writes.restored(state, params)

    def undecided(self, state: Permissions, call: Call, reply: Json | None) -> Permissions:
        if call.method == "release":
            return replace(state, hold=None, last=LastWrite(call.params["params"]["session"], ()))
        return replace(state, last=LastWrite(call.params["session"], ()))

    def detached(self, state: Permissions) -> Permissions:
        return replace(state, hold=None, kept={})

    def resolve(self, state: Permissions, method: str, args: Json) -> Json | None:
        if method == "apply":
            return None if is_ambiguous(args["grant"]) else args
        if method == "kept":
            return args if args["keep"] in state.kept else None
        if method == "restore" and not _may_restore(args["rows"], state.strict):
            return None
        return args if args["session"] else None

    def audit(self, state: Permissions) -> Sequence[Call]:
        sessions = list(state.sessions)
        if len(sessions) > _AUDITED_SESSIONS:
            del sessions[_AUDITED_SESSIONS // 2 : -_AUDITED_SESSIONS // 2]
        touched = state.last.session if state.last else ""
        calls = [Call("read", {"session": touched})] if touched else []
        calls += [Call("read", {"session": session}) for session in sessions if session != touched]
        return calls + [Call("kept", {"keep": keep}) for keep in state.kept]

    def hold_rule(self, held: str, write: str) -> str | None:
        if write == "end":
            return "seal-race"
        return "restore-race" if held == "restore" else None

    def is_remembered(self, call: Call) -> bool:
        return "keep" in call.params

    def state_key(self, state: Permissions) -> object:
        return state.sessions, state.sealed, state.owners, state.kept, state.hold

    def refusal_rule(self, symptom: str, reason: str) -> str:
        return symptom if symptom == "restore-race" else REFUSAL_IS_CLEAN


def _may_restore(rows: list[Json], strict: bool) -> bool:
    if any(is_ambiguous(row) or not row["scope"]["sessionId"] for row in rows):
        return False
    if not has_repeats(rows):
        return True
    dots = [entry_of(row, add)[0] for row in rows for add in row["adds"]]
    return strict and len(dots) - len(set(dots)) <= _MAX_REPEATED_ADDS


def _write(
    state: Permissions, method: str, params: Json, reply: Json, overlapping: Sequence[Call], hold: Hold | None
) -> Judgement:
    session = params["session"]
    if method == "apply":
        grounds = writes.apply_grounds(state, params, hold)
    else:
        overlapped = any(other.params["session"] == session for other in overlapping)
        overlapped |= state.hold is not None and state.hold.session == session
        grounds = writes.restore_grounds(state, params, hold, overlapped)
    compelling, flaws = grounds.compelling, ", and ".join(grounds.flaws.values())

    if reply["outcome"] != "refused":
        if compelling:
            return Violation(_most_basic(compelling), refusal(compelling), detail=flaws)
        if method == "apply":
            return Accepted(writes.applied(state, params))
        first, *others = writes.restored(state, params)
        return Accepted(first, (), tuple(others))

    reason = reply["reason"]
    if reason not in compelling and reason not in grounds.optional:
        if compelling:
            return Violation(_most_basic(compelling), refusal(compelling), detail=flaws)
        return Violation(_falsely_refused(state, method, params, reason), "landed" if method == "apply" else "restored")
    # A refusal shows that a check exists only if nothing else could have caused it.
    if len(compelling) == 1 and reason in compelling:
        hits: tuple[str, ...] = (compelling[reason],)
    else:
        hits = ("no-duplicates",) if not compelling and reason == "malformed" else ()
    return Accepted(replace(state, last=LastWrite(session, (REFUSAL_IS_CLEAN,))), hits)


def _most_basic(compelling: dict[str, str]) -> str:
    """Returns the first core rule: a backend that ignores a core reason should not be told only of a strict one."""
    return min(compelling.values(), key=lambda rule: rule in ("dot-unique-ever", "landed-survives-race"))


def _falsely_refused(state: Permissions, method: str, params: Json, reason: str) -> str:
    if reason == "raced" and method == "restore":
        return "restore-race"
    if reason == "session_ended" and state.sealed:
        return "sessions-isolated"
    if method == "restore":
        return "no-duplicates" if has_repeats(params["rows"]) else "restore-replaces"
    dot, _ = entry_of(params["grant"], params["grant"]["add"])
    return "grant-idempotent" if state.live_owner(dot) else "grant-lands"


def _read(state: Permissions, session: str, reply: Json) -> Judgement:
    entries = state.sessions.get(session, {})
    if not shows(reply["rows"], session, entries):
        wanted = to_rows(session, entries)
        expected = ("other values in " if _count(wanted) == _count(reply["rows"]) else "") + _count(wanted)
        return Violation(_blame(state, session, reply["rows"]), expected, *_diff(wanted, reply), at="rows")
    last = state.last
    if last is None:
        return Accepted(state)
    if last.session != session:
        return Accepted(state, ("sessions-isolated",) if entries and last.rules else ())
    if last.confirmed:
        return Accepted(state)
    return Accepted(replace(state, last=replace(last, confirmed=True)), last.rules)


def _kept(state: Permissions, keep: str, reply: Json) -> Judgement:
    session, entries = state.kept[keep]
    if not shows(reply["rows"], session, entries):
        wanted = to_rows(session, entries)
        return Violation(
            "snapshot-isolated", f"{_count(wanted)}, as when it was taken", *_diff(wanted, reply), at="rows"
        )
    return Accepted(state, ("snapshot-isolated",) if state.sessions.get(session, {}) != entries else ())


def _blame(state: Permissions, session: str, rows: list[Json]) -> str:
    last = state.last
    if last is None:
        return "grant-lands"
    if last.session != session:
        return "sessions-isolated"
    if session in state.sealed:
        return "seal-one-way"
    entries = state.sessions.get(session, {})
    shown = [entry_of(row, add) for row in rows for add in row["adds"]]
    wrong = {dot for dot, _ in entries.items() ^ set(shown)}
    if any((owner := state.live_owner(dot)) and owner[0] != session for dot in wrong):
        return "sessions-isolated"
    if last.carried and wrong <= last.carried and (wrong or "no-duplicates" not in last.rules):
        return "restore-keeps-restrictions"
    return next((rule for rule in last.rules if rule != "restore-keeps-restrictions"), "restore-replaces")


def _count(rows: list[Json]) -> str:
    adds = sum(len(row["adds"]) for row in rows)
    return f"{counted(len(rows), 'row')} with {counted(adds, 'add')}" if rows else "no rows"


def _diff(wanted: list[Json], reply: Json) -> tuple[list[Json], list[Json]]:
    return in_order(wanted), in_order(reply["rows"])
