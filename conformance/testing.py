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
    import secrets
    import warnings

    import pytest

    from statecert.engine.findings import fingerprinted
    from statecert.engine.job import Job, Settings
    from statecert.engine.live_port import LivePort
    from statecert.engine.plan import DEFAULT
    from statecert.engine.selection import select
    from statecert.errors import SetupError
    from statecert.nightly.corpus import Corpus
    from statecert.reports.folder import write_traces
    from statecert.reports.terminal import show_report
    from statecert.reports.text import printable
    from statecert.suites import SUITES
    from statecert.transports.targets import factory_target, resolve_target

    def problem_with(suite: str, folder: Path) -> str | None:
        if level not in ("core", "strict"):
            raise SetupError(f"There is no level {level!r}.", "Use core or strict.")
        selection = select(SUITES, level, [suite], skip=skip)
        if callable(target):
            resolved = factory_target(target, f"{target.__module__}:{getattr(target, '__qualname__', 'factory')}")
        else:
            resolved = resolve_target(target) if isinstance(target, str) else resolve_target(None, target)
        chosen_seed = secrets.randbelow(10**9) if seed is None else seed
        settings = Settings(selection=selection, plan=DEFAULT, seed=chosen_seed, pace=resolved.pace)
        kept = None if corpus is None else Corpus(Path(corpus))
        for sentence in kept.damaged if kept else ():
            warnings.warn(printable(sentence), stacklevel=1)
        with LivePort(resolved, timeout) as port:
            if not suites and suite not in port.hello.suites and port.hello.suites.keys() & SUITES.keys():
                pytest.skip(f"the target does not declare the suite {suite}")
            job = Job(SUITES, port, resolved.label, kept.applied_to(settings) if kept else settings)
            # Not `job.run()`: that would turn Ctrl-C into a verdict, and pytest would go on to the next test.
            for _ in job.work():
                pass
        result = job.result()
        if resolved.check_wire:
            result = fingerprinted(resolved.check_wire(result, timeout))
        if kept:
            result = kept.marked(result)
            kept.keep(result)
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
