"""The calls of the suite `notes`, as a framework's suite has them."""

from dataclasses import dataclass

from tests.scripts.notes import Note

REFUSALS = {KeyError: "absent"}


@dataclass
class Subject:
    store: object
    prefix: str


async def connect(make, prefix):
    return Subject(await make(), prefix)


def save(subject, title, text):
    subject.store.save(Note(title, text))


def get(subject, title):
    note = subject.store.get(title)
    return note and {"words": note.text}


def remove(subject, title):
    subject.store.remove(title)


def titles(subject):
    return sorted(note.title for note in subject.store.list_notes())


def next_number(subject):
    return subject.store.next_number()


def discard(subject):
    pass
