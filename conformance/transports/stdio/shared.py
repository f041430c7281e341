"""One process of a stdio adapter, on an event loop. Any number of calls may be in flight, each with its own outcome."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, cast

import msgspec

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.reports.text import clipped, printable
from statecert.transports.codec import NOT_JSON, encode
from statecert.transports.dispatcher import BadRequest
from statecert.transports.link import CallError, Kind, NotImplementedCall
from statecert.transports.setup_errors import from_wire
from statecert.transports.stdio.rpc import INVALID_PARAMS, NO_SUCH_METHOD

_EXIT_SECONDS = 1.0


class _Line(msgspec.Struct):
    id: Any = msgspec.UNSET
    method: Any = None
    result: msgspec.Raw = msgspec.Raw()
    error: Any = None


_decode_line = msgspec.json.Decoder(_Line).decode


class BridgedProcess(asyncio.SubprocessProtocol):
    """It starts in the background, and calls may be made at once. Its stderr is ours."""

    def __init__(self, command: Sequence[str]) -> None:
        self.failure: Exception | None = None
        """Why it takes no more calls."""
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.SubprocessTransport | None = None
        self._unsent: list[bytes] = []
        self._pending: dict[int, asyncio.Future[bytes]] = {}
        self._last_id = 0
        self._partial = bytearray()
        self._exited = asyncio.Event()
        self._stdout_ended = False
        self._starting = self._loop.create_task(self._start(command))

    async def call(self, method: str, params: Json) -> bytes:
        """The result, byte for byte. There is no deadline: the client keeps that."""
        if self.failure:
            raise self.failure.with_traceback(None)
        self._last_id += 1
        outcome: asyncio.Future[bytes] = self._loop.create_future()
        self._pending[self._last_id] = outcome
        self._unsent.append(encode({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}) + b"\n")
        self._flush()
        return await outcome

    async def stop(self, politely: bool = False) -> None:
        """Returns once it is gone. Politely, it first gets a moment to exit at the end of its stdin."""
        self._fail(CallError("crash", "the adapter was stopped"))
        await asyncio.shield(self._starting)
        if self._transport:
            if politely and not self._exited.is_set():
                self._stdin.close()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._exited.wait(), _EXIT_SECONDS)
            self._kill()
            await self._exited.wait()
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._flush()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        for number, piece in enumerate(data.split(b"\n")):
            if number:
                line = bytes(self._partial)
                self._partial.clear()
                if line.strip() and not self.failure:
                    self._take(line)
            if not self.failure:
                self._partial += piece
            if len(self._partial) > MAX_MESSAGE_BYTES:
                self._break("garbled", f"a line of the adapter is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
                self._partial.clear()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._stdout_ended |= fd == 1
        self._ending()

    def process_exited(self) -> None:
        # At once, since the id of a leader that has been reaped is kept only for as long as its group has members.
        self._kill()
        self._exited.set()
        self._ending()

    @property
    def is_usable(self) -> bool:
        return not (self.failure or self._stdout_ended or self._exited.is_set())

    @property
    def _stdin(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self._transport and self._transport.get_pipe_transport(0))

    async def _start(self, command: Sequence[str]) -> None:
        try:
            await self._loop.subprocess_exec(lambda: self, *command, stderr=None, start_new_session=True)
        except OSError as error:
            cause = f"The adapter {command[0]!r} could not be started: {error.strerror}."
            self._fail(SetupError(cause, "Check the command after `serve --`, and build the adapter first."))

    def _flush(self) -> None:
        if self._transport:
            if not self._stdin.is_closing():
                self._stdin.write(b"".join(self._unsent))
            self._unsent.clear()

    def _take(self, line: bytes) -> None:
        try:
            reply = _decode_line(line)
        except NOT_JSON:
            reply = _Line()
        if type(reply.method) is str and reply.id is msgspec.UNSET:
            return
        is_awaited = type(reply.id) is int and reply.id in self._pending
        if not is_awaited or (not reply.result and reply.error is None):
            excerpt = clipped(line.decode(errors="replace"), 300)
            self._break("garbled", f"a line of the adapter's stdout is no reply to an open request: {excerpt}")
        elif not (outcome := self._pending.pop(reply.id)).done():
            if reply.error is None:
                outcome.set_result(bytes(reply.result))
            else:
                outcome.set_exception(_exception_for(reply.error))

    def _ending(self) -> None:
        """Its last replies may come after its exit, and its exit status after the end of a pipe."""
        if self._stdout_ended and self._exited.is_set():
            self._ended()
        else:
            self._loop.call_later(_EXIT_SECONDS, self._ended)

    def _ended(self) -> None:
        status = self._transport.get_returncode() if self._transport else None
        if status is None:
            self._break("crash", "the adapter closed its stdin or stdout")
        else:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            self._break("crash", f"the adapter {how}")

    def _break(self, kind: Kind, detail: str) -> None:
        if not self.failure:
            print(printable(f"statecert serve: {detail}"), file=sys.stderr, flush=True)
            self._fail(CallError(kind, detail))
            self._kill()

    def _fail(self, failure: Exception) -> None:
        self.failure = self.failure or failure
        while self._pending:
            if not (outcome := self._pending.popitem()[1]).done():
                outcome.set_exception(self.failure)

    def _kill(self) -> None:
        if self._transport and not self._exited.is_set():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), signal.SIGKILL)


def _exception_for(error: Any) -> Exception:
    fields = error if type(error) is dict else {}
    detail = f"the adapter answered a JSON-RPC error: {clipped(encode(error).decode(), 1000)}"
    if fields.get("code") == NO_SUCH_METHOD:
        return NotImplementedCall(detail)
    if fields.get("code") == INVALID_PARAMS:
        return BadRequest(detail)
    return from_wire(fields.get("data")) or CallError("error", detail)
