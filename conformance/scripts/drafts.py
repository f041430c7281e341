"""Outlines of a script for a framework's store, from the most readable to the surest."""

import importlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from types import ModuleType
from typing import Any

from statecert.scripts.assertions import Comparison, Difference
from statecert.scripts.excerpt import excerpt
from statecert.scripts.factories import factory_of, imported
from statecert.scripts.outline import (
    ANY_ERROR,
    OWN_IMPORT,
    Check,
    Factory,
    Order,
    Outline,
    Statement,
    reply_variable,
    variables_in,
)
from statecert.scripts.recorder import Recorder
from statecert.scripts.replay import RAISED, Recording, Replay, with_loops
from statecert.scripts.running import Notes, apart
from statecert.scripts.trials import Trials, Verified, with_fewer
from statecert.scripts.values import named

PROGRAM_CALLS = ("run_program", "start_program", "resume_program")
_MOST_STATEMENTS, _MOST_ORDERS, _MOST_DIFFERENCES, _MOST_CHECKS = 80, 6, 25, 4
_MOST_STEPS, _MANY_CALLS, _MOST_REFERENCES = 20, 4, 2
_ABSENT = NotImplementedError.__name__
_REFUSED = '"refused"'


@dataclass(frozen=True)
class Interface:
    """What the worker needs to know of a framework's interface."""

    calls_module: str
    variable: str
    references: Sequence[str]
    incidental: Sequence[str]
    sketches: str
    programs_module: str
    playing_module: str


class Drafts:
    def __init__(self, trials: Trials, interface: Interface, target: str) -> None:
        self._trials, self._case, self._interface, self._target = trials, trials.case, interface, target
        self.calls = importlib.import_module(interface.calls_module)
        self.is_a_program = any(step.call in PROGRAM_CALLS for step in self._case.steps)
        case = self._case
        self._is_an_error = bool(case.error) or case.is_silent or any(order.was_refused for order in case.orders)
        self._ours: set[Any] = set()
        """The keys, text and numbers that correct stores are sent."""
        self._matters: dict[tuple[Any, ...], bool | None] = {}
        """By the place of a difference: whether the reply depends on it."""
        self._right_stores: list[str] = []

    def find_references(self) -> None:
        """Keeps the first reference stores that answer the steps rightly. A plain one may lack a feature."""
        for reference in self._interface.references:
            if len(self._trials.references) == _MOST_REFERENCES:
                return
            if (factory := _reference_factory(reference)) and (self.is_a_program or self._is_right(reference)):
                self._trials.references[reference.rpartition(":")[2]] = factory
                self._right_stores.append(reference)

    def best(self) -> Verified | None:
        found = next(filter(None, self._sketched() if self.is_a_program else self._recorded()), None)
        with suppress(TimeoutError):
            if found:
                found = self._with_fewer_calls(found)
                found = self._trials.tidied(found, self._interface.incidental)
                found = self._trials.shortened(found)
        return found

    def as_recorded(self) -> Outline | None:
        """Returns the calls that the store gets, with no assertion."""
        recording = None if self.is_a_program else self._recording
        statements = recording and with_loops(recording.statements, self._case.steps)
        if not recording or not statements or len(statements) > _MOST_STATEMENTS:
            return None
        outline = Outline(self._case.steps, self._tolerant(statements), recording.stores, recording.prefix)
        return self._trials.on_the_right_thread(outline)

    def discard(self, prefixes: Sequence[str]) -> None:
        """Deletes what the scripts with these prefixes have left in a database."""
        if recording := self._recording:
            apart(lambda: self._replay(self._target).discard(recording, prefixes), 30)

    def _replay(self, reference: str) -> Replay:
        player = None
        if self.is_a_program:
            programs = importlib.import_module(self._interface.programs_module)
            player = partial(
                imported(f"{self._interface.playing_module}:Player"), programs.play, programs.reference, programs.WRITES
            )
        return Replay(self.calls, imported(reference), self._interface.variable, reference != self._target, player)

    def _record(self, reference: str, order: Sequence[int], **options: Any) -> Recording | None:
        recording = self._trials.apart(
            lambda: self._replay(reference).record(self._case.steps, order, Recorder(**options))
        )
        return None if isinstance(recording, str) else recording

    @cached_property
    def _recording(self) -> Recording | None:
        """The calls that the store gets. One that hangs cannot show them, and a correct store stands in."""
        stores = self._interface.references if self._case.is_silent else [self._target]
        return next(filter(None, (self._record(store, range(len(self._case.steps))) for store in stores)), None)

    def _is_right(self, reference: str) -> bool:
        case = self._case
        recording = self._record(reference, case.orders[0].steps if case.orders else range(len(case.steps)))
        self._ours |= _literals_in(recording.statements) if recording else set()
        if not recording or any(isinstance(reply, dict) and RAISED in reply for reply in recording.replies.values()):
            return False
        with suppress(Exception):
            return not case.conditions or any(eval(one, dict(recording.replies)) for one in case.conditions)
        return False

    def _recorded(self) -> Iterator[Verified | None]:
        """Yields scripts with the calls that the store got, and then with those that a correct one gets.

        The first may repeat a value that the store chose wrongly, and then a correct store fails them too.
        """
        case = self._case
        if len(case.steps) > _MOST_STEPS or not (recording := self._recording):
            return
        yield from self._with_the_calls_of(recording)
        absent = {one.node.text for one in recording.statements if one.refusals and str(one.refusals[0][0]) == _ABSENT}
        for store in [] if case.is_silent or case.error else self._right_stores:
            yield from self._with_the_calls_of(self._record(store, range(len(case.steps)), absent=absent))

    def _with_the_calls_of(self, recording: Recording | None) -> Iterator[Verified | None]:
        case, trials = self._case, self._trials
        statements = recording and with_loops(recording.statements, case.steps)
        if not recording or not statements or len(statements) > _MOST_STATEMENTS:
            return
        # A step may send on what it has loaded, and from a faulty store that may be someone else's.
        if (_literals_in(statements) & recording.received) - self._ours and not case.is_silent:
            return
        outline = Outline(case.steps, self._tolerant(statements), recording.stores, recording.prefix)
        outline = trials.on_the_right_thread(_with_our_classes(outline))
        raising = list(self._raising(outline, statements))
        for one in raising if self._is_an_error else self._refusing(outline):
            yield from (trials.verified(timed, needs_a_reference=False) for timed in trials.timings(one))
        if not case.is_silent and len(case.orders) <= _MOST_ORDERS:
            for timed in trials.timings(self._with_overlap_refusals(outline)):
                yield from map(trials.verified, self._compared(timed))
        # The suite's function may have caught the exception, and told of it in its reply.
        yield from map(trials.verified, [] if self._is_an_error else raising)

    def _tolerant(self, statements: Sequence[Statement]) -> list[Statement]:
        """Returns the statements without calls of methods that the store lacks, and with each refusal caught."""
        kinds, kept = self.calls.REFUSALS, []
        for one in statements:
            step, (raised, reason) = self._case.steps[one.place], one.refusals[0] if one.refusals else (None, "")
            caught = [named(kind) for kind in kinds if kinds[kind] == reason][:1] or [raised] if raised else []
            if step.client and step.may_be_refused and one.role == "call":
                caught = list(map(named, kinds))
            if step.fault or step.has_raised:  # The layout surrounds the whole step.
                caught = []
            if str(raised) != _ABSENT:
                kept.append(replace(one, refusals=tuple((kind, _REFUSED) for kind in caught if kind)))
        return kept

    def _with_overlap_refusals(self, outline: Outline) -> Outline:
        """A step of several calls may try again after a refusal, which a script does not."""
        places = [
            one.place for one in outline.statements if one.role in ("call", "read") and outline.steps[one.place].client
        ]
        has_long_steps = len(places) > len(set(places)) and any(one.is_async for one in outline.statements)
        return replace(outline, overlap_refusals=tuple(map(named, self.calls.REFUSALS)) if has_long_steps else ())

    def _raising(self, outline: Outline, recorded: Sequence[Statement]) -> Iterator[Outline]:
        """Yields scripts that need no assertion, since the store raises or hangs."""
        case = self._case
        if case.is_silent:
            yield replace(outline, raises="")
            return
        for one in [one for one in recorded if one.place == case.place and one.refusals][::-1][:2]:
            name = str(one.refusals[0][0])
            if name == _ABSENT and name not in case.error:
                continue  # The step went on with the method's other flavour.
            before = [other for other in outline.statements if _comes_before(other, one, recorded)]
            last = replace(one, refusals=(), comment=f"raises {name}")
            yield replace(outline, statements=[*before, last], steps=case.steps[: one.place + 1], raises=name)
        if self._is_an_error and any(step.client or step.stops or step.kills or step.fault for step in case.steps):
            yield from (replace(outline, raises=name) for name in error_names(case.error) or [ANY_ERROR])

    def _refusing(self, outline: Outline) -> Iterator[Outline]:
        """Yields scripts that demand a refusal of one of the calls in the step at fault."""
        if len(self._case.orders) == 1 and (order := self._case.orders[0]).refusals:
            kinds = tuple((named(kind), "") for kind, why in self.calls.REFUSALS.items() if why in order.refusals)
            for at, one in enumerate(outline.statements):
                if (
                    one.place == order.place
                    and one.role in ("call", "read")
                    and (self._trials.references or one is outline.statements[-1])
                ):
                    last = replace(one, refusals=kinds, must_be_refused=True)
                    yield replace(outline, statements=[*outline.statements[:at], last])

    def _compared(self, outline: Outline) -> Iterator[Outline]:
        """Yields the outline with assertions, which come from running its statements on both kinds of store."""
        case, trials = self._case, self._trials
        orders = case.orders or [Order(list(range(len(case.steps))), case.place, [])]
        wanted = [trials.correct_notes(outline, order.steps) for order in orders]
        for got in trials.notes(outline).notes if all(wanted) else ():
            per_order = [self._differences(outline, one, got, *runs) for one, runs in zip(orders, wanted, strict=True)]
            fitting = itertools.islice(zip(*per_order, strict=False), _MOST_CHECKS)
            asserting = (_asserting(outline, differences) for differences in fitting)
            one = None
            # An assertion that allows several orders is long in any case.
            for one in sorted(asserting, key=lambda one: len(str(one.check))) if orders[1:] else asserting:
                yield one
            if one:
                return

    def _differences(self, outline: Outline, order: Order, got: Notes, *wanted: Notes) -> Iterator[Difference]:
        """Yields those on which the wrong part of the suite's reply depends. Correct stores differ in much else."""
        calls = [one for one in outline.statements if one.place == order.place and one.role in ("call", "read")]
        comparison = Comparison(got, wanted[0], wanted[1], _literals_in(outline.statements), order.items)
        for difference in comparison.differences([one.target for one in reversed(calls)]):
            if _REFUSED in map(str, difference.sides):
                yield from [difference] * bool(order.refusals or order.was_refused)
                continue
            place = order.place, difference.target, difference.variable
            around = [(*place, difference.path[:depth]) for depth in range(len(difference.path) + 1)]
            if any(self._matters.get(one) is False for one in around):
                continue
            if around[-1] not in self._matters and len(self._matters) < _MOST_DIFFERENCES:
                self._matters[around[-1]] = self._changes_the_reply(difference, order, outline.prefix)
            yield from [difference] * bool(self._matters.get(around[-1]))

    def _changes_the_reply(self, difference: Difference, order: Order, prefix: str) -> bool | None:
        """Takes the steps again, with the other store's value at the difference. Returns None if that raises."""
        if any(step.client for step in self._case.steps):
            # One by one, the steps go right, so it is the faulty side that makes a change.
            difference = replace(difference, sides=difference.sides[::-1])
        changed = self._record(self._target, range(len(self._case.steps)), after_call=partial(difference.swap, prefix))
        if not changed or not self._recording:
            return None
        before, after = (one.replies.get(reply_variable(order.place)) for one in (self._recording, changed))
        if isinstance(after, dict) and RAISED in after:
            return None
        return bool(_part_at(before, order.path) != _part_at(after, order.path))

    def _with_fewer_calls(self, found: Verified) -> Verified:
        """Leaves out calls or edits of a step that makes many of one kind, which the trace's minimiser could not."""
        statements = found.outline.statements

        def kind_of(one: Statement) -> tuple[int, str]:
            return one.place, one.node.text if one.role == "call" else one.role

        def without(found: Verified, some: list[Statement]) -> Verified | None:
            fewer = replace(found.outline, statements=[one for one in found.outline.statements if one not in some])
            return next(map(self._trials.verified, self._compared(fewer)), None)

        kinds = Counter(kind_of(one) for one in statements if one.role in ("call", "edit"))
        spare = [one for one in statements if kinds[kind_of(one)] >= _MANY_CALLS]
        return with_fewer(found, spare, without) if found.outline.check and found.outline.rounds == 1 else found

    def _sketched(self) -> Iterator[Verified | None]:
        """Yields scripts with a small graph or agent, each of which does a part of what the program did."""
        case, trials, name = self._case, self._trials, self._interface.sketches
        if not name or case.steps[case.place].call != "run_program":
            return
        sketches = trials.apart(
            lambda: list(imported(name)(case.steps[case.place].args["program"], trials.factory.is_async))
        )
        for sketch in [] if isinstance(sketches, str) else sketches:
            outline = replace(sketch, steps=[case.steps[case.place]])
            got, statements = trials.notes(outline), outline.statements
            notes = got.notes[-1] if got.notes else {}
            if got.error and got.error in case.error:
                at = next(at for at, one in enumerate(statements) if one.target and one.target not in notes)
                last = replace(statements[at], role="action", comment=f"raises {got.error}")
                yield trials.verified(replace(outline, statements=[*statements[:at], last], raises=got.error))
            elif not case.error and (wanted := trials.correct_notes(outline)):
                targets = [one.target for one in statements if one.role in ("action", "observation")]
                differences = Comparison(
                    notes, wanted[0], wanted[1], _literals_in(outline.statements), "in order"
                ).differences(targets)
                for difference in itertools.islice(differences, _MOST_CHECKS):
                    yield trials.verified(_asserting(outline, [difference]))


def error_names(message: str) -> list[str]:
    """Returns the name of the exception that an error's message tells of."""
    return re.findall(r"\b([A-Z]\w+): ", message)[:1]


def _comes_before(one: Statement, other: Statement, recorded: Sequence[Statement]) -> bool:
    places = [(statement.target, statement.node) for statement in recorded]
    return places.index((one.target, one.node)) < places.index((other.target, other.node))


def _asserting(outline: Outline, differences: Sequence[Difference]) -> Outline:
    """Returns the outline up to where the differences show, with the assertion that one of them does not."""
    checks = list(dict.fromkeys(difference.check for difference in differences))
    subjects = dict.fromkeys(subject for check in checks for subject in check.subjects)
    imports = [line for check in checks for line in check.imports]
    check = Check(" or ".join(check.condition for check in checks), tuple(subjects), tuple(imports))
    needed = {difference.target for difference in differences} | {*variables_in(check)}
    last = max(
        at for at, one in enumerate(outline.statements) if one.target in needed or outline.steps[one.place].client
    )
    return replace(outline, statements=outline.statements[: last + 1], check=check)


def _with_our_classes(outline: Outline) -> Outline:
    """Returns it with the definition of each class of ours that its arguments have, such as a kind of user."""
    names: dict[ModuleType, list[str]] = {}
    for line in sorted(set[str]().union(*(one.node.all_imports() for one in outline.statements))):
        if line.startswith(OWN_IMPORT):
            names.setdefault(importlib.import_module(line.split()[1]), []).append(line.split()[-1])
    imports, definitions = excerpt(names)
    return replace(outline, imports=tuple(imports), definitions="\n\n\n".join(definitions))


def _literals_in(statements: Sequence[Statement]) -> set[Any]:
    return set().union(*(one.node.literals() for one in statements))


def _part_at(reply: Any, path: Sequence[Any]) -> Any:
    with suppress(LookupError, TypeError):
        for key in path:
            reply = reply[key]
    return reply


@cache
def _reference_factory(reference: str) -> Factory | None:
    factory = apart(partial(factory_of, reference), 60)
    return None if isinstance(factory, str) else factory
