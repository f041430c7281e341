"""What a model allows of the replies in a trace, as Python conditions that need no model."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct

from statecert.judge.history import Event
from statecert.models.step import Call
from statecert.models.trace import KILL, REOPEN, rounds
from statecert.suite.matching import Comparison, Matcher, Mismatch, OneOf, SomeOf, Symbol, Under, parts_of
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.programs import Programs

_MAX_WORLDS = 200
_MAX_OVERLAPPING = 6
_RUNS = ("expected", "observed")


class World(Struct, frozen=True):
    state: Declared
    replies: dict[int, Any] = {}
    """What is expected of each event so far, by its place."""


def variable(place: int) -> str:
    return f"reply{place + 1}"


def allowed(
    model: DeclaredModel, start: Declared, events: Sequence[Event], first_seen: int
) -> tuple[list[int], list[str]]:
    """The places of the replies to look at, none before `first_seen`, and conditions of which a right store meets one.

    Where those would not tell the recorded replies from right ones, the condition is that they do not come again.
    """
    ignored = start.ignored
    seen = [at for at, event in enumerate(events) if at >= first_seen and event.reply is not None]
    got = {at: _value(events[at].reply) for at in seen if events[at].step.call != REOPEN}
    worlds = _worlds(model, start, events)
    if worlds and all(got.keys() <= world.replies.keys() for world in worlds):
        wrong = {at for world in worlds for at in got if Comparison({}, ignored).compare(world.replies[at], got[at])}
        places = sorted(wrong)
        if len(worlds) == 1:
            rows = [[_at_fault(worlds[0].replies[at], got[at], at, ignored) for at in places]]
        else:
            rows = [[_condition(world.replies[at], variable(at), ignored) for at in places] for world in worlds]
        conditions = list(dict.fromkeys(map(_all, rows)))
        names = {variable(at): value for at, value in got.items()}
        # The text is made here, of literals alone.
        if places and not any(eval(condition, names) for condition in conditions):
            return places, conditions
    racing = [at for at in got if events[at].step.client]
    places = [at for at in got if at >= min(racing, default=max(got))]
    return places, [" or ".join(f"{variable(at)} != {got[at]!a}" for at in places)]


def as_on_the_reference(programs: Programs, start: Declared, event: Event, place: int) -> tuple[list[str], list[str]]:
    """Returns the conditions on the observation at which a program went wrong, and the expressions that show it."""
    at, reply = programs.first_difference(event.reply["value"], start.ignored) or 0, variable(place)
    expected, observed = (f"[one['value'] for one in {reply}['{run}'][{at}:{at + 1}]]" for run in _RUNS)
    conditions = [f"{observed} == {expected}"]
    if "wanted" in event.reply["value"]["expected"][at]:
        conditions.append(f"{observed} == [{reply}['expected'][{at}]['wanted']]")
    return conditions, [*(f"{reply}['{run}'][{at}:{at + 1}]" for run in _RUNS), f"{reply}['error']"]


def _value(reply: Any) -> Any:
    return (
        {"outcome": "refused", "reason": reply["reason"]} if reply.get("outcome") == "refused" else reply.get("value")
    )


def _worlds(model: DeclaredModel, start: Declared, events: Sequence[Event]) -> list[World]:
    """Every way in which the calls may go. None at all if there are too many."""
    worlds = [World(start)]
    for overlaps, group in itertools.groupby(range(len(events)), lambda at: bool(events[at].step.client)):
        places = list(group)
        if overlaps and len(places) > _MAX_OVERLAPPING:
            return []
        orders = filter(lambda order: _keeps_lanes(order, events), itertools.permutations(places))
        reached = []
        for order in orders if overlaps else [places]:
            some = worlds
            for at in order:
                some = [after for world in some for after in _after(model, world, at, events[at])][: _MAX_WORLDS + 1]
            reached += some
        if len(worlds := reached) > _MAX_WORLDS:
            return []
    return worlds


def _keeps_lanes(order: Sequence[int], events: Sequence[Event]) -> bool:
    return all(a < b for a, b in itertools.combinations(order, 2) if events[a].step.client == events[b].step.client)


def _after(model: DeclaredModel, world: World, place: int, event: Event) -> Iterator[World]:
    step, state = event.step, world.state
    if step.call in (KILL, REOPEN) or step.kill_after_us is not None:
        yield World(model.detached(state), world.replies)
    if step.cancel:
        yield world
    if step.call in (KILL, REOPEN):
        return
    for args in list(rounds(step))[:-1]:
        state = next(iter(model.effects(state, Call(step.call, args))))
    call = Call(step.call, event.params)
    alternatives = model.alternatives(state, call)
    if not alternatives:
        yield World(state, world.replies)
    for alternative in alternatives:
        after = model.after(state, call, alternative)
        yield World(
            after if step.kill_after_us is None else model.detached(after), world.replies | {place: alternative.reply}
        )


def _at_fault(wanted: Any, got: Any, place: int, ignored: Collection[str]) -> str:
    """The condition on just the part of a reply that was wrong."""
    mismatch = Comparison({}, ignored).compare(wanted, got) or Mismatch((), wanted, got)
    return _condition(mismatch.wanted, variable(place) + "".join(f"[{key!a}]" for key in mismatch.path), ignored)


def _condition(wanted: Any, subject: str, ignored: Collection[str]) -> str:
    """True of all that matches. It lets through what Python cannot say without the model."""
    parts = list(parts_of(wanted))
    if not any(isinstance(part, Matcher | Symbol) for part in parts):
        literal = _listed(wanted)
        return f"{subject} is {literal}" if literal is None or type(literal) is bool else f"{subject} == {literal!a}"
    if isinstance(wanted, Under):
        return "True" if wanted.rule in ignored else _condition(wanted.parts[0], subject, ignored)
    if isinstance(wanted, OneOf):
        return "(" + " or ".join(_condition(option, subject, ignored) for option in wanted.parts) + ")"
    if isinstance(wanted, dict):
        items = [_condition(item, f"{subject}.get({key!a})", ignored) for key, item in wanted.items()]
        return _all([f"isinstance({subject}, dict)", *items])
    if isinstance(wanted, list | tuple):
        items = [_condition(item, f"{subject}[{at}]", ignored) for at, item in enumerate(wanted)]
        return _all([f"isinstance({subject}, list)", f"len({subject}) == {len(wanted)}", *items])
    return _unordered(wanted, subject, ignored) if isinstance(wanted, SomeOf) else "True"


def _unordered(wanted: SomeOf, subject: str, ignored: Collection[str]) -> str:
    if not wanted.count:
        return f"{subject} == []"
    item = "item" + "_" * subject.count("item")
    each = [_condition(one, item, ignored) for one in wanted.parts]
    if wanted.count == len(each):
        present = [f"any({condition} for {item} in {subject})" for condition in dict.fromkeys(each)]
    else:
        present = [f"all({' or '.join(each)} for {item} in {subject})"]
    if all(condition.startswith(f"{item} == ") for condition in each):
        literal = _listed(wanted.parts)
        over, within = (f"{literal!a}", subject) if wanted.count == len(each) else (subject, f"{literal!a}")
        present = [f"all({item} in {within} for {item} in {over})"]
    return _all([f"isinstance({subject}, list)", f"len({subject}) == {wanted.count}", *present])


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return [_listed(item) for item in value] if isinstance(value, list | tuple) else value


def _all(conditions: Sequence[str]) -> str:
    return " and ".join(condition for condition in conditions if condition != "True") or "True"
