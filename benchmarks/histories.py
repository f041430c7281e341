"""Overlapping histories to check, and the brute-force check to compare with."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.judge.linearizability import Operation, overlapping_writes
from statecert.judge.worlds import World, advance, spread
from statecert.models.step import Call, Json, Model, Violation
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.suite.suite import Suite
from statecert.transports.codec import decode, encode
from statecert.transports.dispatcher import Dispatcher


def history(suite: Suite, seed: int, clients: int, calls: int) -> tuple[Any, list[Operation]]:
    """A state, and a correct history from it: calls made one by one, with their intervals stretched to overlap."""
    rng, model = random.Random(seed), suite.model
    generator = suite.generator(Choices(rng.randbytes(8)), Limits(True, frozenset(), (6,)))
    store = Dispatcher(MemoryBackend())
    store.handle("open", {"store": "s", "suite": suite.name, "config": generator.config, "dir": "", "resume": False})

    def send(call: Call) -> Json:
        reply = store.handle(f"{suite.name}/{call.method}", decode(encode({"store": "s", **call.params})))
        return dict(decode(encode(reply)))

    state = model.initial(generator.config, True)
    for _ in range(6):
        step = generator.step(state, Choices(rng.randbytes(8)))
        if not step.times and (params := model.resolve(state, step.call, step.args)) is not None:
            judged = model.step(state, Call(step.call, params), send(Call(step.call, params)), ())
            state = state if isinstance(judged, Violation) else judged.state
    chosen: list[Call] = []
    while len(chosen) < clients * calls:
        step = generator.contended(state, Choices(rng.randbytes(8)))
        params = model.resolve(state, step.call, step.args)
        if params is not None and all(model.may_overlap(Call(step.call, params), other) for other in chosen):
            chosen.append(Call(step.call, params))
    lanes = [lane for lane in range(clients) for _ in range(calls)]
    rng.shuffle(lanes)
    operations = []
    for moment, (lane, call) in enumerate(zip(lanes, chosen, strict=True)):
        earlier = max((m for m in range(moment) if lanes[m] == lane), default=-moment - 1)
        later = min((m for m in range(moment + 1, len(lanes)) if lanes[m] == lane), default=2 * len(lanes))
        operations.append(Operation(call, send(call), False, 2 * (earlier + moment) + 1, 2 * (moment + later)))
    # In the order of the clients, as the engine has them: the true order would be the first one tried.
    return state, [one for _, one in sorted(zip(lanes, operations, strict=True), key=lambda pair: pair[0])]


def spoiled(operations: list[Operation], rng: random.Random) -> list[Operation]:
    """The history with two replies or two intervals swapped, or one reply lost. It may or may not still be right."""
    result = list(operations)
    a, b = rng.sample(range(len(result)), 2)
    first, second = result[a], result[b]
    if "outcome" in first.reply and rng.random() < 0.3:
        result[a] = replace(first, reply={"outcome": "unknown"}, indeterminate=True)
    elif first.call.method == second.call.method:
        result[a] = replace(first, reply=second.reply, indeterminate=second.indeterminate)
        result[b] = replace(second, reply=first.reply, indeterminate=first.indeterminate)
    else:
        result[a] = replace(first, start=second.start, end=second.end)
        result[b] = replace(second, start=first.start, end=first.end)
    return result


def orders(operations: Sequence[Operation], done: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """Every order that respects real time."""
    left = [place for place in range(len(operations)) if place not in done]
    if not left:
        yield done
    for place in left:
        if not any(operations[other].end < operations[place].start for other in left):
            yield from orders(operations, (*done, place))


def brute_force(model: Model[Any], state: Any, operations: Sequence[Operation]) -> Iterator[list[World]]:
    """For every order, from the start: the worlds that it ends in, which are none if the model rejects it."""
    overlapping = overlapping_writes(model, operations)
    for order in orders(operations):
        worlds = [World(state)]
        for place in order:
            one = operations[place]
            results = (
                advance(model, world, one.call, one.reply, one.indeterminate, overlapping[place]) for world in worlds
            )
            worlds = list(itertools.chain.from_iterable(r[0] for r in results if not isinstance(r, Violation)))
            if not worlds:
                break
            if any(world.lost for world in worlds):
                worlds = spread(model, worlds) or []
        yield worlds
