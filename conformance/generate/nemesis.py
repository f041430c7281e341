"""A suite's scenarios again, with restarts or a second process. What held without them must hold with them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from statecert.drive.ops.holds import unheld
from statecert.models.trace import KILL, RELEASE, REOPEN, Step, Trace
from statecert.suite.suite import Suite


def with_reopens(trace: Trace) -> Trace:
    return Trace(trace.config, tuple(one for step in trace.steps for one in (step, Step(REOPEN))))


def with_a_last_reopen(trace: Trace) -> Trace:
    return Trace(trace.config, (*trace.steps, Step(REOPEN)))


def with_a_kill(suite: Suite, trace: Trace) -> Iterator[Trace]:
    """The kill comes before the last write, since that is where a scenario asks what the store remembers."""
    writes = [place for place, step in enumerate(trace.steps) if step.call in suite.model.writes]
    if len(writes) > 1 and not any(step.call == RELEASE for step in trace.steps):
        yield Trace(trace.config, (*trace.steps[: writes[-1]], Step(KILL), *trace.steps[writes[-1] :]))


def with_a_kill_in_a_hold(scenarios: Iterable[Trace]) -> list[tuple[Trace, Step]]:
    """Returns, for each method that can be held, a trace of its first hold and a kill, with the write that is cut."""
    by_method: dict[str, tuple[Trace, Step]] = {}
    for trace in scenarios:
        place = next((place for place, step in enumerate(trace.steps) if step.args.get("hold")), None)
        if place is not None:
            held = trace.steps[place]
            by_method.setdefault(
                held.call, (Trace(trace.config, (*trace.steps[: place + 1], Step(KILL))), unheld(held))
            )
    return list(by_method.values())


def with_a_second_process(trace: Trace) -> Iterator[Trace]:
    """Every other step goes through it, and then the rest."""
    for parity in (0, 1):
        yield Trace(
            trace.config, tuple(replace(s, process=(place + parity) % 2) for place, s in enumerate(trace.steps))
        )
