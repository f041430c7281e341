"""The traces of an upgrade: a suite's usual ones, with changes of release among their steps."""

import math
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.open_store import OpenStore
from statecert.generate.material import Material
from statecert.generate.rehearsal import Audit
from statecert.models.step import Json
from statecert.models.trace import ROLLBACK, SWITCH, UPGRADE, Step, Trace
from statecert.strategies.choices import Choices, in_turn
from statecert.transports.codec import encode

_SCENARIOS, _WALKS, _LONG_HISTORIES = 40, 30, 4
_LATER_STEPS = 4
"""Random ones, which follow an outline's own."""
_MOST_READS = 60
"""In one reading of everything. They are spread evenly over the history."""
_LONG, _LONGEST, _CHEAP = 110, 1030, 10
"""Writes, just past the usual pages and batches. Only a suite that costs no more than `_CHEAP` gets the longest."""


class Outline(Struct, frozen=True):
    """A trace before its changes of release are placed."""

    material: Material
    seed: bytes
    config: Json
    steps: Sequence[Step | None]
    """None stands for a random step."""
    is_split: bool
    """Whether an upgrade comes amid those steps, and not after them."""

    def with_changes(self, change: str, store: Callable[[], OpenStore]) -> Iterator[Step | Audit]:
        """Yields the steps. All that was written is read before and after each change of release, and at the end."""
        choices, model = Choices(self.seed), self.material.suite.model
        generator = self.material.suite.generator(choices, self.material.limits)
        changes, reads = self._placed(change, choices), dict[bytes, Step]()

        def everything() -> list[Step]:
            return list(reads.values())[:: -(len(reads) // _MOST_READS + 1)][::-1]

        for place, planned in enumerate([*self.steps, *[None] * _LATER_STEPS]):
            if store().is_over:
                return
            if changes and changes[0][0] <= place and store().has_written:
                yield from (*everything(), Step(changes.pop(0)[1]), *everything())
            step, taken = planned or generator.step(store().state, choices), len(store().history.events)
            yield step
            if step.call in model.writes:
                audit = [Step(call.method, call.params) for call in model.audit(store().state)]
                reads |= {encode(read): read for read in audit}
                yield Audit(audit)
            elif len(store().history.events) > taken:
                reads[encode(step)] = step
        yield from everything()

    def _placed(self, change: str, choices: Choices) -> list[tuple[int, str]]:
        """Returns each change of release, with the number of steps that come before it."""
        length = max(len(self.steps), 1)
        if change == UPGRADE:
            return [(1 + choices.below(length) if self.is_split else length, UPGRADE)]
        if change == ROLLBACK:
            return [(1 + choices.below(length // 2 + 1), UPGRADE), (length + 1, ROLLBACK)]
        return [(place, SWITCH) for place in sorted({1 + choices.below(length), length + 1, length + 3})]


def outlines(material: Material) -> list[Outline]:
    """Returns scenarios, sweeps of awkward values, random walks and long histories."""
    choices, generator = Choices(material.seed_of(0).encode()), material.suite.generator
    unjudged = material.suite.policy_rules if material.context.strict else ()

    def outline(trace: Trace | None, is_split: bool) -> Outline:
        seed = bytes(choices.byte() for _ in range(8))
        walk = generator(Choices(seed), material.limits)
        config = material.suite.model.ignoring((trace or walk).config, unjudged)
        return Outline(material, seed, config, trace.steps if trace else [None] * walk.length, is_split)

    def count(usual: int) -> int:
        return math.ceil(usual * material.plan.share)

    first, *others = material.scenarios
    chosen = [first, *choices.shuffled(others)[: count(_SCENARIOS)]]
    scenarios = [outline(one, choices.chance(50)) for one in sorted(chosen, key=lambda one: len(one.steps))]
    sweeps = [outline(one, is_split=False) for one in material.share_of(generator.sweeps(material.limits))]
    walks = [outline(None, is_split=True) for _ in range(count(_WALKS))]
    long = [outline(one, is_split=False) for one in _long_histories(material, choices, count(_LONG_HISTORIES))]
    # Many faults show on any data, and a short trace is quick to minimise.
    return [*scenarios, *in_turn(sweeps, walks), *long]


def _long_histories(material: Material, choices: Choices, count: int) -> Iterator[Trace]:
    suite = material.suite
    templates = [(one, one.filler) for make in suite.generator.templates(material.limits) if (one := make()).filler]
    for place, (template, filler) in enumerate(templates[:1] + choices.shuffled(templates[1:])[: count - 1]):
        is_longest = place == 0 and suite.cost <= _CHEAP and material.plan.share == 1
        steps, written = list(template.opening), sum(step.call in suite.model.writes for step in template.opening)
        # In parts, since only the latest writes are read back.
        for times in [_LONGEST // 5] * 5 if is_longest else [_LONG]:
            repeated = replace(filler({"$n": written + 1}, {"$n": f"n{written}-"}, times), times=times)
            last = written + times + 1, f"n{written}-0"
            steps += [repeated, template.write(*last), *template.checks(*last)]
            written += times + 1
        yield Trace(template.config, tuple(steps))
