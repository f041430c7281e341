"""Where the scheduler stopped the calls of a finding, in words."""

from statecert.reports.result import Finding, ShownStep, ShownStop


def place_of(stop: ShownStop) -> str:
    return f"{stop.file}:{stop.line}" + (f" (visit {stop.visit})" if stop.visit > 1 else "")


def stops_in_words(finding: Finding) -> list[tuple[str, str, str]]:
    """In the order of time: what was stopped where, the text of that line, and what ran meanwhile."""
    steps = list(enumerate(finding.shown, finding.steps - len(finding.shown) + 1))
    stops = sorted(
        ((number, step, stop) for number, step in steps for stop in step.stops or ()), key=lambda one: one[2].start
    )
    if finding.code:  # It has no numbered steps.
        return [(f"A call was {stop.action} at {place_of(stop)}", stop.text, "") for _, _, stop in stops]
    return [
        (
            f"Step {number}, {step.call}, was {stop.action} at {place_of(stop)}",
            stop.text,
            _meanwhile(stop, [other for other in steps if other[1].client not in (0, step.client)])
            if step.client
            else "",
        )
        for number, step, stop in stops
    ]


def _meanwhile(stop: ShownStop, others: list[tuple[int, ShownStep]]) -> str:
    doings = []
    for number, step in others:
        if step.start < stop.end and stop.start < step.end:
            how_far = "until it had to wait"
            if step.end < stop.end:
                how_far = "from start to end" if stop.start < step.start else "to its end"
            elif any(stop.start < its.start < stop.end for its in step.stops or ()):
                how_far = "until it was stopped"
            doings.append(f"step {number}, {step.call}, ran {how_far}")
    return f"Meanwhile {'; '.join(doings)}." if doings else ""
