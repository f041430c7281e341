"""PostgreSQL URLs, without the driver. libpq alone says which are valid; this finds what must not be shown of any."""

import os
import re
from urllib.parse import unquote

from statecert.errors import SetupError

URL_VARIABLE = "STATECERT_POSTGRESQL_URL"

_SCHEMES = ("postgresql://", "postgres://")
_HOST = r"(?:\[[^\]]*\]|[^/@:?,\[]*)(?::\d*)?"
_BEFORE_QUERY = re.compile(rf"\w+://(?:[^/@]*@)?+{_HOST}(?:,{_HOST})*(?:/[^?]*)?(?=\?[\w%]+=)")
_LOGIN = re.compile(r"\w+://[^:/]*:(.*)@", re.DOTALL)
_SETTING = re.compile(r"[?&]([\w%]+)=(?=(.*?)(?:&[\w%]+=|\Z))", re.DOTALL)
_SECRET_SETTING = re.compile("password|secret|_key", re.IGNORECASE)


def postgresql_url(target: str) -> str | None:
    """Returns the URL that a target stands for, if any. Plain `postgresql` takes it from the environment."""
    if target == "postgresql":
        return url_from_environment()
    return target if target.startswith(_SCHEMES) else None


def is_on_this_machine(url: str) -> bool:
    """Tells whether the server is on this machine. A URL that names no host is taken to be."""
    return bool(re.match(r"(?i)\w+://([^/?]*@)?+(localhost|127\.[\d.]+|\[::1\]|%2f[^/?]*|)(:\d*)?([/?]|\Z)", url))


def bad_url(problem: str = "The PostgreSQL URL is not valid.") -> SetupError:
    return SetupError(
        f"{problem} It is not shown, as it may hold a password.",
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
        "In a password, write @ as %40, / as %2F, % as %25 and a space as %20.",
    )


def passwords_in(url: str) -> tuple[str, ...]:
    """Returns the URL's passwords, both as written and decoded."""
    written = (url[start:end] for start, end in _password_spans(url))
    return tuple(form for password in written for form in (password, unquote(password)))


def without_passwords(url: str) -> str:
    shown, place = "", 0
    for start, end in _password_spans(url):
        if start >= place:
            shown += f"{url[place:start]}REDACTED"
        place = max(place, end)
    return shown + url[place:]


def may_split_password(url: str) -> bool:
    """Tells whether libpq would take part of a password for a host or a database, which its errors name."""
    login = _login(url)
    return bool(login and re.search("[/@]", login[1]))


def url_from_environment() -> str:
    url = os.environ.get(URL_VARIABLE)
    if not url:
        raise SetupError(
            f"This target needs PostgreSQL, and {URL_VARIABLE} is not set.",
            "Set it to postgresql://USER:PASSWORD@HOST:PORT/DATABASE.",
        )
    return url


def _login(url: str) -> re.Match[str] | None:
    """Finds the URL's login. Its password runs to the last @ before the query, in case one was not escaped."""
    head = _BEFORE_QUERY.match(url)
    return _LOGIN.match(head[0] if head else url)


def _password_spans(url: str) -> list[tuple[int, int]]:
    login = _login(url)
    spans = [setting.span(2) for setting in _SETTING.finditer(url) if _SECRET_SETTING.search(unquote(setting[1]))]
    return sorted((start, end) for start, end in [*spans, *([login.span(1)] if login else [])] if start < end)
