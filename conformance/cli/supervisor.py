"""A parent for a command that runs a Python backend in its own process.

Such a backend can end that process with any status, and only a parent can tell that from a verdict.
"""

import faulthandler
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from statecert.deadlines import STOP_SIGNALS, Deadline
from statecert.errors import SetupError
from statecert.jobs.exit_guard import ADVICE

_TICK_SECONDS = 0.2
_DYING_SECONDS = 2.0


def supervised(command: Callable[[], int]) -> int:
    """Forks, and gives the exit code in both processes. The parent raises SetupError if `command` never returned."""
    parent_end, child_end = socket.socketpair()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Where it is ignored, no status can be waited for.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    if child := os.fork():
        child_end.close()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: _send(child, number))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with parent_end:
            return _wait_for(child, parent_end)
    parent_end.close()
    line = child_end.detach()
    # Started while the signals are blocked, so that they go to the main thread.
    threading.Thread(target=_die_with_the_parent, args=(line,), daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    faulthandler.enable(all_threads=False)
    code = command()
    os.write(line, bytes([code]))
    return code


def _die_with_the_parent(line: int) -> None:
    with suppress(OSError):
        os.read(line, 1)
    os.kill(os.getpid(), signal.SIGKILL)


def _send(child: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(child, number)


def _wait_for(child: int, line: socket.socket) -> int:
    """The line closes on exit and on exec, unless a process that the backend forked holds it open."""
    line.settimeout(_TICK_SECONDS)
    status = None
    while True:
        try:
            code = line.recv(1)
            break
        except TimeoutError:
            if status is not None:
                raise _ended(status) from None
            status = _status_within(child, 0)
    if code:
        if status is None:
            with suppress(ChildProcessError):
                os.waitpid(child, 0)
        return code[0]
    if status is None:
        status = _status_within(child, _DYING_SECONDS)
    if status is None:
        _send(child, signal.SIGKILL)
    raise _ended(status)


def _status_within(child: int, seconds: float) -> int | None:
    deadline = Deadline(seconds)
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if deadline.has_passed:
            return None
        time.sleep(0.01)
    return os.waitstatus_to_exitcode(ended[1])


def _ended(status: int | None) -> SetupError:
    if status is None:
        how = "was replaced by another program"
    elif status < 0:
        how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
    else:
        how = f"exited with status {status}"
    return SetupError(f"The process that runs the backend {how} before there was a verdict.", ADVICE)
