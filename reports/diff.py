"""Where a reply differs from what was expected: each difference with its path."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from statecert.reports.redaction import redacted
from statecert.reports.text import clipped, json_path

_ABSENT: Any = object()
_MOST_SHOWN = 12
_MOST_ALIGNED = 300
"""Aligning two lists is quadratic at worst."""
_MOST_PAIRS = 2500
_PLACEHOLDER = re.compile(r"<\S+ .*>", re.DOTALL)
"""How a model's expectation that is more than one value is shown."""
_WIDTH = 240
_BEFORE = 30
"""How much of two long texts is shown before they part."""


class _Difference(NamedTuple):
    path: str
    wanted: Any
    got: Any
    is_reordered: bool = False


def diff(wanted: Any, got: Any, at: str = "") -> str:
    """Of two JSON values that lie at the path `at` in a reply. Its size is bounded."""
    found = _first(_MOST_SHOWN + 1, wanted, got, at)
    lines = ["--- expected", "+++ actual"]
    for path, due, came, _ in found[:_MOST_SHOWN]:
        label = f"{clipped(path, _WIDTH)}: " if path else ""
        texts = _told_apart(_text(redacted(due)), _text(redacted(came)))
        for sign, value, text in zip("-+", (due, came), texts, strict=True):
            lines.append(f"{sign}{label}{'(nothing)' if value is _ABSENT else text}")
    return "\n".join(lines + ["..."] * (len(found) > _MOST_SHOWN)) if found else ""


def first_difference(wanted: Any, got: Any, at: str, said: str) -> str:
    """In words. Empty if there is none, or if what was `said` of the reply names its path already."""
    for path, due, came, is_reordered in _first(1, wanted, got, at):
        if is_reordered:
            return f"the reply has {clipped(path, 100) or 'them'} in another order"
        if path and not re.search(rf"(^| ){re.escape(path)}($| )", said):
            verb = "has an extra" if due is _ABSENT else "lacks" if came is _ABSENT else "differs at"
            return f"the reply {verb} {clipped(path, 100)}"
    return ""


def only_lacks(wanted: Any, got: Any) -> bool:
    """Tells whether the reply is wrong only in that something is missing from it."""
    found = _first(None, wanted, got, "")
    return bool(found) and all(one.got is _ABSENT for one in found)


def _first(count: int | None, wanted: Any, got: Any, at: str) -> list[_Difference]:
    try:
        narrowed = list(islice(_differences(_filled(wanted, got), got, at), count))
        return narrowed or list(islice(_differences(wanted, got, at), count))
    except RecursionError:
        return [_Difference(at, wanted, got)]


def _filled(wanted: Any, got: Any) -> Any:
    """Returns what was expected with the reply's own value for each placeholder, such as `<a new id>`."""
    if isinstance(wanted, str) and _PLACEHOLDER.fullmatch(wanted):
        return got
    if isinstance(wanted, dict) and isinstance(got, dict):
        return {key: _filled(item, got[key]) if key in got else item for key, item in wanted.items()}
    if not (isinstance(wanted, list) and isinstance(got, list)) or len(wanted) * len(got) > _MOST_PAIRS:
        return wanted
    if len(wanted) == len(got):
        return list(map(_filled, wanted, got))
    return [next((other for other in got if _text(_filled(item, other)) == _text(other)), item) for item in wanted]


def _differences(wanted: Any, got: Any, path: str) -> Iterator[_Difference]:
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in {**wanted, **got}:
            yield from _differences(wanted.get(key, _ABSENT), got.get(key, _ABSENT), json_path([key], path))
    elif isinstance(wanted, list | tuple) and isinstance(got, list | tuple):
        before, after = list(map(_text, wanted)), list(map(_text, got))
        if before != after and sorted(before) == sorted(after):
            yield _Difference(path, wanted, got, is_reordered=True)
            return
        for index, due, came in _aligned(wanted, got, before, after):
            yield from _differences(due, came, json_path([index], path))
    elif wanted != got or isinstance(wanted, bool) != isinstance(got, bool):
        yield _Difference(path, wanted, got)


def _aligned(
    wanted: Sequence[Any], got: Sequence[Any], before: list[str], after: list[str]
) -> Iterator[tuple[int, Any, Any]]:
    """The items that differ, so that one which is missing does not make all that follow look wrong."""
    from difflib import SequenceMatcher

    start = _shared(before, after)
    window = slice(start, start + _MOST_ALIGNED)
    matcher = SequenceMatcher(None, before[window], after[window], autojunk=False)
    for tag, *ends in matcher.get_opcodes():
        first, last, first_got, last_got = (start + end for end in ends)
        # Where the window cuts the lists, their last items only seem to have no partners.
        is_cut = max(last, last_got) == window.stop < max(len(wanted), len(got)) and min(first, first_got) > start
        if tag == "equal" or is_cut:
            continue
        due, came = wanted[first:last], got[first_got:last_got]
        for n in range(max(len(due), len(came))):
            index = first_got + n if n < len(came) else first + n
            yield index, due[n] if n < len(due) else _ABSENT, came[n] if n < len(came) else _ABSENT


def _text(value: Any) -> str:
    """As ASCII, so that texts which only look alike can be told apart."""
    try:
        return "" if value is _ABSENT else json.dumps(value, sort_keys=True)
    except RecursionError:
        return "(nested too deeply to show)"


def _told_apart(one: str, other: str) -> list[str]:
    """Two long texts are shown from just before where they part."""
    same = _shared(one, other)
    start = same - _BEFORE if max(len(one), len(other)) > _WIDTH and same > 2 * _BEFORE else 0
    lengths = [f" ({len(text):,} characters of JSON)" * (len(text) > _WIDTH) for text in (one, other)]
    return [
        "..." * bool(start) + clipped(text[start:], _WIDTH) + n for text, n in zip((one, other), lengths, strict=True)
    ]


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of what both begin with."""
    unlike = (n for n, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(unlike, min(len(one), len(other)))
