"""Taking secrets out of everything that is shown or saved.

A secret is recognised by its value, if the environment or the user gave it, or by how it is spelled, as in `PWD=...`.
Replies are judged as they came, and redacted only on their way out, so redaction cannot change a verdict.
"""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

from msgspec import Struct
from msgspec.structs import asdict, replace

T = TypeVar("T")

REDACTED = "REDACTED"

_PASSWORD = r"pass(?:word|wd|phrase)|pwd|(?<=[a-z][_-])(?:pass|pw)"
_KEY = r"(?:api|access|account|private|secret|shared|master|client|signing|encryption|subscription)[_-]?key"
_NAME = rf"(?:{_PASSWORD}|{_KEY}|secret|token|credentials?)"
_QUOTE = r"""\\{0,4}["']"""
_IS = rf"(?:(?:{_QUOTE}\]?)?[ \t]{{0,40}}(?:=>|=(?!=)|:(?!:)|%3D)|{_QUOTE},(?= ?b?{_QUOTE}[^\s,]{{1,200}}\)))[ \t]*+"
_QUOTED = r"""(?:\w{1,20}\(|[bfru]{1,2})?(?P<quote>\\{0,4}["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*+)"""
_BARE = r"""(?P<bare>(?:(?![&;,][\w.-]{1,40}=)[^\s"])++)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
# Every repeat is bounded, or ends where the next match could begin, so that the time is linear in the text's length.
_SPELLINGS = (
    r"""://[^\s/:"]*+:(?P<login>(?:(?!://)[^\s"])+)@""",
    r"://(?P<login>[\w-]{20,}+)@",
    r"%3A%2F%2F[\w.-]*+%3A(?P<login>(?:(?!%3A%2F%2F)\S)+)%40",
    rf"{_NAME}=\{{(?P<braced>(?:[^}}\n]|\}}\}})*+)",
    rf";[ ]?\w{{0,20}}{_NAME}=(?P<setting>[^;=\n\"'{{]++);",
    rf"{_NAME}{_IS}{_VALUE}",
    rf"(?<![a-z])(?:pass|auth|sig|signature)(?:=|{_QUOTE}: ?(?={_QUOTE})){_VALUE}",
    rf"(?:password|identified by) {_QUOTED}",
    rf"--[\w-]{{0,40}}{_NAME} (?!-){_VALUE}",
    rf"(?:authorization|cookie){_IS}(?:{_QUOTED}|(?:bearer|basic|token) {_BARE}|(?P<line>[^\r\n']++))",
    r"bearer (?=[a-z._-]{0,40}\d)(?P<token>[\w.~+/=-]{8,}+)",
    r"PRIVATE KEY-----(?P<key>[\w\s+/=\\]++)",
)
_HINTS = ("pass", "pw", "key", "secret", "token", "credential", "auth", "cookie", "bearer", "sig", "://", "%2f", " by ")
"""Every spelling has one. Looking for them first is many times quicker than the patterns."""
_PORT_AND_PATH = re.compile(r"(?i)https?://[^:]*:\d+/")
_NO_SECRET = re.compile(rf"(?i)(?:bearer )?(?:{REDACTED}|{_NAME}|none|null|true|false|str|\W*)")
"""What stands in for a secret, as in our own advice."""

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


def spare(data: Any, name: object = "") -> None:
    """Notes data that the harness sends. What looks like a secret in it is none, and is never redacted."""
    if isinstance(data, Struct):
        data = asdict(data)
    if isinstance(data, dict):
        for key, item in data.items():
            spare(key)
            spare(item, key)
    elif isinstance(data, list | tuple):
        for item in data:
            spare(item, name)
    else:
        for text in (str(data), f"{name}={json.dumps(data, default=str)}", f"{name}={data}"):
            _sent.update(text[start:end] for start, end in _spans(text))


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
    copy: Any = value
    if isinstance(value, Struct):
        copy = replace(value, **{name: redacted(item) for name, item in asdict(value).items()})
    elif isinstance(value, dict):
        copy = {redacted(key): _redacted_field(key, item) for key, item in value.items()}
    elif type(value) is list or type(value) is tuple:
        copy = type(value)(map(redacted, value))
    elif type(value) is str and not _is_a_word(value):  # A word by itself may be a name in the format or the protocol.
        copy = redact(value)
    return copy  # type: ignore[no-any-return]


def _redacted_field(name: object, value: object) -> object:
    """A field that is named `token` may be an id of the store's, which a recorded history needs."""
    is_secret = isinstance(value, str) and re.search(rf"(?i)(?:{_PASSWORD}|{_KEY}|secret|authorization)\Z", str(name))
    return REDACTED if is_secret and value not in _sent and not _NO_SECRET.fullmatch(str(value)) else redacted(value)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    # The mapping itself decodes every variable each time that it is read.
    environment = tuple(getattr(os.environ, "_data", os.environ).items())
    for form, pattern in _known(environment, frozenset(_given)):
        if form in text:
            yield from (match.span() for match in pattern.finditer(text))
    yield from _spelled(text)


def _spelled(text: str) -> Iterator[tuple[int, int]]:
    """Yields where the text has something that is spelled as a secret is."""
    if not any(map(text.lower().__contains__, _HINTS)):
        return
    for spelling in _SPELLINGS:
        for match in re.finditer(spelling, text, re.IGNORECASE):
            kind = match.lastgroup or ""
            start, secret = match.start(kind), match[kind].rstrip(",;)]}'\\" if kind == "bare" else "")
            is_a_port = kind == "login" and _PORT_AND_PATH.search(text, max(match.start() - 5, 0), start + 6)
            if not is_a_port and not _NO_SECRET.fullmatch(secret):
                yield start, start + len(secret)


@lru_cache(maxsize=1)
def _known(environment: tuple[tuple[Any, Any], ...], given: frozenset[str]) -> list[tuple[str, re.Pattern[str]]]:
    """Returns each form in which a known secret may be written, with the pattern that finds it."""
    secrets = set(given)
    for name, value in (map(os.fsdecode, variable) for variable in environment):
        if _SECRET_VARIABLE.search(name) and not _ABOUT_A_SECRET.fullmatch(name):
            secrets.update([value.strip()], (line for line in value.split() if len(line) > _LONGEST_WORD))
        # Blanking the password of postgresql://postgres:postgres@db wherever it occurs would give it away.
        secrets.update(value[start:end] for start, end in _spelled(value) if value.count(value[start:end]) == 1)
    forms = {form for secret in secrets for form in _forms(secret) if not _NO_SECRET.fullmatch(form)}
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
