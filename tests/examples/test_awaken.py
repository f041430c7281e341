"""The published awaken-runtime crate passes the registry suite."""

from __future__ import annotations

import contextlib
import subprocess

import pytest

from statecert.jobs.resolving import resolve_target
from statecert.models.rules import OF_FAULTS
from tests.support import ROOT, need, run_job

EXAMPLE = ROOT / "examples" / "awaken"


@pytest.mark.slow
def test_awaken_passes_every_registry_rule_that_applies_to_it() -> None:
    need("cargo")
    subprocess.run(["cargo", "build"], cwd=EXAMPLE, check=True)

    with contextlib.chdir(EXAMPLE):
        report = run_job(resolve_target(None, ["cargo", "run", "--quiet"]), timeout=30).report

    assert report.verdict == "pass", report
    not_passed = {rule.id: rule.status for rule in report.rules if rule.status != "passed"}
    assert not_passed == {f"registry.{rule}": "unsupported" for rule in ("durable", "cancel-safe", *OF_FAULTS)}
