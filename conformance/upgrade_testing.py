"""`statecert upgrade` in a user's own tests.

This imports little at first, since each release imports the test module if the factory is in it.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def upgrade_test(
    target: Callable[..., Any] | str,
    old: str | Path,
    *,
    python: str | Path | None = None,
    migrate: str | None = None,
    reset: str | None = None,
    rollback: bool = False,
    mixed: bool = False,
    disposable: bool = False,
    level: str = "core",
    suites: Sequence[str] = (),
    skip: Sequence[str] = (),
    seed: int | None = None,
    timeout: float | None = None,
    baseline: str | Path | None = None,
    out: str | Path | None = None,
) -> Callable[..., None]:
    """Returns a test function that passes only on the verdict `pass`. Assign it to a name that begins with `test_`.

    `target` is a factory at the top level of a module, or a TARGET as on the command line. `old` is what --from takes,
    and the rest are the other options of `statecert upgrade`.
    """
    single: dict[str, object] = {"from": old, "python": python, "migrate": migrate, "reset": reset}
    single |= {"level": level, "seed": seed, "timeout": timeout, "baseline": baseline}
    options = [f"--{name}={value}" for name, value in single.items() if value is not None]
    for name, values in (("suite", suites), ("skip", skip)):
        options += [f"--{name}={value}" for value in ([values] if isinstance(values, str) else values)]
    options += ["--rollback"] * rollback + ["--mixed"] * mixed + ["--disposable"] * disposable

    def test_upgrade(tmp_path: Path) -> None:
        import pytest

        from statecert.jobs.elsewhere import path_of_the_tests
        from statecert.transports.importing import reference_to

        name = target if isinstance(target, str) else reference_to(target)
        if name is None:
            pytest.fail("Each release imports the factory, so define it at the top level of a module.", pytrace=False)
        command = [sys.executable, "-m", "statecert", "upgrade", name, *options, f"--out={out or tmp_path / 'out'}"]
        ran = subprocess.run(command, env=os.environ | path_of_the_tests(), capture_output=True, text=True)
        if ran.returncode:
            pytest.fail(ran.stdout + ran.stderr, pytrace=False)

    return test_upgrade
