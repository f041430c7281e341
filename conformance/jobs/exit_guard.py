"""For a job inside a process that is not ours, such as pytest's: a backend that ends it must not look like a pass.

Moving the job to a child would hide the backend from fixtures, coverage and debuggers, so it stays where it is.
"""

import ctypes
import os
import platform
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

ADVICE = (
    "Look for os._exit, exec, or native code that exits or crashes. To get the trace that leads there, give the "
    "backend a process of its own, as the stdio adapter `statecert serve TARGET --stdio`."
)
_EXIT_CODE = 2
_exit = os._exit


@contextmanager
def exit_guard(stderr: int) -> Iterator[None]:
    """If the process ends meanwhile, that is said on the descriptor `stderr`, and the status is not 0.

    The status is out of reach if native code calls `_exit` or `exec`, or `_exit` was imported by name beforehand.
    """
    guarded = os.getpid()

    def ending(original: Callable[..., Any]) -> Callable[..., Any]:
        def end(*arguments: Any, **named: Any) -> Any:
            # A process that the backend forks may end as it likes.
            return _exit(_EXIT_CODE) if os.getpid() == guarded else original(*arguments, **named)

        return end

    with ExitStack() as stack:
        stack.enter_context(_witness(stderr))
        for name in ("_exit", "execv", "execve"):
            stack.callback(setattr, os, name, getattr(os, name))
            setattr(os, name, ending(getattr(os, name)))
        if platform.libc_ver()[0] == "glibc":
            stack.enter_context(_at_native_exit(ending(lambda: None)))
        yield


@contextmanager
def _witness(stderr: int) -> Iterator[None]:
    """A process that speaks up if its stdin closes without a line, however that comes about."""
    message = f"\nError: The process that runs the backend ended before there was a verdict.\n{ADVICE}"
    command = ["/bin/sh", "-c", 'read -r _ || printf "%s\\n" "$1"', "statecert", message]
    witness = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stderr, start_new_session=True)
    try:
        yield
    finally:
        witness.communicate(b"\n")


@contextmanager
def _at_native_exit(action: Callable[[], None]) -> Iterator[None]:
    """C's `exit` skips Python's exit handlers. The only way to take one of its own back is to have it run."""
    libc, is_armed = ctypes.CDLL(None), True
    handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: action() if is_armed else None)
    libc["__cxa_atexit"](handler, None, handler)
    try:
        yield
    finally:
        is_armed = False
        libc["__cxa_finalize"](handler)
