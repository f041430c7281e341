"""The string constants in the installed libraries that a backend's calls ran through.

A user's own source may have a password under any name, or under none, so it is never opened. A library's files are
read as text, and never imported or asked for a value, so nothing from the environment is learned either.
A pattern finds the constants: parsing a large library would take longer than sending its words.
"""

import os
import re
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import Distribution, distributions
from itertools import islice
from pathlib import Path

from statecert.reports.redaction import redact
from statecert.strategies.words import Word
from statecert.transports.importing import borrowed_path

_MOST_FILES, _MOST_BYTES, _LONGEST, _LONGEST_LINE = 40, 1 << 20, 32, 500
_PARTNERS, _PARTNER_LINES = 2, 8
_STRING = re.compile(r'''""".*?"""|\'\'\'.*?\'\'\'|#[^\n]*|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)\'''', re.DOTALL)
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[sdr]")
_DEFINITION = re.compile(r"\s*_*[A-Z][A-Z_0-9]*\s*[:=]|\s*\w+\s*(:[^=]*)?=\s*b?[\"']")
_IMPORT_OF_CONSTANTS = re.compile(r"^from (\.*)([\w.]+) import (?:\([^)]*?|.*?)\b_*[A-Z][A-Z_]+\b", re.MULTILINE)
_BUNDLED = re.compile(r"statecert/((?:backends|bugs)/[\w/]+\.py)")
_EDITABLE = re.compile(r'"editable"\s*:\s*true')
_RANDOM = re.compile(r"(?=.*\d)[\w+/=-]{12}")
_PYTHONS_OWN = {*dir(type), *dir(types.FunctionType), "__main__", "__file__", "__all__", "__slots__", "utf-8"}


def constants_in(ran: Mapping[str, Collection[int]]) -> list[Word]:
    """Returns the constants of these files. Those on the lines that `ran` come first, and then the named ones."""
    sources = dict(islice(((file, source) for file in ran if (source := _source(file))), _MOST_FILES))
    for file, source in list(sources.items()):
        sources |= {other: _source(other) for other in _imported(file, source) if other not in sources}
    found = [pair for file, source in sources.items() for pair in _constants(source, ran.get(file, ()))]
    words: dict[str, Word] = {}
    for _, word in sorted(found, key=lambda pair: pair[0]):
        words.setdefault(word.text, word)
    return list(words.values())


def _source(file: str) -> str:
    """Returns the text of a file that is named from the top of its package, if it is ours or an installed library's."""
    bundled = _BUNDLED.fullmatch(file)
    folders = map(os.path.abspath, [*borrowed_path(), *sys.path])
    installed = (Path(folder, file) for folder in folders if f"\n{file}," in _records(folder))
    path = Path(__file__).parents[1] / bundled[1] if bundled else next(installed, None)
    with suppress(OSError):
        if path:
            with path.open(encoding="utf-8", errors="replace") as source:
                return source.read(_MOST_BYTES)
    return ""


@cache
def _records(folder: str) -> str:
    """Returns the lists of files of the distributions in a folder, but for the editable ones.

    Only RECORD counts. `Distribution.files` would fall back on SOURCES.txt, which lists the files of a checkout.
    """
    libraries = (one for one in distributions(path=[folder]) if not _EDITABLE.search(_metadata(one, "direct_url.json")))
    return "".join("\n" + _metadata(one, "RECORD") for one in libraries)


def _metadata(distribution: Distribution, name: str) -> str:
    with suppress(OSError, UnicodeError):
        return distribution.read_text(name) or ""
    return ""


def _imported(file: str, source: str) -> Iterator[str]:
    """Yields the files of its own package, or of its own folder, from which a file takes constants."""
    folders = file.split("/")[:-1]
    for dots, module in _IMPORT_OF_CONSTANTS.findall(source):
        parts = [*(folders[: len(folders) + 1 - len(dots)] if dots else ()), *module.split(".")]
        if parts[:-1][:1] == folders[:1] and parts[0] != "statecert":
            yield "/".join(parts) + ".py"


def _constants(source: str, ran: Collection[int]) -> Iterator[tuple[int, Word]]:
    """Yields each constant of the source, after its rank."""
    lines, found = source.split("\n"), list[tuple[int, str]]()
    number, position = 1, 0
    for match in _STRING.finditer(source):
        number, position = number + source.count("\n", position, match.start()), match.start()
        literal = match[1] or match[2]
        if literal:
            pieces = filter(_is_a_word, _PLACEHOLDER.split(literal))
            # A user's own package may be installed too.
            found += [(number, piece) for piece in pieces if piece in redact(lines[number - 1][:_LONGEST_LINE])]
    for place, (number, text) in enumerate(found):
        near = (other for line, other in found[place + 1 : place + 6] if line - number <= _PARTNER_LINES)
        partners = tuple(dict.fromkeys(other for other in near if other != text))[:_PARTNERS]
        rank = 0 if number in ran else 1 if _DEFINITION.match(lines[number - 1]) else 2
        yield rank, Word(text, partners=partners)


def _is_a_word(text: str) -> bool:
    is_short = 0 < len(text) <= _LONGEST and text.isprintable() and not {" ", "\\"} & set(text)
    return is_short and text not in _PYTHONS_OWN and not _RANDOM.search(text)
