"""The string constants in the Python files that a backend's calls ran through.

The files are read as text, and never imported or asked for a value, so nothing from the environment is learned.
A pattern finds the constants: parsing a large library would take longer than sending its words.
"""

import re
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from statecert.strategies.words import Word

_MOST_FILES, _MOST_BYTES, _LONGEST = 40, 1 << 20, 32
_PARTNERS, _PARTNER_LINES = 2, 8
_STRING = re.compile(r'''""".*?"""|\'\'\'.*?\'\'\'|#[^\n]*|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)\'''', re.DOTALL)
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[sdr]")
_DEFINITION = re.compile(r"\s*_*[A-Z][A-Z_0-9]*\s*[:=]|\s*\w+\s*(:[^=]*)?=\s*b?[\"']")
_IMPORT_OF_CONSTANTS = re.compile(r"^from (\.*)([\w.]+) import (?:\([^)]*?|.*?)\b_*[A-Z][A-Z_]+\b", re.MULTILINE)
_CREDENTIAL = re.compile(r"(?i)passw|pwd|secret|token|credential|auth|(api|access|private).?key|dsn|://")
_RANDOM = re.compile(r"(?=.*\d)[\w+/=-]{12}")
_PYTHONS_OWN = {*dir(type), *dir(types.FunctionType), "__main__", "__file__", "__all__", "__slots__", "utf-8"}


def constants_in(ran: Mapping[str, Collection[int]]) -> list[Word]:
    """`ran` has the lines that ran, by file. Their constants come first, with those that are given a name."""
    files = [file for file in ran if Path(file).parts[0].removesuffix(".py") not in sys.stdlib_module_names]
    sources = {file: _source(file) for file in files[:_MOST_FILES]}
    for file, source in list(sources.items()):
        sources |= {other: _source(other) for other in _imported(file, source) if other not in sources}
    found = [pair for file, source in sources.items() for pair in _constants(source, ran.get(file, ()))]
    words: dict[str, Word] = {}
    for _, word in sorted(found, key=lambda pair: pair[0]):
        words.setdefault(word.text, word)
    return list(words.values())


def _source(file: str) -> str:
    """`file` is named from the top of its package. It is empty if this process cannot find it."""
    name = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    loaded = getattr(sys.modules.get(name), "__file__", None)
    for path in (*([Path(loaded)] if loaded else ()), *(Path(folder, file) for folder in (".", *sys.path))):
        try:
            with path.open(encoding="utf-8", errors="replace") as source:
                return source.read(_MOST_BYTES)
        except OSError:
            continue
    return ""


def _imported(file: str, source: str) -> Iterator[str]:
    """The files of its own package, or of its own folder, from which it takes constants."""
    folders = file.split("/")[:-1]
    for dots, module in _IMPORT_OF_CONSTANTS.findall(source):
        parts = [*(folders[: len(folders) + 1 - len(dots)] if dots else ()), *module.split(".")]
        if parts[:-1][:1] == folders[:1] and parts[0] not in ("statecert", *sys.stdlib_module_names):
            yield "/".join(parts) + ".py"


def _constants(source: str, ran: Collection[int]) -> Iterator[tuple[int, Word]]:
    """Each with its rank."""
    lines, found = source.split("\n"), list[tuple[int, str]]()
    number, position = 1, 0
    for match in _STRING.finditer(source):
        number, position = number + source.count("\n", position, match.start()), match.start()
        literal = match[1] or match[2]
        # The line before may have the name of a constant that is too long to stand beside it.
        begins = number - 1 - (number > 1 and lines[number - 2].rstrip().endswith(("(", "\\")))
        if literal and not _CREDENTIAL.search(" ".join(lines[begins:number])):
            found += [(number, piece) for piece in _PLACEHOLDER.split(literal) if _is_a_word(piece)]
    for place, (number, text) in enumerate(found):
        near = (other for line, other in found[place + 1 : place + 6] if line - number <= _PARTNER_LINES)
        partners = tuple(dict.fromkeys(other for other in near if other != text))[:_PARTNERS]
        rank = 0 if number in ran else 1 if _DEFINITION.match(lines[number - 1]) else 2
        yield rank, Word(text, partners=partners)


def _is_a_word(text: str) -> bool:
    is_short = 0 < len(text) <= _LONGEST and text.isprintable() and not {" ", "\\"} & set(text)
    return is_short and text not in _PYTHONS_OWN and not _RANDOM.search(text)
