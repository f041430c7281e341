"""The stdio transport: JSON-RPC lines to and from a child process."""

import contextlib
import os
import re
import select
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from statecert.deadlines import CallDeadline, Deadline, renew_deadlines
from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.reports.redaction import redact
from statecert.transports.codec import NOT_JSON, decode_result, encode, half_a_pair_in
from statecert.transports.link import Absent, Arrival, CallError, Link, Request, no_reply
from statecert.transports.setup_errors import from_wire
from statecert.transports.stdio.rpc import INTERNAL_ERROR, NO_SUCH_METHOD, RENEWAL
from statecert.transports.store_log import STORE_LOG

_CHUNK_BYTES = 1 << 16
_LOG_CHARACTERS = 2000
_EXIT_SECONDS = 1.0
_QUICK_MILLISECONDS = 100
_FINEST_SECONDS = 0.00005
_NAMES_AN_EXCEPTION = re.compile(r"[A-Z]\w*: ")


class _Reply(msgspec.Struct):
    jsonrpc: Any = None
    id: Any = msgspec.UNSET
    method: Any = None
    result: msgspec.Raw = msgspec.Raw()
    error: Any = None


_decode_reply = msgspec.json.Decoder(_Reply).decode


class StdioLink(Link):
    killable = True
    settle_seconds = 0.001

    def __init__(self, command: Sequence[str], environment: Mapping[str, str] = {}, keeps_log: bool = True) -> None:
        """Starts the adapter. Without `keeps_log`, its stderr is ours."""
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if keeps_log else None,
                env={**os.environ, **environment},
                start_new_session=True,
            )
        except OSError as error:
            cause = f"The adapter {command[0]!r} could not be started: {error.strerror}."
            raise SetupError(cause, "Check the command after `--`, and build the adapter first.") from None
        self._pipes: list[Any] = [self._process.stdin, self._process.stdout]
        self._input, self._output = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._input, False)
        self._readable, self._while_writing = select.poll(), select.poll()
        self._readable.register(self._output, select.POLLIN)
        self._while_writing.register(self._output, select.POLLIN)
        self._while_writing.register(self._input, select.POLLOUT)
        self._last_id = 0
        self._sent_at: dict[int, int] = {}
        self._partial = bytearray()
        self._lines: deque[bytes] = deque()
        self._early: deque[Arrival] = deque()
        self._log = b""
        self._logger = threading.Thread(target=self._drain_log, daemon=True)
        self._logger.start()

    def call(self, method: str, params: Json, seconds: float) -> Any:
        deadline = CallDeadline(seconds)
        self._write(self._request(method, params, sent_at=0), seconds)
        while arrival := self._receive(deadline):
            if arrival.ticket == self._last_id:
                return arrival.result
            self._early.append(arrival)
        raise self._gone() if self._has_exited() else no_reply(seconds)

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        first, now = self._last_id + 1, time.monotonic_ns()
        self._write(b"".join(self._request(method, params, now) for method, params in requests), seconds)
        return list(range(first, self._last_id + 1))

    def collect(self, seconds: float) -> Arrival | None:
        return self._early.popleft() if self._early else self._receive(Deadline(seconds))

    def close(self) -> None:
        self._pipes[0].close()
        self._await_exit()
        self.stop()

    def stop(self) -> None:
        self._kill()
        for pipe in self._pipes:
            pipe.close()
        self._logger.join(0.2)

    def log(self) -> str:
        # Cut only now, since a part of a secret would not be recognised.
        return redact(self._log.decode(errors="replace"))[-_LOG_CHARACTERS:]

    def _drain_log(self) -> None:
        if stderr := self._process.stderr:
            with stderr:
                unfinished = b""
                while chunk := os.read(stderr.fileno(), _CHUNK_BYTES):
                    self._log = (self._log + chunk)[-4 * _LOG_CHARACTERS :]
                    lines, newline, unfinished = (unfinished[-_CHUNK_BYTES:] + chunk).rpartition(b"\n")
                    STORE_LOG.write((lines + newline).decode(errors="replace"))

    def _request(self, method: str, params: Json, sent_at: int) -> bytes:
        """Returns the line of a request, whose id is then `_last_id`."""
        self._last_id += 1
        self._sent_at[self._last_id] = sent_at
        return encode({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}) + b"\n"

    def _write(self, data: bytes | memoryview, seconds: float) -> None:
        deadline = None
        while True:
            try:
                written = os.write(self._input, data)
            except BlockingIOError:
                written = 0
            except BrokenPipeError:
                raise self._gone() from None
            if written == len(data):
                return
            data = memoryview(data)[written:]
            deadline = deadline or Deadline(seconds)
            # Go on reading: the adapter may be unable to take more until its own output is taken.
            if self._output in _ready(self._while_writing, deadline):
                self._read()
            if deadline.has_passed:
                raise CallError("hang", f"the adapter did not read the request within {seconds:g} s")

    def _receive(self, deadline: Deadline) -> Arrival | None:
        while True:
            while self._lines:
                if arrival := self._parse(self._lines.popleft()):
                    return arrival
            left = deadline.left
            # Most replies come at once, and the general wait would add half to the cost of each.
            is_quick = left > _QUICK_MILLISECONDS / 1000 and self._readable.poll(_QUICK_MILLISECONDS)
            if not is_quick and (left < -_EXIT_SECONDS or not _ready(self._readable, deadline)):
                return None
            self._read()

    def _read(self) -> None:
        chunk = os.read(self._output, _CHUNK_BYTES)
        if not chunk:
            raise self._gone()
        *complete, rest = chunk.split(b"\n")
        if len(self._partial) + len(complete[0] if complete else rest) > MAX_MESSAGE_BYTES:
            raise CallError("garbled", f"a line of stdout is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
        if complete and self._partial:
            complete[0] = bytes(self._partial + complete[0])
            self._partial.clear()
        self._partial += rest
        self._lines.extend(line for line in complete if line and not line.isspace())

    def _parse(self, line: bytes) -> Arrival | None:
        """Returns the reply on a line, or None for a notification."""
        try:
            reply = _decode_reply(line)
            result = decode_result(bytes(reply.result)) if reply.result else None
        except NOT_JSON as error:
            if half := half_a_pair_in(line):
                raise _garbled(f"a reply is not Unicode text: {half}", line) from None
            # The decoder stops at the first character of `[INFO] ready`, so it cannot tell which.
            what = "JSON, or not a JSON-RPC reply" if isinstance(error, msgspec.ValidationError) else "JSON"
            raise _garbled(f"a line of stdout is not {what} ({error}); logs belong on stderr", line) from None
        if reply.jsonrpc == "2.0" and type(reply.method) is str and reply.id is msgspec.UNSET:
            if reply.method == RENEWAL:
                renew_deadlines()
            return None
        if not reply.result and reply.error is None:
            raise _garbled("a line of stdout is not a JSON-RPC reply", line)
        ticket = reply.id
        if ticket is None and reply.error is not None and self._sent_at:
            # With other calls in flight it is unknown which one is meant, but the port then ends the link.
            self._sent_at.popitem()
            raise failure_of(reply.error, "could not read a request", CallError)
        if type(ticket) is not int or ticket not in self._sent_at:
            awaited = " or ".join(map(str, self._sent_at))
            raise _garbled(f"a reply has the wrong id (expected {awaited})", line)
        started = self._sent_at.pop(ticket)
        if reply.error is not None:
            result = self._result_of_error(reply.error)
        return Arrival(ticket, result, started, time.monotonic_ns())

    def _result_of_error(self, error: Any) -> Exception:
        raise failure_of(error)

    def _has_exited(self) -> bool:
        if self._process.returncode is None and self._process.poll() is not None:
            # At once, since the id of a leader that has been reaped is kept only for as long as its group has members.
            self._kill_group()
        return self._process.returncode is not None

    def _kill(self) -> None:
        if self._process.returncode is None:
            self._kill_group()
            self._process.wait()

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _await_exit(self) -> bool:
        deadline = Deadline(_EXIT_SECONDS)
        while not self._has_exited():
            if deadline.has_passed:
                return False
            time.sleep(0.002)
        return True

    def _gone(self) -> CallError:
        exited = self._await_exit()
        self._kill()
        status = self._process.returncode
        if not exited:
            return CallError("crash", "the adapter closed its stdin or stdout")
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        unfinished = f", leaving a line without its newline: {_excerpt(self._partial)}" if self._partial else ""
        return CallError("crash", f"the adapter {how}{unfinished}")


def _ready(poll: "select.poll", deadline: Deadline) -> dict[int, int]:
    """Returns the descriptors that can be used, or none if the deadline passes first."""
    try:
        return deadline.wait(partial(_poll, poll))
    except TimeoutError:
        return {}


def _poll(poll: "select.poll", seconds: float) -> dict[int, int]:
    # It counts whole milliseconds, and a kill is timed more finely than that.
    if _FINEST_SECONDS < seconds < 0.001:
        time.sleep(_FINEST_SECONDS)
    if events := poll.poll(int(seconds * 1000)):
        return dict(events)
    raise TimeoutError


def failure_of(error: Any, what: str = "answered a JSON-RPC error", if_absent: type[CallError] = Absent) -> Exception:
    """Returns the exception for the `error` of a reply."""
    fields = error if type(error) is dict else {}
    failure = if_absent if fields.get("code") == NO_SUCH_METHOD else CallError
    if setup_error := from_wire(fields.get("data")):
        return setup_error
    if fields.get("code") == INTERNAL_ERROR and _NAMES_AN_EXCEPTION.match(message := str(fields.get("message"))):
        return CallError("error", f"the backend raised {_excerpt(message.encode(errors='replace'))}")
    return failure("error", f"the adapter {what}: {_excerpt(encode(error))}")


def _garbled(problem: str, line: bytes) -> CallError:
    return CallError("garbled", f"{problem}: {_excerpt(line)}")


def _excerpt(data: bytes | bytearray) -> str:
    text = redact(data[:_CHUNK_BYTES].decode(errors="replace")).rstrip("\r")
    return text[:300] + "..." * (len(text) > 300)
