import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from statecert import bugs, conformance_tests
from statecert.backends.memory import MemoryBackend
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs import runner
from statecert.jobs.corpus import Corpus
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.reports.trace_file import Exchange
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target
from tests.support import LIGHT, ROOT, run_job

SAMPLE = ROOT / "tests/fixtures/formats/1/corpus"
RULE = "permissions.restore-replaces"
DIRECTED = replace(LIGHT, calls=0, sizes=(6,))


class NoHolds(MemoryBackend):
    suites = {"permissions": []}


def job_with(folder, factory, rules=(RULE,), plan=DIRECTED, pace=0.001, on_history=None):
    corpus = Corpus(folder, SUITES)
    settings = corpus.applied_to(
        Settings(label="test", selection=select(SUITES, rules=rules), plan=plan, seed=1, pace=pace)
    )
    with LivePort(factory_target(factory, "test")) as port:
        result = corpus.marked(runner.run_job(nullcontext(port), settings, on_history=on_history))
    corpus.keep(result)
    return result


def story(result):
    return [finding.novelty for finding in result.report.findings] + ["fixed" for _ in result.report.fixed]


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "corpus")


def test_a_bug_is_new_then_known_then_fixed_once_and_new_if_it_is_back(tmp_path):
    nights = [bugs.RestoreMerges, bugs.RestoreMerges, MemoryBackend, MemoryBackend, bugs.RestoreMerges]
    assert [story(job_with(tmp_path, night)) for night in nights] == [["new"], ["known"], ["fixed"], [], ["new"]]


def test_a_corpus_of_format_1_is_read_and_run_first(sample):
    outcomes = []
    saved = (
        Corpus(sample, SUITES).applied_to(Settings(label="test", selection=select(SUITES), plan=LIGHT, seed=1)).saved
    )
    assert story(job_with(sample, bugs.RestoreMerges, on_history=outcomes.append)) == ["known"]
    assert [outcomes[1].trace] == [one.trace for one in saved]


@pytest.mark.slow
def test_a_saved_trace_finds_what_the_plan_would_miss(tmp_path):
    bug, rules = bugs.ReadShowsOnePageOfAdds, ["grant-lands"]
    assert story(job_with(tmp_path, bug, rules)) == []
    assert story(job_with(tmp_path, bug, rules, replace(DIRECTED, sizes=(260,)), pace=1)) == ["new"]
    assert story(job_with(tmp_path, bug, rules)) == ["known"]


def test_an_entry_is_not_fixed_by_a_job_that_left_its_rule_out(sample):
    assert story(job_with(sample, MemoryBackend, ["grant-lands"])) == []
    assert list(sample.glob("findings/*"))


def test_a_trace_is_not_fixed_by_a_run_that_could_not_repeat_it():
    race = run_job(bugs.RestoreNeverRaces, rules=["restore-race"], plan=DIRECTED, pace=0.001)
    (staged,) = race.traces.values()
    staged = replace(staged, rule=RULE)
    on_the_wire = replace(staged, history=(Exchange("post", ("open", "{"), None),))
    for factory, saved, fixed in ((MemoryBackend, staged, 1), (NoHolds, staged, 0), (MemoryBackend, on_the_wire, 0)):
        assert len(run_job(factory, rules=[RULE], plan=DIRECTED, pace=0.001, saved=[saved]).report.fixed) == fixed


def test_a_damaged_entry_is_named_and_skipped(sample):
    (entry,) = sample.glob("findings/*")
    entry.write_bytes(b"\xef\xbb\xbf\r\n" + entry.read_bytes().replace(b"\n", b"\r\n\r\n"))
    (sample / "findings/cut.json").write_bytes(entry.read_bytes()[:90])
    (sample / "findings/folder.json").mkdir()
    result = job_with(sample, MemoryBackend)
    assert (result.report.verdict, story(result)) == ("pass", ["fixed"])
    assert ["cut.json" in result.report.notes[0], "folder.json" in result.report.notes[1]] == [True, True]


def test_a_corpus_of_a_later_format_is_refused(sample):
    (sample / "format").write_text("2")
    with pytest.raises(SetupError, match="Upgrade statecert"):
        Corpus(sample, SUITES)


def test_a_heap_of_damaged_entries_does_not_swell_the_report(sample):
    for number in range(200):
        (sample / f"findings/{number}.json").touch()
    notes = job_with(sample, MemoryBackend).report.notes
    assert (len(notes), notes[-1]) == (20, "And 181 more.")


def test_jobs_can_share_a_corpus_at_once(tmp_path):
    found, fixed = job_with(tmp_path, bugs.RestoreMerges), job_with(tmp_path, MemoryBackend)

    def visit(result):
        corpus = Corpus(tmp_path, SUITES)
        corpus.keep(result)
        return corpus.damaged

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(visit, [found, fixed] * 60))
    assert list(tmp_path.glob("*/*.json"))


def test_hypothesis_keeps_its_examples_in_the_corpus(tmp_path):
    job_with(tmp_path, bugs.GrantReplacesRows, ["grant-lands"], replace(DIRECTED, examples=10), pace=1)
    assert [path for path in (tmp_path / "hypothesis").rglob("*") if path.is_file()]


@pytest.mark.slow
def test_the_pytest_entry_point_keeps_a_corpus(sample, tmp_path, pytestconfig, monkeypatch):
    monkeypatch.setattr("statecert.generate.plan.DEFAULT", DIRECTED)
    test = conformance_tests(bugs.SecondEndUnseals, skip=["linearizable"], corpus=sample)
    with pytest.raises(pytest.fail.Exception, match=rf"(?s)Fingerprint: \w+, new.*Fixed:\n  - {RULE}"):
        test("permissions", tmp_path, pytestconfig)
    assert list(sample.glob("findings/permissions.seal-one-way.*"))
