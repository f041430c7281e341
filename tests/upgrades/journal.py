"""The suite of the journal."""

from statecert import Suite, bind, draw
from tests.upgrades.journal_store import opened

journal = Suite("journal", initial={}, rules={"order": "A topic must have its notes in order."}, cost=20)
TOPIC = draw.choice("a", "b")


@journal.write("order", topic=TOPIC, text=draw.texts("x", "y"))
def add(state, topic, text):
    return state | {topic: [*state.get(topic, []), text]}, None


@journal.read("order", topic=TOPIC)
def notes(state, topic):
    return state.get(topic, [])


backend = bind(journal, open=opened)
