"""What users stored with a release opens whole."""

import json
import shutil

import pytest

from tests.promises.samples import FORMAT_1, FORMAT_2
from tests.support import read_report, statecert

TRACES = {f"{path.parts[-3]}/{path.stem}": path for path in sorted(FORMAT_1.parent.glob("*/traces/*"))}
EVERYDAY = ("1/permissions.durable.kill", "2/registry.cancel-safe.cancellation")
BUGS = {
    "1/fork.commit-race.hold": "RepeatMakesAnotherFork",
    "1/fork.idempotent.symbols": "RepeatMakesAnotherFork",
    "1/fork.unknown-outcome.fault": "LostCommitLosesTheReceipt",
    "1/permissions.durable.kill": "AcknowledgedBeforeCommit",
    "1/permissions.restore-race.hold": "RestoreNeverRaces",
    "1/registry.durable.reopen": "VersionRebuiltFromRows",
    "1/registry.monotonic.repeated": "VersionIsOneByte",
    "1/registry.snapshot-immutable.scribble": "ReplaceKeepsItsArgument",
    "1/replay.restores-initial.plain": "ParentLinkLost",
    "2/registry.cancel-safe.cancellation": "CancelledBetweenDeleteAndInsert",
    "2/registry.durable.kill": "FileOverwrittenInPlace",
    "2/registry.linearizable.switch": "VersionReadAfterUnlock",
}
FACTORIES = {
    "2/adk-artifact.delete": "artifacts",
    "2/adk-session.delete": "sessions",
    "2/langgraph-checkpoint.delete-thread": "saver",
    "2/openai-session.clear": "session",
}


def rule_of(trace):
    return json.loads(trace.read_text())["rule"]


@pytest.mark.parametrize(
    "trace",
    [pytest.param(path, id=name, marks=() if name in EVERYDAY else pytest.mark.slow) for name, path in TRACES.items()],
)
def test_the_replies_in_a_trace_break_the_rule_that_they_broke(trace):
    run = statecert("repro", "--recorded", trace)
    assert run.returncode == 1 and f"FAIL {rule_of(trace)} " in run.stdout, run.stdout + run.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bug"), BUGS.items())
def test_a_trace_tells_its_bug_from_a_correct_backend(name, bug):
    trace = TRACES[name]
    run = statecert("repro", trace, f"statecert.bugs:{bug}", "--timeout", "60s")
    assert run.returncode == 1 and f"FAIL {rule_of(trace)} " in run.stdout, run.stdout + run.stderr
    if ".cancel-safe" not in name:  # The calls of the bundled backends cannot be cancelled.
        run = statecert("repro", trace, "sqlite" if ".durable" in name else "memory", "--timeout", "60s")
        assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.frameworks
@pytest.mark.parametrize(("name", "factory"), FACTORIES.items())
def test_a_trace_of_a_framework_suite_still_shows_its_bug(name, factory, tmp_path):
    shutil.copy(FORMAT_2 / "adapters" / "faulty.py", tmp_path)
    run = statecert("repro", TRACES[name], f"faulty:{factory}", "--timeout", "60s", cwd=tmp_path)
    assert run.returncode == 1 and f"      {rule_of(TRACES[name])}   reproduced" in run.stdout, run.stdout + run.stderr
    assert "someone else's" not in run.stdout


@pytest.mark.parametrize("output", [FORMAT_1 / "output", FORMAT_2 / "output"], ids=["1", "2"])
def test_an_output_folder_is_merged_with_its_findings_and_traces(output, tmp_path):
    run = statecert("merge", output, "--out", tmp_path)
    assert run.returncode == 1, run.stdout + run.stderr
    old, new = read_report(output), read_report(tmp_path)
    for part, key in (("rules", "id"), ("findings", "fingerprint")):
        merged = {item[key]: item for item in new[part]}
        assert all(item.items() <= merged[item[key]].items() for item in old[part])
    for finding in old["findings"]:
        kept, written = (json.loads((out / finding["trace"]).read_text()) for out in (output, tmp_path))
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


@pytest.mark.frameworks
def test_a_corpus_knows_the_bug_of_a_frameworks_store(tmp_path):
    corpus = shutil.copytree(FORMAT_2 / "corpus", tmp_path / "corpus")
    shutil.copy(FORMAT_2 / "adapters" / "faulty.py", tmp_path)
    options = ("--rule", "clear", "--time", "20s", "--corpus", corpus, "--out", "out")
    run = statecert("run", "faulty:session", *options, cwd=tmp_path)
    novelties = {finding["fingerprint"]: finding["novelty"] for finding in read_report(tmp_path / "out")["findings"]}
    assert (run.returncode, novelties["666eeabc"]) == (1, "known")
    assert "damaged" not in run.stdout


@pytest.mark.parametrize(
    ("sample", "name", "target"),
    [
        (FORMAT_1, "1/permissions.restore-race.hold", "memory"),
        (FORMAT_2, "2/registry.linearizable.switch", "statecert.bugs:VersionReadAfterUnlock"),
    ],
    ids=["1", "2"],
)
def test_a_wire_log_has_the_lines_that_it_had(sample, name, target, tmp_path):
    """Only users' programs read one, so what is written must stay readable to them."""
    run = statecert("repro", TRACES[name], target, "--wire-log", tmp_path / "log")
    assert run.returncode == (target != "memory"), run.stdout + run.stderr
    old, new = (
        [json.loads(line) for line in path.read_text().splitlines()]
        for path in (sample / "wire-log.jsonl", tmp_path / "log")
    )
    assert old[0].items() <= new[0].items()
    for kept, written in zip(old[1:13], new[1:13], strict=True):
        assert kept.keys() <= written.keys() and kept.get("method") == written.get("method")
