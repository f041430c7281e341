"""Words that may mean something to a backend, and the forms in which they are sent."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from statecert.models.step import Json
from statecert.strategies.choices import Choices, in_turn
from statecert.structs import Struct

_KEY_PARTS = "meta index lock tmp data state version latest log count deleted json".split()  # noqa: SIM905
"""What layouts put beside an id, to name another record of the same thing."""
_LAYOUT_WORDS = """
    metadata versions head current default main root global config schema manifest snapshot snapshots history events
    messages items keys seq counter wal bak old new temp trash tombstone id type value
    _id _rev _type _meta _deleted _version __meta__ __type__ __class__ __deleted__ __root__ $type $date $id @type
    index.json meta.json .json .jsonl .db .git
    """.split()  # noqa: SIM905
_COLLECTIONS = "versions events items messages history snapshots data meta log index revisions entries".split()  # noqa: SIM905
"""What layouts put between an id and the number of one of its parts."""
_SEPARATORS = (":", "/", ".", "_", "-", "#", "|", "::", "__")
_USUAL_SEPARATORS = 5
_JOINED_CONSTANTS = _LIKELY_COLLECTIONS = 40
_AFFIX = re.compile(r"[^\w\s$@]|_(?!_*$)")
_MARKED = re.compile(r"[_$@.:#~!<\[/|-]|.*[_:/|#>\]-]$")


class Word(Struct, frozen=True):
    text: str
    place: Literal["alone", "after", "before"] = "alone"
    partners: tuple[str, ...] = ()
    """The words that follow it where it was found. An encoding often knows its own objects by two or three keys."""

    def beside(self, known: str) -> str:
        """Returns it as an id, in a store that has the id `known`."""
        return {"alone": self.text, "after": known + self.text, "before": self.text + known}[self.place]

    def objects(self) -> list[Json]:
        """Returns JSON that an encoding which uses the word may take for its own."""
        if self.place != "alone":
            return []
        keys = (self.text, *self.partners)
        tagged = [{self.text: partner} for partner in self.partners[:1]]
        return [*(dict.fromkeys(keys[:count], "x") for count in range(1, len(keys) + 1)), *tagged]


PLAIN_ID = Word("", "after")
"""Stands for the id that the other words are joined to."""


class Dictionary(Struct, frozen=True):
    """Each list has its likeliest words first."""

    constants: Sequence[Word] = ()
    files: Sequence[str] = ()
    replies: Sequence[str] = ()

    def forms(self, choices: Choices, nouns: Sequence[str]) -> Iterator[Word]:
        """Yields its words and those that layouts commonly use. The sources take turns, as a run sends few."""
        constants = [word for word in self.constants if any(map(str.isalnum, word.text))]
        own = [word.text for word in self.constants if word.text in _SEPARATORS]
        bare = [word.text for word in constants if not _is_marked(word.text)]
        learned = [*filter(str.isalpha, self.files), *bare[:_JOINED_CONSTANTS], *self.replies]
        usual = _SEPARATORS[:_USUAL_SEPARATORS]
        collections = list(dict.fromkeys([*in_turn(_COLLECTIONS, nouns), *learned]))
        paths = _paths(["", *collections[:_LIKELY_COLLECTIONS]], ("/", ":"))
        likely = in_turn(
            _as_found(word for word in constants if _is_marked(word.text)),
            _as_found(map(Word, self.files)),
            _as_found(word for word in constants if not _is_marked(word.text)),
            _as_found(map(Word, self.replies)),
            _as_found(map(Word, choices.shuffled([*_KEY_PARTS, *_LAYOUT_WORDS]))),
            choices.shuffled(list(_joined(_KEY_PARTS, usual))),
            _joined(learned, own[:2] or usual[:2]),
            # Twice, since only one of many paths is a store's own.
            paths,
            paths,
        )
        rest = [*_joined([*_KEY_PARTS, *_LAYOUT_WORDS, *learned], _SEPARATORS), *_paths(collections, _SEPARATORS)]
        return _distinct(itertools.chain(likely, choices.shuffled(rest)))


def demanded(given: Sequence[str]) -> Iterator[Word]:
    """Yields every form of the user's words. Neighbouring lines are partners."""
    words = [Word(text, partners=tuple(given[at + 1 : at + 3])) for at, text in enumerate(given)]
    return _distinct([*_as_found(words), *_joined(given, _SEPARATORS), *_paths(given, ("/", ":"))])


def _is_marked(text: str) -> bool:
    """Tells whether it is spelled as programs spell what they reserve, or what they join to an id."""
    return bool(_MARKED.match(text))


def _as_found(words: Iterable[Word]) -> Iterator[Word]:
    """Yields each word. One that has a separator at one end is also joined to an id there."""
    for word in words:
        yield word
        begins, ends = _AFFIX.match(word.text), _AFFIX.match(word.text[::-1])
        if bool(begins) != bool(ends):
            yield Word(word.text, "after" if begins else "before")


def _joined(texts: Iterable[str], separators: Sequence[str]) -> Iterator[Word]:
    for text, separator in itertools.product(texts, separators):
        yield from (Word(separator + text, "after"), Word(text + separator, "before"))


def _paths(texts: Sequence[str], separators: Sequence[str]) -> Iterator[Word]:
    """Yields ids that run through a word and go on, as `a/versions/0` does. With the empty word, that is `a/0`."""
    for number, separator, text in itertools.product("01", separators, texts):
        yield Word(separator + separator.join(filter(None, (text, number))), "after")


def _distinct(words: Iterable[Word]) -> Iterator[Word]:
    seen = set[Word]()
    for word in words:
        if word not in seen:
            seen.add(word)
            yield word
