"""Runs statecert and @langchain/langgraph-checkpoint-validation on the same planted bugs in JavaScript stores.

statecert gets a default run with no hint, which ends at the first failure. The validation package has no tests of a
BaseStore. It needs STATECERT_NODE_MODULES to name all the packages of tests/frameworks/javascript/project/package.json.
Usage: python -m benchmarks.javascript_bugs [SEED]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.judge.history import History
from statecert.suite.catalogue import Catalogue
from tests.frameworks.javascript.projects import make_project, target_of

VALIDATION = """
import { validate } from "@langchain/langgraph-checkpoint-validation";
import * as bugs from "./bugs.mjs";
import { CorrectSaver } from "./correct.mjs";

for (const [name, Saver] of Object.entries({ CorrectSaver, ...bugs })) {
  if (name.endsWith("Saver")) validate({ checkpointerName: name, createCheckpointer: () => new Saver() });
}
"""


class Ended(BaseException):
    """Leaves a run at once, without examining its failure."""


def by_statecert(name: str, claims: list[str], seed: int) -> str:
    port = LivePort(target_of(f"bugs.mjs:{name}", *claims), timeout=60)

    def look_at(history: History) -> None:
        if history.failure:
            raise Ended(f"{history.failure.rule}, after {port.operations:,} calls")

    try:
        run_job(port, Settings(label=name, selection=select(Catalogue()), plan=DEFAULT, seed=seed), on_history=look_at)
    except Ended as ended:
        return str(ended)
    return "MISSED"


def by_the_validation_package() -> Counter[str]:
    """Returns how many tests each saver fails."""
    Path("validation.test.mjs").write_text(VALIDATION)
    options = ["--globals", "--reporter=json", "--outputFile.json=results.json"]
    subprocess.run(["node", "node_modules/vitest/vitest.mjs", "run", *options], capture_output=True)
    (results,) = json.loads(Path("results.json").read_text())["testResults"]
    tests = [(test["ancestorTitles"][0].partition("#")[0], test["status"]) for test in results["assertionResults"]]
    print(f"The validation package has {sum(name == 'CorrectSaver' for name, _ in tests)} tests of each saver.")
    return Counter(name for name, status in tests if status == "failed")


def main(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(make_project(Path(folder)))
        failed = by_the_validation_package()
        print(f"CorrectSaver fails {failed['CorrectSaver']} of them.")
        for name, body in re.findall(r"(?ms)^export class (\w+) (.*?)^}", Path("bugs.mjs").read_text()):
            theirs = f"{failed[name]} failed" if name.endswith("Saver") else "no tests"
            ours = by_statecert(name, re.findall(r'needs = "(\w+)"', body), seed)
            print(f"{name:<34} validation: {theirs:<12} statecert: {ours}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
