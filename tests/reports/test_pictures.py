from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecert.reports.plot import plot_of
from statecert.reports.result import Sample, ShownStep
from statecert.reports.timeline import timeline_of
from tests.reports.samples import HELD_RACE, finding, growing

HELD = ShownStep("update", "", "held", 2, 3)


def test_a_hold_is_one_bar_in_its_own_lane_until_the_release():
    timeline = timeline_of(finding(HELD_RACE))
    hold, restore, apply, release = timeline.bars
    assert timeline.lanes == ["held call", "main client"]
    assert (hold.kind, hold.lane, hold.start, hold.end) == ("hold", "held call", restore.start, release.end)
    assert apply.lane == "main client"
    assert restore.end < apply.start < apply.end < release.start
    assert (release.kind, release.label, release.reply) == ("fault", "3 release", "restored")


def test_a_waiting_write_does_not_cover_the_reads_that_pass_it():
    write, read = ShownStep("replace", "", "published 3 (waited)", 4, 10), ShownStep("version", "", "version 1", 6, 7)
    timeline = timeline_of(finding([HELD, write, read, ShownStep("release", "", "published 2", 8, 9)]))
    hold, _, write, read, _ = timeline.bars
    assert (write.lane, read.lane) == ("waiting write", "main client")
    assert write.start < read.start < hold.end < write.end


def test_a_kill_ends_a_hold_and_a_hang_leaves_it_open():
    kill, hang = ShownStep("kill", "", "", 4, 5), ShownStep("version", "", "no reply", 10, 11, at_fault=True)
    timeline = timeline_of(finding([HELD, kill, ShownStep("update", "", "held", 8, 9), hang]))
    killed, unreleased, _, kill, _, hang = timeline.bars
    assert killed.end == kill.end
    assert unreleased.end == hang.end == 100


def test_steps_keep_their_numbers_when_the_lead_up_is_left_out():
    lead_up = [ShownStep("apply", "", "landed", n, n + 1) for n in (-4, -2, 0)]
    timeline = timeline_of(finding([*lead_up, *HELD_RACE], steps=50))
    assert [bar.label for bar in timeline.bars if bar.label] == ["47 apply", "48 restore", "49 apply", "50 release"]


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [ShownStep("apply", "", "landed", 2, 3), ShownStep("snapshot", "", "0 rows", 4, 5, at_fault=True)],
    ],
)
def test_there_is_no_timeline_without_a_race(steps):
    assert timeline_of(finding(steps)) is None


def test_overlapping_calls_with_no_reply_run_to_the_edge_and_hold_up_their_clients():
    steps = [ShownStep("apply", "", "no reply", 2 * n, 2 * n + 1, client) for n, client in enumerate((1, 2, 1), 1)]
    bars = timeline_of(finding(steps)).bars
    assert [(bar.lane, bar.label, bar.end) for bar in bars] == [
        ("client 1", "1 apply", 100),
        ("client 2", "2 apply", 100),
    ]


@settings(max_examples=50, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 5), st.integers(0, 1)), min_size=1, max_size=4))
def test_bars_overlap_exactly_where_the_calls_did(calls):
    steps = [
        ShownStep("apply", "", "landed", start, start + length, client, process)
        for client, (start, length, process) in enumerate(calls, 1)
    ]
    timeline = timeline_of(finding(steps))
    assert len(timeline.lanes) == len(steps)
    for (step, bar), (other, other_bar) in product(zip(steps, timeline.bars, strict=True), repeat=2):
        assert (step.end < other.start) == (bar.end < other_bar.start)


def test_the_plot_puts_totals_and_findings_on_round_axes():
    plot = plot_of([Sample(1800, 9, {"fork": 500}, 0), Sample(7200, 99, {"fork": 1900, "replay": 1000}, 1)])
    assert plot.y_ticks == [(0, "0"), (25, "500"), (50, "1k"), (75, "1.5k"), (100, "2k")]
    assert plot.x_ticks == [(0, "0 s"), (25, "30 min"), (50, "1 h"), (75, "1 h 30 min"), (100, "2 h")]
    assert [line.points for line in plot.lines] == [[(0, 0), (25, 25), (100, 95)], [(0, 0), (25, 0), (100, 50)]]
    assert plot.findings == [100]


@pytest.mark.parametrize("seconds", [0.05, 59.9, 3600, 8 * 3600, 40 * 86_400])
def test_a_plot_of_any_length_has_few_ticks_and_ends_at_the_totals(seconds):
    plot = plot_of(growing(1001, seconds))
    assert 1 <= len(plot.x_ticks) <= 5
    assert plot.lines[0].points[-1] == pytest.approx((100, 100 * 1000 / 1500))
    assert len(plot.lines[0].points) <= 101


@pytest.mark.parametrize("samples", [[], growing(1), growing(3, seconds=0), [Sample(1, 0, {}, 0), Sample(2, 0, {}, 0)]])
def test_there_is_no_plot_of_nothing(samples):
    assert plot_of(samples) is None
