"""From a factory to a backend. One that gives a framework's store is bound to that interface's suite."""

import gc
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from statecert.deadlines import renew_deadlines
from statecert.errors import SetupError
from statecert.frameworks.disposable import guarded, refuse_data_outside
from statecert.frameworks.factories import StoreFactory
from statecert.frameworks.interfaces import (
    StoreInterface,
    framework_lacking,
    interface_of,
    interfaces,
    is_a_framework_imported,
)
from statecert.frameworks.runtime import program_calls, untimed
from statecert.models.rules import CANCEL_SAFE
from statecert.structs import replace
from statecert.suite.binding import Binding, bind
from statecert.suite.callbacks import Callback
from statecert.suite.foreign import WireLogMask
from statecert.suite.model import DeclaredModel
from statecert.suite.suite import Suite
from statecert.transports.disk_faults import Notes
from statecert.transports.factories import Factory, calling_the_factory, find_factory, lacks_of
from statecert.transports.found import Bound, Found, ScriptWriter, found_as_it_is, misplaced
from statecert.transports.importing import reference_to
from statecert.transports.threads import awaitable, on_the_loops_thread, on_this_thread, settled, started

if TYPE_CHECKING:
    from statecert.reports.result import Script
    from statecert.reports.trace_file import TraceFile


def find_backend(
    target: str | Factory, claims: Sequence[str], suites: Mapping[str, Suite], checks_version: bool = True
) -> Found:
    """Calls the factory once, to see what it gives."""
    function = _imported(target) if isinstance(target, str) else target
    is_backend = hasattr(function, "open") and not interface_of(function)
    found = found_as_it_is(function) if is_backend else _probed(function, target, claims, suites, checks_version)
    if claims and not found.is_a_frameworks_store:
        raise misplaced(claims)
    if not isinstance(backend := found.backend, Binding):
        return found
    check = cache(partial(refuse_data_outside, backend))
    found = replace(found, script=found.script or _script_writer(backend, target, None))
    return replace(found, bound=Bound(check, guarded, partial(WireLogMask, cast(DeclaredModel, backend.suite.model))))


@contextmanager
def _sparing_the_collector() -> Iterator[None]:
    """Keeps the garbage collector off a framework's classes, which would add a third to the time of their import."""
    had_a_framework, was_enabled = is_a_framework_imported(), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if is_a_framework_imported() and not had_a_framework:
            gc.freeze()
        if was_enabled:
            gc.enable()


def _imported(name: str) -> Factory:
    try:
        with _sparing_the_collector():
            return find_factory(name)
    except SetupError as error:
        if framework := framework_lacking(error.__context__):
            raise SetupError(error.cause, framework.advice) from None
        raise


def _probed(
    function: Factory, target: str | Factory, claims: Sequence[str], suites: Mapping[str, Suite], checks_version: bool
) -> Found:
    # A backend's factory may need the main thread. A store's may keep what it makes now, and tie that to its thread.
    factory = StoreFactory(function, on_the_loops_thread if is_a_framework_imported() else on_this_thread)
    with tempfile.TemporaryDirectory(prefix="statecert-") as folder, calling_the_factory(), ExitStack() as stack:
        offered = {"folder": Path(folder), "session_id": "statecert_probe"}
        made = factory.called(**offered)
        if not lacks_of(made):
            return found_as_it_is(function) if factory.asks_for else Found(made, function)
        store = factory.store_in(made, stack, lambda job: factory.run(job), **offered)
    interface = interface_of(store)
    if interface is None:
        names = ", ".join(f"{one.name} ({one.framework.distribution})" for one in interfaces())
        raise SetupError(
            f"The factory gave a {type(store).__name__}, which lacks {', '.join(lacks_of(store))}.",
            f"A backend has name, version, suites and open(): see statecert.Backend. Or give one of {names}.",
        )
    if checks_version:
        interface.framework.check_version()
    factory.leave_this_thread()
    backend = _bound(factory, interface, suites[interface.suite], type(store), claims)
    return Found(backend, backend, _script_writer(backend, target, interface), is_a_frameworks_store=True)


def _script_writer(backend: Binding, target: str | Factory, interface: StoreInterface | None) -> ScriptWriter:
    folder = os.getcwd()

    def write(traces: Sequence["TraceFile"], is_disposable: bool) -> Sequence["Script | None"]:
        # Imported here, since a served store is started again after every kill.
        from statecert.scripts.writer import Writer

        reference = target if isinstance(target, str) else reference_to(target)
        if reference is None:
            return [None] * len(traces)
        subject, hints = f"{backend.name} {backend.version}", interface.for_scripts() if interface else None
        return Writer(backend.suite, reference, subject, hints, folder=folder)(traces, is_disposable)

    return write


class _Timed:
    """Stands for a store. One call of a suite may make many on the store, and each of those gets a whole deadline."""

    def __init__(self, store: Any) -> None:
        object.__setattr__(self, "_store", store)

    def __getattribute__(self, name: str) -> Any:
        renew_deadlines()
        return getattr(object.__getattribute__(self, "_store"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "_store"), name, value)


def _bound(
    factory: StoreFactory, interface: StoreInterface, suite: Suite, kind: type, capabilities: Sequence[str]
) -> Binding:
    calls = interface.calls()
    connect = Callback(calls.connect, 2)
    notes: dict[int, Path] = {}
    """Where the calls keep their notes on each open store, by the identity of what `connect` gave."""

    @contextmanager
    def connected(folder: Path, store: str) -> Iterator[Any]:
        # What the calls note down in the folder must not turn up among a file store's own files.
        theirs, folder, is_abandoned = folder / "store", Notes(folder), False
        if "folder" in factory.asks_for:
            theirs.mkdir(exist_ok=True)

        def run(job: Callable[[], Any]) -> Any:
            # A store that has hung may never close, and must not take the loop's thread with it.
            return job() if is_abandoned else factory.run(job)

        with ExitStack() as stack:

            async def make(session_id: str = store) -> Any:
                offered = {"folder": theirs, "session_id": session_id}
                renew_deadlines()
                made = await awaitable(lambda: factory.store_in(factory.called(**offered), stack, run, **offered))
                return _Timed(made)

            try:
                subject = settled(connect(make, store, folder=folder, has_session_ids="session_id" in factory.asks_for))
                notes[id(subject)] = folder
                stack.callback(notes.pop, id(subject), None)
                yield subject
            except GeneratorExit:
                # The collector may be on the very loop that closing the store would wait for.
                abandoned, is_abandoned = stack.pop_all(), True
                if not sys.is_finalizing():
                    started(abandoned.close)

    def close(subject: Any, discard: bool) -> None:
        with suppress(NotImplementedError):
            if discard:
                settled(calls.discard(subject))

    # No framework promises anything of a cancelled call, so only the strict level may ask.
    is_cancelled = suite.rules[f"{suite.name}.{CANCEL_SAFE}"].level == "strict"
    functions = {method: getattr(calls, method) for method in suite.interface.direct_calls}
    operations = cast(DeclaredModel, suite.model).operations
    functions |= {method: untimed()(functions[method]) for method in operations if operations[method].scans}
    if suite.programs:
        functions |= program_calls(calls, lambda subject: notes[id(subject)])
    backend = bind(
        suite,
        functions,
        open=connected,
        close=close,
        refusals=calls.REFUSALS,
        capabilities=["concurrent", *capabilities, *["cancellable"] * is_cancelled],
        name=kind.__name__,
        version=release_of(kind),
    )
    # `connected` finds the store's thread itself, and the store that showed its interface has been closed.
    backend.run, backend.has_closed_a_store = on_this_thread, True
    backend.suites[suite.name] += ["proxy"] * ("proxy" in factory.asks_for)
    return backend


def release_of(kind: type) -> str:
    """Returns the name and version of the distribution that has the class's file."""
    path = kind.__module__.replace(".", "/")
    for found in distributions():
        # Parsing every distribution's list of files would take ten times as long as searching it.
        record = f"\n{found.read_text('RECORD')}"
        if f"\n{path}.py," in record or f"\n{path}/__init__.py," in record:
            return f"({found.name} {found.version})"
    return ""
