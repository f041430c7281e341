"""The `proxy` that a factory can ask for. It imports only the standard library and the relay.

The relay runs in a child process, since a C driver may keep the interpreter's lock while it waits for its server.
"""

import atexit
import inspect
import json
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from statecert.transports import relay


class _ChildRelay(relay.Relay):
    def __init__(self) -> None:
        self._asking = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def route(self, host: str, port: int) -> int:
        # The watch on data outside the folder could not see the relay connect.
        sys.audit("statecert.proxy", host, port)
        return int(self._ask("route", host, port))

    def arm(self, kind: str, at: int = 0) -> None:
        self._ask("arm", kind, at)

    def is_holding(self) -> bool:
        return bool(self._ask("is_holding"))

    def disarm(self) -> dict[str, Any]:
        return dict(self._ask("disarm"))

    def _ask(self, *request: Any) -> Any:
        with self._asking:
            process = self._process = self._process or _started()
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline() if process.stdout else "")


def asks_for_a_proxy(factory: Callable[..., Any]) -> bool:
    """Tells whether it has the parameter `proxy`. An optional one of a class is taken to be for an HTTP proxy."""
    code = getattr(inspect.unwrap(factory), "__code__", None)
    if code:
        # From Python 3.14, a signature would evaluate annotations that only a type checker can.
        return "proxy" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    try:
        parameter = inspect.signature(factory).parameters.get("proxy")
    except (NameError, TypeError, ValueError):
        return False
    return parameter is not None and parameter.default is parameter.empty


def _started() -> "subprocess.Popen[str]":
    # In a session of its own it outlives Ctrl-C, so that the stores can still be deleted.
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", relay.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    atexit.register(_end, process)
    return process


def _end(process: "subprocess.Popen[str]") -> None:
    with process:
        process.kill()


RELAY = _ChildRelay()
proxy = RELAY.proxy
