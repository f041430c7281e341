"""The files under fixtures/formats/1 stand for what users have kept. Never edit them to make a test pass."""

import json

import msgspec
import pytest
from jsonschema import Draft202012Validator

from statecert.reports.files import read_json
from statecert.reports.folder import write_folder
from statecert.reports.result import Report, Result
from statecert.reports.schema import report_schema
from statecert.reports.trace_file import TraceFile
from tests.reports.samples import HOSTILE, saying, unstarted
from tests.support import ROOT, read_report, statecert

KEPT = ROOT / "tests" / "fixtures" / "formats" / "1"
TRACE = "traces/permissions.linearizable.json"
SCHEMA = json.loads((ROOT / "reports" / "report.schema.json").read_text())


def assert_holds(new, old, place="$"):
    """Later versions may add fields, and may lose or change none."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place}.{key} was lost"
            assert_holds(new[key], value, f"{place}.{key}")
    elif isinstance(old, list):
        for index, (item, old_item) in enumerate(zip(new, old, strict=True)):
            assert_holds(item, old_item, f"{place}[{index}]")
    else:
        assert new == old, place


def test_the_published_schema_is_current():
    assert report_schema() == SCHEMA, "Run: python -m statecert.reports.schema > reports/report.schema.json"


@pytest.mark.parametrize("report", [saying(HOSTILE), unstarted()])
def test_the_schema_accepts_what_is_written_and_no_other_verdict(report, tmp_path):
    Draft202012Validator.check_schema(SCHEMA)
    write_folder(Result(report), tmp_path)
    validator, written = Draft202012Validator(SCHEMA), read_report(tmp_path)
    validator.validate(written)
    assert msgspec.convert(written, Report) == report
    assert not validator.is_valid({**written, "verdict": "green"})


def test_format_1_is_opened_whole(tmp_path):
    Draft202012Validator(SCHEMA).validate(read_report(KEPT))
    report, trace = read_json(KEPT / "report.json", Report, "report"), read_json(KEPT / TRACE, TraceFile, "trace")
    write_folder(Result(report, {TRACE: trace}), tmp_path)
    for name in ("report.json", TRACE):
        assert_holds(json.loads((tmp_path / name).read_text()), json.loads((KEPT / name).read_text()))


def test_a_trace_of_format_1_is_judged_as_it_was():
    run = statecert("repro", "--recorded", KEPT / TRACE)
    assert run.returncode == 1, run.stderr
    assert "FAIL permissions.linearizable" in run.stdout
    assert "8 release restored <- expected: refused (raced)" in " ".join(run.stdout.split())
