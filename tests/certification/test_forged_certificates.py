"""Each way to spoil a certificate is refused, with its cause."""

import gzip
import json
import os
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from statecert.certification import history
from statecert.certification.bundle import ENVELOPE_NAME, MAX_FILE_BYTES
from statecert.certification.demands import Demands
from statecert.certification.plan import PLAN
from statecert.certification.verdict import Refusal
from statecert.certification.verifying import verify_folder
from tests.certification.bundles import (
    certified,
    edited_history,
    replace_history,
    sign,
    signed_again,
    verified,
)
from tests.certification.small_plan import SMALL

pytestmark = pytest.mark.slow

HISTORY = "history-registry.jsonl.gz"
FILES = ["badge.svg", "certificate.html", HISTORY, "junit.xml", "report.html", "report.json", "summary.md"]
NOT_THE_PLAN = "is not the record of this plan and challenge"


def refused(folder, cause, **options):
    with pytest.raises(Refusal, match=cause):
        verified(folder, **options)


def calls(entries, method):
    return [entry for entry in entries if entry[0] == "call" and entry[1][1] == method]


def test_the_forging_tools_alone_spoil_nothing(bundle):
    assert sorted(os.listdir(bundle)) == sorted([*FILES, ENVELOPE_NAME])
    with edited_history(bundle):
        pass
    assert list(verified(bundle).suites) == ["registry"]


@pytest.mark.parametrize("name", FILES)
def test_a_changed_truncated_or_missing_file(bundle, name):
    path = bundle / name
    data = path.read_bytes()
    for spoiled in (data[:-1] + bytes([data[-1] ^ 1]), data[: len(data) // 2]):
        path.write_bytes(spoiled)
        refused(bundle, f"{name} was changed or truncated")
    path.unlink()
    refused(bundle, f"{name} is missing")


@pytest.mark.parametrize("add", [lambda path: path.write_text(""), os.mkdir])
def test_an_added_file(bundle, add):
    add(bundle / ".extra")
    refused(bundle, r"\.extra was added")


def test_a_wrong_key(bundle):
    with pytest.raises(Refusal, match="signature does not match the key"):
        verify_folder(bundle, Ed25519PrivateKey.generate().public_key(), Demands(), SMALL)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda envelope: {"payload": "AAAA" + envelope["payload"][4:]}, "signature does not match"),
        (lambda envelope: {"signatures": []}, "signature does not match"),
        (lambda envelope: {"signatures": [{"sig": "AAAA"}]}, "signature does not match"),
        (lambda envelope: {"signatures": envelope["signatures"] * 17}, "damaged"),
        (lambda envelope: {"payload": "\N{SNOWMAN}"}, "not base64"),
        (lambda envelope: {"payload": None}, "damaged"),
        (lambda envelope: {"payloadType": "text/plain"}, "does not hold an in-toto statement"),
        (lambda envelope: {"padding": " " * 2**20}, "past the limit of 1 MiB"),
    ],
)
def test_a_changed_envelope(bundle, change, cause):
    envelope = json.loads((bundle / ENVELOPE_NAME).read_text())
    (bundle / ENVELOPE_NAME).write_text(json.dumps(envelope | change(envelope)))
    refused(bundle, cause)


@pytest.mark.parametrize("data", [b"", b'{"payloadType": "appl', b"\xff\xfe", b"[" * 100_000], ids=len)
def test_an_envelope_or_a_statement_that_is_not_json(bundle, data):
    (bundle / ENVELOPE_NAME).write_bytes(data)
    refused(bundle, "damaged|not UTF-8")
    sign(bundle, data)
    refused(bundle, "not a statecert certificate")


@pytest.mark.parametrize("name", ["../outside", "sub/../../outside", "..\\outside", "..", "", "report.json\n", None])
def test_a_path_that_leaves_the_folder(bundle, name):
    outside = bundle.parent / "outside"
    outside.write_text("its hash is right")
    with signed_again(bundle) as statement:
        statement["subject"].append({"name": str(outside) if name is None else name, "digest": {"sha256": "0" * 64}})
    refused(bundle, "not a name inside the folder")


@pytest.mark.parametrize("name", [HISTORY, ENVELOPE_NAME])
def test_a_link_or_a_pipe(bundle, name):
    (bundle / name).symlink_to(shutil.move(bundle / name, bundle.parent))
    refused(bundle, f"{name} is not a plain file")
    (bundle / name).unlink()
    os.mkfifo(bundle / name)
    refused(bundle, f"{name} is not a plain file")


def test_a_file_past_the_limit(bundle):
    os.truncate(bundle / HISTORY, MAX_FILE_BYTES + 1)
    refused(bundle, "past the limit of 256 MiB")


def test_a_violation(bundle):
    with edited_history(bundle) as entries:
        calls(entries, "version")[20][2]["version"] += 5
    refused(bundle, r"breaks registry\.[a-z-]+ before entry \d+\. Expected: ")


def test_a_violation_among_overlapping_calls(bundle):
    with edited_history(bundle) as entries:
        replies = (call[2] for entry in entries if entry[0] == "overlap" for lane in entry[2] for call in lane)
        next(reply for reply in replies if "version" in reply)["version"] = 0
    refused(bundle, r"breaks registry\.linearizable")


def test_a_violation_in_one_suite_of_several(tmp_path):
    certified(tmp_path, suites=("registry", "permissions"))
    assert list(verified(tmp_path).suites) == ["permissions", "registry"]
    with edited_history(tmp_path, "permissions") as entries:
        next(entry for entry in calls(entries, "read") if entry[2]["rows"])[2]["rows"] = []
    refused(tmp_path, r"history-permissions\.jsonl\.gz breaks permissions\.")


@pytest.mark.parametrize("reply", [None, [], {}, {"version": "1"}, {"version": True}])
def test_a_reply_that_breaks_its_schema(bundle, reply):
    with edited_history(bundle) as entries:
        calls(entries, "version")[0][2] = reply
    refused(bundle, r"breaks registry\.well-formed")


@pytest.mark.parametrize(("kind", "cause"), [("garbled", "failed its first check"), ("crash", "registry.responsive")])
def test_a_call_that_got_no_reply(bundle, kind, cause):
    with edited_history(bundle) as entries:
        entries[1:] = [[*entries[1][:2], None, [kind, "gone", ""]], ["close", [], None]]
    refused(bundle, cause)


@pytest.mark.parametrize(
    ("action", "forge"),
    [
        ("overlap", lambda lanes: lanes[1:]),
        ("overlap", lambda lanes: 7),
        ("overlap", lambda lanes: [[[end, start, reply] for start, end, reply in lane] for lane in lanes]),
        ("overlap", lambda lanes: [[[start, end + 100, reply] for start, end, reply in lane] for lane in lanes]),
        ("begin", lambda result: {"outcome": "published"}),
        ("open", lambda result: {}),
    ],
)
def test_a_result_that_the_harness_never_makes(bundle, action, forge):
    with edited_history(bundle) as entries:
        entry = next(entry for entry in entries if entry[0] == action)
        entry[2] = forge(entry[2])
    refused(bundle, f"a result that no {action} can have")


def test_a_client_whose_own_calls_overlap(bundle):
    with edited_history(bundle) as entries:
        first, second, *_ = next(lane for entry in entries if entry[0] == "overlap" for lane in entry[2] if lane[1:])
        first[1], second[0] = second[0], first[1]
    refused(bundle, "a result that no overlap can have")


def test_a_reply_too_deep_to_judge(bundle):
    with edited_history(bundle) as entries:
        calls(entries, "snapshot")[0][2]["content"] = json.loads("[" * 600 + "]" * 600)
    refused(bundle, "could not be judged at entry|breaks registry.well-formed")


def test_a_dropped_history(bundle):
    with signed_again(bundle) as statement:
        statement["subject"] = [subject for subject in statement["subject"] if subject["name"] != HISTORY]
    refused(bundle, f"{HISTORY} was added")
    (bundle / HISTORY).unlink()
    refused(bundle, f"{HISTORY} is missing")


@pytest.mark.parametrize("trace", [0, 3, -2])
def test_a_dropped_trace(bundle, trace):
    with edited_history(bundle) as entries:
        starts = [place for place, entry in enumerate(entries) if entry[0] == "open"] + [len(entries)]
        del entries[starts[trace] : starts[trace + 1]]
    refused(bundle, NOT_THE_PLAN)


def test_an_added_trace(bundle):
    with edited_history(bundle) as entries:
        entries += [entries[0], entries[-1]]
    refused(bundle, "goes on after entry")


def test_an_easier_call(bundle):
    with edited_history(bundle) as entries:
        next(entry for entry in calls(entries, "update") if entry[1][2]["edits"])[1][2]["edits"] = []
    refused(bundle, NOT_THE_PLAN)


def test_a_run_for_another_challenge(bundle):
    with signed_again(bundle) as statement:
        statement["predicate"]["challenge"] = "theirs"
    refused(bundle, "has seed", challenge="theirs")
    with signed_again(bundle) as statement:
        statement["predicate"]["plan"]["seed"] = SMALL.terms().claim("theirs").seed
    refused(bundle, NOT_THE_PLAN, challenge="theirs")


def test_a_lighter_plan(bundle):
    refused(bundle, "has calls 600, and its plan and challenge give", plan=PLAN)
    with signed_again(bundle) as statement:
        statement["predicate"]["plan"] |= {"calls": PLAN.effort.calls, "minimum_hits": PLAN.effort.minimum_hits}
    refused(bundle, NOT_THE_PLAN, plan=PLAN)


def test_too_few_hits(bundle):
    demanding = replace(SMALL, effort=replace(SMALL.effort, minimum_hits=10_000))
    with signed_again(bundle) as statement:
        statement["predicate"]["plan"]["minimum_hits"] = 10_000
    refused(bundle, r"gives registry\.[a-z-]+ \d+ hits, and the plan needs 10000", plan=demanding)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("suites/registry/tally/hits/registry.monotonic", 10**6, "claims 1000000 hits for registry.monotonic"),
        ("suites/registry/tally/hits/registry.durable", 9, "claims 9 hits for registry.durable"),
        ("suites/registry/tally/kills", 9, "claims kills 9"),
        ("suites/registry/tally/unsupported", [], "claims unsupported"),
        ("suites/registry/not_declared", [], "capabilities declared and not declared"),
        ("suites/registry/declared", ["hold", "concurrent", "fast"], "capabilities declared and not declared"),
        ("suites", {}, "covers no suite"),
        ("plan/minimum_hits", 0, "has minimum_hits 0"),
        ("plan/pace", 0.1, "has pace 0.1"),
        ("plan/version", 99, "is for plan 99"),
        ("versions", {}, "is for contract null"),
        ("format", 2, "Upgrade statecert"),
        ("attestation", "independent", "not a statecert certificate"),
        ("time", "yesterday", "not a statecert certificate"),
        ("backend/name", "another", "report.json and the certificate disagree about the backend"),
        ("artifact", {"name": "a", "digest": {"sha256": "0" * 64}}, "not the first subject"),
    ],
)
def test_a_false_claim(bundle, path, value, cause):
    with signed_again(bundle) as statement:
        *parents, last = path.split("/")
        part = statement["predicate"]
        for name in parents:
            part = part[name]
        part[last] = value
    refused(bundle, cause)


def test_a_capability_that_was_never_tested(bundle):
    with signed_again(bundle) as statement:
        claim = statement["predicate"]["suites"]["registry"]
        claim["declared"].append("durable")
        claim["not_declared"].remove("durable")
    refused(bundle, NOT_THE_PLAN)


def test_a_higher_level(tmp_path):
    certified(tmp_path, suites=("permissions",))
    with signed_again(tmp_path) as statement:
        statement["predicate"]["level"] = "strict"
    refused(tmp_path, NOT_THE_PLAN)


def test_inflated_hits_in_the_report_alone(bundle):
    with signed_again(bundle):
        report = json.loads((bundle / "report.json").read_text())
        report["rules"][0]["hits"] += 1
        (bundle / "report.json").write_text(json.dumps(report))
    refused(bundle, "report.json and the certificate disagree about the hits")


def test_an_entry_that_unpacks_past_the_limit(bundle):
    replace_history(bundle, gzip.compress(b" " * 2**20) * 8192)
    refused(bundle, "unpacks past the limit of 32 MiB for one entry")


def test_a_history_that_unpacks_past_the_limit(bundle, monkeypatch):
    monkeypatch.setattr(history, "MAX_HISTORY_BYTES", 16 * 2**20)
    lines = gzip.decompress((bundle / HISTORY).read_bytes()).splitlines(keepends=True)
    padding = gzip.compress(b" " * 2**20)
    replace_history(bundle, b"".join(padding + gzip.compress(line) for line in lines[:100]))
    refused(bundle, "unpacks past the limit of 16 MiB")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda packed: b"", NOT_THE_PLAN),
        (lambda packed: b"plain text", "could not be unpacked"),
        (lambda packed: packed[:-4], "could not be unpacked"),
        (lambda packed: packed[:10] + b"\xff" * 50, "could not be unpacked"),
        (lambda packed: gzip.compress(b'["open"'), "damaged at entry 1"),
        (lambda packed: gzip.compress(b'{"action": "open"}'), "damaged at entry 1"),
        (lambda packed: gzip.compress(b'["open",["\xff"],null]'), "damaged at entry 1"),
        (lambda packed: gzip.compress(b'["open",' + b"[" * 100_000), "damaged at entry 1"),
    ],
)
def test_a_history_that_cannot_be_read(bundle, spoil, cause):
    replace_history(bundle, spoil((bundle / HISTORY).read_bytes()), "registry")
    refused(bundle, cause)
