"""The ways in which a text shows by its form that it holds a secret, as `PWD=...` and `user:...@host` do."""

import re
from collections.abc import Iterator

REDACTED = "REDACTED"

_PASSWORD = r"pass(?:word|wd|phrase)|pwd|pass(?<=[a-z][_-]pass)|pw(?<=[a-z][_-]pw)"
_KEY_KINDS = "api access account private secret shared master client signing encryption subscription"
_KEY = "|".join(f"{kind}[_-]?key" for kind in _KEY_KINDS.split())
_NAME = rf"(?:{_PASSWORD}|{_KEY}|secret|token|credentials?)"
_QUOTE = r"""\\{0,4}["']"""
_ASSIGNED = rf"(?:{_QUOTE}\]?)?[ \t]{{0,40}}(?:=>|=(?!=)|:(?!:)|%3d)"
_PAIRED = rf"{_QUOTE},(?= ?b?{_QUOTE}[^,]{{1,200}}\))"
_IS = rf"(?:{_ASSIGNED}|{_PAIRED})[ \t]*+"
_QUOTED = rf"(?:\w{{1,20}}\(|[bfru]{{1,2}})?(?P<quote>{_QUOTE})(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*+)"
_BARE = r"""(?!(?<==)\{)(?P<bare>(?:(?![&;,][\w.-]{1,40}=)[^\s"])++)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_NAME_HINTS = ("pass", "pw", "secret", "token", "credential", "_key", "-key", *(f"{k}key" for k in _KEY_KINDS.split()))

_SPELLINGS = {
    r"""://[^\s/:"]*+:(?P<login>(?:(?!://|\?[\w%]{1,40}=)[^\s"])+)@""": ("@",),
    r"://(?P<token>[\w-]{20,}+)@": ("@",),
    r"%3a%2f%2f[\w.-]*+%3a(?P<login>(?:(?!%3a%2f%2f)\S)+)%40": ("%40",),
    rf"{_NAME}{_IS}{_VALUE}": _NAME_HINTS,
    rf"{_NAME}=\{{(?P<braced>(?:[^}}\n]|\}}\}})*+)": ("={",),
    rf"; ?\w{{0,20}}{_NAME}=(?P<setting>[^;=\n\"'{{]++)(?=;)": (";",),
    rf"--[\w-]{{0,40}}{_NAME} (?!-){_VALUE}": ("--",),
    rf"(?:pass(?<!bypass)|auth|sig|signature)(?:=|{_QUOTE}: ?(?={_QUOTE})){_VALUE}": ("pass", "auth", "sig"),
    rf"(?:password|identified by) {_QUOTED}": ("password ", "identified by "),
    rf"authorization{_IS}(?:{_QUOTED}|(?:bearer|basic|token) {_BARE}|(?P<line>[^\r\n']++))": ("authorization",),
    rf"cookie{_IS}(?:{_QUOTED}|(?P<line>[^\r\n]++))": ("cookie",),
    r"bearer (?=[a-z._-]{0,40}\d)(?P<token>[\w.~+/=-]{8,}+)": ("bearer ",),
    r"private key-----\s(?P<key>[\w\s+/=\\]++)|private key-----(?P<escaped>\\[\w+/=\\]++)": ("private key-",),
}
"""Each pattern is for lower-case text, and its last group is the secret. It is tried only if the text has one of the
hints beside it. Every repeat is bounded, or ends where the next match could begin, so the time is linear."""

_PORT_AND_PATH = re.compile(r"(?:http|ws)s?://[^:]*:\d+/")
_PLACEHOLDER = rf"(?:bearer )?(?:{REDACTED}|{_NAME}|none|null|true|false|str|statecert|(?-i:FILE)|\W*)"
_FIELD = rf"(?:{_PASSWORD}|{_KEY}|secret|authorization)\Z"


def spelled_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yields the start and the end of each secret that the text's form gives away."""
    lower = text.encode("ascii", "replace").lower().decode()  # Unlike `str.lower`, this keeps every position.
    for pattern, hints in _SPELLINGS.items():
        for match in re.finditer(pattern, lower) if any(map(lower.__contains__, hints)) else ():
            kind = match.lastgroup or ""
            start, end = match.span(kind)
            secret = text[start:end].rstrip(".,;)]}'\\" if kind == "bare" else "")
            is_a_port = kind == "login" and _PORT_AND_PATH.search(lower, max(match.start() - 5, 0), start + 6)
            if not is_a_port and not is_a_placeholder(secret):
                yield start, start + len(secret)


def is_a_placeholder(text: str) -> bool:
    """Tells whether the text only stands in for a secret, as PASSWORD does in our own advice."""
    return bool(re.fullmatch(_PLACEHOLDER, text, re.IGNORECASE))


def names_a_secret(field: str) -> bool:
    """Tells whether a JSON field holds a secret. One named `token` may hold an id, which a recorded history needs."""
    return bool(re.search(_FIELD, field.lower()))
