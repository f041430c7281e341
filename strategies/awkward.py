"""Ids that careless storage confuses, text that careless encoding damages, and sizes past the usual caps."""

from typing import Any

from statecert.strategies.choices import Choices

_LONG = "n" * 300

_SEPARATORS = ("", ":", "/", "|", "#", "_", "-", ".", " ", ",", "@", ";", "=", "\\", "\t", "\n", "\x1f", "::", "__")

# Each family holds ids that differ, and that some usual mistake makes equal or makes one match another.
FAMILIES: tuple[tuple[str, ...], ...] = (
    ("s1", "s10", "s"),  # prefix
    ("x1", "ax1", "ax1b"),  # suffix, substring
    ("abc", "ABC", "Abc"),  # case
    ("\u00e9t", "\u00c9t", "et"),  # case and accents beyond ASCII
    ("stra\u00dfe", "strasse", "STRASSE"),  # case folding
    ("caf\u00e9", "cafe\u0301", "cafe"),  # NFC and NFD
    ("\ufb01n", "fin", "\uff46in"),  # NFKC
    ("a_b", "axb", "a%b"),  # SQL wildcards
    ("a*", "ab", "a?"),  # glob wildcards
    ("a.c", "abc", "a[b]c"),  # regular expressions
    ("a/b", "a_b", "a-b"),  # names made safe for a file system
    ("a b", "a%20b", "a+b"),  # URL encoding
    ("a", "./a", "b/../a"),  # path normalisation
    ("a", "a ", " a"),  # trimming
    (" ", "  ", "\t"),  # taken for empty
    ("a b", "a  b", "a\tb"),  # white space collapsed
    ("*", "%", "all"),  # taken for everything
    ("ab", "ab\n", "a\u2028b"),  # line ends
    ("ab", "\ufeffab", "a\u200bb"),  # invisible characters
    ("1", "01", "1.0"),  # read as a number
    ("0", "false", "null"),  # read as a falsy value
    ("undefined", "None", "NaN"),
    ("__proto__", "constructor", "toString"),  # JavaScript's special keys
    ("hasOwnProperty", "length", "valueOf"),
    ("a\U0001f600", "a\U0001f601", "a\ufffd"),  # astral characters, cut or replaced
    ("\u4e00", "\u4e01", "?"),  # a lossy narrow encoding
    ("a'b", 'a"b', "a''b"),  # quoting
    ("a\\b", "a\\\\b", "ab"),  # escaping
    ("Aa", "BB", "aA"),  # a weak hash
    (_LONG + "1", _LONG + "2", _LONG),  # truncation
    # Joined with the separator, two fields drawn from one of these collide: (1, 1:1) and (1:1, 1).
    *(("1", f"1{separator}1", f"1{separator}1{separator}1") for separator in _SEPARATORS),
)

TEXTS = (
    "",
    " padded ",
    "two\nlines\r\n",
    "a\u2028b\u2029c",
    "a\x85b\x0b\x0c",
    "\U0001f600\U0010ffff",
    'say "\\u0041" \\n\\',
    "\x01\x08\t\x1b\x1f\x7f",
    "<b>&amp;'</b>/",
    "cafe\u0301 \u00e9 \ufb01",
    "\ufeff\ufffd\uffff",
    "%s %d {0} ${x} $& $1",
    "'); --",
    "null",
    "007",
    "1.50",
    "2024-01-01T01:00:00.5+01:00",
    "HTTP://Example.com/a/../b%7e",
    '{"a":1}',
    "MiXed  Case",
    "long " * 250,
)

HUGE_TEXT = "\u00e9\u20ac\U0001f600x" * 17_000
"""Past 64 KiB in any encoding, with characters of every width to split across a buffer's edge."""

INTEGERS = (0, 1, 2, 9, 10, 11, 256, 2**24 + 1, 2**31, 2**32, 2**32 + 1, 2**53 - 2, 2**53 - 1)

INTEGER_TWINS = ((0, 2**32), (1, 2**32 + 1), (1, 11), (2**24, 2**24 + 1), (2**53 - 2, 2**53 - 1), (2**31 - 1, 2**31))

VALUES: tuple[Any, ...] = (
    *(None, True, False, 0, 1, -1, 0.5, 0.1 + 0.2, 1e-7, 2**31, 2**53 - 1, -(2**53 - 1)),
    *([], {}, [None], [[]], [{}], [1, "1", True], ["b", "a", "b"], {"k": None}, {"k": {}}, {"k": []}),
    *({"b": 1, "a": {"d": [0], "c": False}}, {"": 0}, {"1": 0, "01": 1}, {"a.b": 1, "a": {"b": 2}}),
    *({"a": 0, "A": 1}, {"$ref": "x", "__proto__": 1}, {'a"b': 0, "a\\b": 1, "\u00e9": 2}),
    {"id": "x", "type": "y", "key": "z", "value": 0, "data": 1},
    *TEXTS,
)
"""JSON that storage is apt to take for absent, for another type, or for its own."""

SIZES = (6, 12, 34, 130, 1030)
FUZZ_SIZES = (*SIZES, 10_010)
_LARGEST_RANDOM_SIZE = 2000
"""Longer lists are left to the sweeps. A random trace can pile up several, and memory would grow with a job's luck."""


def near_misses(word: str) -> tuple[str, ...]:
    """Returns what a loose check of a keyword lets through: by prefix, suffix, case, trimming or a default."""
    return (
        "",
        word + "s",
        "x" + word,
        word[:-1],
        word[1:],
        word.title(),
        word.upper(),
        f"{word} ",
        f" {word}",
        f"{word}\n",
    )


def pool(choices: Choices, family: tuple[str, ...] | None, plain: tuple[str, ...]) -> list[str]:
    """Picks two or three ids for one field: plain ones, those of the trace's family, or those of another."""
    roll = choices.below(8)
    source = plain if family is None or roll == 0 else choices.pick(FAMILIES) if roll == 1 else family
    return choices.shuffled(source)[: 2 + choices.below(2)]


def family(choices: Choices) -> tuple[str, ...] | None:
    """Picks the family that most fields of a trace share, so that ids also collide across fields."""
    return choices.pick(FAMILIES) if choices.chance(70) else None


def texts(choices: Choices, plain: tuple[str, ...]) -> tuple[str, ...]:
    return (*plain, choices.pick(TEXTS), choices.pick(TEXTS)) if choices.chance(50) else plain


def size(choices: Choices, sizes: tuple[int, ...]) -> int:
    """Picks the length of a trace's long lists, or 0. Each size is rarer than the one before, as it costs more."""
    chosen = 0
    for candidate in sizes:
        if candidate > _LARGEST_RANDOM_SIZE or not choices.chance(25 if chosen == 0 else 40 if candidate < 200 else 12):
            break
        chosen = candidate
    return chosen
