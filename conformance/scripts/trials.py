"""Runs outlines on the store under test and on correct ones, and makes those that show the fault shorter."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from statecert.scripts.faults import cut_connections
from statecert.scripts.layout import HANG_SECONDS, Layout
from statecert.scripts.outline import ANY_ERROR, Case, Factory, Outline, variables_in
from statecert.scripts.running import Notes, Outcome, apart, run_script, silence
from statecert.scripts.simplifying import LARGE_ARGUMENT, changed, simplifications, without_idle_reads
from statecert.scripts.values import Part

T = TypeVar("T")

_SECONDS_FOR_A_RUN, _SECONDS_FOR_ROUNDS = 30, 40
_RACE_ROUNDS, _TIMED_ROUNDS = 500, 25
_LEVELS = 4
"""Of a large argument, in which fields are left out."""
_LINES = 28
"""Of a script that is short enough. Its title and what came back may each add one."""


@dataclass
class Verified:
    outline: Outline
    outcome: Outcome
    passed_on: str
    """The name of a correct store on which it passed, if there is one."""


@dataclass
class Trials:
    case: Case
    factory: Factory
    is_disposable: bool
    ends_at: float
    references: dict[str, Factory] = field(default_factory=dict)
    """By name: the stores that answer the finding's steps rightly."""
    ids: list[str] = field(default_factory=list)
    """The prefixes with which scripts have written to the store."""
    discard: Callable[[Sequence[str]], None] = lambda prefixes: None
    """Deletes what a script has written, which a faulty store might show to the next one."""
    words: set[str] = field(default_factory=set)
    """The text that correct stores have given. None of it can be someone else's."""

    def apart(self, job: Callable[[], T], seconds: float = _SECONDS_FOR_A_RUN) -> T | str:
        left = self.ends_at - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return apart(job, min(seconds, left))

    def layout(self, outline: Outline, **options: Any) -> Layout:
        return Layout(outline, self.factory, self.is_disposable, **options)

    def notes(self, outline: Outline) -> Outcome:
        """Runs the statements without the assertion, and returns the values that their variables had."""
        outcome = self._run(self.layout(replace(outline, rounds=min(outline.rounds, 40)), takes_notes=True))
        # A correct store's values, with which these are compared, have the outline's own prefix.
        for at, run in enumerate(outcome.ids[: len(outcome.notes)]):
            for variables in outcome.notes[at].values():
                variables.update({name: node.respelled(run, outline.prefix) for name, node in variables.items()})
        return outcome

    def correct_notes(self, outline: Outline, order: Sequence[int] | None = None) -> list[Notes]:
        """Returns the values in two runs on the correct store that gets furthest. Times and ids differ between them."""
        best: tuple[Layout, Notes] | None = None
        for reference in self.references.values():
            layout = Layout(outline, reference, is_steady=True, order=order, takes_notes=True)
            outcome = self._run(layout)
            if outcome.notes and (best is None or len(outcome.notes[-1]) > len(best[1])):
                best = layout, outcome.notes[-1]
            if not outcome.error:
                break
        if best is None:
            return []
        values = (value for variables in best[1].values() for value in variables.values())
        self.words.update(node.text[:2000] for value in values for _, node in value.walk())
        return [best[1], (self._run(best[0]).notes or [{}])[-1]]

    def on_the_right_thread(self, outline: Outline) -> Outline:
        """Returns it with its sync calls on a thread, if the store lives on the event loop and waits for it in them."""
        threaded = replace(outline, uses_threads=True)
        if self.factory.is_async or all(one.is_async for one in outline.statements if one.role in ("call", "read")):
            return threaded
        if self.case.is_silent or not (error := self.notes(outline).error):
            return outline
        return outline if self.notes(threaded).error == error else threaded

    def verified(self, outline: Outline, needs_a_reference: bool = True) -> Verified | None:
        """Runs the script. Returns None unless it shows the fault, and no correct store fails it."""
        passed = []
        for name, reference in self.references.items():
            orders = [None, *(order.steps for order in self.case.orders if outline.check and self.case.orders[1:])]
            errors = {self._run(Layout(outline, reference, is_steady=True, order=one)).error for one in orders}
            if outline.raises in errors - {""}:
                return None
            passed += [name] * (errors == {""})
        if needs_a_reference and not passed:
            return None
        outcome = self._run(self.layout(outline))
        if outline.raises == ANY_ERROR and outcome.account and outcome.error != "silence":
            outline = replace(outline, raises=outcome.error)
        if outline.raises and (outcome.error != outline.raises or (outline.check and outcome.account)):
            return None
        if not outline.raises and outcome.error != "silence":
            return None
        # A fault that needs luck has to show twice.
        is_by_luck = outline.rounds == 1 and any(step.client for step in outline.steps) and not outline.uses_stops
        if is_by_luck and any(self._run(self.layout(outline)).error != outline.raises for _ in range(2)):
            return None
        return Verified(replace(outline, leaves_threads=outcome.leaves_threads), outcome, next(iter(passed), ""))

    def timings(self, outline: Outline) -> Iterator[Outline]:
        """Yields the ways to bring about the trace's overlaps, kills and faults, the plainest first."""
        steps = outline.steps
        overlaps, has_stops = any(step.client for step in steps), any(step.client and step.stops for step in steps)
        is_timed = any(step.kill_after_us is not None and not step.stops for step in steps)
        yield replace(outline, uses_stops=False, rounds=_TIMED_ROUNDS if is_timed else 1)
        if has_stops:
            yield outline
        if _cuts_a_later_request(outline):
            yield replace(outline, rounds=_TIMED_ROUNDS)
        if overlaps and outline.raises:
            has_kills = any(step.kills for step in steps)
            yield replace(outline, uses_stops=False, rounds=_TIMED_ROUNDS if has_kills else _RACE_ROUNDS)

    def steadied(self, found: Verified) -> Verified:
        """Repeats a script that may have shown its fault only because its requests came in the right order."""
        if found.outline.rounds == 1 and found.outline.raises and _cuts_a_later_request(found.outline):
            with suppress(TimeoutError):
                return self.verified(replace(found.outline, rounds=_TIMED_ROUNDS), bool(found.passed_on)) or found
        return found

    def tidied(self, found: Verified, incidental: Sequence[str]) -> Verified:
        """Leaves out whatever the fault does not need. Only a correct store can show that the rest makes sense."""
        changes = list(simplifications(incidental)) if found.passed_on else []
        if not found.outline.raises or found.outline.rounds > 1:  # Each run is slow.
            return self.verified(changed(found.outline, changes)) or found if changes else found
        waiting = [changes]
        while waiting:
            some = waiting.pop()
            outline = changed(found.outline, some)
            if outline == found.outline:
                continue
            if tried := self._showing_the_same(found, outline):
                found = tried
            elif some[1:]:
                waiting += [some[len(some) // 2 :], some[: len(some) // 2]]
        return found

    def shortened(self, found: Verified) -> Verified:
        """Leaves out calls and fields of a long script. A step may make many, and be needed for one."""
        outline = found.outline
        if not (found.passed_on and outline.raises and outline.rounds == 1) or any(one.client for one in outline.steps):
            return found
        with suppress(TimeoutError):
            for target in (one.target for one in outline.statements[:-1] if one.role in ("call", "read")):
                rest = [one for one in found.outline.statements if one.target != target]
                is_used = target in variables_in([found.outline.check, *(str(one.node) for one in rest)])
                if not is_used and self._is_long(found):
                    fewer = without_idle_reads(replace(found.outline, statements=rest))
                    found = self._showing_the_same(found, fewer) or found
            for at, one in enumerate(found.outline.statements):
                if one.role == "argument" and len(str(one.node)) > LARGE_ARGUMENT and self._is_long(found):
                    found = self._with_fewer_fields(found, at)
        return found

    def _is_long(self, found: Verified) -> bool:
        return self.layout(found.outline).script().count("\n") > _LINES

    def _with_fewer_fields(self, found: Verified, at: int) -> Verified:
        """Leaves out the optional fields of the argument at this place, and then those of the fields that stay."""

        def without(found: Verified, parts: Sequence[Part]) -> Verified | None:
            statements = list(found.outline.statements)
            statements[at] = replace(statements[at], node=statements[at].node.without(parts.__contains__))
            return self._showing_the_same(found, replace(found.outline, statements=statements))

        for depth in range(_LEVELS):
            parts = found.outline.statements[at].node.parts
            for _ in range(depth):
                parts = tuple(inner for part in parts for inner in part.node.parts)
            found = with_fewer(found, [part for part in parts if part.origin == "optional"], without)
        return found

    def _showing_the_same(self, found: Verified, outline: Outline) -> Verified | None:
        tried = self.verified(outline)
        is_same_error = tried and tried.outcome.account.partition(":")[0] == found.outcome.account.partition(":")[0]
        return tried if is_same_error else None

    def _run(self, layout: Layout) -> Outcome:
        outline = replace(layout.outline, leaves_threads=False)
        layout = replace(layout, outline=outline)
        text, subjects = layout.script(), layout.subjects()
        seconds = (
            _SECONDS_FOR_ROUNDS if outline.rounds > 1 else _SECONDS_FOR_A_RUN if outline.raises else 2 * HANG_SECONDS
        )
        outcome = self.apart(lambda: run_script(text, subjects), seconds)
        if isinstance(outcome, str):
            return silence(outcome)
        self.ids += outcome.ids
        if outcome.ids and not layout.is_steady:
            self.discard(outcome.ids)
        return outcome


def with_fewer(found: Verified, spare: list[T], without: Callable[[Verified, list[T]], Verified | None]) -> Verified:
    """Leaves out what it can of the spare things: first in halves, and at last one by one."""
    size = len(spare) // 2
    while size:
        for some in [spare[at : at + size] for at in range(0, len(spare), size)]:
            if shorter := without(found, some):
                found, spare = shorter, [one for one in spare if one not in some]
        size //= 2
    return found


def _cuts_a_later_request(outline: Outline) -> bool:
    """Which request that is can vary, if the store uses two connections at once."""
    return cut_connections([step for step in outline.steps if step.fault and step.fault[1]])
