"""How much of its plan a job with a time budget did."""

from collections.abc import Iterable

from statecert.reports.result import PlanPart, Report

RANDOM = "random calls"
"""The one part that is not directed."""


def summed(parts: Iterable[PlanPart]) -> list[PlanPart]:
    """One of each name."""
    totals: dict[str, PlanPart] = {}
    for part in parts:
        so_far = totals.get(part.name, PlanPart(part.name, 0, 0))
        totals[part.name] = PlanPart(part.name, so_far.done + part.done, so_far.planned + part.planned)
    return list(totals.values())


def shortfall(report: Report) -> str:
    """Empty unless directed traces were left out. It holds only numbers and our own words."""
    directed = [part for part in report.plan if part.name != RANDOM]
    done, planned = sum(part.done for part in directed), sum(part.planned for part in directed)
    return f"only {done:,} of the plan's {planned:,} directed traces were run" if done < planned else ""


def account(report: Report) -> str:
    """Empty for a job with no time budget."""
    if not report.plan:
        return ""
    parts = ", ".join(f"{part.done:,} of {part.planned:,} {part.name}" for part in report.plan)
    advice = " A bug that only the rest would show is missed: give more --time, or use `run` without it."
    return f"Of its plan, the job did {parts}.{advice if shortfall(report) else ''}"
