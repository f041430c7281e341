import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecert.models.step import same_json
from statecert.reports.diff import diff, first_difference

VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2, "a", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b.c"]), inner),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("wanted", "got", "lines", "words"),
    [
        ({"a": [1]}, {"a": [True]}, ["-x.a[0]: 1", "+x.a[0]: true"], "differs at x.a[0]"),
        ({}, {"b.c": "é"}, ['-x["b.c"]: (nothing)', r'+x["b.c"]: "\u00e9"'], 'has an extra x["b.c"]'),
        ([1, 2, 3], [2, 3], ["-x[0]: 1", "+x[0]: (nothing)"], "lacks x[0]"),
        ([*range(5000)], [*range(1, 5000)], ["-x[0]: 0", "+x[0]: (nothing)"], "lacks x[0]"),
        ([1, 2], [2, 1], ["-x: [1, 2]", "+x: [2, 1]"], "has x in another order"),
    ],
)
def test_each_difference_has_its_path(wanted, got, lines, words):
    assert diff(wanted, got, "x").split("\n") == ["--- expected", "+++ actual", *lines]
    assert first_difference(wanted, got, "x", said="") == f"the reply {words}"


def test_long_texts_are_shown_where_they_part():
    *_, wanted, got = diff(["a" * 9000 + "X" + "a" * 9000], ["a" * 9000 + "Y" + "a" * 9000]).split("\n")
    assert "aXa" in wanted and "aYa" in got and len(got) < 300


def test_many_differences_are_cut_short():
    assert len(diff([*range(9000)], [*range(9000, 18_000)]).split("\n")) < 30


@settings(max_examples=100, deadline=None, database=None, derandomize=True)
@given(VALUES, VALUES)
def test_there_is_a_diff_exactly_when_the_values_differ(wanted, got):
    assert bool(diff(wanted, got)) != same_json(wanted, got)


def test_a_field_for_which_any_value_will_do_is_not_named():
    wanted = [{"id": name, "time": "<anything but a refusal>"} for name in "ab"]
    lines = diff(wanted, [{"id": "b", "time": 7}]).splitlines()[2:]
    assert len(lines) == 2 and '"id": "a"' in lines[0] and lines[1] == "+[0]: (nothing)"
