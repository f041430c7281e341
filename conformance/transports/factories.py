"""Finding a Python backend by name."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast

from statecert.backends.sql.postgresql_url import postgresql_url
from statecert.errors import SetupError
from statecert.protocol.backend import Backend
from statecert.transports.codec import describe
from statecert.transports.importing import imported, importing, is_reference
from statecert.transports.proxy import asks_for_a_proxy, proxy
from statecert.transports.threads import settled

Factory = Callable[..., Any]

BUNDLED = {
    "memory": "statecert.backends.memory:MemoryBackend",
    "sqlite": "statecert.backends.sql.sqlite:SqliteBackend",
}

_TARGET_FORMS = (
    "TARGET is memory, sqlite, postgresql://..., http(s)://... or package.module:factory. "
    "The command of a stdio adapter goes after `--`."
)


def find_factory(name: str) -> Factory:
    if url := postgresql_url(name):
        return lambda proxy: pkgutil.resolve_name("statecert.backends.sql.postgresql:PostgresBackend")(url, proxy)
    if name.startswith("sqlite:"):
        raise SetupError("The target sqlite takes no file: it makes and deletes its own.", "Write just `sqlite`.")
    if name in BUNDLED:
        return cast(Factory, pkgutil.resolve_name(BUNDLED[name]))
    if not is_reference(name):
        may_hold_password = "@" in name or "=" in name
        raise SetupError(f"{'That' if may_hold_password else repr(name)} is not a target.", _TARGET_FORMS)
    with importing(f"The target {name}", "Check its spelling, and run from the folder that holds its package."):
        factory = imported(name)
    if not callable(factory):
        raise SetupError(f"The target {name} is not callable.", "Name a class or a function that makes the backend.")
    return cast(Factory, factory)


def make_backend(factory: Factory) -> Backend:
    is_relayed = asks_for_a_proxy(factory)
    with calling_the_factory():
        backend = settled(factory(proxy=proxy) if is_relayed else factory())
    if missing := lacks_of(backend):
        cause = f"The factory gave a {type(backend).__name__}, which lacks {', '.join(missing)}."
        raise SetupError(cause, "A backend has name, version, suites and open(): see statecert.Backend.")
    if is_relayed and isinstance(backend.suites, Mapping):
        with suppress(AttributeError):  # The run then says that no connection was cut.
            backend.suites = {suite: list(dict.fromkeys([*can, "proxy"])) for suite, can in backend.suites.items()}
    return cast(Backend, backend)


def lacks_of(backend: object) -> list[str]:
    return [part for part in ("name", "version", "suites", "open") if not hasattr(backend, part)]


@contextmanager
def calling_the_factory() -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        summary, frames = describe(error)
        raise SetupError(
            f"The backend's factory raised {summary}\n{frames.rstrip()}", "Fix it and run again."
        ) from None
