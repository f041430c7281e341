"""A suite's words as identifiers, string literals and comments of generated code."""

import re
import textwrap
from collections.abc import Iterable

from statecert.reports.text import printable

_WIDTH = 108
# Compilers obey comments that begin like `@ts-ignore`, `+build` or `type: int`, so no line may begin there.
_BEFORE_A_DIRECTIVE = re.compile(r" (?=[@+]|\w+:)")


def _words(text: str) -> list[str]:
    words = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", text)[:8]
    return words if words and words[0][0].isalpha() else ["x", *words]


def pascal(text: str) -> str:
    return "".join(word.capitalize() for word in _words(text))


def snake(text: str) -> str:
    return "_".join(_words(text)).lower()


class Names:
    """The identifiers of one scope."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def claim(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken:
            number += 1
            name = f"{wanted}{number}"
        self._taken.add(name)
        return name


def quoted(text: str, escape: str) -> str:
    """Returns a string literal in ASCII. `escape` formats the code point of any other character."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", text.encode(errors="replace").decode())
    return '"' + re.sub(r"[^ -~]", lambda found: escape.format(ord(found[0])), escaped) + '"'


def comment(paragraphs: Iterable[str], marker: str) -> str:
    """Returns line comments, which only a line break can end. Each paragraph must begin with words of ours."""
    flat = (_BEFORE_A_DIRECTIVE.sub("\0", printable(" ".join(text.split()))) for text in paragraphs)
    lines = (
        line for text in flat for line in textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
    )
    return "\n".join(f"{marker} {line}" for line in lines).replace("\0", " ")
