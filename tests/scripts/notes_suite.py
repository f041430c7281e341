"""The suite `notes`, bound once through its module of calls and once as a user would bind it."""

from datetime import date

from statecert import Suite, bind, draw, refused
from tests.scripts import notes_calls
from tests.scripts.notes import Faulty, Note

suite = Suite("notes", initial={"notes": {}, "number": 0, "drafts": 0}, rules={"keeps": "A note is kept."}, cost=1)
TITLE, DRAFT = draw.ids(), suite.handle("draft")


@suite.write("keeps", title=TITLE, text=draw.texts())
def save(state, title, text):
    return state | {"notes": state["notes"] | {title: text}}, None


@suite.write("keeps", title=TITLE)
def remove(state, title):
    rest = {other: text for other, text in state["notes"].items() if other != title}
    return state | {"notes": rest}, None if title in state["notes"] else refused("absent")


@suite.read("keeps", title=TITLE)
def get(state, title):
    return {"words": state["notes"][title]} if title in state["notes"] else None


@suite.read("keeps")
def titles(state):
    return sorted(state["notes"])


@suite.write("keeps")
def next_number(state):
    return state | {"number": state["number"] + 1}, state["number"]


@suite.write("keeps")
def open_draft(state):
    return state | {"drafts": state["drafts"] + 1}, DRAFT(state["drafts"])


@suite.read("keeps", draft=DRAFT.seen())
def due(state, draft):
    return date(2030, 1, 2)


through_its_calls = bind(
    suite,
    {name: getattr(notes_calls, name) for name in ("save", "get", "remove", "titles", "next_number")},
    open=lambda: notes_calls.Subject(Faulty(), ""),
    refusals=notes_calls.REFUSALS,
    capabilities=["concurrent"],
)
backend = bind(
    suite,
    open=Faulty,
    refusals={KeyError: "absent"},
    capabilities=["concurrent"],
    save=lambda store, title, text: store.save(Note(title, text)),
    titles=lambda store: sorted(note.title for note in store.list_notes()),
    due=lambda store, draft: store.get(draft).due,
)
