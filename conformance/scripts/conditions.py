"""What a model allows of the replies in a trace, as Python conditions that need no model."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.judge.history import Event
from statecert.models.step import Call
from statecert.models.trace import ENGINE_STEPS, rounds
from statecert.reports.tags import CLASS
from statecert.scripts.outline import Order, reply_variable
from statecert.scripts.values import snapshot, with_comprehensions
from statecert.suite.matching import Comparison, Matcher, Mismatch, OneOf, SomeOf, Symbol, Under, is_refusal, parts_of
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.tagged import from_json, is_scalar

_MAX_WORLDS = 200
_MAX_OVERLAPPING = 6


class World(Struct, frozen=True):
    """One way in which the calls may go on a correct store."""

    state: Declared
    order: tuple[int, ...] = ()
    """The places of the steps that took effect."""
    wrong: tuple[int, Any, Mismatch] | None = None
    """The first reply that does not fit it: its place, what was expected there, and where they part."""


class Expectations:
    """What a script may demand. It cannot see the replies that came before a kill or a cancellation."""

    def __init__(self, model: DeclaredModel, start: Declared, events: Sequence[Event]) -> None:
        self._model, self._events, self._ignored = model, events, start.ignored
        cuts = [at for at, event in enumerate(events) if event.step.is_cut_short or event.step.call == "kill"]
        calls = {at: event.reply for at, event in enumerate(events) if event.step.call not in ENGINE_STEPS}
        self._got = {at: _value(reply) for at, reply in calls.items() if reply is not None}
        self._first_seen = max(cuts, default=-1) + 1
        self.refusable = {at for at, got in self._got.items() if is_refusal(got)}
        """The places of the calls that a correct store may refuse."""
        self.chosen: dict[Any, str] = {}
        """By the repr of each handle that the store chose: the expression for it, in the reply that first had it."""
        self.imports: set[str] = set()
        """Those that the conditions need."""
        self._worlds = self._all_worlds(start)

    def orders(self) -> list[Order]:
        """Returns each order of the steps, with the reply that rules it out. There are none unless all are."""
        furthest: dict[tuple[int, ...], Order] = {}
        for world in self._worlds:
            if world.wrong is None:
                return []
            place, _, mismatch = world.wrong
            wanted, known = mismatch.wanted, furthest.get(world.order)
            is_page = isinstance(wanted, SomeOf) and wanted.count < len(wanted.parts)
            options = wanted.parts if isinstance(wanted, OneOf) else [wanted]
            order = Order(
                steps=list(world.order),
                place=place,
                path=list(mismatch.path),
                items="some" if is_page else "in any order" if isinstance(wanted, SomeOf) else "in order",
                refusals=[one["reason"] for one in options] if all(map(is_refusal, options)) else [],
                was_refused=is_refusal(mismatch.got),
            )
            if known is None or (place, len(order.path)) > (known.place, len(known.path)):
                furthest[world.order] = order
        return list(furthest.values())

    def conditions(self) -> tuple[list[str], list[str]]:
        """Returns conditions of which a correct store meets one, and the parts of the replies that they are about."""
        wrongs = [world.wrong for world in self._worlds if world.wrong]
        if not wrongs or len(wrongs) < len(self._worlds):
            seen = [at for at in self._got if at >= self._first_seen]
            first = next((at for at in seen if self._events[at].step.client), max(seen, default=0))
            changes = {reply_variable(at): self._got[at] for at in seen if at >= first}
            return [f"{name} != {self._literal(got)}" for name, got in changes.items()], list(changes)
        found = {}
        for place, wanted, mismatch in wrongs:
            subject, got = reply_variable(place), self._got[place]
            # With several ways, a correct reply may not have the part at which another way went wrong.
            if len(wrongs) == 1:
                subject, wanted, got = self._expression(place, mismatch.path), mismatch.wanted, mismatch.got
            found[self._demand(subject, wanted, got)] = subject
        return list(found), list(dict.fromkeys(found.values()))

    def _demand(self, subject: str, wanted: Any, got: Any) -> str:
        """Returns the model's condition, or where Python could not say it, that what came does not come again."""
        has_records = any(isinstance(part, dict) and not is_scalar(part) for part in parts_of(wanted))
        has_objects = any(isinstance(part, dict) and CLASS in part for part in parts_of(got))
        # A correct store may give an object where the model has a dict.
        if has_records and not is_refusal(wanted) and (has_objects or not got):
            if isinstance(got, list) and isinstance(wanted, list | SomeOf):
                count = wanted.count if isinstance(wanted, SomeOf) else len(wanted)
                return f"len({subject}) == {count}"
            return f"{subject} {'is not' if got is None else '!='} {self._literal(got)}"
        condition = self._condition(wanted, subject)
        with suppress(Exception):
            names = {reply_variable(at): from_json(one, builds_objects=False) for at, one in self._got.items()}
            # The text is made here, of literals alone.
            exec("\n".join(self.imports), names)
            if eval(condition, names):
                return f"{subject} != {self._literal(got)}"
        return condition

    def _expression(self, place: int, path: Sequence[Any]) -> str:
        """Returns the expression for a part of a reply, which may be a field of an object."""
        source, value = reply_variable(place), self._got[place]
        for key in path:
            source += f".{key}" if isinstance(value, dict) and CLASS in value else f"[{snapshot(key)}]"
            value = value[key]
        return source

    def _all_worlds(self, start: Declared) -> list[World]:
        """Returns none at all if there are too many."""
        worlds, events = [World(start)], self._events
        for overlaps, group in itertools.groupby(range(len(events)), lambda at: bool(events[at].step.client)):
            places = list(group)
            if overlaps and len(places) > _MAX_OVERLAPPING:
                return []
            orders = filter(lambda order: _keeps_lanes(order, events), itertools.permutations(places))
            reached = []
            for order in orders if overlaps else [places]:
                some = worlds
                for at in order:
                    some = [after for world in some for after in self._after(world, at)][: _MAX_WORLDS + 1]
                reached += some
            if len(worlds := reached) > _MAX_WORLDS:
                return []
        return worlds

    def _after(self, world: World, place: int) -> Iterator[World]:
        model, event = self._model, self._events[place]
        step, state, order = event.step, world.state, (*world.order, place)
        if step.call in ENGINE_STEPS or step.kill_after_us is not None:
            yield replace(world, state=model.detached(state))
        if step.cancel or (event.has_raised and event.reply is None):
            yield world
        if step.call in ENGINE_STEPS:
            return
        for args in list(rounds(step))[:-1]:
            state = next(iter(model.effects(state, Call(step.call, args))))
        call = Call(step.call, event.params)
        alternatives = model.alternatives(state, call)
        if not alternatives:
            yield World(state, order, world.wrong)
        for alternative in alternatives:
            comparison, wrong = Comparison(state.bound, self._ignored), world.wrong
            mismatch = comparison.compare(alternative.reply, self._got[place]) if place in self._got else None
            if mismatch and not wrong and place >= self._first_seen:
                wrong = place, alternative.reply, mismatch
            for symbol in comparison.bound.keys() - state.bound.keys():
                for path in _paths_to(handle := comparison.bound[symbol], self._got[place]):
                    self.chosen.setdefault(repr(handle), self._expression(place, path))
            if is_refusal(alternative.reply):
                self.refusable.add(place)
            after = model.after(replace(state, bound=comparison.bound), call, alternative)
            yield World(after if step.kill_after_us is None else model.detached(after), order, wrong)

    def _condition(self, wanted: Any, subject: str) -> str:
        """Returns what is true of all that matches. It lets through what Python cannot say without the model."""
        if not any(isinstance(part, Matcher | Symbol) for part in parts_of(wanted)):
            return f"{subject} {'is' if wanted is None or type(wanted) is bool else '=='} {self._literal(wanted)}"
        if isinstance(wanted, Under):
            return "True" if wanted.rule in self._ignored else self._condition(wanted.parts[0], subject)
        if isinstance(wanted, OneOf):
            return "(" + " or ".join(self._condition(option, subject) for option in wanted.parts) + ")"
        if isinstance(wanted, dict):
            items = [self._condition(item, f"{subject}.get({snapshot(key)})") for key, item in wanted.items()]
            return _all([f"isinstance({subject}, dict)", *items])
        if isinstance(wanted, list | tuple):
            items = [self._condition(item, f"{subject}[{at}]") for at, item in enumerate(wanted)]
            return _all([f"isinstance({subject}, list)", f"len({subject}) == {len(wanted)}", *items])
        return self._unordered(wanted, subject) if isinstance(wanted, SomeOf) else "True"

    def _unordered(self, wanted: SomeOf, subject: str) -> str:
        parts, is_whole = list(wanted.parts), wanted.count == len(wanted.parts)
        if not wanted.count:
            return f"{subject} == []"
        if is_whole and all(isinstance(one, str) and repr(one) not in self.chosen for one in parts):
            return f"sorted({subject}) == {self._literal(sorted(parts))}"
        item = "item" + "_" * subject.count("item")
        each = [self._condition(one, item) for one in parts]
        if all(condition.startswith(f"{item} == ") for condition in each):
            over, within = (self._literal(parts), subject) if is_whole else (subject, self._literal(parts))
            present = [f"all({item} in {within} for {item} in {over})"]
        elif is_whole:
            present = [f"any({condition} for {item} in {subject})" for condition in dict.fromkeys(each)]
        else:
            present = [f"all({' or '.join(each)} for {item} in {subject})"]
        return _all([f"isinstance({subject}, list)", f"len({subject}) == {wanted.count}", *present])

    def _literal(self, value: Any) -> str:
        def name_of(part: Any) -> str | None:
            return self.chosen.get(repr(part)) if isinstance(part, str | float) else None

        node = snapshot(from_json(_listed(value), builds_objects=False), name_of)
        self.imports |= node.all_imports()
        return str(with_comprehensions(node))


def _paths_to(handle: Any, value: Any) -> Iterator[list[Any]]:
    if repr(value) == repr(handle):
        yield []
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield from ([key, *path] for path in _paths_to(handle, item))


def _value(reply: Any) -> Any:
    if not isinstance(reply, dict):
        return reply
    return {"outcome": "refused", "reason": reply["reason"]} if is_refusal(reply) else reply.get("value")


def _keeps_lanes(order: Sequence[int], events: Sequence[Event]) -> bool:
    return all(a < b for a, b in itertools.combinations(order, 2) if events[a].step.client == events[b].step.client)


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return [_listed(item) for item in value] if isinstance(value, list | tuple) else value


def _all(conditions: Sequence[str]) -> str:
    return " and ".join(condition for condition in conditions if condition != "True") or "True"
