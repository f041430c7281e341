"""Drawing the steps of a declared suite, and making a trace of them plainer."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from typing import Any, cast

from statecert.models.step import Json, same_json
from statecert.models.trace import Step, Trace
from statecert.strategies.choices import Choices
from statecert.structs import replace
from statecert.suite import handles
from statecert.suite.arguments import Change, Ids, Leaf, Scene, Theme
from statecert.suite.matching import Symbol
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.strategy import Strategy

_TRIES = 5


def move(
    model: DeclaredModel, method: str, state: Declared, theme: Theme, choices: Choices, is_steady: bool = False
) -> Step:
    """Returns a step of this call that may be sent, if a few tries find one. The engine skips one that may not."""
    fixed = theme.fixed
    for tried in range(_TRIES):
        scene = Scene(theme, choices, state.value, list(state.bound), {}, is_steady and not tried)
        for name, draw in model.operations[method].arguments.fields.items():
            scene.args[name] = draw.pick(scene)
            if fixed and tried % 2:
                # A call may be unsendable with one value in two arguments. So only the first gets what a sweep sets.
                theme.fixed = {one: value for one, value in theme.fixed.items() if one not in draw.inside}
        theme.fixed = fixed
        if model.resolve(state, method, scene.args) is not None:
            break
    return Step(method, scene.args)


def simpler(model: DeclaredModel, trace: Trace) -> Iterator[Trace]:
    """Yields the trace with each value in turn swapped, wherever it stands, for a plainer one of its kind."""
    yield from _without_a_handle(model, trace)
    yield from _with_an_earlier_handle(model, trace)
    for leaf, values in _values_in(model, trace).items():
        for value in values:
            rank = next((at for at, plain in enumerate(leaf.plain) if same_json(plain, value)), len(leaf.plain))
            # A failure often needs two values to differ, so an unused one is tried first.
            unused = [plain for plain in leaf.plain[:rank] if plain not in values]
            for plain in (*unused[:1], *leaf.plain[: min(rank, 1)]):
                yield _swapped(model, trace, leaf, value, plain)


def shrink_values(model: DeclaredModel, latest: Callable[[], Trace], accepts: Callable[[Trace], bool]) -> None:
    """Has Hypothesis shrink each value that one of its strategies gave, wherever that stands in the trace."""

    def shrink(leaf: Strategy, best: Any) -> None:
        def accepts_value(simpler: Any) -> bool:
            nonlocal best
            is_accepted = accepts(_swapped(model, latest(), leaf, best, simpler))
            best = simpler if is_accepted else best
            return is_accepted

        leaf.shrink(best, accepts_value)

    for leaf, values in _values_in(model, latest()).items():
        for value in values if isinstance(leaf, Strategy) else ():
            shrink(cast(Strategy, leaf), value)


def _values_in(model: DeclaredModel, trace: Trace) -> dict[Leaf, list[Any]]:
    used: dict[Leaf, list[Any]] = {}

    def note(leaf: Leaf, value: Any) -> Any:
        if not any(same_json(value, other) for other in used.setdefault(leaf, [])):
            used[leaf].append(value)
        return value

    _rewritten(model, trace, note, {})
    return used


def _without_a_handle(model: DeclaredModel, trace: Trace) -> Iterator[Trace]:
    """Yields the trace without a handle and an earlier step. The step that gave it cannot be dropped alone."""
    for place, step in enumerate(trace.steps):
        for name in model.operations[step.call].handles if step.call in model.operations else ():
            steps = (*trace.steps[:place], replace(step, args=step.args | {name: None}), *trace.steps[place + 1 :])
            for earlier in range(place if isinstance(step.args.get(name), dict) else 0):
                yield Trace(trace.config, steps[:earlier] + steps[earlier + 1 :])


def _with_an_earlier_handle(model: DeclaredModel, trace: Trace) -> Iterator[Trace]:
    """Yields the trace with a handle swapped for one that an earlier step sent, with that step and without it."""
    first_sent: dict[Symbol, int] = {}
    for place, step in enumerate(trace.steps):
        if operation := model.operations.get(step.call):
            for symbol in handles.symbols_in(operation.arguments, step.args):
                first_sent.setdefault(symbol, place)
                earlier = [one for one in takewhile(symbol.__ne__, first_sent) if one.scope == symbol.scope]
                for other in dict.fromkeys((*earlier[:1], *earlier[-1:])):
                    args = operation.swapped(step.args, partial(handles.replaced, symbol, other)) or step.args
                    steps = (*trace.steps[:place], replace(step, args=args), *trace.steps[place + 1 :])
                    yield Trace(trace.config, steps[: first_sent[other]] + steps[first_sent[other] + 1 :])
                    yield Trace(trace.config, steps)


def _swapped(model: DeclaredModel, trace: Trace, leaf: Leaf, old: Any, new: Any) -> Trace:
    def swap(other: Leaf, value: Any) -> Any:
        return new if other is leaf and same_json(value, old) else value

    return _rewritten(
        model, trace, swap, {handles.part_of(old): handles.part_of(new)} if isinstance(leaf, Ids | Strategy) else {}
    )


def _rewritten(model: DeclaredModel, trace: Trace, change: Change, renamed: Json) -> Trace:
    """Ids are `renamed` inside symbols too."""
    steps = []
    for step in trace.steps:
        operation, arguments = model.operations.get(step.call), model.arguments_of(step.call)
        if arguments is None or not arguments.admits(step.args, True):
            steps.append(step)
            continue
        args = arguments.rewritten(step.args, change)
        if operation and operation.handles:
            args = operation.swapped(args, partial(handles.renamed, renamed)) or args
        steps.append(replace(step, args=args))
    return Trace(trace.config, tuple(steps))
