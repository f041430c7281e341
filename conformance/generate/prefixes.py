"""The calls that the scheduler works on, each with the steps that lead up to it."""

import itertools
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack, Source, Steps, execute
from statecert.drive.open_store import OpenStore
from statecert.drive.ops import op_of
from statecert.generate.examples import Example, Examples
from statecert.judge.history import History
from statecert.models.step import Call, Json
from statecert.models.trace import Step, Stop
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits

_STATES_IN_A_WALK, _DRAWS_IN_A_STATE = 6, 8
_SEQUEL = 4


class Prefix(Struct, frozen=True):
    config: Json
    lead_up: tuple[Step, ...]
    calls: tuple[Step, ...]
    sequel: tuple[Step, ...] = ()

    def run(self, context: RunContext, *steps: Step | ReadBack, then: Source = lambda _: ()) -> History:
        """Runs the lead-up, these steps and then the source. The steps may be a store's very first calls."""

        def source(store: OpenStore) -> Steps:
            yield from (*self.lead_up, *steps)
            yield from then(store)

        return execute(context, self.config, source)

    def race(self, context: RunContext, stops: Sequence[tuple[Stop, ...]], as_hold: bool = False) -> History:
        """Has the scheduler run the calls, each with its stops.

        After the read-back come the sequel and a retry, since no read shows a lock left held or a seal left out.
        """
        steps = [
            replace(step, client=place + 1, stops=stops[place], as_hold=as_hold)
            for place, step in enumerate(self.calls)
        ]
        write = next(step for step in self.calls if step.call in context.suite.model.writes)
        return self.run(context, *steps, ReadBack(), *((*self.sequel, write) if any(stops) else ()))


class Prefixes:
    def __init__(
        self, context: RunContext, limits: Limits, examples: Examples, seed: str, ignored: Sequence[str]
    ) -> None:
        """The `ignored` rules are not judged in its random traces."""
        self._context, self._examples, self._seed, self._ignored = context, examples, seed, ignored
        self._limits = replace(limits, sizes=limits.sizes[:1])
        self._walks = itertools.count()

    def directed_writes(self) -> list[Prefix]:
        examples = (*self._examples.first.values(), *self._examples.boldest.values())
        return [replace(_of(one), sequel=one.reads + one.sequel) for one in {id(one): one for one in examples}.values()]

    def directed_pairs(self) -> Iterator[Prefix]:
        """From the scenarios: a write beside its retry, its readers, one that it rules out, and the next."""
        examples = self._examples
        yield from (_of(one, one.write.step) for one in examples.first.values())
        yield from (_of(one, read) for one in examples.boldest.values() for read in one.reads)
        yield from (_of(one, other) for one, other in (*examples.rivals.values(), *examples.neighbours.values()))

    def walk(self) -> tuple[History, list[Prefix], list[Prefix]]:
        """A short random trace. At each state, some writes that could come next, and pairs that could overlap."""
        suite, choices = self._context.suite, Choices(f"{self._seed}:situations:{next(self._walks)}".encode())
        generator, model = suite.generator(choices, self._limits), suite.model
        writes, pairs = list[Prefix](), list[Prefix]()

        def steps(store: OpenStore) -> Steps:
            for _ in range(_STATES_IN_A_WALK):
                if store.is_over:
                    return
                kinds = (generator.contended, generator.contended, generator.step)
                drawn = [choices.pick(kinds)(store.state, choices) for _ in range(_DRAWS_IN_A_STATE)]
                offers = [(step, call) for step in drawn if (call := _plain_call(store, step))]
                here = Prefix(store.history.config, store.history.trace.steps, ())
                writing = [step for step, _ in offers if step.call in model.writes]
                for step in writing:
                    others = [*here.lead_up[-1:], *(other for other, _ in offers if other is not step)]
                    writes.append(replace(here, calls=(step,), sequel=tuple(others[:_SEQUEL])))
                pairs.extend(
                    replace(here, calls=(step, other))
                    for (step, call), (other, its_call) in itertools.combinations(offers, 2)
                    if not model.writes.isdisjoint((step.call, other.call)) and model.may_overlap(call, its_call)
                )
                yield from writing[:1]

        return execute(self._context, model.ignoring(generator.config, self._ignored), steps), writes, pairs


def _plain_call(store: OpenStore, step: Step) -> Call | None:
    interface = store.context.suite.interface
    staging = interface.staging_params | interface.handle_params
    is_plain = step.call in interface.calls and not step.times and staging.isdisjoint(step.args)
    return store.resolve(step.call, step.args) if is_plain and not op_of(step).lacks(store.context) else None


def _of(example: Example, *others: Step) -> Prefix:
    return Prefix(example.config, example.lead_up, (example.write.step, *others))
