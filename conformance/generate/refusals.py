"""Injects refusals. A refused call may leave something behind that no read shows, such as a claim or a cached answer.

That shows when the cause is removed and the call is repeated, or when a call that was held meanwhile goes on.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack, Steps, execute
from statecert.drive.open_store import OpenStore
from statecert.drive.ops.holds import Hold, unheld
from statecert.drive.pool import Task
from statecert.generate.aftermath import fits, is_accepted, nearest_first, plain_call, with_args_of
from statecert.generate.sites import Site, Sites
from statecert.judge.history import History
from statecert.models.trace import RELEASE, Step
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits

_CURES = 3
_DONORS_OF_A_METHOD, _BLENDS = 8, 40
_EPISODES, _DRAWS = 4, 8


def directed_refusals(sites: Sites) -> Iterator[Task[History]]:
    """Yields each kind of refusal in the scenarios with one cure, then each with another, and so on."""
    for turn, site in itertools.product(range(_CURES), sites.refusals.values()):
        yield partial(_cured_at, site, list(sites.writes.values()), turn)


def random_refusals(limits: Limits, seed: str, ignored: Sequence[str]) -> Iterator[Task[History]]:
    for index in itertools.count():
        yield partial(_random, replace(limits, sizes=limits.sizes[:1]), f"{seed}:refusals:{index}", ignored)


def _cured_at(site: Site, donors: Sequence[Step], turn: int, context: RunContext) -> History:
    cure = partial(_after_a_refusal, refused=site.calls[0], donors=donors, turn=turn)
    return retried(partial(site.run, context, *site.calls, then=cure))


def _random(limits: Limits, seed: str, ignored: Sequence[str], context: RunContext) -> History:
    def run() -> History:
        walk = _RefusalWalk(context, limits, Choices(seed.encode()))
        return execute(context, context.suite.model.ignoring(walk.config, ignored), walk.steps)

    return retried(run)


class _RefusalWalk:
    """The source of a random trace whose steps are chosen by whether the model refuses them."""

    def __init__(self, context: RunContext, limits: Limits, choices: Choices) -> None:
        self._generator, self._choices = context.suite.generator(choices, limits), choices
        self.config = self._generator.config

    def steps(self, store: OpenStore) -> Steps:
        for _ in range(_EPISODES):
            for _ in range(2):
                yield from _first(self._drawn(store, refused=False))
            if Hold.is_available(store.context):
                yield from self._during_a_hold(store)
            for step in _first(self._drawn(store, refused=True)):
                yield step
                donors = [*self._drawn(store, refused=False), *store.history.trace.steps[::-1]]
                yield from _after_a_refusal(store, step, donors, self._choices.byte())

    def _during_a_hold(self, store: OpenStore) -> Steps:
        """Yields refusals on either side of a write that the held call may have to notice."""
        interface = store.context.suite.interface
        for held in _first(step for step in self._drawn(store, refused=False) if "hold" in interface.params(step.call)):
            yield replace(held, args=held.args | {"hold": True})
            for refused in (True, False, True, True):
                yield from _first(self._drawn(store, refused))
            yield from (Step(RELEASE), ReadBack())

    def _drawn(self, store: OpenStore, refused: bool) -> Iterator[Step]:
        """Yields those of a few random writes that the model refuses, or else those that it accepts."""
        for _ in range(0 if store.is_over else _DRAWS):
            step = unheld(self._generator.step(store.state, self._choices))
            call = plain_call(store, step) if step.call in store.model.writes else None
            if call and store.model.refuses(store.state, call) == refused:
                yield step


def _first(steps: Iterable[Step]) -> list[Step]:
    return list(itertools.islice(steps, 1))


def _after_a_refusal(store: OpenStore, refused: Step, donors: Iterable[Step], turn: int) -> Steps:
    """Yields a cure and a read-back. Another `turn` gives another cure."""
    cures = [] if store.is_over else list(_cures(store, refused, donors))
    yield from cures[turn % len(cures)] if cures else [refused]
    yield ReadBack()


def _cures(store: OpenStore, refused: Step, donors: Iterable[Step]) -> Iterator[Sequence[Step]]:
    """Yields a write of each method that removes the cause, with the retry. Then the retry with one param mended."""
    model, suite = store.model, store.context.suite
    by_method: dict[str, list[Step]] = {}
    for donor in nearest_first(refused, (donor for donor in donors if donor.call in model.writes)):
        by_method.setdefault(donor.call, []).append(donor)

    def lifts(write: Step) -> bool:
        call = plain_call(store, write)
        return call is not None and any(
            is_accepted(model, state, refused) for state in model.effects(store.state, call)
        )

    for own in by_method.values():
        writes = (*with_args_of(suite, refused, own[0]), *own[:_DONORS_OF_A_METHOD])
        yield from ((write, refused) for write in itertools.islice(filter(lifts, writes), 1))
    blends = (args for donor in by_method.get(refused.call, ()) for args in _blends(refused.args, donor.args))
    mended = (Step(refused.call, args) for args in itertools.islice(blends, _BLENDS))
    fitting = (step for step in mended if fits(suite, step) and is_accepted(model, store.state, step))
    yield from ([step] for step in itertools.islice(fitting, _CURES - 1))


def _blends(value: Any, donor: Any) -> Iterator[Any]:
    """Yields the value with one part left out or taken from the donor, the smallest parts first."""
    if isinstance(value, dict) and isinstance(donor, dict):
        for key, item in value.items():
            if key in donor:
                yield from (value | {key: blend} for blend in _blends(item, donor[key]))
            else:
                yield {other: kept for other, kept in value.items() if other != key}
    elif isinstance(value, list) and isinstance(donor, list):
        for place, item in enumerate(value):
            blends = _blends(item, donor[0]) if donor else ()
            yield from ([*value[:place], *part, *value[place + 1 :]] for part in (*([one] for one in blends), []))
    elif value != donor:
        yield donor
