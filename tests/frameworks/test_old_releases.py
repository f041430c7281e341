"""Faults that the frameworks really had are found on the release that has them, and are gone from the next."""

import os
import subprocess
import sys

import pytest

from tests.frameworks.listed import FAULTS
from tests.frameworks.running import assert_script_shows, command, need_store, run, run_script
from tests.support import SMALL_PLAN

pytestmark = pytest.mark.frameworks


def install(folder, *requirements):
    options = ["--quiet", "--python", sys.executable, "--target", folder]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *options, *requirements], check=True)


def with_release(package, version, folder):
    """The environment in which that release comes before the pinned one."""
    install(folder / version, "--no-deps", f"{package}=={version}")
    return {"PYTHONPATH": f"{folder / version}:{folder / 'beside'}"}


def case_of(store, fault):
    """A race takes the whole default plan, which is minutes on a database."""
    marks = pytest.mark.other_stores if fault.rule.endswith("linearizable") else []
    return pytest.param(store, fault, id=f"{store.name} {fault.broken_in}", marks=marks)


@pytest.mark.parametrize(("store", "fault"), [case_of(*one) for one in FAULTS])
def test_the_default_plan_finds_a_fault_that_the_next_release_has_fixed(store, fault, tmp_path):
    need_store(store)
    if fault.beside:
        install(tmp_path / "beside", *fault.beside)
    broken, fixed = (with_release(store.package, version, tmp_path) for version in (fault.broken_in, fault.fixed_in))
    out = tmp_path / "out"

    def is_mended(finding):
        """The rule may also have findings of faults that the next release still has."""
        again = finding["rule"] == fault.rule and command("repro", out / finding["trace"], store.target, env=fixed)
        return again and again.returncode == 0

    # The small plan is a part of the default one, and is enough for most of the faults.
    for paths in ([SMALL_PLAN["PYTHONPATH"]], []):
        environment = {"PYTHONPATH": os.pathsep.join([broken["PYTHONPATH"], *paths])}
        report, printed = run(store.target, out, "--rule", fault.rule, env=environment)
        assert f"{store.package} {fault.broken_in}" in report["backend"]["version"]
        if finding := next(filter(is_mended, report["findings"]), None):
            break
    assert finding, printed
    assert_script_shows(finding, out, broken)
    script = run_script(out / finding["script"], fixed)
    assert script.returncode == 0, script.stderr
