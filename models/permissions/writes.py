"""What an apply or a restore may answer, and what it does if it succeeds."""

from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from statecert.models.permissions.rows import Dot, Entries, Entry, entry_of, has_repeats, is_foreign, malformation
from statecert.models.permissions.state import Hold, LastWrite, Owner, Permissions
from statecert.models.step import Json


class Grounds(Struct):
    """The refusal reasons that are true, each with its rule."""

    compelling: dict[str, str] = {}
    optional: dict[str, str] = {}
    flaws: dict[str, str] = {}
    """For a reason that lies in the call's own params, the first field that gives it."""

    def note_flaw(self, reason: str, flaw: str) -> None:
        self.compelling[reason] = "malformed-refused"
        self.flaws.setdefault(reason, flaw)

    def note_seal(self, state: Permissions, session: str, hold: Hold | None) -> None:
        if session in state.sealed:
            self.compelling["session_ended"] = "seal-race" if hold and not hold.was_sealed else "seal-one-way"

    def note_dot(self, state: Permissions, dot: Dot, asking: Owner) -> None:
        owners = state.owners.get(dot)
        if owners is None or owners == (asking,):
            return
        live = state.live_owner(dot)
        if live is None:
            (self.compelling if state.strict else self.optional).setdefault("dot_conflict", "dot-unique-ever")
        elif live != asking:
            self.compelling["dot_conflict"] = "dot-unique"


def apply_grounds(state: Permissions, params: Json, hold: Hold | None) -> Grounds:
    session, grant = params["session"], params["grant"]
    dot, entry = entry_of(grant, grant["add"])
    grounds = Grounds()
    grounds.note_seal(state, session, hold)
    if not session:
        grounds.note_flaw("malformed", "the session is empty")
    elif flaw := malformation(dot, entry):
        grounds.note_flaw("malformed", f"the grant has {flaw}")
    grounds.note_dot(state, dot, (session, entry[0], entry[1]))
    return grounds


def applied(state: Permissions, params: Json) -> Permissions:
    session, grant = params["session"], params["grant"]
    dot, entry = entry_of(grant, grant["add"])
    entries = state.sessions.get(session, {})
    hold = state.hold
    watched = hold is not None and hold.session == session
    if dot in entries:
        if hold and watched:
            hold = replace(hold, repeated=hold.repeated | {dot})
        return replace(state, hold=hold, last=LastWrite(session, ("grant-idempotent",)))
    return replace(
        state,
        sessions={**state.sessions, session: {**entries, dot: entry}},
        owners=_owned(state, session, {dot: entry}),
        hold=replace(hold, changed=True) if hold and watched else hold,
        last=LastWrite(session, ("grant-lands",)),
    )


def restore_grounds(state: Permissions, params: Json, hold: Hold | None, overlapped: bool) -> Grounds:
    session, rows = params["session"], params["rows"]
    grounds = Grounds()
    grounds.note_seal(state, session, hold)
    if hold and hold.changed:
        grounds.compelling["raced"] = "restore-race"
    given: dict[Dot, Owner] = {}
    for index, row in enumerate(rows):
        if is_foreign(row, session):
            grounds.note_flaw("foreign_scope", f"rows[{index}].scope is not this session")
        if not row["adds"]:
            grounds.note_flaw("malformed", f"rows[{index}].adds is empty")
        asking = (session, row["behavior"], row["rule"])
        for add in row["adds"]:
            dot, entry = entry_of(row, add)
            if flaw := malformation(dot, entry):
                grounds.note_flaw("malformed", f"rows[{index}] has {flaw}")
            if given.setdefault(dot, asking) != asking:
                grounds.compelling["dot_conflict"] = "dot-unique"
            grounds.note_dot(state, dot, asking)
    if state.strict and has_repeats(rows):
        grounds.optional["malformed"] = "no-duplicates"
    if hold and state.strict:
        entries = state.sessions.get(session, {})
        if any(dot not in given and dot in entries and entries[dot][0] == "allow" for dot in hold.repeated):
            grounds.compelling.setdefault("raced", "landed-survives-race")
    if overlapped or (hold and (hold.repeated or hold.ended)):
        grounds.optional["raced"] = "restore-race"
    return grounds


def restored(state: Permissions, params: Json) -> list[Permissions]:
    """Returns one state, or several where repeated adds were merged and any one of each may have been kept."""
    session, rows = params["session"], params["rows"]
    given: Entries = {}
    rivals: dict[Dot, list[Entry]] = {}
    for row in rows:
        for add in row["adds"]:
            dot, entry = entry_of(row, add)
            if given.setdefault(dot, entry) != entry:
                rivals.setdefault(dot, [given[dot]]).append(entry)
    before = state.sessions.get(session, {})
    carried = {dot: entry for dot, entry in before.items() if entry[0] != "allow" and dot not in given}
    rules: tuple[str, ...] = ("no-duplicates",) if state.strict and has_repeats(rows) else ("restore-replaces",)
    if not given and len(carried) == len(before):
        rules = ()
    hold = state.hold
    common = replace(
        state,
        owners=_owned(state, session, given),
        hold=replace(hold, changed=True) if hold and hold.session == session else hold,
        last=LastWrite(session, (*rules, "restore-keeps-restrictions") if carried else rules, frozenset(carried)),
    )
    choices = (dict(zip(rivals, kept, strict=True)) for kept in product(*rivals.values()))
    return [replace(common, sessions={**state.sessions, session: given | carried | choice}) for choice in choices]


def ended(state: Permissions, session: str) -> Permissions:
    hold = state.hold
    return replace(
        state,
        sessions={**state.sessions, session: {}},
        sealed=state.sealed | {session},
        hold=replace(hold, ended=True) if hold and hold.session == session else hold,
        last=LastWrite(session, ("seal-one-way",) if state.sessions.get(session) else ()),
    )


def _owned(state: Permissions, session: str, entries: Entries) -> dict[Dot, tuple[Owner, ...]]:
    changed: dict[Dot, tuple[Owner, ...]] = {}
    for dot, entry in entries.items():
        owner, earlier = (session, entry[0], entry[1]), state.owners.get(dot)
        if earlier is None:
            changed[dot] = (owner,)
        elif earlier[-1] != owner:
            changed[dot] = (*(other for other in earlier if other != owner), owner)
    return state.owners | changed if changed else state.owners
