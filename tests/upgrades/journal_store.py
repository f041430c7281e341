"""A journal of notes in JSON lines. A file in each environment gives that release its traits."""

import json
import sys
from pathlib import Path


def traits():
    return json.loads(Path(sys.prefix, "traits.json").read_text())


class Journal:
    def __init__(self, folder):
        self.traits, self.path, self.has_written = traits(), folder / "journal.jsonl", False
        self.key = "body" if "new key" in self.traits else "text"
        self.encoding = "latin-1" if "latin-1" in self.traits else "utf-8"
        if "refuses" in self.traits and any(self.key not in row for row in self.rows()):
            raise RuntimeError("Migrate this journal first.")
        self.is_foreign = any("by" not in row for row in self.rows())

    def rows(self):
        return list(map(json.loads, self.path.read_text().splitlines())) if self.path.exists() else []

    def add(self, topic, text):
        if "drops long texts" in self.traits and len(text) > 8:
            return
        rows = self.rows()
        if "overwrites" in self.traits and self.is_foreign and not self.has_written:
            rows = []
        stored = text.encode().hex() if self.encoding == "utf-8" else "!" + text.encode().hex()
        rows.append({"topic": topic, self.key: stored, **({"by": "new"} if "overwrites" in self.traits else {})})
        self.has_written = True
        self.save(rows)

    def save(self, rows):
        self.path.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def notes(self, topic):
        return [self.decoded(row) for row in self.rows() if row["topic"] == topic]

    def decoded(self, row):
        stored = row.get(self.key, row.get("text", "") if "reads the old key" in self.traits else "")
        return bytes.fromhex(stored.lstrip("!")).decode("utf-8" if stored.startswith("!") else self.encoding)


class InMemory(Journal):
    def rows(self):
        return getattr(self, "cached", [])

    def save(self, rows):
        self.cached = rows


def opened(folder):
    return (InMemory if "in memory" in traits() else Journal)(folder)
