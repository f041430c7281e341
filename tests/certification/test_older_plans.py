"""A certificate outlives its plan's generators, and what its history does not bear out is still refused."""

import copy
import itertools
import json
import shutil

import pytest
from msgspec.structs import replace

from statecert.certification import verifying
from statecert.certification.demands import Demands
from statecert.certification.keys import generate_pair
from statecert.certification.verdict import Refusal
from statecert.models.rules import Rule
from statecert.models.step import Violation
from statecert.suite.catalogue import SUITES
from tests.certification.bundles import KEY, certified, edited_history, signed_again, small_statecert, verified
from tests.certification.small_plan import SMALL

pytestmark = pytest.mark.slow

NEXT = replace(SMALL, version=SMALL.version + 1)
NEVER_SENT = "is not the record of this plan"


@pytest.fixture(autouse=True)
def stored(monkeypatch):
    """The stored plans of a later statecert, for which the small plan is an old one."""
    plans = {SMALL.version: SMALL.terms()}
    monkeypatch.setattr(verifying, "stored_terms", lambda: plans)
    return plans


def verified_later(folder, plan=NEXT, **demands):
    return verifying.verify_folder(folder, KEY.public_key(), Demands(**demands), plan)


def refused(folder, cause, plan=NEXT, **demands):
    with pytest.raises(Refusal, match=cause):
        verified_later(folder, plan, **demands)


def with_a_new_rule(monkeypatch, is_broken):
    suite = copy.copy(SUITES["registry"])
    suite.rules = suite.rules | {"registry.novel": Rule("novel", "Something more is asked.")}
    step = type(suite.model).step

    def stricter(model, state, call, reply, overlapping):
        return Violation("novel", "more") if is_broken(call, reply) else step(model, state, call, reply, overlapping)

    monkeypatch.setattr(type(suite.model), "step", stricter)
    return replace(NEXT, suites={"registry": suite})


def traces_of(entries):
    starts = [place for place, entry in enumerate(entries) if entry[0] == "open"]
    return [entries[start:end] for start, end in itertools.pairwise([*starts, len(entries)])]


def calls(entries, method):
    return [entry for entry in entries if entry[0] == "call" and entry[1][1] == method]


def claim(folder, suite, capability):
    with signed_again(folder) as statement:
        claimed, known = statement["predicate"]["suites"][suite], SMALL.terms().suites[suite]
        claimed["declared"] = [name for name in known.capabilities if name in (*claimed["declared"], capability)]
        claimed["not_declared"] = known.all_but(claimed["declared"])


def test_a_certificate_outlives_a_changed_generator_and_a_new_rule(original, monkeypatch):
    certificate = verified(original)
    generator = SUITES["registry"].generator
    scenarios = generator.scenarios
    monkeypatch.setattr(generator, "scenarios", lambda limits: list(scenarios(limits))[::-1])
    refused(original, "is not the record of this plan and challenge", plan=SMALL)

    later = with_a_new_rule(monkeypatch, lambda call, reply: False)
    same, (choice, challenge) = verified_later(original, later, required=["registry", "hold"], challenge="ours")
    assert same == certificate
    assert "the choice of calls" in choice and f"statecert {SMALL.terms().release} can check it" in choice
    assert "that the run came after the challenge" in challenge
    refused(original, "The current plan, .*, is required", later, required=["current-plan"])


def test_nothing_goes_unchecked_under_the_current_plan(original):
    assert verified_later(original, SMALL, required=["current-plan"])[1] == []


def test_breaking_a_later_rule_is_told_and_excuses_no_other_trace(bundle, monkeypatch):
    later = with_a_new_rule(monkeypatch, lambda call, reply: call.method == "ids" and reply["promptId"] is None)
    assert "each trace that breaks registry.novel" in verified_later(bundle, later)[1][-1]
    with edited_history(bundle) as entries:
        trace = next(one for one in traces_of(entries)[::-1] if calls(one, "snapshot") and not calls(one, "ids"))
        calls(trace, "snapshot")[0][2]["version"] += 5
    refused(bundle, r"breaks registry\.(?!novel)", later)


@pytest.mark.parametrize("target", ["lossy", "one_at_a_time", pytest.param("random_ids", marks=pytest.mark.slow)])
def test_a_backend_that_uses_its_freedom(tmp_path, target):
    certificate = certified(tmp_path, f"tests.certification.test_honest_certificates:{target}", suites=())
    assert verified(tmp_path) == verified_later(tmp_path)[0] == certificate


def test_reopens_kills_and_two_processes_verify_under_any_hash_seed_and_a_later_plan(tmp_path):
    key = generate_pair(tmp_path / "key")
    options = ("--key", "key", "--out", "out", "--level", "strict", "--timeout", "60s")
    options += ("--suite", "permissions", "--suite", "replay")
    run = small_statecert("certify", "sqlite", *options, cwd=tmp_path, PYTHONHASHSEED="1")
    assert run.returncode == 0, run.stdout + run.stderr
    run = small_statecert("verify", "out", "--key", "key.pub", "--require", "durable", cwd=tmp_path, PYTHONHASHSEED="2")
    assert run.returncode == 0, run.stdout + run.stderr
    certificate, _ = verifying.verify_folder(tmp_path / "out", key, Demands(), NEXT)
    tallies = [suite.tally for suite in certificate.suites.values()]
    assert len(tallies) == 2 and all(tally.kills and tally.reopens for tally in tallies)
    assert any(tally.two_process_overlaps for tally in tallies)


def test_hits_that_are_counted_differently_need_only_reach_the_minimum(bundle, stored):
    with signed_again(bundle) as statement:
        statement["predicate"]["suites"]["registry"]["tally"]["hits"]["registry.monotonic"] += 1
        report = json.loads((bundle / "report.json").read_text())
        next(rule for rule in report["rules"] if rule["id"] == "registry.monotonic")["hits"] += 1
        (bundle / "report.json").write_text(json.dumps(report))
    verified_later(bundle)
    stored[SMALL.version] = replace(SMALL.terms(), minimum_hits=10_000)
    with signed_again(bundle) as statement:
        statement["predicate"]["plan"]["minimum_hits"] = 10_000
    refused(bundle, r"gives registry\.[a-z-]+ \d+ hits, and the plan needs 10000")


@pytest.mark.parametrize("place", [0, 20, -1])
@pytest.mark.parametrize("version", [10**6, "1"])
def test_a_wrong_reply(bundle, place, version):
    with edited_history(bundle) as entries:
        calls(entries, "snapshot")[place][2]["version"] = version
    refused(bundle, r"breaks registry\.")


def test_a_wrong_reply_among_overlapping_calls(bundle):
    with edited_history(bundle) as entries:
        replies = (call[2] for entry in entries if entry[0] == "overlap" for lane in entry[2] for call in lane)
        next(reply for reply in replies if "version" in reply)["version"] = 0
    refused(bundle, r"breaks registry\.linearizable")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (["call", [0, "kept", {"keep": "never made"}], {}], NEVER_SENT),
        (["call", [0, "reopen", {}], {}], NEVER_SENT),
        (["call", [1, "version", {}], {"version": 1}], NEVER_SENT),
        (["call", [0, "release", {}], {}], NEVER_SENT),
        (["finish", [], {}], NEVER_SENT),
        (["open", ["registry", {}], None], NEVER_SENT),
        (["call", [0], {}], "could not be judged"),
        (["call", [0, "version", 7], {}], "could not be judged"),
        (["call", [0, "rename", {}], {}], "could not be judged|never sends"),
        (["call", [0, "update", {"edits": [], "fail": 1}], {"outcome": "unknown"}], "never sends"),
        (["call", [0, "version", {}], None, ["crash", "gone", ""]], "registry.responsive|" + NEVER_SENT),
    ],
)
def test_an_entry_that_no_passing_run_has(bundle, entry, cause):
    with edited_history(bundle) as entries:
        entries.insert(len(traces_of(entries)[0]) - 1, entry)
    refused(bundle, cause)


def test_a_history_that_stops_inside_a_trace(bundle):
    with edited_history(bundle) as entries:
        entries.pop()
    refused(bundle, "it ends before entry")


def repeated(trace):
    return trace * 300


def only_read(trace):
    return [trace[0], *[["call", [0, "version", {}], {"version": 1}]] * 5000, trace[-1]]


def ask_for(stored, calls):
    terms = SMALL.terms()
    stored[SMALL.version] = replace(terms, suites={"registry": replace(terms.suites["registry"], calls=calls)})


@pytest.mark.parametrize("padding", [lambda trace: [], repeated, only_read])
def test_too_few_calls_however_they_are_padded(bundle, stored, padding):
    with edited_history(bundle) as entries:
        ask_for(stored, len(entries) * 3 // 2)
        entries += padding(traces_of(entries)[0])
    refused(bundle, "calls in traces that are neither trivial nor repeated")


def test_one_write_again_and_again(bundle, stored):
    ask_for(stored, 2000)
    write = [0, "update", {"edits": [], "fail": False}]
    with edited_history(bundle) as entries:
        entries[1:-1] = (["call", write, {"outcome": "published", "version": number}] for number in range(2, 2000))
    refused(bundle, "has 1 writes that are not repeated")


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("tally/kills", 9, "claims kills 9"),
        ("tally/two_process_overlaps", 9, "claims two_process_overlaps 9"),
        ("tally/calls", 10**6, "claims calls 1000000"),
        ("tally/unsupported", [], "claims unsupported"),
        ("tally/hits/registry.durable", 9, "claims 9 hits for registry.durable"),
        ("tally/hits/registry.novel", 9, "claims 9 hits for registry.novel"),
    ],
)
def test_a_false_tally(bundle, path, value, cause):
    with signed_again(bundle) as statement:
        *parents, last = path.split("/")
        part = statement["predicate"]["suites"]["registry"]
        for name in parents:
            part = part[name]
        part[last] = value
    refused(bundle, cause)


def test_a_capability_that_was_never_tested(bundle):
    claim(bundle, "registry", "shared")
    refused(bundle, "no second process was tested", required=["shared"])
    with signed_again(bundle) as statement:
        statement["predicate"]["transport"]["killable"] = True
    refused(bundle, "has 0 calls of a second process")
    claim(bundle, "registry", "durable")
    refused(bundle, "has 0 reopens")


def test_a_suite_that_was_never_tested(bundle):
    shutil.copy(bundle / "history-registry.jsonl.gz", bundle / "history-permissions.jsonl.gz")
    with signed_again(bundle) as statement:
        suites = statement["predicate"]["suites"]
        suites["permissions"] = suites.pop("registry")
        statement["subject"].append({"name": "history-permissions.jsonl.gz", "digest": {}})
    refused(bundle, "entry 1 is not the open that is due")


@pytest.mark.parametrize(
    ("suite", "cause"),
    [
        ("permissions", "gives permissions.no-duplicates 0 hits"),
        pytest.param("replay", "0 faults", marks=pytest.mark.slow),
    ],
)
def test_a_higher_level(tmp_path, suite, cause):
    certified(tmp_path, suites=(suite,))
    with signed_again(tmp_path) as statement:
        statement["predicate"]["level"] = "strict"
    refused(tmp_path, cause)
