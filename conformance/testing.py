"""The harness in a user's own tests. It is no pytest plugin: a test run that does not call this never loads it.

Nearly every import is inside a function, since an adapter that is served may import the test module of its factory.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from statecert.errors import SetupError
from statecert.jobs.supervised_tests import supervise_tests

if TYPE_CHECKING:
    from statecert.suite.catalogue import Catalogue
    from statecert.suite.suite import Suite
    from statecert.transports.targets import Target

AnyTarget = Callable[[], Any] | str | Sequence[str]

_DERANDOMIZED_SEED = 1


def conformance_tests(
    target: AnyTarget,
    *,
    level: Literal["core", "strict"] = "core",
    suites: Sequence["str | Suite"] = (),
    rules: Sequence[str] = (),
    skip: Sequence[str] = (),
    seed: int | None = None,
    time: float | None = None,
    timeout: float = 5.0,
    corpus: str | Path | None = None,
    baseline: str | Path | None = None,
    out: str | Path | None = None,
    durable: bool = False,
    shared: bool = False,
    disposable: bool = False,
    words: str | Path | None = None,
    python: str | Path | None = None,
) -> Callable[..., None]:
    """Returns a test function with a case for each suite. Assign it to a name that begins with `test_`.

    `target` is a backend's factory, a TARGET as on the command line, or the command of a stdio adapter as a list.
    A case passes only on the verdict `pass`. Without `suites`, a bound backend or a framework's store gets its own.
    Any other target gets the four contracts, and those that it does not declare are skipped.
    The rest are as for `statecert run`. `time` is in seconds, for each case, and a case's reports go to `out/<suite>`.
    """
    import warnings

    import pytest
    from msgspec.structs import replace

    from statecert.deadlines import Budget
    from statecert.drive.live_port import LivePort
    from statecert.generate.plan import DEFAULT
    from statecert.jobs.elsewhere import target_of_a_test, use_interpreter
    from statecert.jobs.home import return_to, working_folder
    from statecert.jobs.resolving import Connection
    from statecert.jobs.selection import select
    from statecert.jobs.session import Session
    from statecert.jobs.streams import redacted_output
    from statecert.reports.folder import write_folder, write_traces
    from statecert.reports.terminal import show_report
    from statecert.reports.text import printable
    from statecert.suite.catalogue import CONTRACTS, Catalogue, find_suite
    from statecert.transports.orders import claims_of

    named = _several(suites) or _own_suites(target, python)
    rules, skip = _several(rules), _several(skip)

    def warn(sentence: str) -> None:
        warnings.warn(printable(sentence), stacklevel=1)

    def problem_with(suite: "str | Suite", home: Path, scratch: Path, hypothesis_seed: str | None) -> str | None:
        _check_options(level, time=time, timeout=timeout)
        if python is not None:
            use_interpreter(str(python))
        # One suite's mistake must not fail the others' cases, unless rules have to be looked up among them all.
        catalogue = Catalogue(named if rules or skip else [suite] if named else [])
        name = find_suite(suite).name if named else str(suite)
        claims = claims_of(durable, shared)
        if python is None:
            resolved = _target_of(target, catalogue, disposable, claims=claims)
        else:
            resolved = target_of_a_test(target, str(python), catalogue, claims, None if disposable else timeout)
        if not named:
            with LivePort(resolved, timeout) as port:
                declared = port.hello.suites.keys()
            others = sorted(declared - CONTRACTS)
            if others and declared.isdisjoint(CONTRACTS):
                raise SetupError(f"The target declares only {', '.join(others)}.", f"Give suites={others}.")
            if declared and name not in declared:
                pytest.skip(f"the target does not declare the suite {name}")
            if others:
                warn(f"The target also declares {', '.join(others)}. Name them in `suites` to test them.")
        whole = select(catalogue, level, catalogue.named, rules, skip)
        if not whole.rules_of(catalogue[name]):
            pytest.skip(f"no rule of the suite {name} is chosen")
        folder = None if out is None else home / out / name
        session = Session(
            connection=Connection(timeout=timeout),
            selection=replace(whole, named=(name,), required_suites=frozenset([name])),
            plan=DEFAULT,
            seed=_seed_from(hypothesis_seed) if seed is None else seed,
            out=folder,
            corpus=None if corpus is None else Path(corpus),
            baseline=None if baseline is None else Path(baseline),
            words=None if words is None else Path(words),
            home=home,
        )
        with Budget(time) as budget:
            result = session.run(resolved, budget, warn, lambda progress: None)
        (write_folder if folder else write_traces)(result, folder or scratch)
        return None if result.report.verdict == "pass" else show_report(result.report, folder or scratch)

    @pytest.mark.parametrize("suite", named or CONTRACTS, ids=lambda suite: getattr(suite, "name", suite))
    def test_conformance(suite: "str | Suite", tmp_path: Path, pytestconfig: pytest.Config) -> None:
        supervise_tests()
        home = working_folder()
        try:
            with redacted_output():
                problem = problem_with(suite, home, tmp_path, pytestconfig.getoption("--hypothesis-seed", None))
        except SetupError as error:
            problem = printable(str(error))
        finally:
            return_to(home)
        if problem:
            pytest.fail(problem, pytrace=False)

    return test_conformance


def state_machine(
    suite: "str | Suite",
    target: AnyTarget,
    level: Literal["core", "strict"] = "core",
    *,
    timeout: float = 5.0,
    disposable: bool = False,
) -> Any:
    """Returns a Hypothesis `RuleBasedStateMachine` class with a rule for each call of `suite` on `target`.

    `target` and `disposable` are as for `conformance_tests`. A subclass's invariants can read `self.store`,
    `self.model` and `self.held`.
    """
    from statecert.jobs.identity import identity_of
    from statecert.jobs.user_machine import user_machine
    from statecert.suite.catalogue import Catalogue

    _check_options(level, timeout=timeout)
    catalogue = Catalogue([suite])

    def resolve() -> "Target":
        supervise_tests()
        return _target_of(target, catalogue, disposable, in_process=True)

    return user_machine(
        catalogue[catalogue.named[0]],
        resolve,
        repr(identity_of(target)),
        level == "strict",
        timeout,
    )


def _target_of(
    target: AnyTarget, catalogue: "Catalogue", disposable: bool, in_process: bool = False, claims: Sequence[str] = ()
) -> "Target":
    """Resolves the target. With `in_process`, a factory stays in this process, though it cannot be killed here."""
    from statecert.jobs.resolving import any_target

    resolved = any_target(target, catalogue, in_process=in_process, claims=claims)
    return resolved.as_disposable() if disposable else resolved


def _own_suites(target: AnyTarget, python: str | Path | None) -> list["str | Suite"]:
    """Returns the suite of a bound backend or a framework's store. During collection, no other is called."""
    from statecert.frameworks.interfaces import is_a_framework_imported
    from statecert.frameworks.stores import find_backend
    from statecert.jobs.elsewhere import own_suite_of
    from statecert.suite.catalogue import CONTRACTS, Catalogue
    from statecert.transports.factories import find_factory
    from statecert.transports.importing import is_reference

    # A mistake is reported when the test runs, and does not keep other tests from being collected.
    with suppress(SetupError):
        if python is not None:
            return _several(own_suite_of(target, str(python)) or ())
        factory = find_factory(target) if isinstance(target, str) and is_reference(target) else target
        if hasattr(factory, "suites") or not callable(factory):
            return _several(getattr(factory, "suite", ()))
        if is_a_framework_imported():
            declared = find_backend(factory, (), Catalogue()).backend.suites.keys()
            return [*declared] if declared.isdisjoint(CONTRACTS) else []
    return []


def _several(given: Any) -> list[Any]:
    """Returns a list, in which `rules="durable"` is one rule, and not seven."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _check_options(level: str, **durations: float | None) -> None:
    if level not in ("core", "strict"):
        raise SetupError(f"There is no level {level!r}.", "Use core or strict.")
    for name, seconds in durations.items():
        if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise SetupError(f"{name}={seconds!r} is not a duration.", "Give a number of seconds above 0.")


def _seed_from(option: str | None) -> int | None:
    """Turns Hypothesis's seed, which may be any text, into ours. A number that `run --seed` takes stays that number.

    Without one, the seed is fixed if the loaded settings have `derandomize`, as Hypothesis's CI profile does.
    """
    from hypothesis import settings

    if option is None:
        return _DERANDOMIZED_SEED if settings().derandomize else None
    return int(option) if option.isdecimal() and len(option) < 16 else zlib.crc32(option.encode())
