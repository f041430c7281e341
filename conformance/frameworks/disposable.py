"""Finds out whether a bound store keeps data outside its folder, where a test could destroy what is not ours."""

import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from statecert.errors import SetupError
from statecert.models.trace import Step
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.binding import Binding, checks_after_closing
from statecert.transports.in_process import InProcessLink
from statecert.transports.link import CallError, adapter_mistake

if TYPE_CHECKING:
    from statecert.frameworks.outside import Watch

_MOST_HANGS = 3
_SLOWDOWN = 4
"""A call takes longer while it is watched."""


class DataOutsideError(SetupError):
    """The store was seen to reach outside its folder."""


def refuse_data_outside(backend: Binding, timeout: float) -> None:
    """Makes each call once under watch, and raises SetupError as soon as the store reaches outside its folder.

    The reads come first, so that most such stores are refused before they have been sent any write. No reply is judged.
    """
    # Imported here, since a served store is started again after every kill.
    from statecert.frameworks.outside import watching

    # Nothing may be deleted before it is known whose it is.
    suite, backend.discards_sample = backend.suite, False
    smoke_test = next(iter(suite.generator.scenarios(Limits(False, frozenset(), SIZES)))).steps
    steps = [*(step for step in smoke_test if step.call not in suite.model.writes), *smoke_test]
    with tempfile.TemporaryDirectory(prefix="statecert-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with watching(folder) as watch:
            for _ in range(_MOST_HANGS):
                hung = _try_a_store(backend, folder, steps, watch, timeout)
                steps = [step for step in steps if step.call != hung]
                if hung is None or watch.sighting:
                    break
    _refuse_if_seen(watch)


@contextmanager
def guarded() -> Iterator[Callable[[], None]]:
    """Blocks a store that reaches outside only later. Closing it then raises SetupError, so its trace is not judged.

    Yields the check that does so, for a store that is closed by other means.
    """
    from statecert.frameworks.outside import watching_the_job

    with watching_the_job() as watch:
        checks_after_closing.append(check := partial(_refuse_if_seen, watch))
        try:
            yield check
        finally:
            checks_after_closing.remove(check)


def _refuse_if_seen(watch: "Watch") -> None:
    if watch.sighting:
        raise DataOutsideError(
            f"The store keeps data outside the folder that it was given: it {watch.sighting}.\n"
            "A store with a bug can change or delete everything in its database, so it cannot be tested like this.",
            "Give it a database that can be thrown away, and say so with --disposable (disposable=True in Python). "
            "Or have its factory take `folder`, and keep its files there.",
        )


def _try_a_store(backend: Binding, folder: Path, steps: Iterable[Step], watch: "Watch", timeout: float) -> str | None:
    """Sends the steps to a new store until the watch sees something. Returns the call that hung, if one did."""
    suite, store = backend.suite, f"sc{secrets.token_hex(6)}_0"
    with closing(InProcessLink(backend)) as link:

        def send(method: str, params: dict[str, object], seconds: float = timeout) -> CallError | None:
            try:
                link.call(method, {**params, "store": store}, seconds)
            except CallError as call_error:
                return call_error
            except SetupError:
                if not watch.sighting:
                    raise
            finally:
                watch.scan()
            return None

        opening = {"suite": suite.name, "config": {}, "resume": False, "dir": str(folder)}
        # The first `open` may also import a library.
        if (call_error := send("open", opening, _SLOWDOWN**2 * timeout)) and not watch.sighting:
            raise adapter_mistake("open", call_error)
        for step in steps:
            if watch.sighting:
                break
            call_error = send(suite.wire_name(step.call), suite.sample(step), _SLOWDOWN * timeout)
            if call_error and call_error.kind == "hang":
                return step.call
        with suppress(SetupError):
            send("close", {"discard": not watch.sighting})
    return None
