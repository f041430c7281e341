"""Lays out line plots. Every position is a percentage of its axis."""

import math
from collections.abc import Callable, Sequence
from itertools import count, pairwise

from msgspec import Struct

from statecert.reports.result import Sample
from statecert.reports.wording import duration

_MAX_POINTS = 100
_MAX_TICKS = 4
_TIME_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200)
_DAY = 86_400


class Line(Struct, frozen=True):
    name: str
    last_value: str
    points: list[tuple[float, float]]


class Plot(Struct, frozen=True):
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    findings: list[float] = []
    """The samples at which the number of findings had grown."""


def logarithmic_plot(series: Sequence[tuple[str, Sequence[tuple[int, float]]]], label: Callable[[float], str]) -> Plot:
    """Returns a plot of named series of positive values, which `label` puts into words, by a count."""
    counts, values = zip(*(point for _, points in series for point in points), strict=True)
    lowest, highest = math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 1

    def across(count: int) -> float:
        return 100 * math.log(count / min(counts)) / (math.log(max(counts) / min(counts)) or 1)

    def up(value: float) -> float:
        return 100 * (math.log10(value) - lowest) / (highest - lowest)

    return Plot(
        lines=[Line(name, label(points[-1][1]), [(across(x), up(y)) for x, y in points]) for name, points in series],
        x_ticks=[(across(count), f"{count:,}") for count in sorted(set(counts))],
        y_ticks=[(up(10**power), label(10**power)) for power in range(lowest, highest + 1)],
    )


def plot_of(samples: list[Sample]) -> Plot | None:
    """Returns the plot of each suite's hits over time, if there is enough to plot."""
    seconds = max((sample.seconds for sample in samples), default=0)
    most = max((hits for sample in samples for hits in sample.hits.values()), default=0)
    if len(samples) < 2 or seconds <= 0 or most <= 0:
        return None
    hit_step = next(step for power in count() for step in _round_numbers(power) if step * _MAX_TICKS >= most)
    top = math.ceil(most / hit_step) * hit_step
    days = _DAY * math.ceil(seconds / _DAY / _MAX_TICKS)
    time_step = next((step for step in _TIME_STEPS if step * _MAX_TICKS >= seconds), days)
    # Counted from the end, so that the final totals are among them.
    kept = [Sample(0, 0, {}, 0), *samples[:: -math.ceil(len(samples) / _MAX_POINTS)][::-1]]
    times = [time_step * n for n in range(int(seconds / time_step) + 1)]
    return Plot(
        lines=[
            Line(
                suite, f"{hits:,}", [(100 * one.seconds / seconds, 100 * one.hits.get(suite, 0) / top) for one in kept]
            )
            for suite, hits in samples[-1].hits.items()
        ],
        x_ticks=[(100 * time / seconds, duration(time)) for time in times],
        y_ticks=[(100 * hits / top, _short(hits)) for hits in range(0, top + 1, hit_step)],
        findings=[100 * now.seconds / seconds for before, now in pairwise(kept) if now.findings > before.findings],
    )


def _round_numbers(power: int) -> list[int]:
    return [digit * 10**power for digit in (1, 2, 5)]


def _short(number: int) -> str:
    size, suffix = next((unit for unit in ((10**9, "G"), (10**6, "M"), (10**3, "k")) if number >= unit[0]), (1, ""))
    return f"{number / size:g}{suffix}"
