"""A Python target in the interpreter that `--python` names. The harness learns of it from a worker, by asking."""

import os
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

from msgspec import convert
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.frameworks.disposable import guarded
from statecert.frameworks.interfaces import interface_for
from statecert.scripts.writer import Writer
from statecert.suite.catalogue import Catalogue, find_suite
from statecert.suite.foreign import WireLogMask
from statecert.suite.model import DeclaredModel
from statecert.suite.suite import Suite
from statecert.transports.found import Bound
from statecert.transports.importing import is_reference, other_interpreters, reference_to
from statecert.transports.interpreters import find_interpreter, search_path_of
from statecert.transports.launchers import Interpreter
from statecert.transports.orders import DESCRIBE, Description
from statecert.transports.targets import TESTED, Target, served_target


def use_interpreter(python: str) -> str:
    """Lets a suite's module import what only that interpreter has, and returns the interpreter's absolute path."""
    found = find_interpreter(python)
    if found not in other_interpreters:
        other_interpreters.append(found)
    return found


def target_elsewhere(
    name: str | None,
    python: str,
    suites: Catalogue,
    claims: Sequence[str] = (),
    check_seconds: float | None = None,
    environment: Mapping[str, str] = {},
    checks_version: bool = True,
) -> Target:
    """Returns the target for `package.module:factory` in an interpreter. A suite of its own joins `suites`.

    `check_seconds` is the deadline of a call while a bound store is watched. It is None for a disposable database.
    """
    reference, path = checked_reference(name), use_interpreter(python)
    served = served_target(reference, suites.references, environment, claims)
    launcher = replace(cast(Interpreter, served.launchers[TESTED]), python=path, checks_version=checks_version)
    description = convert(launcher.ask(DESCRIBE, {"checkSeconds": check_seconds}), Description)
    shown = os.path.join(python, "bin", "python") if os.path.isdir(python) else python
    target = replace(served, arguments=(*served.arguments, "--python", shown), launchers={TESTED: launcher})
    if description.bound_to is None:
        return target
    if description.suite_reference and description.bound_to not in suites.named:
        suites.load(description.suite_reference)
    if description.bound_to not in suites:
        cause = f"The suite {description.bound_to} is installed for {shown}, but not beside statecert."
        raise SetupError(cause, "Install the package that has it in both environments.")

    def check(seconds: float) -> None:
        if description.refusal:
            raise SetupError(*description.refusal)

    mask = partial(WireLogMask, cast(DeclaredModel, suites[description.bound_to].model))
    interface, subject = interface_for(description.bound_to), f"{description.name} {description.version}"
    hints = interface.for_scripts() if interface and not description.suite_reference else None
    writer = Writer(suites[description.bound_to], reference, subject, hints, path, environment)
    target = replace(target, bound=Bound(check, guarded, mask), script=writer)
    return target.as_disposable() if check_seconds is None else target


def checked_reference(name: str | None) -> str:
    if not (name and is_reference(name)):
        advice = "Name the store as package.module:factory, or leave --python out."
        raise SetupError("--python is for a Python target of your own.", advice)
    return name


def target_of_a_test(
    target: object, python: str, suites: Catalogue, claims: Sequence[str] = (), check_seconds: float | None = None
) -> Target:
    """Returns the target for a factory, or its name, that a test gives."""
    return target_elsewhere(_name_of(target), python, suites, claims, check_seconds, path_of_the_tests())


def own_suite_of(target: object, python: str) -> Suite | None:
    """Returns the suite that a test's target is bound to."""
    launcher = Interpreter(_name_of(target), environment=path_of_the_tests(), python=use_interpreter(python))
    description = convert(launcher.ask(DESCRIBE, {"checkSeconds": None}), Description)
    named = description.suite_reference or description.bound_to
    return find_suite(named) if named else None


def _name_of(target: object) -> str:
    name = reference_to(target) if callable(target) else target
    if name is None:
        cause = "Another interpreter could not import this factory."
        raise SetupError(cause, 'Define it at the top level of a module, or name it as "package.module:factory".')
    return checked_reference(name if isinstance(name, str) else None)


def path_of_the_tests() -> dict[str, str]:
    """Returns the variable that lets a worker import what pytest can, but for this interpreter's libraries."""
    libraries = search_path_of(sys.executable, "-E")
    return {"PYTHONPATH": os.pathsep.join(os.path.abspath(one) for one in sys.path if one not in libraries)}
