"""The published awaken-runtime crate passes the registry suite."""

from __future__ import annotations

import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, need, read_report, statecert

EXAMPLE = ROOT / "examples" / "awaken"


@pytest.mark.slow
def test_awaken_passes_every_registry_rule_that_applies_to_it(tmp_path: Path) -> None:
    need("cargo")
    subprocess.run(["cargo", "build"], cwd=EXAMPLE, check=True)

    adapter = ["cargo", "run", "--quiet"]
    run = statecert("run", "--level", "strict", "--out", str(tmp_path), "--", *adapter, cwd=EXAMPLE)

    assert run.returncode == 0, run.stdout + run.stderr
    rules = read_report(tmp_path)["rules"]
    not_passed = {rule["id"]: rule["status"] for rule in rules if rule["status"] != "passed"}
    assert not_passed == {"registry.durable": "unsupported", "registry.cancel-safe": "unsupported"}
