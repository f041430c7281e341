"""Turns wire calls into calls on a Python backend. The in-process transport and both servers share it."""

import re
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from statecert.protocol.backend import Backend, Json
from statecert.protocol.calls import PROTOCOL_VERSION, Interface, Traits, bundled_suites, find_call
from statecert.structs import convert
from statecert.transports.codec import describe
from statecert.transports.holds import HELD, HeldCall, linger, no_pause
from statecert.transports.injection import INJECT, Injection, attempt
from statecert.transports.link import NotImplementedCall
from statecert.transports.scheduler.messages import SCHEDULE, Schedule
from statecert.transports.scheduler.scheduler import Scheduler
from statecert.transports.threads import settled

PROBES = ["scribble", "overlap"]
"""What only a Python backend can be asked: to have its arguments and results edited, and to overlap on threads."""
_FOR_A_PARENT = ("cancellable", "proxy")

T = TypeVar("T")


class BadRequest(Exception):
    """The request breaks its schema, or is one that the protocol never sends."""


class UnknownMethod(BadRequest):
    pass


class UnknownStore(BadRequest):
    pass


def keyword_of(param: str) -> str:
    """Returns the name under which a Python store gets a param."""
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), param)


@cache
def _signatures(interface: Interface) -> dict[str, tuple[str, list[tuple[str, str]], bool, Traits]]:
    """Maps each wire method to the store's method, its params' keywords, whether it takes a pause, and its traits."""
    table = {}
    for method, traits in interface.calls.items():
        params = interface.params(method)
        names = [name for name in params if name not in ("hold", traits.keeps, traits.takes)]
        keywords = [(name, keyword_of(name)) for name in names]
        table[f"{interface.name}/{method}"] = (method, keywords, "hold" in params, traits)
    return table


class _Attachment:
    """An open store, with its hold and the results that it was told to keep."""

    def __init__(self, store: Any, opening: Json, interface: Interface) -> None:
        self.store = store
        self.opening = opening
        self.interface = interface
        self.signatures = _signatures(interface)
        self.kept: dict[str, Any] = {}
        self.held: HeldCall | None = None
        self.arguments: dict[str, Any] = {"open": opening["config"]}
        self.results: dict[str, Any] = {}
        """The latest of each method, for `scribble`."""
        self.has_met_a_fault = self.has_just_raised = self.is_closed = False

    def call(self, wire_method: str, params: Json) -> Any:
        signature = self.signatures.get(wire_method)
        if signature is None:
            raise BadRequest(f"A {self.interface.name} store has no method {wire_method}")
        name, keywords, pauses, traits = signature
        arguments = {}
        for param, keyword in keywords:
            if param in params:
                arguments[keyword] = params[param]
        method = getattr(self.store, name, None)
        if traits.takes not in params:
            self.arguments[name] = arguments
        elif traits.keyword is None:
            return self._kept_as(params[traits.takes])
        elif method:
            arguments[traits.keyword] = self._kept_as(params[traits.takes])
        if method is None:
            raise NotImplementedCall(f"The store has no method {name}")
        try:
            if not pauses:
                if "overlaps" in params:
                    linger()
                result = method(**arguments)
            elif params.get("hold"):
                return self._hold(method, arguments)
            else:
                result = method(**arguments, pause=linger if "overlaps" in params else no_pause)
            if type(result) is not dict:
                result = settled(result)
        except NotImplementedError as error:
            raise _not_implemented(name, error) from error
        if result is None and getattr(method, "__module__", "").startswith("statecert.protocol."):
            raise NotImplementedCall(f"The store only inherits the empty method {name}")
        if traits.keeps in params:
            self.kept[params[traits.keeps]] = result
        else:
            self.results[name] = result
        return result

    def _kept_as(self, handle: str) -> Any:
        if handle not in self.kept:
            raise BadRequest(f"Nothing is kept as {handle!r}")
        return self.kept[handle]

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
        was_open, self.is_closed = not self.is_closed, True
        # Nothing is demanded of closing an object whose connection or file has failed.
        with suppress(*[Exception] * self.has_met_a_fault):
            if was_open:
                settled(self.store.close(discard))


def _not_implemented(call: str, error: NotImplementedError) -> NotImplementedCall:
    return NotImplementedCall(f"{call} raised {describe(error)[0].removesuffix(': ')}")


def _scribble(value: Any, seen: set[int]) -> None:
    """Edits all that can be edited in a value, and leaves it JSON of the same shape."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if hasattr(value, "scribble"):
        value.scribble()
    elif hasattr(value, "items"):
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


def _check(interface: Interface, name: str, value: Any, subject: str, explain: bool) -> None:
    if not interface.validator(name)(value):
        raise BadRequest(f"{subject} wrong {interface.explain(name, value) if explain else 'for its schema'}")


def _converted(method: str, params: Any, kind: type[T]) -> T:
    try:
        return convert(params, kind)
    except ValueError as error:
        raise BadRequest(f"The params of {method} are wrong: {error}") from None


class Dispatcher:
    """Calls on different stores, and overlapping calls on one, may come from different threads."""

    def __init__(self, backend: Backend, interfaces: Mapping[str, Interface] = {}) -> None:
        """`interfaces` are those of suites that are neither bundled nor the backend's own."""
        own = getattr(getattr(backend, "suite", None), "interface", None)
        self.interfaces = {**bundled_suites(), **interfaces, **({own.name: own} if own else {})}
        self._backend = backend
        self._scheduler: Scheduler | None = None
        self._has_own_process = False
        self._attachments: dict[str, _Attachment] = {}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._scratch_lock = threading.Lock()

    def offer_scheduling(self, has_own_process: bool = False) -> None:
        """Turns on the scheduler and faults, which show source code and stop threads, so only a parent process may ask.

        A disk fault limits the whole process, which must then have nothing else to do.
        """
        self._scheduler, self._has_own_process = Scheduler(self.handle), has_own_process

    def check_method(self, method: str) -> tuple[Interface, str]:
        found = find_call("reopen" if method == "scribble" else method, self.interfaces)
        if found is None:
            raise UnknownMethod(f"There is no method {method!r}")
        return found

    def check_request(self, method: str, params: Any, explain: bool = True) -> None:
        """Raises BadRequest unless the params fit the method's schema. Servers call this before `handle`."""
        if method == SCHEDULE and self._scheduler:
            for lane in _converted(method, params, Schedule).lanes:
                for planned in lane:
                    self.check_request(planned.method, planned.params, explain)
            return
        if method == INJECT and self._scheduler:
            injection = _converted(method, params, Injection)
            if injection.method.count("/") != 1 and injection.method != "reopen":
                raise BadRequest(f"No fault can be injected into {injection.method!r}")
            method, params = injection.method, injection.params
        interface, name = self.check_method(method)
        _check(interface, f"{name}.params", params, f"The params of {method} are", explain)
        if method == "open" and params["suite"] in self.interfaces:
            _check(self.interfaces[params["suite"]], "config", params["config"], "The config is", explain)

    def handle(self, method: str, params: Json) -> Any:
        """Makes a call and returns its result, which is the backend's own object. The backend keeps the params."""
        if method == "hello":
            return self._hello()
        if method == "open":
            return self._open(params)
        if method == SCHEDULE and self._scheduler:
            return self._scheduler.run(_converted(method, params, Schedule))
        if method == INJECT and self._scheduler:
            return self._inject(_converted(method, params, Injection))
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
        elif method == "reopen":
            self._reopen(params["store"])
        elif method == "close":
            if attachment.has_just_raised:
                with suppress(Exception):  # Only an object that works can delete the store.
                    self._replace(params["store"])
            self._attachments.pop(params["store"]).close(params["discard"])
        else:
            raise UnknownMethod(f"There is no method {method!r}")
        return {} if result is None else result

    @property
    def stores(self) -> list[Any]:
        """The backend's own objects, for the stores that are open."""
        return [attachment.store for attachment in self._attachments.values()]

    def is_open(self, store: str) -> bool:
        return store in self._attachments

    def may_block(self, method: str, params: Json) -> bool:
        """Tells whether later calls on the store must be able to overtake this one."""
        attachment = self._attachments.get(params["store"]) if "/" in method else None
        if attachment and attachment.held and method.partition("/")[2] in attachment.interface.waiting:
            return True
        return "overlaps" in params

    def abandon_holds(self) -> None:
        for attachment in list(self._attachments.values()):
            attachment.abandon(wait=False)

    def shut_down(self, discard: bool) -> None:
        """Closes every store that is still open."""
        while self._attachments:
            self._attachments.popitem()[1].close(discard)
        self.remove_scratch()

    def remove_scratch(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _reopen(self, store: str) -> None:
        attachment = self._attachments.pop(store)
        try:
            attachment.close(discard=False)
            self._open({**attachment.opening, "resume": True})
        except NotImplementedError as error:
            raise _not_implemented("reopen", error) from error

    def _inject(self, injection: Injection) -> Json:
        store = injection.params["store"]
        attachment = self._attachments.get(store)
        if attachment is None:
            raise UnknownStore(f"No store {store!r} is open")
        call = partial(self.handle, injection.method, injection.params)
        attachment.has_met_a_fault = True
        is_reopen, folder = injection.method == "reopen", Path(attachment.opening["dir"])
        outcome = attempt(partial(self._replace, store) if is_reopen else call, injection.fault, folder)
        self._attachments[store].has_just_raised = "error" in outcome
        return outcome

    def _replace(self, store: str) -> None:
        """Reopens a store after a fault. If that fails, the closed object stays, so that it can be tried again."""
        earlier = self._attachments[store]
        try:
            self._reopen(store)
        finally:
            self._attachments.setdefault(store, earlier).has_met_a_fault = True

    def _hello(self) -> Json:
        backend = self._backend
        identity = {"protocol": PROTOCOL_VERSION, "name": backend.name, "version": backend.version}
        suites = {
            suite: [can for can in declared if can not in _FOR_A_PARENT or self._scheduler]
            + ["disk"] * (self._has_own_process and "durable" in declared)
            for suite, declared in backend.suites.items()
        }
        return {**identity, "suites": suites, "probes": [*PROBES, SCHEDULE] if self._scheduler else PROBES}

    def _open(self, params: Json) -> Json:
        name, suite = params["store"], params["suite"]
        if suite not in self._backend.suites:
            raise BadRequest(f"This backend has no suite {suite!r}")
        if suite not in self.interfaces:
            raise BadRequest(f"The suite {suite!r} is not loaded here. Name it with `serve --suite`")
        if name in self._attachments:
            raise BadRequest(f"The store {name!r} is already open")
        if "dir" not in params:
            with self._scratch_lock:
                self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="statecert-")
            params = {**params, "dir": self._scratch.name}
        store = settled(self._backend.open(name, suite, params["config"], Path(params["dir"]), params["resume"]))
        self._attachments[name] = _Attachment(store, params, self.interfaces[suite])
        return {}
