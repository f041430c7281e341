"""Serves a Python backend as a stdio adapter."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from statecert.deadlines import renewal_listeners
from statecert.errors import SetupError
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.transports.codec import NOT_JSON, decode, describe, encode, encode_result
from statecert.transports.dispatcher import BadRequest, Dispatcher, UnknownMethod
from statecert.transports.link import NotImplementedCall
from statecert.transports.setup_errors import setup_error_behind, to_wire
from statecert.transports.stdio.rpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    NO_SUCH_METHOD,
    PARSE_ERROR,
    RENEWAL,
)
from statecert.transports.threads import in_background

_NOTIFICATION = object()
"""In place of the id of a request that has none. It is carried out, and never answered."""
_RENEWAL_SECONDS = 0.02
"""A request that takes less needs no renewal."""
_ID_TYPES = (str, int, float, type(None))

Errand = Callable[[Any], Any]


def claim_stdout() -> BinaryIO:
    """Returns the real stdout, for the protocol alone. Whatever the backend prints goes to stderr from now on."""
    sys.stdout.flush()
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return output


@contextmanager
def telling_the_client(output: BinaryIO) -> Iterator[None]:
    """Sends the client a set-up error that stops the server from starting, as a reply with no id."""
    try:
        yield
    except SetupError as error:
        output.write(_failure(None, INTERNAL_ERROR, str(error), data=to_wire(error)))
        output.flush()
        raise


class StdioServer:
    """Answers in order, except for a write that may wait for a held call and for calls marked as overlapping."""

    def __init__(self, dispatcher: Dispatcher, output: BinaryIO, errands: Mapping[str, Errand] = {}) -> None:
        """A worker has `errands`, which are further methods. Its client is the harness, so no params are checked."""
        self._dispatcher, self._errands = dispatcher, errands
        dispatcher.offer_scheduling(has_own_process=True)
        self._output = output
        self._writing = threading.Lock()
        self._quiet = threading.Condition()
        self._in_background = 0
        self._last_heard = 0.0
        renewal_listeners.append(self._pass_on_renewal)

    def serve(self, source: BinaryIO) -> None:
        for line in self._lines(source):
            self._last_heard = time.monotonic()
            try:
                request = decode(line)
            except NOT_JSON as error:
                if not line.isspace():
                    self._fail(None, PARSE_ERROR, f"The line is not JSON: {error}")
                continue
            fields = request if type(request) is dict else {}
            has_valid_id = type(fields.get("id")) in _ID_TYPES
            params = fields.get("params", {})
            if has_valid_id and type(fields.get("method")) is str and type(params) in (dict, list):
                self._route(fields.get("id", _NOTIFICATION), fields["method"], params)
            else:
                ticket = fields.get("id") if has_valid_id else None
                self._fail(ticket, INVALID_REQUEST, "A request is an object with an id, a method and params")
        self._dispatcher.abandon_holds()
        self._await_background()
        self._dispatcher.shut_down(discard=False)

    def _pass_on_renewal(self) -> None:
        if time.monotonic() > self._last_heard + _RENEWAL_SECONDS:
            self._last_heard = time.monotonic()
            self._send(encode({"jsonrpc": "2.0", "method": RENEWAL}) + b"\n")

    def _lines(self, source: BinaryIO) -> Iterator[bytes]:
        while line := source.readline(MAX_MESSAGE_BYTES + 1):
            if len(line) <= MAX_MESSAGE_BYTES:
                yield line
                continue
            self._fail(None, INVALID_REQUEST, f"The line is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
            while line and not line.endswith(b"\n"):
                line = source.readline(1 << 16)

    def _route(self, ticket: Any, method: str, params: Any) -> None:
        try:
            if not self._errands:
                self._dispatcher.check_request(method, params)
        except BadRequest as error:
            self._fail(ticket, NO_SUCH_METHOD if isinstance(error, UnknownMethod) else INVALID_PARAMS, str(error))
            return
        if method not in self._errands and self._dispatcher.may_block(method, params):
            with self._quiet:
                self._in_background += 1
            in_background(partial(self._answer_in_background, ticket, method, params))
        else:
            self._answer(ticket, method, params)

    def _answer_in_background(self, ticket: Any, method: str, params: Any) -> None:
        try:
            self._answer(ticket, method, params)
        finally:
            with self._quiet:
                self._in_background -= 1
                self._quiet.notify()

    def _await_background(self) -> None:
        with self._quiet:
            self._quiet.wait_for(lambda: not self._in_background, timeout=5)

    def _answer(self, ticket: Any, method: str, params: Any) -> None:
        try:
            errand = self._errands.get(method)
            result = errand(params) if errand else self._dispatcher.handle(method, params)
            line = _reply(ticket, b"result", encode_result(result))
        except BadRequest as error:
            self._fail(ticket, INVALID_PARAMS, str(error))
        except NotImplementedCall as error:
            self._fail(ticket, NO_SUCH_METHOD, str(error))
        except Exception as error:
            if setup_error := setup_error_behind(error):
                self._fail(ticket, INTERNAL_ERROR, str(setup_error), data=to_wire(setup_error))
                return
            summary, frames = describe(error)
            print(f"{frames}{summary}", file=sys.stderr, flush=True)
            self._fail(ticket, INTERNAL_ERROR, summary)
        else:
            self._send(line)

    def _fail(self, ticket: Any, code: int, message: str, **more: Any) -> None:
        self._send(_failure(ticket, code, message, **more))

    def _send(self, line: bytes) -> None:
        with self._writing:
            self._output.write(line)
            self._output.flush()


def _reply(ticket: Any, kind: bytes, outcome: bytes) -> bytes:
    return b"" if ticket is _NOTIFICATION else b'{"jsonrpc":"2.0","id":%b,"%b":%b}\n' % (encode(ticket), kind, outcome)


def _failure(ticket: Any, code: int, message: str, **more: Any) -> bytes:
    return _reply(ticket, b"error", encode({"code": code, "message": message, **more}))
