"""Python waits at exit for every thread that is no daemon, and a backend may have left one running for good."""

import atexit
import os
import sys
import threading
import time

from statecert.reports.text import printable

_GRACE_SECONDS = 2.0


def exit_despite_leaked_threads(code: int) -> None:
    """Call this when the work is done. If threads then hold up the exit, the process ends with `code` anyway."""
    if _running():
        threading.Thread(target=_stop_waiting, args=(code,), daemon=True).start()


def _running() -> list[str]:
    return [one.name for one in threading.enumerate() if not one.daemon and one is not threading.main_thread()]


def _stop_waiting(code: int) -> None:
    # Python first gets to wind down the idle threads of executors.
    time.sleep(_GRACE_SECONDS)
    if names := _running():
        try:
            print(printable(f"Not waiting for the threads left running: {', '.join(names)}"), file=sys.stderr)
            atexit._run_exitfuncs()
            sys.stdout.flush()
        finally:
            os._exit(code)
