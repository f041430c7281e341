"""Where an HTTP adapter is, and the credentials for it. No message here repeats what the user gave."""

import base64
import json
import os
import re
import ssl
from collections.abc import Sequence
from urllib.parse import quote, unquote, urlsplit

from statecert.deadlines import Deadline
from statecert.errors import SetupError
from statecert.protocol import openapi

HEADERS_VARIABLE = "STATECERT_HEADERS"

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([!-~][ -~]*)", re.ASCII)
_OWN_HEADERS = ("content-length", "transfer-encoding", "connection", "accept-encoding", "expect", "upgrade")
_CREDENTIAL_NAME = re.compile("auth|key|token|secret|cookie|passw|signature")
_MIN_SECRET, _MIN_CREDENTIAL = 4, 8
"""Blanking anything shorter would garble ordinary text."""
_URL_FORM = "Give it as http://HOST:PORT or https://HOST:PORT, with the path that comes before /v1/, if there is one."


class Endpoint:
    """Shared by every link to one target."""

    def __init__(self, url: str, headers: Sequence[str] = (), ca_file: str | None = None) -> None:
        try:
            parts = urlsplit(url)
            is_secure = parts.scheme == "https"
            self.address = (parts.hostname or "", parts.port or (443 if is_secure else 80))
            authority = parts.netloc.rpartition("@")[2]
            own = {"host": authority.encode("idna").decode()}
        except ValueError:
            raise SetupError("The target is not a valid URL.", _URL_FORM) from None
        if not parts.hostname or not url.isprintable() or " " in authority:
            raise SetupError("The target is not a valid URL.", _URL_FORM)
        if parts.query or parts.fragment or "@" in parts.path:
            raise SetupError("The target's URL has a query, a fragment or an @ in its path.", _URL_FORM)
        if ca_file is not None and not is_secure:
            raise SetupError("--ca-file was given, but the target does not use TLS.", "Start its URL with https://.")
        self._path = quote(parts.path.rstrip("/"), safe="/%:;=,+")
        self.url = f"{parts.scheme}://{authority}{self._path}"
        self.tls = _tls_context(ca_file) if is_secure else None

        given, hidden = {}, [ca_file or "", unquote(parts.password or "")]
        if parts.username or parts.password:
            pair = unquote(f"{parts.username}:{parts.password or ''}")
            given["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        lines = os.environ.get(HEADERS_VARIABLE, "").removeprefix("\ufeff").splitlines()
        given |= dict(parse_header(line, f"A line of {HEADERS_VARIABLE}") for line in lines if line.strip())
        given |= dict(parse_header(line, "A --header") for line in headers)
        self.has_headers = bool(given)
        self.secrets = self._spellings([*hidden, *given.values()], _MIN_SECRET)
        """To blank in any text that is shown."""
        self.blanks = self._blanks(given)
        """What to replace even in a result, which would carry it into reports and traces."""

        own |= {"user-agent": "statecert", "content-type": "application/json", "accept": "application/json"}
        self._headers = "".join(f"{name.title()}: {value}\r\n" for name, value in (own | given).items())
        self.keeps_alive = True
        """False once the server has closed a connection without notice. Each call then gets a new one."""
        self.has_answered = False
        self.is_gone = False
        """Whether it was waited for in vain."""
        self.last_outage: tuple[object, Deadline] = (None, Deadline(0))
        """The link that met it, and until when another counts as the same trouble."""
        self.unanswered = ""
        """The last call whose connection broke."""

    def request(self, method: str, body: bytes) -> bytes:
        closing = "" if self.keeps_alive else "Connection: close\r\n"
        head = f"POST {self._path}/v1/{method} HTTP/1.1\r\n{self._headers}{closing}Accept-Encoding: identity\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    def _blanks(self, headers: dict[str, str]) -> dict[bytes, bytes]:
        """A credential goes wherever it is. Another value, such as a tenant's name, may be part of an id that must be
        sent back, so it goes only where it is a whole string, and no word of the protocol."""
        named = [value for name, value in headers.items() if _CREDENTIAL_NAME.search(name)]
        anywhere = {secret.encode(): b"REDACTED" for secret in self._spellings(named, _MIN_CREDENTIAL)}
        whole = (f'"{value}"'.encode() for value in self._spellings(list(headers.values()), _MIN_CREDENTIAL))
        blanks = anywhere | dict.fromkeys(whole, b'"REDACTED"')
        return {text: blank for text, blank in blanks.items() if text not in openapi.shipped()}

    def _spellings(self, values: Sequence[str], least: int) -> tuple[str, ...]:
        """Each value, and its part after `Bearer ` or `name=`, as a server might quote them. The longest come first."""
        parts = {part for value in values for part in (value, *re.findall(r"[ =]([^\s;,]+)(?=[;,]|$)", value))}
        escaped = {json.dumps(part)[1:-1] for part in parts}
        spellings = parts | escaped | {one.replace("/", "\\/") for one in escaped} | {quote(one, "") for one in parts}
        # Blanking a part of the URL would give it away, and spoil the command that reproduces a finding.
        kept = (one for one in spellings if len(one) >= least and one not in self.url)
        return tuple(sorted(kept, key=lambda one: (-len(one), one)))


def parse_header(line: str, source: str) -> tuple[str, str]:
    header = _HEADER.fullmatch(line.strip())
    if not header:
        cause = f"{source} is not of the form `Name: value`, in printable ASCII."
        raise SetupError(cause, "Quote it whole, as in 'Authorization: Bearer TOKEN'.")
    name = header[1].lower()
    if name in _OWN_HEADERS:
        raise SetupError(f"{source} sets {name.title()}, which belongs to the transport.", "Leave it out.")
    return name, header[2]


def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    if ca_file is None:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(ca_file)
    except ssl.SSLError:
        raise SetupError("The CA file holds no certificate.", "Give --ca-file a file in PEM format.") from None
    except OSError as error:
        raise SetupError(f"The CA file could not be read: {error.strerror}.", "Check --ca-file.") from None
    return context
