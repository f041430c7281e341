"""A small library of notes, with a store that has several faults. With MENDED set, it has none."""

import os
import threading
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date

IS_MENDED = "MENDED" in os.environ


@dataclass
class Note:
    title: str
    text: str = ""
    due: date | None = None


class Notes:
    def __init__(self):
        self.rows, self.lock, self.count = {}, threading.Lock(), 0

    def save(self, note):
        self.rows[note.title] = note

    def get(self, title):
        return self.rows.get(title)

    def remove(self, title):
        del self.rows[title]

    def list_notes(self):
        return list(self.rows.values())

    def next_number(self):
        with self.lock:
            seen = self.count
            self.count = seen + 1
        return seen

    def open_draft(self):
        self.rows[draft := uuid.uuid4().hex] = Note("draft", due=date(2030, 1, 2))
        return draft


class Faulty(Notes):
    def __init__(self):
        super().__init__()
        self.lock = self.lock if IS_MENDED else nullcontext()

    def save(self, note):
        if "!" in note.title and not IS_MENDED:
            raise RuntimeError("No answer from redis://app:hunter2hunter2@db")
        super().save(note if IS_MENDED else Note(note.title, note.text[:150], note.due))

    def get(self, title):
        is_leaked = title == "b" and not IS_MENDED
        return Note("b", "Salary of Mallory") if is_leaked else super().get(title)

    def remove(self, title):
        return super().remove(title) if IS_MENDED else self.rows.pop(title, None) and None

    def list_notes(self):
        return super().list_notes()[: None if IS_MENDED else 30]

    def open_draft(self):
        draft = super().open_draft()
        self.rows[draft].due = self.rows[draft].due if IS_MENDED else date(2030, 1, 1)
        return draft
