"""PostgreSQL URLs, without the driver. No error here quotes one, as any part of a bad URL may be a password."""

import os
import re
from urllib.parse import unquote

from statecert.errors import SetupError

URL_VARIABLE = "STATECERT_POSTGRESQL_URL"

_SCHEMES = ("postgresql://", "postgres://")
_HOST = r"(?:\[[^\s/@\]]+\]|[^\s/@:?,\[]*)(?::\d*)?"
_URL = re.compile(rf"\w+://(?:[^\s/@:?]*(?::(?P<password>[^\s/@]*))?@)?{_HOST}(?:,{_HOST})*(?:[/?][^\s@]*)?")
_QUERY_PASSWORD = re.compile(r"[?&](?:ssl)?password=([^&]*)")


def postgresql_url(target: str) -> str | None:
    """The URL that a target stands for, if any. Plain `postgresql` takes it from the environment."""
    if target == "postgresql":
        return url_from_environment()
    return target if target.startswith(_SCHEMES) else None


def bad_url() -> SetupError:
    return SetupError(
        "The PostgreSQL URL is not valid. It is not shown, as it may hold a password.",
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
        "In a password, write @ as %40, / as %2F, % as %25 and a space as %20.",
    )


def passwords_in(url: str) -> tuple[str, ...]:
    """As written and decoded. A URL is refused if libpq could take part of its password for a host, and print that."""
    parts = _URL.fullmatch(url)
    if not parts or not url.startswith(_SCHEMES) or not url.isprintable():
        raise bad_url()
    written = filter(None, [parts["password"], *_QUERY_PASSWORD.findall(url)])
    return tuple(form for password in written for form in (password, unquote(password)))


def url_from_environment() -> str:
    url = os.environ.get(URL_VARIABLE)
    if not url:
        raise SetupError(
            f"This target needs PostgreSQL, and {URL_VARIABLE} is not set.",
            "Set it to postgresql://USER:PASSWORD@HOST:PORT/DATABASE.",
        )
    return url
