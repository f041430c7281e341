"""How much of its plan a job with a time budget did."""

import math
from collections.abc import Iterable

from statecert.reports.result import STOPPED, PlanPart, Report, Result, revised

RANDOM = "random calls"
"""The one part that is not directed."""
OUT_OF_TIME = "The time ran out before the directed traces were done"

_MARGIN = 1.5
"""The later traces of a plan tend to be the longer ones."""


def summed(parts: Iterable[PlanPart]) -> list[PlanPart]:
    """One of each name."""
    totals: dict[str, PlanPart] = {}
    for part in parts:
        so_far = totals.get(part.name, PlanPart(part.name, 0, 0))
        totals[part.name] = PlanPart(part.name, so_far.done + part.done, so_far.planned + part.planned)
    return list(totals.values())


def directed_traces(plan: Iterable[PlanPart]) -> tuple[int, int]:
    """Returns how many were done, and how many were planned."""
    directed = [part for part in plan if part.name != RANDOM]
    return sum(part.done for part in directed), sum(part.planned for part in directed)


def held_to_its_plan(result: Result) -> Result:
    """Returns the result of a job that has ended. One that did not finish is no pass, and calls no bug fixed."""
    report = result.report
    incidents = [incident for incident in report.incidents if not incident.startswith(OUT_OF_TIME)]
    if report.error or STOPPED in incidents:
        return revised(result, incidents=incidents, fixed=[])
    if shortfall(report):
        advice = f"At this pace they need about --time {_time_needed(report)}. `run` without --time always does them."
        return revised(result, incidents=[*incidents, f"{OUT_OF_TIME}: {shortfall(report)}. {advice}"], fixed=[])
    return revised(result, incidents=incidents)


def _time_needed(report: Report) -> str:
    done, planned = directed_traces(report.plan)
    seconds = max(_MARGIN * report.stats.seconds * planned / max(done, 1), 1)
    return f"{math.ceil(seconds)}s" if seconds < 120 else f"{math.ceil(seconds / 60)}m"


def shortfall(report: Report) -> str:
    """Says how few of the directed traces were run, in numbers and our own words. It is empty if all were."""
    done, planned = directed_traces(report.plan)
    return f"only {done:,} of the plan's {planned:,} directed traces were run" if done < planned else ""


def account(report: Report) -> str:
    """Says how much of each part was done. It is empty for a job with no time budget."""
    if not report.plan:
        return ""
    parts = ", ".join(f"{part.done:,} of {part.planned:,} {part.name}" for part in report.plan)
    return f"Of its plan, the job did {parts}."
