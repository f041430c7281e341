"""What went wrong over HTTP, in words for the user."""

import html
import re
import ssl
from http.client import responses

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from statecert.errors import SetupError
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.reports.redaction import redact
from statecert.transports.codec import NOT_JSON, decode
from statecert.transports.http.connection import Response
from statecert.transports.http.endpoint import HEADERS_VARIABLE, Endpoint
from statecert.transports.link import CallError
from statecert.transports.setup_errors import from_wire

_CREDENTIALS = (401, 403, 407, 511)
_LIMITS = {
    413: f"Let the server, and any proxy in front of it, take bodies of {MAX_MESSAGE_BYTES >> 20} MiB. "
    f"In nginx, that is `client_max_body_size {MAX_MESSAGE_BYTES >> 20}m;`.",
    414: "Shorten the URL, or raise the server's limit on its length.",
    431: "Send fewer or shorter headers, or raise the server's limit on their size.",
    507: "Free some space for the server.",
}
DENIALS = (*_CREDENTIALS, *_LIMITS)
"""These say that the harness may not ask, and nothing about the backend."""

TOO_MANY_REQUESTS = 429
REFUSALS = (TOO_MANY_REQUESTS, 503)
"""These may say that the harness asks too much at once."""
ACCIDENTS = (*REFUSALS, 408, 502, 504)
"""A gateway gives these of its own accord."""
MAX_PAUSE_SECONDS = 120
_USUAL_PAUSE_SECONDS = 0.5
_LIFT_LIMITS = "Lift the limits on the harness's rate and connections: it sends many thousands of calls, some at once."

_ANSWERED = "the server answered"
_EXCERPT = 300
_PROXY_LOGIN = "Give the proxy's credentials as in --proxy http://USER:PASSWORD@HOST:PORT."
_CLIENT_CERTIFICATE = "If the server asks for a client certificate, give one that it trusts with --client-cert."
_CHECK_URL = "Check that the URL is the adapter's base: the harness posts to <URL>/v1/<method>."


def excerpt(body: bytes | bytearray) -> str:
    text = body[: 1 << 16].decode(errors="replace")
    is_page = re.match(r"(?i)\s*<(!doctype html|html|head|body|h1)", text)
    if is_page:
        title = re.search(r"(?i)<(?:title|h1)>([^<]*)", text)
        text = html.unescape(title[1]) if title else ""
    text = " ".join(redact(text).split())  # Before it is cut, so that no half of a secret is left.
    text = text[:_EXCERPT] + "..." * (len(text) > _EXCERPT)
    if is_page:
        return f"an HTML page ({text})" if text else "an HTML page"
    return text or "an empty body"


def status_text(status: int) -> str:
    return f"{status} {responses.get(status, '')}".rstrip()


def answered(response: Response) -> str:
    status = status_text(response.status)
    if 300 <= response.status < 400 and "location" in response.headers:
        # The query of a login page's address is apt to hold a token.
        place = excerpt(re.split("[?#]", response.headers["location"])[0].encode())
        return f"{_ANSWERED} {status}, to {place}; redirects are not followed"
    return f"{_ANSWERED} {status}: {excerpt(response.body)}"


def denied(endpoint: Endpoint, method: str, response: Response) -> SetupError:
    if response.status in _LIMITS:
        advice = _LIMITS[response.status]
    elif response.status == 407:
        advice = _PROXY_LOGIN
    elif endpoint.has_headers:
        advice = f"Check the credentials in --header or {HEADERS_VARIABLE}."
    else:
        advice = f"Give credentials with --header 'Authorization: ...' or in {HEADERS_VARIABLE}."
    return SetupError(f"At {endpoint.url}/v1/{method}, {answered(response)}", advice)


def pause_after(endpoint: Endpoint, method: str, response: Response) -> float:
    """Returns the seconds for which to send nothing, from Retry-After if the response has it."""
    try:
        seconds = Retry().parse_retry_after(response.headers.get("retry-after", ""))
    except (InvalidHeader, ValueError, OverflowError):
        may_help = response.status in REFUSALS and method not in endpoint.traffic.refused_anyway
        return _USUAL_PAUSE_SECONDS if may_help else 0
    if seconds > MAX_PAUSE_SECONDS:
        cause = f"{endpoint.url} asks for a wait of over {MAX_PAUSE_SECONDS} s: {answered(response)}"
        raise SetupError(cause, f"Run again later. {_LIFT_LIMITS}")
    return seconds


def lasting_limit(endpoint: Endpoint, method: str, response: Response) -> SetupError:
    return SetupError(f"At {endpoint.url}/v1/{method}, again and again, {answered(response)}", _LIFT_LIMITS)


def told_setup_error(response: Response) -> SetupError | None:
    try:
        return from_wire(decode(response.body))
    except NOT_JSON:
        return None


def gone(endpoint: Endpoint, call_error: CallError) -> SetupError:
    last = f" Its last unanswered call was `{endpoint.unanswered}`." if endpoint.unanswered else ""
    cause = f"{endpoint.url} can no longer be reached: {call_error.detail}.{last}"
    return SetupError(cause, "See why in its log, and start it again.")


def unreachable(endpoint: Endpoint, error: OSError) -> SetupError:
    url = endpoint.url
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = f"The TLS certificate of {url} is not trusted: {error.verify_message.rstrip('.')}."
        return SetupError(cause, "Name its authority with --ca-file, and use a host name that it is valid for.")
    if isinstance(error, ssl.SSLError):
        cause = f"The TLS handshake with {url} failed: {(error.reason or 'no reason').lower().replace('_', ' ')}."
        if re.search("CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE|ACCESS_DENIED", error.reason or ""):
            return SetupError(cause, _CLIENT_CERTIFICATE)
        return SetupError(cause, "If the server does not use TLS, start the URL with http://.")
    why = why_not_connected(error)
    if endpoint.proxy:
        advice = _PROXY_LOGIN if " 407 " in why else "Check --proxy, and that the proxy may reach the adapter."
        return SetupError(f"{url} could not be reached through the proxy: {why}.", advice)
    return SetupError(f"{url} could not be reached: {why}.", "Start the adapter, and check its host and port.")


def why_not_connected(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    # A proxy's refusal has no error number, and quotes its status line.
    return error.strerror or excerpt(str(error).encode())


def no_greeting(endpoint: Endpoint, call_error: CallError) -> SetupError:
    advice = _CHECK_URL
    if call_error.kind == "hang":
        advice = "End each reply, with a Content-Length or a last chunk. If the adapter is only slow, raise --timeout."
    elif not call_error.detail.startswith(_ANSWERED) and not endpoint.tls:
        advice += " If the server uses TLS, start the URL with https://."
    elif endpoint.tls and re.search(r"(?i)certificate|without a reply", call_error.detail):
        advice = _CLIENT_CERTIFICATE
    elif re.match(f"{_ANSWERED} {TOO_MANY_REQUESTS}", call_error.detail):
        advice = _LIFT_LIMITS
    return SetupError(f"{endpoint.url}/v1/hello did not answer as an adapter does: {call_error.detail}", advice)
