"""Chooses the writes that follow a fault.

A write that was cut short may have changed something that no read shows, such as an index or a claim on a name. Only
another write to the same things can show that, and the wrong one repairs it instead.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from statecert.drive.executor import ReadBack, Steps
from statecert.drive.open_store import OpenStore
from statecert.drive.ops import op_of
from statecert.models.step import Call, Model
from statecert.models.trace import Step
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.suite import Suite

_WRITES = 5
_REFUSED, _CHANGING, _IDLE = range(3)
"""The order in which writes are made. One that must be refused repairs nothing, and an idle one shows the least."""


def after_a_cut(store: OpenStore, cut: Step, others: Sequence[Step] = (), turn: int = 0) -> Steps:
    """Yields a read-back, and then writes that touch what `cut` touched, each with its read-back.

    `cut` is the step without its kill or cancellation, and is itself sent again. `others` are further writes to
    choose from. Another `turn` gives another order to those that rank alike.
    """
    yield ReadBack()
    # A read touches nothing, and the args of a repeated or staged call suit no other.
    writes = (*_related(store, cut), *others) if _is_plain_write(store.context.suite, cut) else ()
    left = list({repr(step): step for step in (*writes, cut)}.values())
    turn %= len(left)
    left = left[turn:] + left[:turn]
    for _ in range(_WRITES):
        ranks = [(rank, at) for at, step in enumerate(left) if (rank := _rank(store, step)) is not None]
        if store.is_over or not ranks:
            break
        yield from (left.pop(min(ranks)[1]), ReadBack())
    if cut in left:
        yield from (cut, ReadBack())


def is_plain(suite: Suite, step: Step) -> bool:
    """Tells whether the step is one call of the suite, with no hold and no fault."""
    interface = suite.interface
    return step.call in interface.calls and not step.times and interface.staging_params.isdisjoint(step.args)


def plain_call(store: OpenStore, step: Step) -> Call | None:
    """Returns the call of a plain step, if it may be sent now and through any attachment."""
    context = store.context
    is_free = is_plain(context.suite, step) and context.suite.interface.handle_params.isdisjoint(step.args)
    return store.resolve(step.call, step.args) if is_free and not op_of(step).lacks(context) else None


def is_accepted(model: Model[Any], state: Any, write: Step) -> bool:
    params = model.resolve(state, write.call, write.args)
    return params is not None and not model.refuses(state, Call(write.call, params))


def changes_the_state(store: OpenStore, write: Step) -> bool:
    return _rank(store, write) == _CHANGING


def fits(suite: Suite, step: Step) -> bool:
    return suite.interface.validator(f"{step.call}.params")(suite.sample(step))


def nearest_first(target: Step, steps: Iterable[Step]) -> list[Step]:
    """Sorts the steps by how many of the target's values they have, and leaves out the target."""
    touched = set(_leaves(target.args))
    others = (Step(step.call, step.args) for step in steps if not step.times and step != target)
    return sorted(others, key=lambda step: -len(touched.intersection(_leaves(step.args))))


def with_args_of(suite: Suite, target: Step, step: Step) -> Iterator[Step]:
    """Yields the step with the target's value for each param that they share, if its method is another."""
    aimed = Step(step.call, {name: target.args.get(name, value) for name, value in step.args.items()})
    if step.call != target.call and fits(suite, aimed):
        yield aimed


def _related(store: OpenStore, cut: Step) -> Iterator[Step]:
    """Yields, for each write method, the earlier call that is most like `cut`, and one with the args of `cut`."""
    suite = store.context.suite
    earlier = (step for step in reversed(store.history.trace.steps) if _is_plain_write(suite, step))
    made = {step.call: step for step in reversed(nearest_first(cut, earlier)) if step != cut}
    for method, step in (_sample_writes(suite, store.context.strict) | made).items():
        yield from with_args_of(suite, cut, step)
        if method in made:
            yield step


def _rank(store: OpenStore, step: Step) -> int | None:
    """Returns how early a write should be made in this state, or None if it is none that may be sent."""
    model, state = store.model, store.state
    call = plain_call(store, step) if step.call in model.writes else None
    if call is None:
        return None
    if model.refuses(state, call):
        return _REFUSED
    is_idle = all(model.state_key(after) == model.state_key(state) for after in model.effects(state, call))
    return _IDLE if is_idle else _CHANGING


@cache
def _sample_writes(suite: Suite, strict: bool) -> dict[str, Step]:
    """Returns a call of each write method, from the scenario that makes every call."""
    smoke_test = next(iter(suite.generator.scenarios(Limits(strict, frozenset(), SIZES[:1]))))
    return {step.call: step for step in smoke_test.steps if _is_plain_write(suite, step)}


def _is_plain_write(suite: Suite, step: Step) -> bool:
    return step.call in suite.model.writes and is_plain(suite, step)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
