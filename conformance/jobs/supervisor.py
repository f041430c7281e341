"""A parent for a process that runs the user's code, be it the command's or pytest's.

That code can end the process with any status, and only a parent can tell that from a verdict. So the process starts its
own command again, and does nothing but watch that child. A fork would be quicker, but on macOS it is not safe.
"""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

from statecert.deadlines import STOP_SIGNALS, Deadline
from statecert.reports.text import printable

_RELAYED = (*STOP_SIGNALS, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_TICK_SECONDS = 0.2
_DYING_SECONDS = 2.0
_ECHO_SECONDS = 1.0
_NO_VERDICT, _OWN_STATUS = 255, 254
"""The child sends single bytes, of which the last counts. Any other than these is the status to exit with."""
_ADVICE = (
    "Look for os._exit, sys.exit, exec, or native code that exits or crashes. To get the trace that leads there, give "
    "the backend a process of its own, as the stdio adapter `statecert serve TARGET --stdio`."
)

_VARIABLE = "STATECERT_SUPERVISOR"
"""Has the process id of the supervisor, and the descriptor that leads to it."""

_lines: dict[int, int] = {}
"""The descriptor that leads to the supervisor, by process id, since a process that the backend forks has no say."""


def is_supervised() -> bool:
    """Tells whether this process is a supervisor's child. The first call takes up the line to it."""
    supervisor, _, descriptor = os.environ.pop(_VARIABLE, "").partition(" ")
    if supervisor == str(os.getppid()):
        line = _lines[os.getpid()] = int(descriptor)
        os.set_inheritable(line, False)
        # Started while the signals are blocked, so that they go to the main thread.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _RELAYED)
        threading.Thread(target=_die_with_the_parent, args=(line,), name="statecert-supervised", daemon=True).start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return os.getpid() in _lines


def supervise() -> None:
    """Makes it an error for this process to end before `settle` is called. It returns only in a supervisor's child."""
    if not is_supervised():
        main([sys.executable, *sys.orig_argv[1:]])
    _tell(_NO_VERDICT)


def main(command: Sequence[str]) -> NoReturn:
    """Makes this process the supervisor of a command."""
    own_end, child_end = socket.socketpair()
    child_end.set_inheritable(True)
    if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Otherwise no status can be waited for.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _RELAYED)
    environment = {**os.environ, _VARIABLE: f"{os.getpid()} {child_end.fileno()}"}
    child = os.posix_spawn(command[0], list(command), environment, setsigmask=mask)
    child_end.close()
    _Supervisor(child, own_end).run(mask)


def report_early_end(how: str, stderr: int = 2) -> None:
    error = f"\nError: The process that runs the backend {how} before there was a verdict.\n{_ADVICE}\n"
    os.write(stderr, error.encode())


def settle(status: int | None = None) -> None:
    """Tells the supervisor that the verdict is in. It will exit with `status`, or else as this process does."""
    _tell(_OWN_STATUS if status is None else status)


def interrupt_on(numbers: Iterable[int]) -> None:
    """Makes these signals raise KeyboardInterrupt, at most once in a second.

    A signal to the process group comes again through the supervisor, and must not cut the cleaning up short.
    """
    quiet_until = 0.0

    def interrupt(*_: object) -> None:
        nonlocal quiet_until
        __tracebackhide__ = True  # pytest says where the test was interrupted.
        if time.monotonic() >= quiet_until:
            quiet_until = time.monotonic() + _ECHO_SECONDS
            raise KeyboardInterrupt

    for number in numbers:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)


def exit_despite_leaked_threads(code: int) -> None:
    """Ends the process with `code` if threads hold up its exit. Python waits for any that a backend left running."""
    if _leaked_threads():
        threading.Thread(target=_stop_waiting, args=(code,), daemon=True).start()


def _leaked_threads() -> list[str]:
    return [one.name for one in threading.enumerate() if not one.daemon and one is not threading.main_thread()]


def _stop_waiting(code: int) -> None:
    # Python first gets to wind down the idle threads of executors.
    time.sleep(_DYING_SECONDS)
    if names := _leaked_threads():
        try:
            print(printable(f"Not waiting for the threads left running: {', '.join(names)}"), file=sys.stderr)
            atexit._run_exitfuncs()
            sys.stdout.flush()
        finally:
            os._exit(code)


def _tell(message: int) -> None:
    if is_supervised():
        os.write(_lines[os.getpid()], bytes([message]))


def _die_with_the_parent(line: int) -> None:
    with suppress(OSError):
        os.read(line, 1)
    os.kill(os.getpid(), signal.SIGKILL)


class _Supervisor:
    def __init__(self, child: int, line: socket.socket) -> None:
        self._child, self._line = child, line
        self._status: int | None = None
        """Negative for a signal. None for as long as the child lives."""
        self._relayed: set[int] = set()

    def run(self, mask: Iterable[int]) -> NoReturn:
        """Ends the process without unwinding it, since the child does all that is left to do."""
        code = 2
        try:
            for number in _RELAYED:
                signal.signal(number, lambda number, _: self._send(number))
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            code = self._exit_status()
            if code < 0:
                if -code != signal.SIGKILL:
                    signal.signal(-code, signal.SIG_DFL)
                signal.raise_signal(-code)
        finally:
            os._exit(code)

    def _exit_status(self) -> int:
        """Waits for the child, and returns the status to exit with."""
        message = self._last_message()
        self._wait(Deadline(_DYING_SECONDS) if message == _NO_VERDICT else None)
        status = self._status
        if message not in (_NO_VERDICT, _OWN_STATUS):
            return message
        if status is None:
            self._send(signal.SIGKILL)
            how = "was replaced by another program"
        elif message == _OWN_STATUS or -status in self._relayed:
            return status
        elif status < 0:
            how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        else:
            how = f"exited with status {status}"
        report_early_end(how)
        return 2

    def _last_message(self) -> int:
        """Reads until the line closes, on exit or exec. A process that the backend forked may hold it open."""
        message = _NO_VERDICT
        self._line.settimeout(_TICK_SECONDS)
        while True:
            try:
                if not (received := self._line.recv(1)):
                    return message
                message = received[0]
            except TimeoutError:
                if self._status is not None:
                    return message
                self._wait(Deadline(0))

    def _wait(self, deadline: Deadline | None) -> None:
        while self._status is None:
            ended, status = os.waitpid(self._child, os.WNOHANG if deadline else 0)
            if ended:
                self._status = os.waitstatus_to_exitcode(status)
            elif deadline and deadline.has_passed:
                return
            else:
                time.sleep(0.01)

    def _send(self, number: int) -> None:
        self._relayed.add(number)
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self._child, number)
