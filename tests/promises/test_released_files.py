"""What users stored with a release opens whole."""

import json
import shutil

import pytest

from tests.promises.samples import FORMAT_1
from tests.support import read_report, statecert

TRACES = sorted((FORMAT_1 / "traces").iterdir())
EVERYDAY = ("permissions.durable.kill",)
BUGS = {
    "fork.commit-race.hold": "RepeatMakesAnotherFork",
    "fork.idempotent.symbols": "RepeatMakesAnotherFork",
    "fork.unknown-outcome.fault": "LostCommitLosesTheReceipt",
    "permissions.durable.kill": "AcknowledgedBeforeCommit",
    "permissions.restore-race.hold": "RestoreNeverRaces",
    "registry.durable.reopen": "VersionRebuiltFromRows",
    "registry.monotonic.repeated": "VersionIsOneByte",
    "registry.snapshot-immutable.scribble": "ReplaceKeepsItsArgument",
    "replay.restores-initial.plain": "ParentLinkLost",
}


def rule_of(trace):
    return json.loads(trace.read_text())["rule"]


@pytest.mark.parametrize(
    "trace",
    [pytest.param(path, id=path.stem, marks=() if path.stem in EVERYDAY else pytest.mark.slow) for path in TRACES],
)
def test_the_replies_in_a_trace_break_the_rule_that_they_broke(trace):
    run = statecert("repro", "--recorded", trace)
    assert run.returncode == 1 and f"FAIL {rule_of(trace)} " in run.stdout, run.stdout + run.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bug"), BUGS.items())
def test_a_trace_tells_its_bug_from_a_correct_backend(name, bug):
    trace = FORMAT_1 / "traces" / f"{name}.json"
    run = statecert("repro", trace, f"statecert.bugs:{bug}", "--timeout", "60s")
    assert run.returncode == 1 and f"FAIL {rule_of(trace)} " in run.stdout, run.stdout + run.stderr
    run = statecert("repro", trace, "sqlite" if ".durable" in name else "memory", "--timeout", "60s")
    assert run.returncode == 0, run.stdout + run.stderr


def test_an_output_folder_is_merged_with_its_findings_and_traces(tmp_path):
    run = statecert("merge", FORMAT_1 / "output", "--out", tmp_path)
    assert run.returncode == 1, run.stdout + run.stderr
    old, new = read_report(FORMAT_1 / "output"), read_report(tmp_path)
    for part, key in (("rules", "id"), ("findings", "fingerprint")):
        merged = {item[key]: item for item in new[part]}
        assert all(item.items() <= merged[item[key]].items() for item in old[part])
    for finding in old["findings"]:
        kept, written = (json.loads((out / finding["trace"]).read_text()) for out in (FORMAT_1 / "output", tmp_path))
        assert (written["steps"], written["history"]) == (kept["steps"], kept["history"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "rule", "fingerprint", "novelty"),
    [
        ("RepeatMakesAnotherFork", "fork.idempotent", "2310fdaa", "known"),
        ("RestoreNeverRaces", "permissions.restore-race", "5444adf9", "new"),
    ],
)
def test_a_corpus_knows_its_open_bug_and_sees_its_fixed_one_come_back(tmp_path, bug, rule, fingerprint, novelty):
    corpus = shutil.copytree(FORMAT_1 / "corpus-with-fixed", tmp_path / "corpus")
    options = ("--rule", rule, "--level", "strict", "--time", "3s", "--corpus", corpus, "--out", tmp_path / "out")
    run = statecert("run", f"statecert.bugs:{bug}", *options)
    (finding,) = read_report(tmp_path / "out")["findings"]
    assert (run.returncode, finding["fingerprint"], finding["novelty"]) == (1, fingerprint, novelty)
    assert "damaged" not in run.stdout
    assert (corpus / "findings" / f"{rule}.{fingerprint}.json").exists()


def test_a_wire_log_has_the_lines_that_it_had(tmp_path):
    """Only users' programs read one, so what is written must stay readable to them."""
    trace = FORMAT_1 / "traces" / "permissions.restore-race.hold.json"
    assert statecert("repro", trace, "memory", "--wire-log", tmp_path / "log").returncode == 0
    old, new = (
        [json.loads(line) for line in path.read_text().splitlines()]
        for path in (FORMAT_1 / "wire-log.jsonl", tmp_path / "log")
    )
    assert old[0].items() <= new[0].items()
    for kept, written in zip(old[1:13], new[1:13], strict=True):
        assert kept.keys() <= written.keys() and kept.get("method") == written.get("method")
