import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecert.errors import SetupError
from statecert.reports import json_limits
from statecert.reports.files import read_json
from statecert.reports.json_limits import MAX_CONTAINERS, MAX_NESTING, MAX_STEPS, MAX_VALUES, excess
from statecert.reports.trace_file import TraceFile
from statecert.suite.catalogue import SUITES

TEXT = st.text('[]{},"\\é', max_size=6)
VALUES = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=12)


def containers_in(value):
    inside = value.values() if isinstance(value, dict) else value
    return 1 + sum(map(containers_in, inside)) if isinstance(value, dict | list) else 0


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(VALUES)
def test_punctuation_in_strings_is_not_counted_wherever_a_chunk_ends(value):
    data = json.dumps([value], ensure_ascii=False).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_limits, "_CHUNK_BYTES", 3)
        patch.setattr(json_limits, "MAX_CONTAINERS", containers_in([value]))
        assert excess(data) is None
        patch.setattr(json_limits, "MAX_CONTAINERS", containers_in(value))
        assert "lists and objects" in excess(data)


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (lambda: b"[" + b"{}," * MAX_CONTAINERS + b"0]", "holds more than 3,000,000 lists and objects"),
        (lambda: b"[" + b"0," * MAX_VALUES + b"0]", "holds more than 10,000,000 values"),
        (lambda: b'["' + b"[," * MAX_VALUES + b'"]', None),
        (lambda: b"[" * MAX_NESTING + b"]" * MAX_NESTING, None),
        (lambda: b"[" * (MAX_NESTING + 1) + b"]" * (MAX_NESTING + 1), "is nested more than 100 deep"),
        (lambda: b'{"a":' * 100_000, "is nested more than 100 deep"),
    ],
)
def test_limits(data, fault):
    assert excess(data()) == fault


def test_a_huge_value_is_explained_by_its_first_fault():
    params = {"store": "s", "session": "s", "rows": [{"unknown": 1}] * 50_000}
    assert SUITES["permissions"].interface.explain("restore.params", params).startswith("at $.rows[0]: ")


def test_a_trace_has_a_limit_of_steps(tmp_path):
    trace = {"format": 1, "suite": "permissions", "level": "core", "config": {}}
    path = tmp_path / "trace.json"
    path.write_text(json.dumps({**trace, "steps": [{"call": "release"}] * MAX_STEPS}))
    assert len(read_json(path, TraceFile, "trace").steps) == MAX_STEPS
    path.write_text(json.dumps({**trace, "steps": [{"call": "release"}] * (MAX_STEPS + 1)}))
    with pytest.raises(SetupError, match="has more than 100,000 steps"):
        read_json(path, TraceFile, "trace")
