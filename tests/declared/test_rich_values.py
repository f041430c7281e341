"""Hypothesis strategies and Python values as arguments and results."""

import copy
import dataclasses
import enum
import json
import math
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from statecert import Suite, bind, draw, expect
from statecert.errors import SetupError
from statecert.reports.folder import write_traces
from statecert.suite.matching import Comparison
from statecert.suite.tagged import from_json, to_json
from tests.declared.test_declared_suites import report_on, result_on
from tests.support import QUICK, ROOT


class Colour(enum.Enum):
    RED = 1


class Pair(NamedTuple):
    left: int
    right: bytes


@dataclasses.dataclass
class Note:
    day: date
    size: int
    labels: list[bytes]


notes = Suite("dated", initial={}, rules={"last-write": "A read must show the last write."})
KEY = st.tuples(st.booleans())
NOTE = st.builds(Note, size=st.integers(min_value=5), labels=st.lists(st.binary(), min_size=1))


@notes.write("last-write", key=KEY, note=NOTE)
def put(state, key, note):
    return state | {key: note}, None


@notes.read("last-write", key=KEY)
def get(state, key):
    return state.get(key)


def backend(stored=copy.deepcopy, loaded=copy.deepcopy):
    def saved(store, key, note):
        assert note.size >= 5 and note.labels, "the strategy gives no such note"
        store[key] = stored(note)

    return bind(notes, open=dict, put=saved, get=lambda store, key: loaded(store[key]) if key in store else None)


wraps_around = backend(lambda note: dataclasses.replace(copy.deepcopy(note), size=note.size % 1000))
SWEEPS = replace(QUICK, calls=0, overlaps=0, sizes=(6,))


@pytest.mark.slow
def test_a_correct_store_passes_and_its_copies_are_tested():
    report = report_on(backend(), replace(SWEEPS, calls=200))
    assert report.verdict == "pass"
    assert {rule.id: rule.status for rule in report.rules}["dated.own-copies"] == "passed"


@pytest.mark.slow
def test_a_date_that_comes_back_as_a_string_is_found():
    as_text = backend(loaded=lambda note: dataclasses.replace(note, day=note.day.isoformat()))
    finding = report_on(as_text, level="core").findings[0]
    assert finding.expected == "day = date(2000-01-01); the reply has 2000-01-01 there"
    assert finding.shown[0].arguments == "key=tuple([false])  note=Note(day=date(2000-01-01),size=5,labels=[bytes()])"


@pytest.mark.slow
def test_a_damaged_date_is_not_hidden_as_someone_elses_data():
    later = backend(loaded=lambda note: dataclasses.replace(note, day=date(1987, 6, 5)))
    assert report_on(later, level="core").findings[0].expected.endswith("the reply has date(1987-06-05) there")


@pytest.mark.slow
@pytest.mark.parametrize("shallow", [{"stored": copy.copy}, {"loaded": copy.copy}, {"stored": lambda note: note}])
def test_a_store_that_shares_objects_with_its_caller_fails_at_strict_only(shallow):
    assert [one.rule for one in report_on(backend(**shallow)).findings] == ["dated.own-copies"]
    assert report_on(backend(**shallow), level="core").verdict == "pass"


@pytest.mark.slow
def test_a_value_shrinks_within_its_strategy_and_replays_in_another_process(tmp_path):
    def repro():
        command = [sys.executable, "-m", "statecert", "repro", path, "tests.declared.test_rich_values:wraps_around"]
        return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)

    write_traces(result_on(wraps_around, SWEEPS, "core", until=lambda job: job.broken_rules), tmp_path)
    (path,) = (tmp_path / "traces").iterdir()
    assert from_json(json.loads(path.read_text())["steps"][0]["args"]["note"], False) == vars(
        Note(date(2000, 1, 1), 1000, [b""])
    )
    assert repro().returncode == 1
    path.write_text(path.read_text().replace(f"{__name__}.Note", "this.Zen"))
    refused = repro()
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "the class this.Zen, which it never takes" in refused.stderr


SCALARS = st.one_of(
    *(st.binary(), st.floats(), st.integers(), st.text(), st.dates(), st.times(), st.timedeltas(), st.uuids()),
    *(
        st.datetimes(timezones=st.none() | st.just(ZoneInfo("Europe/Paris"))),
        st.decimals(allow_nan=False),
        st.fractions(),
    ),
    *(st.from_type(Colour), st.from_type(Pair), st.just("$py.date")),
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(SCALARS, max_size=2) | st.dictionaries(SCALARS, st.tuples(SCALARS), max_size=2) | st.from_type(Note))
@example({"$py.date": (Colour.RED,)})
def test_a_value_survives_json_and_matches_itself(value):
    back = from_json(json.loads(json.dumps(to_json(value, exact=True), allow_nan=False)))
    assert repr(back) == repr(value)
    assert Comparison({}, ()).compare(value, json.loads(json.dumps(to_json(back)))) is None


NOON = datetime(2024, 1, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("wanted", "got", "fits"),
    [
        (NOON, NOON.astimezone(timezone(timedelta(hours=1))), True),
        (NOON, NOON.replace(tzinfo=None), False),
        (NOON.date().isoformat(), NOON.date(), False),
        (Decimal("1.0"), Decimal("1.00"), True),
        (math.nan, None, False),
        (b"a", "a", False),
        ({1: "a"}, {"1": "a"}, False),
        ({"day": expect.anything, "size": 1, "labels": []}, Note(NOON, 1, []), True),
        (Note(expect.such_that(lambda day: day.year == 2024, "in 2024"), 1, []), Note(NOON, 1, []), True),
        (Note(NOON, 1, []), vars(Note(NOON, 1, [])), False),
        (expect.any_order([b"b", b"a"]), {b"a", b"b"}, True),
    ],
)
def test_what_a_rich_reply_must_be(wanted, got, fits):
    assert (Comparison({}, ()).compare(wanted, to_json(got)) is None) == fits


def test_a_pydantic_model_is_rebuilt_with_no_second_validation():
    pydantic = pytest.importorskip("pydantic")

    class Doubled(pydantic.BaseModel):
        count: int = pydantic.Field(alias="n")
        day: date

        @pydantic.field_validator("count")
        @classmethod
        def double(cls, count):
            return 2 * count

    assert from_json(to_json(Doubled(n=1, day="2024-01-31"), exact=True)) == Doubled(n=1, day="2024-01-31")


def test_a_choice_may_be_bytes_and_a_strategy_must_give_what_a_trace_can_hold():
    assert from_json(list(draw.choice(b"a", date(2024, 1, 31)).plain)) == [b"a", date(2024, 1, 31)]
    with pytest.raises(SetupError, match="cannot hold an object of the type builtin_function"):
        draw.maybe(st.just(len)).admits("x", True)
