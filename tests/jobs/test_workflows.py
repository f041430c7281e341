import re
import shutil
import subprocess

import pytest
import yaml

from tests.docs.following import Terminal, follow
from tests.support import ROOT, need, statecert

EXAMPLE = ROOT / "examples/nightly/statecert-nightly.yml"
PULL_REQUESTS = ROOT / "examples/pull-requests/statecert.yml"
WORKFLOWS = [EXAMPLE, *PULL_REQUESTS.parent.glob("*.yml"), *ROOT.glob(".github/workflows/*.yml")]


def test_actionlint_accepts_the_workflows():
    need("actionlint")
    done = subprocess.run(["actionlint", *WORKFLOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_action_runs_on_node_20():
    known_on_node_24 = {"checkout": 5, "cache": 5, "setup-node": 5, "setup-go": 6, "setup-python": 6}
    known_on_node_24 |= {"upload-artifact": 6, "download-artifact": 8}
    text = "".join(path.read_text() for path in WORKFLOWS)
    used = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", text)
    assert used and [(name, major) for name, major in used if int(major) < known_on_node_24[name]] == []


@pytest.mark.slow
def test_the_scripts_of_the_example_lead_from_two_shards_to_one_summary(tmp_path):
    need("bash", "nproc")
    jobs = yaml.safe_load(EXAMPLE.read_text())["jobs"].values()
    scripts = {step["name"]: step["run"] for job in jobs for step in job["steps"] if "name" in step}
    variables = "TARGET='statecert.bugs:RestoreMerges --rule restore-replaces' TIME=1s GITHUB_STEP_SUMMARY=summary"

    def run(name, folder):
        folder.mkdir(parents=True, exist_ok=True)
        return (
            Terminal(folder, tmp_path / "state")
            .run(f"export {variables} OMP_NUM_THREADS=1\n{scripts[name]}")
            .returncode
        )

    assert [run("Fuzz", tmp_path / f"shards/shard-{shard}") for shard in (1, 2)] == [0, 0]
    assert [run(name, tmp_path) for name in ("Join the corpora", "Merge", "Summarise")] == [0, 1, 0]
    assert "permissions.restore-replaces" in (tmp_path / "summary").read_text()
    assert len(list(tmp_path.glob("corpus/findings/*.json"))) == 1
    shutil.copy(ROOT / "tests/fixtures/formats/1/baseline.toml", tmp_path / "statecert-baseline.toml")
    assert run("Merge", tmp_path) == 1
    assert statecert("baseline", "statecert-baseline.toml", "report", cwd=tmp_path).stdout.startswith("Renewed")
    # The finding no longer fails the merge. Whether a second was enough for the plan depends on the machine.
    assert run("Merge", tmp_path) in (0, 3)


@pytest.mark.slow
def test_a_pull_request_fails_on_an_unwritten_adapter_and_leaves_the_files_that_it_publishes(tmp_path):
    need("bash")
    steps = yaml.safe_load(PULL_REQUESTS.read_text())["jobs"]["run"]["steps"]
    scripts = {step["name"]: step["run"] for step in steps if "name" in step}
    [junit] = [step["with"]["report_paths"] for step in steps if "junit" in step.get("uses", "")]
    terminal = Terminal(tmp_path, tmp_path / "state")
    terminal.run("statecert init python . --suite replay; export TARGET='--time 1s -- python adapter.py'")
    assert terminal.run(scripts["Run"]).returncode == 3
    assert terminal.run(f"GITHUB_STEP_SUMMARY=summary\n{scripts['Summarise']}").returncode == 0
    assert "incomplete" in (tmp_path / "summary").read_text().lower()
    assert "<error" in (tmp_path / junit).read_text()


@pytest.mark.slow
def test_the_commands_of_the_nightly_page_work(tmp_path):
    need("bash")
    assert follow("docs/how-to/nightly.md", Terminal(tmp_path, tmp_path / "state", small_plan=True)) == [1, 1, 0, 0]
