"""Lost replies: a layer over a model that keeps every state that the store could be in.

A write that answered `unknown`, or nothing, may take effect once, wholly, at any later time, or never.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from statecert.models.step import Call, Json, Model, Violation
from statecert.models.trace import RELEASE

MAX_LOST = 4
MAX_WORLDS = 200


class World(Struct, frozen=True):
    state: Any
    lost: tuple[Call, ...] = ()
    """The writes that have not taken effect here, and still may."""


Successors = tuple[list[World], tuple[str, ...]]
"""The worlds after a reply, and the rules that it exercised."""


def is_lost(reply: Json | None) -> bool:
    return reply is None or reply.get("outcome") == "unknown"


def is_indeterminate(reply: Json | None) -> bool:
    """Tells whether a reply decides nothing, and so earns no hit."""
    return reply is None or is_lost(reply) or (reply.get("outcome"), reply.get("reason")) == ("refused", "unavailable")


def unwrapped(call: Call) -> Call:
    """Returns the call itself, or for a release the call that it resumes."""
    return Call(call.params["method"], call.params["params"]) if call.method == RELEASE else call


def advance(
    model: Model[Any], world: World, call: Call, reply: Json | None, indeterminate: bool, overlapping: Sequence[Call]
) -> Successors | Violation:
    """Advances one world by one reply. No lost write takes effect meanwhile."""
    if reply is not None and not indeterminate:
        judged = model.step(world.state, call, reply, (*overlapping, *world.lost))
        if isinstance(judged, Violation):
            return judged
        return [World(state, world.lost) for state in (judged.state, *judged.others)], judged.hits
    write = unwrapped(call)
    if write.method not in model.writes:
        return [world], ()
    lost = world.lost
    if is_lost(reply):
        # The mark keeps it apart from a retry with the same params.
        lost += (Call(write.method, {**write.params, "hold": False, "lost": True}),)
    return [World(model.undecided(world.state, call, reply), lost)], ()


def late_effects(model: Model[Any], world: World) -> Iterable[World]:
    for place, call in enumerate(world.lost):
        rest = world.lost[:place] + world.lost[place + 1 :]
        for state in model.effects(world.state, call):
            # Nothing was acknowledged, so a read that shows the effect confirms no rule.
            yield World(model.undecided(state, call, None), rest)


class WorldSet:
    """Worlds without repeats. One with more lost writes still to come stands for the same one with fewer."""

    def __init__(self, model: Model[Any]) -> None:
        self._model = model
        self._essences: list[object] = []
        self.worlds: list[World] = []

    def add(self, world: World) -> bool:
        state_key = self._model.state_key(world.state)
        for known, other in zip(self._essences, self.worlds, strict=True):
            if known == state_key and all(world.lost.count(call) <= other.lost.count(call) for call in world.lost):
                return False
        self._essences.append(state_key)
        self.worlds.append(world)
        return True


def spread(model: Model[Any], worlds: Iterable[World]) -> list[World] | None:
    """Returns these worlds and all that lost writes can make of them, or None if there are too many to follow."""
    found = WorldSet(model)
    queue = sorted(worlds, key=lambda world: -len(world.lost))
    for world in queue:
        if len(world.lost) > MAX_LOST or len(found.worlds) > MAX_WORLDS:
            return None
        if found.add(world):
            queue.extend(late_effects(model, world))
    return found.worlds


def advance_all(
    model: Model[Any], worlds: list[World], call: Call, reply: Json | None, indeterminate: bool
) -> Successors | Violation:
    """Advances every world by one reply. It is wrong only if it is wrong in all, and hits what it hits in all."""
    results = [advance(model, world, call, reply, indeterminate, ()) for world in worlds]
    accepted = [result for result in results if not isinstance(result, Violation)]
    if not accepted:
        return results[0]
    hits = tuple(rule for rule in accepted[0][1] if all(rule in others for _, others in accepted))
    return [world for successors, _ in accepted for world in successors], hits
