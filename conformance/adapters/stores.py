"""From a factory to a backend. One that gives a framework's store is bound to that interface's suite."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import distribution, packages_distributions
from pathlib import Path
from typing import Any

from statecert.adapters.factories import StoreFactory
from statecert.adapters.interfaces import INTERFACES, StoreInterface, framework_lacking, interface_of
from statecert.errors import SetupError
from statecert.models.rules import CANCEL_SAFE
from statecert.reports.trace_file import TraceFile
from statecert.suite.binding import Binding, bind
from statecert.suite.callbacks import Callback
from statecert.suite.suite import Suite
from statecert.transports.factories import Factory, calling_the_factory, find_factory, lacks_of
from statecert.transports.targets import Found, found_as_it_is, misplaced
from statecert.transports.threads import awaitable, settled, started


def find_backend(target: str | Factory, claims: Sequence[str], suite_named: Callable[[str], Suite]) -> Found:
    """The factory is called once, to see what it gives."""
    function = _imported(target) if isinstance(target, str) else target
    is_backend = hasattr(function, "open") and not interface_of(function)
    probe = partial(_probed, function, target, claims, suite_named)
    # With claims no store is made here again. The main thread would hide from a script that one needs a loop.
    found = found_as_it_is(function) if is_backend else started(probe).result() if claims else probe()
    if claims and found.script is None:
        raise misplaced(claims)
    return found


def _imported(name: str) -> Factory:
    try:
        return find_factory(name)
    except SetupError as error:
        if framework := framework_lacking(error.__context__):
            raise SetupError(error.cause, framework.advice) from None
        raise


def _probed(
    function: Factory, target: str | Factory, claims: Sequence[str], suite_named: Callable[[str], Suite]
) -> Found:
    factory = StoreFactory(function)
    with tempfile.TemporaryDirectory(prefix="statecert-") as folder, calling_the_factory(), ExitStack() as stack:
        offered = {"folder": Path(folder), "session_id": "statecert_probe"}
        made = factory.called(**offered)
        if not lacks_of(made):
            return found_as_it_is(function) if factory.asks_for else Found(made, function)
        store = factory.store_in(made, stack, **offered)
    interface = interface_of(store)
    if interface is None:
        names = ", ".join(f"{one.name} ({one.framework.distribution})" for one in INTERFACES)
        raise SetupError(
            f"The factory gave a {type(store).__name__}, which lacks {', '.join(lacks_of(store))}.",
            f"A backend has name, version, suites and open(): see statecert.Backend. Or give one of {names}.",
        )
    backend = _bound(factory, interface, suite_named(interface.suite), type(store), claims)

    def script(saved: TraceFile) -> str:
        # Imported here, since a served store is started again after every kill.
        from statecert.adapters.script import script_for

        return script_for(backend, interface.calls(), factory, target, saved)

    return Found(backend, backend, script)


def _bound(
    factory: StoreFactory, interface: StoreInterface, suite: Suite, kind: type, capabilities: Sequence[str]
) -> Binding:
    calls = interface.calls()
    connect = Callback(calls.connect, 2)

    @contextmanager
    def connected(folder: Path, store: str) -> Iterator[Any]:
        # What the calls note down must not turn up among a file store's own files.
        theirs, ours = folder / "store", folder / "notes"
        for one in (theirs, ours):
            one.mkdir(exist_ok=True)
        with ExitStack() as stack:

            async def make(session_id: str = store) -> Any:
                offered = {"folder": theirs, "session_id": session_id}
                return await awaitable(lambda: factory.store_in(factory.called(**offered), stack, **offered))

            try:
                yield settled(connect(make, store, folder=ours, has_session_ids="session_id" in factory.asks_for))
            except GeneratorExit:
                # The store was abandoned. The collector may be on the very loop that closing it would wait for.
                abandoned = stack.pop_all()
                if not sys.is_finalizing():
                    started(abandoned.close)

    def close(subject: Any, discard: bool) -> None:
        with suppress(NotImplementedError):
            if discard:
                settled(calls.discard(subject))

    # No framework promises anything of a cancelled call, so only the strict level may ask.
    is_cancelled = suite.rules[f"{suite.name}.{CANCEL_SAFE}"].level == "strict"
    return bind(
        suite,
        {method: getattr(calls, method) for method in suite.interface.calls},
        open=connected,
        close=close,
        refusals=calls.REFUSALS,
        capabilities=["concurrent", *capabilities, *["cancellable"] * is_cancelled],
        name=kind.__name__,
        version=_release_of(kind),
    )


def _release_of(kind: type) -> str:
    """The distribution that has the class's file, and its version. Several may share a top-level package."""
    path = kind.__module__.replace(".", "/")
    for name in packages_distributions().get(kind.__module__.partition(".")[0], ()):
        found = distribution(name)
        if any(str(file) in (f"{path}.py", f"{path}/__init__.py") for file in found.files or ()):
            return f"({name} {found.version})"
    return ""
