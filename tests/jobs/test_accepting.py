"""A baseline's life: bugs are accepted, joined by others, and fixed."""

import shutil

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs import bank
from statecert.bugs.permissions import OriginUnchecked, RestoreMerges
from statecert.bugs.registry import VersionChosenOutsideTheLock
from statecert.bugs.windows_in_threads import SnapshotReadsTwice
from statecert.cli.baseline import baseline as command
from statecert.errors import SetupError
from statecert.jobs.baseline import read_baseline
from statecert.jobs.corpus import Corpus
from statecert.jobs.job import Settings
from statecert.jobs.output import Output
from statecert.jobs.selection import select
from statecert.reports.folder import write_folder
from statecert.reports.result import revised
from statecert.suite.catalogue import SUITES
from tests.backends.contrary import backend_of
from tests.support import LIGHT, ROOT, run_job

RULE = "permissions.malformed-refused"
PLAN = replace(LIGHT, calls=0, overlaps=0, sizes=(6,))
FORMAT_1 = ROOT / "tests/fixtures/formats/1"


class EmptyToolAccepted(MemoryPermissions):
    def is_well_formed(self, grant):
        if not grant.tool and grant.rule.startswith("("):
            grant = grant._replace(tool="Bash", rule="Bash" + grant.rule)
        return super().is_well_formed(grant)


class Both(EmptyToolAccepted, OriginUnchecked):
    pass


def night(folder, store, rule=RULE, plan=PLAN, **options):
    """A job with the folder's corpus, and its baseline if it has one. It leaves its reports in out/."""
    corpus, path = Corpus(folder / "corpus", SUITES), folder / "baseline.toml"
    baseline = read_baseline(path, SUITES) if path.exists() else None
    settings = corpus.applied_to(Settings(label="", selection=select(SUITES), plan=PLAN, seed=1))
    saved = (baseline.with_traces(settings) if baseline else settings).saved
    result = run_job(backend_of(rule.partition(".")[0], store), rules=[rule], plan=plan, saved=saved, **options)
    result = Output(None, corpus, baseline).concluded(result)
    write_folder(result, folder / "out")
    return result.report


def accept(folder, *options):
    arguments = [str(folder / "baseline.toml"), str(folder / "out"), *options]
    return CliRunner().invoke(command, arguments, catch_exceptions=False).output


def corpus_of(folder):
    return {path.name: path.read_bytes() for path in folder.glob("corpus/*/*.json")}


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    assert len(night(folder, OriginUnchecked).findings) == 1
    return folder


@pytest.fixture
def found(first_night, tmp_path):
    return shutil.copytree(first_night, tmp_path / "night")


def test_an_entry_excuses_its_bug_and_no_other_before_and_after_it_is_fixed(found):
    assert accept(found, "--reason", "origin").startswith(f"Added {RULE}")
    first = corpus_of(found)

    report = night(found, Both)
    assert report.verdict == "fail"
    assert sorted((one.excuse, one.novelty) for one in report.findings) == [("", "new"), ("origin", "known")]

    report = night(found, EmptyToolAccepted)
    assert [one.excuse for one in report.findings] == [""]
    assert ["is stale" in problem for problem in report.baseline_problems] == [True]
    assert first.items() < corpus_of(found).items()

    assert [line.split()[0] for line in accept(found, "--reason", "tool").splitlines()] == ["Removed", "Added"]
    assert len(list(found.glob("baseline.traces/*"))) == 1
    assert night(found, EmptyToolAccepted).verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("accepted", "added", "rule"),
    [
        ("ForkCopiesOnePage", "InheritedTurnsCannotBeCut", "fork.copies-prefix"),
        ("UnknownCassetteMatches", "VerifyComparesNothing", "replay.verify-detects"),
    ],
)
def test_an_entry_excuses_no_bug_with_another_refusal_given_or_due(accepted, added, rule, tmp_path):
    first, second = (bank()[name].factory.stores[rule.partition(".")[0]] for name in (accepted, added))
    options = {"rule": rule, "plan": replace(LIGHT, overlaps=0, sizes=(6, 130))}
    night(tmp_path, first, **options)
    accept(tmp_path, "--reason", "known")
    findings = night(tmp_path, type("Both", (first, second), {}), **options).findings
    assert {one.excuse for one in findings} == {"", "known"}


@pytest.mark.slow
def test_an_accepted_race_excuses_no_race_of_other_calls(tmp_path):
    class TwoRaces(VersionChosenOutsideTheLock, SnapshotReadsTwice):
        pass

    options = {"rule": "registry.linearizable", "plan": replace(PLAN, share=0.0, schedules=160)}
    night(tmp_path, SnapshotReadsTwice, **options)
    accept(tmp_path, "--reason", "a torn read")
    assert night(tmp_path, SnapshotReadsTwice, seed=2, **options).verdict == "pass"
    findings = night(tmp_path, TwoRaces, **options).findings
    is_excused = {("snapshot" in (step.call for step in one.shown), bool(one.excuse)) for one in findings}
    assert is_excused == {(True, True), (False, False)}


def test_an_entry_of_format_1_excuses_nothing_until_it_is_renewed(tmp_path):
    path, rule = tmp_path / "baseline.toml", "permissions.restore-replaces"
    shutil.copy(FORMAT_1 / "baseline.toml", path)
    old, other = read_baseline(path, SUITES).known
    assert night(tmp_path, RestoreMerges, rule, pace=0.001).verdict == "fail"

    assert accept(tmp_path).startswith(f"Renewed {rule}")
    new, same = read_baseline(path, SUITES).known
    assert (new.reason, new.expires, same) == (old.reason, old.expires, other)
    report = night(tmp_path, RestoreMerges, rule, pace=0.001)
    assert (report.verdict, report.findings[0].excuse) == ("pass", old.reason)
    assert accept(tmp_path).endswith("is up to date.\n")


@pytest.mark.parametrize("count", [1, 2])
def test_an_entry_for_a_whole_rule_is_renewed_for_each_bug_that_is_chosen(tmp_path, count):
    (tmp_path / "baseline.toml").write_text(f'[[known]]\nrule = "{RULE}"\nreason = "Lax."\nexpires = 2099-01-02')
    chosen = [finding.fingerprint for finding in night(tmp_path, Both).findings][:count]
    accept(tmp_path, *(["--fingerprint", chosen[0]] if count == 1 else []))
    entries = read_baseline(tmp_path / "baseline.toml", SUITES).known
    assert [(one.fingerprint, one.reason, str(one.expires)) for one in entries if one.trace] == [
        (fingerprint, "Lax.", "2099-01-02") for fingerprint in chosen
    ]
    assert len(entries) == count


COMMENTED = """\
# Our known bugs.
format = {format}  # Do not touch.
{stale}
# Ask the storage team.
[[known]]  # The oldest.
rule   = '{rule}'
reason = '''
[[known]]
# Soon.'''  # Or later.
{keys}
# Forks

# About the receipts.
[[known]]
rule = "fork.durable"
reason = "They are kept in memory."
# The end.
"""
STALE = '\n# This one is fixed.\n[[known]]\nrule = "permissions.well-formed"\nreason = "It crashes."\n'


def test_comments_and_order_stay_as_they_were_written(tmp_path, result):
    (finding,), path = result.report.findings, tmp_path / "baseline.toml"
    rules = [replace(one, status="passed") if one.id.endswith(".well-formed") else one for one in result.report.rules]
    write_folder(revised(result, rules=rules), tmp_path / "out")
    path.write_text(COMMENTED.format(format=1, stale=STALE, rule=finding.rule, keys=""))
    assert [line.split()[0] for line in accept(tmp_path).splitlines()[:2]] == ["Removed", "Renewed"]
    trace = f"baseline.traces/{finding.rule}.{finding.fingerprint}.json"
    keys = f'fingerprint = "{finding.fingerprint}"\ntrace = "{trace}"\n'
    assert path.read_text() == COMMENTED.format(format=2, stale="", rule=finding.rule, keys=keys)


def test_any_reason_is_stored_as_it_was_given(found):
    reason = 'a "b" \\ \x7f\x1b\t\U0001f600\n[[known]]\n# c'
    accept(found, "--reason", reason, "--expires", "2099-01-02")
    (entry,) = read_baseline(found / "baseline.toml", SUITES).known
    assert (entry.reason, str(entry.expires)) == (reason, "2099-01-02")


@pytest.mark.parametrize(
    ("options", "cause"),
    [((), "with --reason"), (("--reason", " "), "1 to 1,000"), (("--fingerprint", "0"), "No finding has")],
)
def test_a_mistake_writes_nothing(found, options, cause):
    with pytest.raises(SetupError, match=cause):
        accept(found, *options)
    assert not list(found.glob("baseline*"))


def test_an_entry_without_its_trace_file_is_refused(found):
    accept(found, "--reason", "origin")
    shutil.rmtree(found / "baseline.traces")
    with pytest.raises(SetupError, match="which is not there"):
        read_baseline(found / "baseline.toml", SUITES)


@pytest.fixture(scope="module")
def result():
    return run_job(backend_of("permissions", RestoreMerges), rules=["restore-replaces"], plan=PLAN, pace=0.001)


def unminimised(result):
    ((path, saved),) = result.traces.items()
    longer = replace(saved, fingerprint=None, signature=None, steps=saved.steps[-1:] + saved.steps)
    finding = replace(result.report.findings[0], attempts=0, fingerprint="6b52cd11")
    return revised(replace(result, traces={path: longer}), findings=[finding])


def test_a_finding_is_in_the_corpus_before_it_is_minimised_and_only_once_after(tmp_path, result):
    output = Output(None, Corpus(tmp_path / "corpus", SUITES), None)
    output.save_progress(unminimised(result))
    assert [b'"signature": null' in content for content in corpus_of(tmp_path).values()] == [True]
    output.save_progress(result)
    assert [b'"signature": null' in content for content in corpus_of(tmp_path).values()] == [False]


def test_a_trace_that_a_killed_job_left_is_known_and_minimised_by_the_next(tmp_path, result):
    Output(None, Corpus(tmp_path / "corpus", SUITES), None).save_progress(unminimised(result))
    report = night(tmp_path, RestoreMerges, "permissions.restore-replaces", pace=0.001)
    assert [(one.novelty, one.steps) for one in report.findings] == [("known", 3)]
    assert [b'"signature": null' in content for content in corpus_of(tmp_path).values()] == [False]


def test_two_jobs_that_give_different_bugs_one_name_keep_both_traces(tmp_path, result):
    ((path, saved),) = result.traces.items()
    other = replace(saved, steps=saved.steps[1:], signature=replace(saved.signature, symptom=("refused",)))
    first, second = Corpus(tmp_path / "corpus", SUITES), Corpus(tmp_path / "corpus", SUITES)
    first.keep(result)
    before = corpus_of(tmp_path)
    for _ in range(2):
        second.keep(replace(result, traces={path: other}))
    assert before.items() < corpus_of(tmp_path).items() and len(corpus_of(tmp_path)) == 2


def test_the_sample_of_format_2_excuses_its_bug(tmp_path):
    sample = FORMAT_1.with_name("2")
    shutil.copy(sample / "baseline.toml", tmp_path)
    shutil.copytree(sample / "baseline.traces", tmp_path / "baseline.traces")
    report = night(tmp_path, RestoreMerges, "permissions.restore-replaces", pace=0.001)
    assert (report.verdict, len(report.findings), report.notes) == ("pass", 1, [])


@pytest.mark.slow
def test_an_entry_excuses_no_bug_that_takes_fewer_writes(tmp_path):
    names = ("RestrictionCarriedOnce", "RestoreDropsAsks")
    accepted, added = (bank()[name].factory.stores["permissions"] for name in names)
    options = {"rule": "permissions.restore-keeps-restrictions", "plan": replace(LIGHT, overlaps=0, sizes=(6,))}
    night(tmp_path, accepted, **options)
    accept(tmp_path, "--reason", "known")
    findings = night(tmp_path, type("Both", (accepted, added), {}), **options).findings
    assert {one.excuse for one in findings} == {"", "known"}
