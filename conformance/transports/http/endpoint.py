"""Where an HTTP adapter is, and the credentials for it. No message here repeats what the user gave."""

import base64
import os
import re
from collections.abc import Sequence
from urllib.parse import SplitResult, quote, unquote, urlsplit

from msgspec import Struct

from statecert.errors import SetupError
from statecert.protocol import openapi
from statecert.reports.redaction import hide
from statecert.transports.http.tls import tls_context
from statecert.transports.http.traffic import Traffic

HEADERS_VARIABLE = "STATECERT_HEADERS"

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([!-~][ -~]*)", re.ASCII)
_OWN_HEADERS = ("content-length", "transfer-encoding", "connection", "accept-encoding", "expect", "upgrade")
_CREDENTIAL_NAME = re.compile("auth|key|token|secret|cookie|passw|signature")
_SHORTEST_PRIVATE_VALUE = 8
"""Of a header that is no credential by its name. A shorter one, such as a mode, is apt to be an ordinary word."""
_URL_FORM = "Give it as http://HOST:PORT or https://HOST:PORT, with the path that comes before /v1/, if there is one."


class Proxy(Struct, frozen=True):
    address: tuple[str, int]
    headers: dict[str, str]
    password: str


class Endpoint:
    """The address, credentials and traffic that all links to one target share."""

    def __init__(
        self,
        url: str,
        headers: Sequence[str] = (),
        ca_file: str | None = None,
        client_cert: str | None = None,
        client_key: str | None = None,
        proxy: str | None = None,
    ) -> None:
        try:
            parts = urlsplit(url)
            is_secure = parts.scheme == "https"
            host = (parts.hostname or "").encode("idna").decode()
            self.address = (host, parts.port or (443 if is_secure else 80))
            authority = parts.netloc.rpartition("@")[2]
            own = {"host": authority.encode("idna").decode()}
        except ValueError:
            raise SetupError("The target is not a valid URL.", _URL_FORM) from None
        if not parts.hostname or not url.isprintable() or " " in authority:
            raise SetupError("The target is not a valid URL.", _URL_FORM)
        if parts.query or parts.fragment or "@" in parts.path:
            raise SetupError("The target's URL has a query, a fragment or an @ in its path.", _URL_FORM)
        if client_key is not None and client_cert is None:
            raise SetupError("--client-key was given without --client-cert.", "Name the certificate too.")
        if not is_secure and (ca_file, client_cert) != (None, None):
            flag = "--client-cert" if ca_file is None else "--ca-file"
            raise SetupError(f"{flag} was given, but the target does not use TLS.", "Start its URL with https://.")
        self._base = quote(parts.path.rstrip("/"), safe="/%:;=,+")
        self.url = f"{parts.scheme}://{authority}{self._base}"
        self.tls = tls_context(ca_file, client_cert, client_key) if is_secure else None
        self.proxy = None if proxy is None else _proxy_at(proxy)

        given = _basic("authorization", parts)
        hidden = [ca_file or "", client_cert or "", client_key or "", unquote(parts.password or "")]
        if self.proxy:
            hidden += [self.proxy.password, *self.proxy.headers.values()]
        lines = os.environ.get(HEADERS_VARIABLE, "").removeprefix("\ufeff").splitlines()
        given |= dict(parse_header(line, f"A line of {HEADERS_VARIABLE}") for line in lines if line.strip())
        given |= dict(parse_header(line, "A --header") for line in headers)
        self.has_headers = bool(given)
        if self.proxy and not is_secure:
            # With no tunnel, each request names its server and logs in to the proxy.
            self._base, given = f"http://{own['host']}{self._base}", self.proxy.headers | given
        self._hide(hidden, given)

        own |= {"user-agent": "statecert", "content-type": "application/json", "accept": "application/json"}
        own |= {"accept-encoding": "gzip"}
        self.headers = {name.title(): value for name, value in (own | given).items()}
        self.traffic = Traffic()
        self.has_answered = False
        self.is_gone = False
        """Whether it was waited for in vain."""
        self.unanswered = ""
        """The last call whose connection broke."""

    def route(self, method: str) -> str:
        return f"{self._base}/v1/{method}"

    def _hide(self, values: list[str], headers: dict[str, str]) -> None:
        """Redacts each value, and its part after `Bearer ` or `name=` too, since a server may quote that alone."""
        for name, value in headers.items():
            if _CREDENTIAL_NAME.search(name) or len(value) >= _SHORTEST_PRIVATE_VALUE:
                values += [value, *re.findall(r"[ =]([^\s;,]+)(?=[;,]|$)", value)]
        # Blanking a part of the URL or of the protocol would give it away, and spoil commands and traces.
        hide(one for one in values if one not in self.url and os.fsencode(one) not in openapi.shipped())


def parse_header(line: str, source: str) -> tuple[str, str]:
    header = _HEADER.fullmatch(line.strip())
    if not header:
        cause = f"{source} is not of the form `Name: value`, in printable ASCII."
        raise SetupError(cause, "Quote it whole, as in 'Authorization: Bearer TOKEN'.")
    name = header[1].lower()
    if name in _OWN_HEADERS:
        raise SetupError(f"{source} sets {name.title()}, which belongs to the transport.", "Leave it out.")
    return name, header[2]


def _basic(header: str, parts: SplitResult) -> dict[str, str]:
    if not (parts.username or parts.password):
        return {}
    pair = unquote(f"{parts.username}:{parts.password or ''}")
    return {header: f"Basic {base64.b64encode(pair.encode()).decode()}"}


def _proxy_at(url: str) -> Proxy:
    invalid = SetupError("--proxy is not the URL of an HTTP proxy.", "Give it as http://[USER:PASSWORD@]HOST:PORT.")
    try:
        parts = urlsplit(url)
        address = ((parts.hostname or "").encode("idna").decode(), parts.port or 80)
    except ValueError:
        raise invalid from None
    is_bare = parts.path in ("", "/") and not parts.query and not parts.fragment
    if parts.scheme != "http" or not parts.hostname or not is_bare or not url.isprintable() or " " in url:
        raise invalid
    return Proxy(address, _basic("proxy-authorization", parts), unquote(parts.password or ""))
