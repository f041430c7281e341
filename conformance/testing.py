"""The harness as pytest tests. It is no plugin: a pytest run that does not call this never loads it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal


def conformance_tests(
    target: Callable[[], Any] | str | Sequence[str],
    *,
    level: Literal["core", "strict"] = "core",
    suites: Sequence[str] = (),
    skip: Sequence[str] = (),
    seed: int | None = None,
    timeout: float = 5.0,
    corpus: str | Path | None = None,
) -> Callable[..., None]:
    """A test function with a case for each suite. Assign it to a name that begins with `test_`.

    `target` is a backend's factory, a TARGET as on the command line, or the command of a stdio adapter as a list.
    A case passes only on the verdict `pass`. Without `suites`, those that the target does not declare are skipped.
    `corpus` is a folder that keeps every finding, to be run first next time.
    """
    # Imported here, since every adapter that is served imports this package.
    import warnings

    import pytest

    from statecert.deadlines import Budget
    from statecert.drive.live_port import LivePort
    from statecert.errors import SetupError
    from statecert.generate.plan import DEFAULT
    from statecert.jobs.selection import select
    from statecert.jobs.session import Session
    from statecert.reports.folder import write_traces
    from statecert.reports.terminal import show_report
    from statecert.reports.text import printable
    from statecert.suites import SUITES
    from statecert.transports.targets import Connection, factory_target, resolve_target

    def warn(sentence: str) -> None:
        warnings.warn(printable(sentence), stacklevel=1)

    def problem_with(suite: str, folder: Path) -> str | None:
        if level not in ("core", "strict"):
            raise SetupError(f"There is no level {level!r}.", "Use core or strict.")
        selection = select(SUITES, level, [suite], skip=skip)
        if callable(target):
            resolved = factory_target(target, f"{target.__module__}:{getattr(target, '__qualname__', 'factory')}")
        else:
            resolved = resolve_target(target) if isinstance(target, str) else resolve_target(None, target)
        if not suites:
            with LivePort(resolved, timeout) as port:
                if suite not in port.hello.suites and port.hello.suites.keys() & SUITES.keys():
                    pytest.skip(f"the target does not declare the suite {suite}")
        kept = None if corpus is None else Path(corpus)
        session = Session(
            connection=Connection(timeout=timeout), selection=selection, plan=DEFAULT, seed=seed, corpus=kept
        )
        result = session.run(resolved, Budget(), warn, lambda progress: None)
        write_traces(result, folder)
        return None if result.report.verdict == "pass" else show_report(result.report, folder)

    @pytest.mark.parametrize("suite", list(suites or SUITES))
    def test_conformance(suite: str, tmp_path: Path) -> None:
        try:
            problem = problem_with(suite, tmp_path)
        except SetupError as error:
            problem = printable(str(error))
        if problem:
            pytest.fail(problem, pytrace=False)

    return test_conformance
