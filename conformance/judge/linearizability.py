"""Is there an order of overlapping calls that respects real time, and that the model accepts?

The search goes through the sets of calls done so far, by size, and remembers the worlds that each set can reach:
orders that meet again are followed once. It gives every world that the calls can end in, since replies alone may not
settle the order and later reads are judged against all of them.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from statecert.judge.worlds import World, WorldSet, advance, late_effects, unwrapped
from statecert.models.step import Call, Json, Model, Violation

BUDGET = 50_000
"""Model steps for one history."""


class Operation(Struct, frozen=True):
    call: Call
    reply: Json
    indeterminate: bool
    start: int
    end: int


class Linearized(Struct, frozen=True):
    worlds: list[World]
    hits: tuple[str, ...]
    """Those of one accepted order."""


class NoOrder(Struct, frozen=True):
    """The reply that the longest accepted order could not get past."""

    place: int
    violation: Violation


class Undecided(Struct, frozen=True):
    pass


def overlap(first: Operation, second: Operation) -> bool:
    return first.start < second.end and second.start < first.end


def overlapping_writes(model: Model[Any], history: Sequence[Operation]) -> list[tuple[Call, ...]]:
    writes = [(other, call) for other in history if (call := unwrapped(other.call)).method in model.writes]
    return [tuple(call for other, call in writes if other is not one and overlap(one, other)) for one in history]


def linearize(
    model: Model[Any], worlds: Sequence[World], history: Sequence[Operation], budget: int = BUDGET
) -> Linearized | NoOrder | Undecided:
    overlapping = overlapping_writes(model, history)
    before = [sum(1 << i for i, other in enumerate(history) if other.end < one.start) for one in history]
    layer: dict[int, list[tuple[World, tuple[str, ...]]]] = {0: [(world, ()) for world in worlds]}
    for _ in history:
        following: dict[int, list[tuple[World, tuple[str, ...]]]] = {}
        seen: dict[int, WorldSet] = {}
        stuck: NoOrder | None = None
        for done, reached in layer.items():
            ready = [i for i in range(len(history)) if not done >> i & 1 and not before[i] & ~done]
            for world, hits in _with_late_effects(model, reached):
                moves = []
                for place in ready:
                    budget -= 1
                    one = history[place]
                    result = advance(model, world, one.call, one.reply, one.indeterminate, overlapping[place])
                    if isinstance(result, Violation):
                        # The call that ended first cannot be put off, so it is the likeliest to be at fault.
                        if stuck is None or one.end < history[stuck.place].end:
                            stuck = NoOrder(place, result)
                    elif _is_inert(model, world, one, result[0]):
                        moves = [(place, result)]
                        break
                    else:
                        moves.append((place, result))
                if budget < 0:
                    return Undecided()
                for place, (successors, new_hits) in moves:
                    after = done | 1 << place
                    known = seen.get(after) or seen.setdefault(after, WorldSet(model))
                    following.setdefault(after, []).extend((w, hits + new_hits) for w in successors if known.add(w))
        if stuck and not following:
            return stuck
        layer = following
    (ends,) = layer.values()
    return Linearized([world for world, _ in ends], ends[0][1])


def _is_inert(model: Model[Any], world: World, one: Operation, successors: list[World]) -> bool:
    """Tells whether a call can go first without loss: it is accepted here, and changes nothing anywhere.

    A write that succeeded is never inert, as one that happens to change nothing now might have done so later.
    """
    if world.lost or len(successors) > 1 or successors[0].lost:
        return False
    if unwrapped(one.call).method in model.writes and one.reply.get("outcome") != "refused":
        return False
    return not model.is_remembered(one.call) and model.state_key(successors[0].state) == model.state_key(world.state)


def _with_late_effects(
    model: Model[Any], reached: list[tuple[World, tuple[str, ...]]]
) -> list[tuple[World, tuple[str, ...]]]:
    if not any(world.lost for world, _ in reached):
        return reached
    known, kept = WorldSet(model), []
    queue = list(reached)
    for world, hits in queue:
        if known.add(world):
            kept.append((world, hits))
            queue.extend((later, hits) for later in late_effects(model, world))
    return kept
