"""Taking secrets out of everything that is shown or saved.

A secret is recognised by its value, if the environment or the command line has it, or by its form, as in `PWD=...`.
Replies are judged as they came, and redacted only on their way out, so redaction cannot change a verdict.
"""

import html
import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

from statecert.reports.spellings import REDACTED, is_a_placeholder, names_a_secret, spelled_secrets
from statecert.structs import Struct, asdict, replace

T = TypeVar("T")

_SECRET_VARIABLE = re.compile(
    r"(?i)(?:pass(?:word|wd|phrase)|secret|token|credential|apikey|_pwd"
    r"|(?<![a-z])(?:pass|pw|key|auth|authorization|cookie|pat|salt))s?(?![a-z])"
)
_ABOUT_A_SECRET = re.compile(r"(?i).*_(?:file|path|dir|sock|url|uri|name|id|type|mode|user|username|host|\w*_tokens)")
_SHORTEST, _SHORTEST_WORD, _UNMISTAKABLE, _LONGEST_WORD = 4, 6, 8, 15
"""A short secret, or one that is an ordinary word or number, also turns up in honest text by chance."""

_given: set[str] = set()
_sent: set[str] = set()


def hide(secrets: Iterable[str]) -> None:
    """Has these values redacted from now on, however they are spelled."""
    _given.update(secrets)


def spare(data: Any) -> None:
    """Notes JSON data that the harness sends. What looks like a secret in it is none, and is never redacted."""
    waiting: list[tuple[object, Any]] = [("", data)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [*value.items(), *(("", key) for key in value)]
        elif isinstance(value, list | tuple):
            waiting += [(name, item) for item in value]
        else:
            for text in (f"{name}={value}", f"{name}={json.dumps(value, default=str)}"):
                _sent.update(text[start:end] for start, end in _spans(text))
            if names_a_secret(str(name)):
                _sent.add(str(value))


def redact(text: str) -> str:
    """Returns the text with REDACTED in place of each secret. Call it before a text is cut, wrapped or escaped."""
    pieces, place = [], 0
    for start, end in sorted(_spans(text)):
        if text[start:end] not in _sent:
            if start >= place:
                pieces += [text[place:start], REDACTED]
            place = max(place, end)
    # An argument that is not UTF-8, or an exception's message, can hold lone surrogates, which no report can.
    return "".join([*pieces, text[place:]]).encode(errors="backslashreplace").decode()


def may_hold_a_secret(text: str) -> bool:
    """Tells whether the data that has this JSON text needs redacting, which takes much longer."""
    return any(_spans(text))


def redacted(value: T) -> T:
    """Returns a copy of JSON data, or of a struct, in which every string is redacted. Its shape stays as it is."""
    return cast(T, _redacted(value))


def _redacted(value: Any, name: object = "", is_in_a_struct: bool = False) -> Any:
    try:
        if isinstance(value, Struct):
            return replace(value, **{field: _redacted(item, "", True) for field, item in asdict(value).items()})
        if isinstance(value, dict):
            return {_redacted(key, "", is_in_a_struct): _redacted(item, key) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)([_redacted(item, name, is_in_a_struct) for item in value])
    except RecursionError:
        return REDACTED
    if not isinstance(value, str) or value in _sent:
        return value
    if names_a_secret(str(name)) and not is_a_placeholder(value):
        return REDACTED
    # A word by itself is a name in one of our formats or in a suite's protocol, whatever a variable is set to.
    return value if _is_a_word(value) and (is_in_a_struct or value not in _given) else redact(value)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    # The mapping itself decodes every variable each time that it is read.
    environment = tuple(getattr(os.environ, "_data", os.environ).items())
    for form, pattern in _known(environment, frozenset(_given)):
        if form in text:
            yield from (match.span() for match in pattern.finditer(text))
    yield from spelled_secrets(text)


@lru_cache(maxsize=1)
def _known(environment: tuple[tuple[Any, Any], ...], given: frozenset[str]) -> list[tuple[str, re.Pattern[str]]]:
    """Returns each form in which a known secret may be written, with the pattern that finds it."""
    secrets = set(given)
    for name, value in (map(os.fsdecode, variable) for variable in (*environment, ("", shlex.join(sys.argv)))):
        if _SECRET_VARIABLE.search(name) and not _ABOUT_A_SECRET.fullmatch(name):
            secrets.update([value.strip()], (line for line in value.split() if len(line) > _LONGEST_WORD))
        # Blanking the password of postgresql://postgres:postgres@db wherever it occurs would give it away.
        inside = (value[start:end] for start, end in spelled_secrets(value))
        secrets.update(secret for secret in inside if not _is_a_word(secret) or value.count(secret) == 1)
    forms = {form for secret in secrets for form in _forms(secret) if not is_a_placeholder(form)}
    return [(one, _pattern(one)) for one in forms if len(one) >= (_SHORTEST_WORD if _is_a_word(one) else _SHORTEST)]


def _forms(secret: str) -> Iterator[str]:
    for text in (secret, unquote(secret)):
        in_json, raw = json.dumps(text)[1:-1], os.fsencode(text)
        yield from (text, in_json, in_json.replace("/", "\\/"), repr(text)[1:-1], repr(raw)[2:-1], html.escape(text))
        yield from (quote(raw), quote(raw, ""), quote_plus(raw))


def _pattern(form: str) -> re.Pattern[str]:
    if _is_a_word(form):
        return re.compile(rf"(?<![\w./-]){form}(?![\w/-]|[.:][\w/])")
    return re.compile(re.escape(form) if len(form) >= _UNMISTAKABLE else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])")


def _is_a_word(text: str) -> bool:
    return len(text) <= _LONGEST_WORD and (text.isdigit() or (text.isalpha() and text[1:].islower()))
