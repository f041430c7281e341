"""A journal of notes in a JSON file, with its suite. The module `journal_release` gives each release its traits."""

import json

from statecert import Suite, bind, draw

journal = Suite("journal", initial={}, rules={"order": "A topic must have its notes in order."}, cost=20)
TOPIC = draw.choice("a", "b")


@journal.write("order", topic=TOPIC, text=draw.texts("x", "y"))
def add(state, topic, text):
    return state | {topic: [*state.get(topic, []), text]}, None


@journal.read("order", topic=TOPIC)
def notes(state, topic):
    return state.get(topic, [])


class Journal:
    def __init__(self, folder):
        from journal_release import TRAITS

        self.traits, self.path, self.has_written = TRAITS, folder / "journal.json", False
        self.key = "body" if "new key" in TRAITS else "text"
        self.encoding = "latin-1" if "latin-1" in TRAITS else "utf-8"
        if "refuses" in TRAITS and any(self.key not in row for row in self.rows()):
            raise RuntimeError("Migrate this journal first.")
        self.is_foreign = any("by" not in row for row in self.rows())
        self.cached = self.rows()

    def rows(self):
        return json.loads(self.path.read_text()) if self.path.exists() else []

    def add(self, topic, text):
        if "drops long texts" in self.traits and len(text) > 8:
            return
        rows = self.rows()
        if "overwrites" in self.traits and self.is_foreign and not self.has_written:
            rows = []
        stored = text.encode().hex() if self.encoding == "utf-8" else "!" + text.encode().hex()
        rows.append({"topic": topic, self.key: stored, **({"by": "new"} if "overwrites" in self.traits else {})})
        self.cached, self.has_written = rows, True
        if "in memory" not in self.traits:
            self.path.write_text(json.dumps(rows))

    def notes(self, topic):
        rows = self.cached if "in memory" in self.traits else self.rows()
        return [self.decoded(row) for row in rows if row["topic"] == topic]

    def decoded(self, row):
        stored = row.get(self.key, row.get("text", "") if "reads the old key" in self.traits else "")
        return bytes.fromhex(stored.lstrip("!")).decode("utf-8" if stored.startswith("!") else self.encoding)


class InMemory(Journal):
    def rows(self):
        return getattr(self, "cached", [])


def opened(folder):
    from journal_release import TRAITS

    return (InMemory if "in memory" in TRAITS else Journal)(folder)


backend = bind(journal, open=opened)
