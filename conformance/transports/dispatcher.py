"""Turns wire calls into calls on a Python backend. The in-process transport and both servers share it."""

import re
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from statecert.protocol import schema
from statecert.protocol.backend import Backend, Json
from statecert.transports.holds import HELD, HeldCall, linger, no_pause
from statecert.transports.threads import settled

PROBES = ["scribble", "overlap"]
"""What only a Python backend can be asked: to have its arguments and results edited, and to overlap on threads."""

_MAY_WAIT = ("registry/replace", "registry/update")


class BadRequest(Exception):
    """The request breaks its schema, or is one that the protocol never sends."""


class UnknownMethod(BadRequest):
    pass


class UnknownStore(BadRequest):
    pass


def check_method(method: str) -> None:
    _params_check(method)


def check_request(method: str, params: Any, explain: bool = True) -> None:
    """Raise BadRequest unless the params fit the method's schema. Servers call this before `Dispatcher.handle`."""
    suite, name, fits = _params_check(method)
    if not fits(params):
        why = schema.explain(suite, name, params) if explain else "for its schema"
        raise BadRequest(f"The params of {method} are wrong {why}")
    if method == "open" and params["suite"] in schema.suite_names():
        suite, config = params["suite"], params["config"]
        if not schema.validator(suite, "config")(config):
            why = schema.explain(suite, "config", config) if explain else "for its schema"
            raise BadRequest(f"The config is wrong {why}")


def _params_check(method: str) -> tuple[str, str, Callable[[Any], bool]]:
    found = _CHECKS.get(method)
    if found is None:
        known = schema.split_method("reopen" if method == "scribble" else method)
        if known is None:
            raise UnknownMethod(f"There is no method {method!r}")
        suite, name = known[0], f"{known[1]}.params"
        found = _CHECKS[method] = (suite, name, schema.validator(suite, name))
    return found


_CHECKS: dict[str, tuple[str, str, Callable[[Any], bool]]] = {}


@cache
def _signatures(suite: str) -> dict[str, tuple[str, list[tuple[str, str]], bool]]:
    """For each wire method: the store's method, the keyword of each param, and whether it takes a pause."""
    table = {}
    for method in schema.methods(suite):
        params = schema.definitions(suite)[f"{method}.params"]
        if "$ref" in params:
            params = schema.definitions(suite)[params["$ref"].rpartition("/")[2]]
        names = params["properties"].keys() - {"store", "hold", "keep"}
        keywords = [(name, re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)) for name in names]
        table[f"{suite}/{method}"] = (method, keywords, "hold" in params["properties"])
    return table


class _Attachment:
    """An open store, with its hold and its kept snapshots."""

    def __init__(self, store: Any, opening: Json) -> None:
        self.store = store
        self.opening = opening
        self.signatures = _signatures(opening["suite"])
        self.kept: dict[str, Any] = {}
        self.held: HeldCall | None = None
        self.arguments: dict[str, Any] = {"open": opening["config"]}
        self.results: dict[str, Any] = {}
        """The latest of each method, for `scribble`."""

    def call(self, wire_method: str, params: Json) -> Any:
        signature = self.signatures.get(wire_method)
        if signature is None:
            raise BadRequest(f"A {self.opening['suite']} store has no method {wire_method}")
        name, keywords, pauses = signature
        arguments = {}
        for param, keyword in keywords:
            if param in params:
                arguments[keyword] = params[param]
        keep = params.get("keep")
        if keep is not None and name in ("kept", "ids"):
            if keep not in self.kept:
                raise BadRequest(f"Nothing is kept as {keep!r}")
            if name == "kept":
                return self.kept[keep]
            arguments["snapshot"] = self.kept[keep]
        else:
            self.arguments[name] = arguments
        method = getattr(self.store, name)
        if not pauses:
            result = method(**arguments)
        elif params.get("hold"):
            return self._hold(method, arguments)
        else:
            result = method(**arguments, pause=linger if "overlaps" in params else no_pause)
        if type(result) is not dict:
            result = settled(result)
        if name == "snapshot" and keep is not None:
            self.kept[keep] = result
        else:
            self.results[name] = result
        return result

    def _hold(self, method: Callable[..., Any], arguments: Json) -> Any:
        if self.held:
            raise BadRequest("A call is already held")
        held = HeldCall(lambda pause: settled(method(**arguments, pause=pause)))
        result = held.next_result()
        if result is HELD:
            self.held = held
        return result

    def release(self) -> Any:
        held, self.held = self.held, None
        if held is None:
            raise BadRequest("No call is held")
        return held.release()

    def scribble(self) -> None:
        for exchanged in (self.results, self.arguments):
            while exchanged:
                _scribble(exchanged.popitem()[1], set())

    def abandon(self, wait: bool) -> None:
        held, self.held = self.held, None
        if held:
            held.abandon(wait)

    def close(self, discard: bool) -> None:
        self.abandon(wait=True)
        settled(self.store.close(discard))


def _scribble(value: Any, seen: set[int]) -> None:
    """Edit all that can be edited in a value, and leave it JSON of the same shape."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if hasattr(value, "items"):
        for key, item in value.items():
            if type(item) is not str:
                _scribble(item, seen)
            elif type(value) is dict:
                value[key] = item + "~"
    elif isinstance(value, (list, tuple)):
        for item in value:
            _scribble(item, seen)
        if type(value) is list and value:
            value.pop()


class Dispatcher:
    """Calls on different stores, and overlapping calls on one, may come from different threads."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._attachments: dict[str, _Attachment] = {}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._scratch_lock = threading.Lock()

    def handle(self, method: str, params: Json) -> Any:
        """The result of a call, which is still the backend's own object. The params become the backend's."""
        if method == "hello":
            return self._hello()
        if method == "open":
            return self._open(params)
        attachment = self._attachments.get(params["store"])
        if attachment is None:
            raise UnknownStore(f"No store {params['store']!r} is open")
        result = None
        if "/" in method:
            result = attachment.call(method, params)
        elif method == "release":
            result = attachment.release()
        elif method == "scribble":
            attachment.scribble()
        else:
            del self._attachments[params["store"]]
            attachment.close(method == "close" and params["discard"])
            if method == "reopen":
                self._open({**attachment.opening, "resume": True})
        return {} if result is None else result

    def is_open(self, store: str) -> bool:
        return store in self._attachments

    def may_block(self, method: str, params: Json) -> bool:
        """Whether later calls on the store must be able to overtake this one."""
        return "overlaps" in params or (method in _MAY_WAIT and self.is_holding(params["store"]))

    def is_holding(self, store: str) -> bool:
        attachment = self._attachments.get(store)
        return attachment is not None and attachment.held is not None

    def abandon_holds(self) -> None:
        for attachment in list(self._attachments.values()):
            attachment.abandon(wait=False)

    def shut_down(self, discard: bool) -> None:
        """Close every store that is still open."""
        while self._attachments:
            self._attachments.popitem()[1].close(discard)
        self.remove_scratch()

    def remove_scratch(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _hello(self) -> Json:
        backend = self._backend
        identity = {"protocol": schema.PROTOCOL_VERSION, "name": backend.name, "version": backend.version}
        return {**identity, "suites": {suite: list(can) for suite, can in backend.suites.items()}, "probes": PROBES}

    def _open(self, params: Json) -> Json:
        name, suite = params["store"], params["suite"]
        if suite not in self._backend.suites or suite not in schema.suite_names():
            raise BadRequest(f"This backend has no suite {suite!r}")
        if name in self._attachments:
            raise BadRequest(f"The store {name!r} is already open")
        if "dir" not in params:
            with self._scratch_lock:
                self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="statecert-")
            params = {**params, "dir": self._scratch.name}
        store = settled(self._backend.open(name, suite, params["config"], Path(params["dir"]), params["resume"]))
        self._attachments[name] = _Attachment(store, params)
        return {}
