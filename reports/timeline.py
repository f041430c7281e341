"""Lays out a race as bars in lanes. The axis keeps the order in which calls began and ended, not their durations."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from statecert.models.trace import KILL, RELEASE
from statecert.reports.finding_text import who
from statecert.reports.result import NO_REPLY, NOT_SENT, Finding, ShownStep, ShownStop
from statecert.reports.schedule import place_of
from statecert.reports.text import printable
from statecert.reports.wording import numbered_from

_HELD_LANE = "held call"
_LABEL_CHARACTERS = 16
# In pixels, at the narrowest that the picture may be drawn.
_CHARACTER, _PADDING, _GAP = 6.7, 12, 6


class Bar(Struct, frozen=True):
    kind: Literal["call", "fault", "held", "hold", "stop"]
    """A `hold` lasts from the start of a held call until its release. The `held` part of it bears the label.

    A `stop` lies over the part of a call for which the scheduler had stopped it.
    """
    lane: str
    start: float
    end: float
    """First moments, and once laid out, percentages of the width."""
    label: str = ""
    reply: str = ""
    tooltip: str = ""


class Timeline(Struct, frozen=True):
    lanes: list[str]
    bars: list[Bar]
    """In the order of painting."""
    least_width: int
    """The pixels in which every label fits its bar."""


def timeline_of(finding: Finding) -> Timeline | None:
    """None, unless the finding is a race."""
    steps = finding.shown
    racing = [place for place, step in enumerate(steps) if _is_held(step) or who(step) or step.stops]
    racing = [place for place in racing if steps[place].reply != NOT_SENT]
    if not racing:
        return None
    first = max(racing[0] - 1, 0)
    sent = dict(_sent(enumerate(steps[first:], numbered_from(finding) + first)))
    steps = list(sent.values())
    horizon = max(step.end for step in steps) + 1
    calls = [_call(step, number, steps, horizon) for number, step in sent.items()]
    holds = [_hold(step, steps, horizon) for step in steps if _is_held(step)]
    stops = [_stop(stop, call) for step, call in zip(steps, calls, strict=True) for stop in step.stops or ()]
    bars = holds + calls + stops
    places = _places(bars)
    width = max(places.values())
    return Timeline(
        lanes=sorted({bar.lane for bar in bars}, key=lambda lane: (lane != _HELD_LANE, lane[:6] == "client", lane)),
        bars=[replace(bar, start=100 * places[bar.start] / width, end=100 * places[bar.end] / width) for bar in bars],
        least_width=round(width),
    )


def _sent(steps: Iterable[tuple[int, ShownStep]]) -> Iterator[tuple[int, ShownStep]]:
    """A client that waits for a reply sends no more. An older report does not mark the steps that it kept back."""
    stuck = set()
    for number, step in steps:
        if step.client not in stuck and step.reply != NOT_SENT:
            yield number, step
        if step.client and step.reply == NO_REPLY:
            stuck.add(step.client)


def _is_held(step: ShownStep) -> bool:
    return step.reply.partition(" ")[0] == "held"


def _hold(held: ShownStep, steps: Sequence[ShownStep], horizon: int) -> Bar:
    ends = (step.end for step in steps if step.start > held.start and step.call in (RELEASE, KILL))
    return Bar("hold", _HELD_LANE, held.start, next(ends, horizon), tooltip=f"The {held.call} is paused")


def _stop(stop: ShownStop, call: Bar) -> Bar:
    place = printable(f"{PurePosixPath(stop.file).name}:{stop.line}")
    tooltip = f"{stop.action} at {place_of(stop)}   {stop.text}"
    return Bar("stop", call.lane, stop.start, min(stop.end, call.end), stop.action, place, tooltip)


def _call(step: ShownStep, number: int, steps: Sequence[ShownStep], horizon: int) -> Bar:
    end = horizon if (step.at_fault or step.client) and step.reply == NO_REPLY else step.end
    if _is_held(step) or step.call == RELEASE:
        lane = _HELD_LANE
    elif not step.client and any(step.start < other.start < end for other in steps):
        lane = ", ".join(filter(None, ["waiting write", who(step)]))
    else:
        lane = who(step) or "main client"
    reply = printable(step.reply.removesuffix(" (waited)"))
    return Bar(
        kind="fault" if step.at_fault else "held" if _is_held(step) else "call",
        lane=lane,
        start=step.start,
        end=end,
        label=f"{number} {printable(step.call)}",
        reply=textwrap.shorten(reply, _LABEL_CHARACTERS, placeholder="…", break_on_hyphens=False),
        tooltip=f"{step.call} {step.arguments} → {step.reply}",
    )


def _places(bars: list[Bar]) -> dict[float, float]:
    """Each moment as far left as the order, and the labels of the bars that end at it, allow."""
    places: dict[float, float] = {}
    place = -float(_GAP)
    for moment in sorted({moment for bar in bars for moment in (bar.start, bar.end)}):
        ending = [bar for bar in bars if bar.start < bar.end == moment]
        # A stop must not cover the label of its call.
        stopping = {bar.lane for bar in bars if bar.kind == "stop" and bar.start == moment}
        ending += [bar for bar in bars if bar.lane in stopping and bar.start < moment < bar.end]
        needed = [places[bar.start] + _PADDING + _CHARACTER * max(len(bar.label), len(bar.reply)) for bar in ending]
        is_inside_a_call = any(bar.kind != "hold" and bar.start < moment < bar.end for bar in bars)
        place = places[moment] = max([place + (3 * _GAP if is_inside_a_call else _GAP), *needed])
    return places
