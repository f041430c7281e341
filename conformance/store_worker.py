"""A worker: the child process that holds a Python target, so that it can be killed, or can have another interpreter.

It and all that it imports need only the standard library. `transports/boot.py` starts it.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.reports.text import printable
from statecert.structs import convert, replace
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.factories import find_factory
from statecert.transports.found import Found, found_as_it_is
from statecert.transports.importing import is_reference, reference_to
from statecert.transports.orders import DESCRIBE, MEASURE, Description, Order
from statecert.transports.stdio.server import StdioServer, claim_stdout, telling_the_client

_EXIT_SECONDS = 2.0


def main(given: Json) -> None:
    order: Order = convert(given, Order)
    output = claim_stdout()
    try:
        with telling_the_client(output), _naming_the_interpreter() if order.is_elsewhere else nullcontext():
            found, dispatcher = load(order)
    except SetupError as error:
        sys.exit(f"Error: {printable(str(error))}")
    errands = {DESCRIBE: partial(_describe, found, order), MEASURE: partial(_measure, found, order)}
    try:
        with ExitStack() as stack:
            if found.bound and order.is_guarded:
                stack.enter_context(found.bound.guard())
            StdioServer(dispatcher, output, errands).serve(sys.stdin.buffer)
    finally:
        # If the harness was killed, nobody else would end a process in which the store has left a thread running.
        last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()


def load(order: Order) -> tuple[Found, Dispatcher]:
    """Imports the target, and returns what it is, with the dispatcher of its calls."""
    is_bundled = not is_reference(order.target) or order.target.startswith("statecert.bugs:")
    if is_bundled and not (order.suites or order.claims):
        found = found_as_it_is(find_factory(order.target))
        return found, Dispatcher(found.backend)
    # Imported here, since they would slow the start that follows every kill.
    from statecert.frameworks.stores import find_backend
    from statecert.suite.catalogue import Catalogue

    catalogue = Catalogue(order.suites)
    found = find_backend(order.target, order.claims, catalogue, order.checks_version)
    return found, Dispatcher(found.backend, catalogue.interfaces_for(found.backend))


@contextmanager
def _naming_the_interpreter() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(f"{error.cause.rstrip()}\nThe interpreter was {sys.executable}.", error.next_step) from None


def _describe(found: Found, order: Order, params: Json) -> Description:
    backend = found.backend
    description = Description(str(backend.name), str(backend.version), list(backend.suites))
    if not found.bound:
        return description
    suite = vars(backend)["suite"]
    reference = None if found.is_a_frameworks_store else reference_to(suite) or order.target
    description = replace(description, bound_to=suite.name, suite_reference=reference)
    try:
        if params["checkSeconds"] is not None:
            found.bound.check(params["checkSeconds"])
    except SetupError as error:
        return replace(description, refusal=(error.cause, error.next_step))
    return description


def _measure(found: Found, order: Order, params: Json) -> Any:
    from statecert.frameworks.growth import growth_of_target

    return growth_of_target(order.target, found, params["turns"])
