"""The writes that follow a kill or a cancellation.

A write that was cut short may have changed something that no read shows, such as an index or a claim on a name. Only
another write to the same things can show that, and the wrong one repairs it instead.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from statecert.drive.bench import Bench
from statecert.drive.case import Case
from statecert.models.trace import Step
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Reach
from statecert.suite.suite import Suite

_WRITES = 5
_REFUSED, _CHANGING, _IDLE = range(3)
"""The order in which writes are made. One that must be refused repairs nothing, and an idle one shows the least."""


def follow_cut(bench: Bench, case: Case, cut: Step, others: Sequence[Step] = (), turn: int = 0) -> None:
    """Reads the store back, and then makes writes that touch what `cut` touched, each with its read-back.

    `cut` is the step without its kill or cancellation, and is itself sent again. `others` are further writes to
    choose from. Another `turn` gives another order to those that rank alike.
    """
    case.audit()
    # A read touches nothing, and the args of a repeated or staged call suit no other.
    writes = (*_related(bench, case, cut), *others) if _is_plain_write(bench.suite, cut) else ()
    left = list({repr(step): step for step in (*writes, cut)}.values())
    turn %= len(left)
    left = left[turn:] + left[:turn]
    for _ in range(_WRITES):
        ranks = [(rank, at) for at, step in enumerate(left) if (rank := _rank(bench, case, step)) is not None]
        if case.is_over or not ranks:
            break
        case.perform(left.pop(min(ranks)[1]))
        case.audit()
    if cut in left:
        case.perform(cut)
        case.audit()


def _related(bench: Bench, case: Case, cut: Step) -> Iterator[Step]:
    """Yields, for each write method, the earlier call that is most like `cut`, and one with the args of `cut`."""
    suite, touched = bench.suite, set(_leaves(cut.args))
    earlier = [Step(step.call, step.args) for step in case.outcome.trace.steps if _is_plain_write(suite, step)]
    nearest = sorted(earlier, key=lambda step: len(touched.intersection(_leaves(step.args))))
    made = {step.call: step for step in nearest if step != cut}
    for method, step in (_sample_writes(suite, bench.strict) | made).items():
        aimed = Step(method, {name: cut.args.get(name, value) for name, value in step.args.items()})
        if method != cut.call and suite.interface.validator(f"{method}.params")(suite.sample(aimed)):
            yield aimed
        if method in made:
            yield step


def _rank(bench: Bench, case: Case, step: Step) -> int | None:
    """Returns how early a write should be made in this state, or None if it is none that may be sent."""
    model, state = bench.suite.model, case.state
    is_offered = _is_plain_write(bench.suite, step) and not bench.lacks(step)
    call = case.resolve(step.call, step.args) if is_offered else None
    if call is None:
        return None
    if model.refuses(state, call):
        return _REFUSED
    is_idle = all(model.essence(after) == model.essence(state) for after in model.effects(state, call))
    return _IDLE if is_idle else _CHANGING


@cache
def _sample_writes(suite: Suite, strict: bool) -> dict[str, Step]:
    """Returns a call of each write method, from the scenario that makes every call."""
    tour = next(iter(suite.generator.scenarios(Reach(strict, frozenset(), SIZES[:1]))))
    return {step.call: step for step in tour.steps if _is_plain_write(suite, step)}


def _is_plain_write(suite: Suite, step: Step) -> bool:
    return step.call in suite.model.writes and not step.times and suite.interface.staging_params.isdisjoint(step.args)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
