"""What went wrong over HTTP, in words for the user."""

import html
import re
import ssl
from http.client import responses

from statecert.errors import SetupError
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.transports.codec import NOT_JSON, decode
from statecert.transports.http_connection import Response
from statecert.transports.http_endpoint import HEADERS_VARIABLE, Endpoint
from statecert.transports.link import Breakdown
from statecert.transports.setup_errors import from_wire

_CREDENTIALS = (401, 403, 407, 511)
_LIMITS = {
    413: f"Let the server, and any proxy in front of it, take bodies of {MAX_MESSAGE_BYTES >> 20} MiB. "
    f"In nginx, that is `client_max_body_size {MAX_MESSAGE_BYTES >> 20}m;`.",
    414: "Shorten the URL, or raise the server's limit on its length.",
    429: "Lift the rate limit for the harness, which sends many thousands of calls.",
    431: "Send fewer or shorter headers, or raise the server's limit on their size.",
    507: "Free some space for the server.",
}
DENIALS = (*_CREDENTIALS, *_LIMITS)
"""These say that the harness may not ask, and nothing about the backend."""

BAD_GATEWAY = 502
"""How a gateway says that the adapter's connection broke."""
_PATIENCE = "Raise the time limits of the server, and of any gateway in front of it, above --timeout."
OUTAGES = {
    408: _PATIENCE,
    503: "See why in the log of the server or its gateway, and lift any limit on the harness's rate or connections.",
    504: _PATIENCE,
}
"""Once, each of these is an accident. If it soon comes again, the set-up is wrong."""

_ANSWERED = "the server answered"
_EXCERPT = 300
_CHECK_URL = "Check that the URL is the adapter's base: the harness posts to <URL>/v1/<method>."


def excerpt(endpoint: Endpoint, body: bytes | bytearray) -> str:
    # Blanked before it is cut, so that no half of a secret is left.
    text = body[: 1 << 16].decode(errors="replace")
    is_page = re.match(r"(?i)\s*<(!doctype html|html|head|body|h1)", text)
    if is_page:
        title = re.search(r"(?i)<(?:title|h1)>([^<]*)", text)
        text = html.unescape(title[1]) if title else ""
    for secret in endpoint.secrets:
        text = text.replace(secret, "REDACTED")
    text = " ".join(text.split())
    text = text[:_EXCERPT] + "..." * (len(text) > _EXCERPT)
    if is_page:
        return f"an HTML page ({text})" if text else "an HTML page"
    return text or "an empty body"


def status_text(status: int) -> str:
    return f"{status} {responses.get(status, '')}".rstrip()


def answered(endpoint: Endpoint, response: Response) -> str:
    status = status_text(response.status)
    if 300 <= response.status < 400 and b"location" in response.headers:
        # The query of a login page's address is apt to hold a token.
        place = excerpt(endpoint, re.split(rb"[?#]", response.headers[b"location"])[0])
        return f"{_ANSWERED} {status}, to {place}; redirects are not followed"
    return f"{_ANSWERED} {status}: {excerpt(endpoint, response.body)}"


def denied(endpoint: Endpoint, method: str, response: Response) -> SetupError:
    if response.status in _LIMITS:
        advice = _LIMITS[response.status]
    elif endpoint.has_headers:
        advice = f"Check the credentials in --header or {HEADERS_VARIABLE}."
    else:
        advice = f"Give credentials with --header 'Authorization: ...' or in {HEADERS_VARIABLE}."
    return SetupError(f"At {endpoint.url}/v1/{method}, {answered(endpoint, response)}", advice)


def lasting_outage(endpoint: Endpoint, method: str, response: Response) -> SetupError:
    cause = f"At {endpoint.url}/v1/{method}, and not for the first time, {answered(endpoint, response)}"
    return SetupError(cause, OUTAGES[response.status])


def told_setup_error(response: Response) -> SetupError | None:
    try:
        return from_wire(decode(response.body))
    except NOT_JSON:
        return None


def gone(endpoint: Endpoint, breakdown: Breakdown) -> SetupError:
    last = f" Its last unanswered call was `{endpoint.unanswered}`." if endpoint.unanswered else ""
    cause = f"{endpoint.url} can no longer be reached: {breakdown.detail}.{last}"
    return SetupError(cause, "See why in its log, and start it again.")


def unreachable(endpoint: Endpoint, error: OSError) -> SetupError:
    url = endpoint.url
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = f"The TLS certificate of {url} is not trusted: {error.verify_message.rstrip('.')}."
        return SetupError(cause, "Name its authority with --ca-file, and use a host name that it is valid for.")
    if isinstance(error, ssl.SSLError):
        cause = f"The TLS handshake with {url} failed: {(error.reason or 'no reason').lower().replace('_', ' ')}."
        return SetupError(cause, "If the server does not use TLS, start the URL with http://.")
    why = "no answer in time" if isinstance(error, TimeoutError) else error.strerror
    return SetupError(f"{url} could not be reached: {why}.", "Start the adapter, and check its host and port.")


def no_greeting(endpoint: Endpoint, breakdown: Breakdown) -> SetupError:
    advice = _CHECK_URL
    if breakdown.kind == "hang":
        advice = "End each reply, with a Content-Length or a last chunk. If the adapter is only slow, raise --timeout."
    elif not breakdown.detail.startswith(_ANSWERED) and not endpoint.tls:
        advice += " If the server uses TLS, start the URL with https://."
    return SetupError(f"{endpoint.url}/v1/hello did not answer as an adapter does: {breakdown.detail}", advice)
