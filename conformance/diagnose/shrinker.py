"""Makes a failing trace short and plain, while it goes on breaking the same rule in the same way."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.signatures import refusal_due, reply_kind, wrong_in
from statecert.diagnose.timing import is_down_to_luck
from statecert.diagnose.values import Value, vocabulary_of
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.ops import op_of
from statecert.drive.ops.base import Op
from statecert.drive.ops.holds import Hold
from statecert.judge.history import Failure, History
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE
from statecert.models.trace import ENGINE_STEPS, KILL, REOPEN, Step, Trace
from statecert.transports.codec import encode

_MAX_RUNS = 600
_SHORT = 5
"""Items are dropped one at a time from a list this short. A longer one is cut by bisection."""
_LONG = 2 * _SHORT
_MAX_VALUES = 20
_DEEP = 4

Path = tuple[Any, ...]
Run = Callable[[RunContext, Trace], History]


class _OutOfBudget(Exception):
    pass


class _FarEnough(Exception):
    pass


class Shrinker:
    def __init__(
        self,
        context: RunContext,
        first: History,
        tries: int,
        deadline: Deadline,
        run: Run = run_trace,
        *,
        keeping: Collection[str] = (),
        until: Callable[[History], bool] | None = None,
    ) -> None:
        """A race shows only sometimes, so a candidate gets `tries` runs.

        With `keeping`, the reply must stay wrong in one of these ways. Shrinking stops once `until` holds.
        """
        self.best = first
        self.runs = 0
        self.is_minimal = False
        """Whether shrinking finished before its budget ran out."""
        self.neighbours: list[History] = []
        """The other failures that showed when one thing in the best trace was left out or made plain."""
        self.incidental: set[Value] = set()
        """Values that could be replaced, though a later pass may have put them back."""
        self.longer: dict[int, History] = {}
        """Of a race, the last failure of each length on the way. The shortest may have failed only by chance."""
        self._context, self._suite, self._tries, self._deadline = context, context.suite, tries, deadline
        self._vocabulary = vocabulary_of(context.suite, context.capabilities)
        self._reply = first.failure and reply_kind(first, first.failure)
        self._due = first.failure and _due(first.failure)
        self._was_refusal_due = bool(first.failure and refusal_due(first.failure))
        self._rule = first.failure and first.failure.rule
        self._trace = first.trace
        self._run, self._keeping, self._until = run, keeping, until
        self._seen: dict[int, History | None] = {hash(encode(self._trace)): None}
        """The traces that were tried, each with its history if that ended in another failure."""
        self._accepted = set(self._seen)

    def shrink(self) -> History:
        try:
            self._calm()
            self._cut_long_lists()
            self._drop_steps()
            before = None
            while before != self._trace:
                before, self.neighbours = self._trace, []
                self._drop_holds()
                self._read_afterwards()
                self._keep_one_stop()
                self._shrink_steps(lambda op: not isinstance(op, Hold))
                self._drop_items()
                self._simplify()
                self._suite.generator.shrink_values(lambda: self._trace, self._accepts)
                self._plain_values()
                self._drop_single_steps()
            self.is_minimal = True
        except (_OutOfBudget, _FarEnough):
            self.neighbours = []
        return self.best

    def _accepts(self, trace: Trace) -> bool:
        key = hash(encode(trace))
        if key in self._seen or self._suite.fault_in(trace):
            self.neighbours += filter(None, [self._seen.get(key)])
            return False
        self._seen[key] = None
        for _ in range(self._tries):
            if self.runs >= _MAX_RUNS * self._tries or self._deadline.has_passed:
                raise _OutOfBudget
            self.runs += 1
            history = self._run(self._context, trace)
            if history.failure and not self._is_alike(history, history.failure):
                self._seen[key] = history
                self.neighbours.append(history)
            elif history.failure:
                # The engine adds the release that a trace lacks, which can undo the very change that was tried.
                if history.trace == self._trace and encode(history.trace) == encode(self._trace):
                    return False
                if self._tries > 1:
                    self.longer[len(self.best.events)] = self.best
                self.best, self._trace = history, history.trace
                self._accepted.add(key)
                if self._until and self._until(history):
                    raise _FarEnough
                return True
        return False

    def _is_alike(self, history: History, failure: Failure) -> bool:
        """Tells whether it is still the same failure: the same kind of reply was given, or the same one was due.

        Which reply gives a race or a lost write away is chance.
        """
        if failure.rule != self._rule:
            return False
        if self._keeping and wrong_in(self._context, history, failure).isdisjoint(self._keeping):
            return False
        is_chance = self._rule in (LINEARIZABLE, DURABLE, CANCEL_SAFE)
        is_as_due = self._due is not None and _due(failure) == self._due
        # Leaving out the step that made a call lawful gives a new situation, which may show another bug.
        is_newly_unlawful = refusal_due(failure) is not None and not self._was_refusal_due
        return is_chance or is_as_due or (reply_kind(history, failure) == self._reply and not is_newly_unlawful)

    @property
    def steps(self) -> tuple[Step, ...]:
        return self._trace.steps

    def accepts_steps(self, steps: tuple[Step, ...]) -> bool:
        return self._accepts(Trace(self._trace.config, steps))

    def _calm(self) -> None:
        """Tries reopens in place of kills, and drops the earlier reads. That makes later runs cheaper."""
        steps = self.steps
        self.accepts_steps(tuple(Step(REOPEN) if step.call == KILL else step for step in steps))
        reads = {step.call for step in steps} - self._suite.model.writes - ENGINE_STEPS
        *earlier, last = self.steps or [Step("")]
        self.accepts_steps((*(step for step in earlier if step.call not in reads or step.client), last))

    def _cut_long_lists(self) -> None:
        """Shortens long lists before steps are dropped, since each item may need an earlier step."""
        for place in reversed(range(_LONG, len(self.steps))):
            for key in list(_keys(self._at((place,)))):
                if isinstance(items := self._at((place, key)), list) and len(items) > _LONG:
                    self._cut_tail((place, key), items)

    def _cut_tail(self, path: Path, whole: Any) -> None:
        self.bisect(len(whole), lambda count: self._accepts(self._put(path, _part(whole, 0, count))))

    def _drop_steps(self) -> None:
        size = len(self.steps) // 2
        while size > 1:
            end = len(self.steps) - 1
            while end > 0:
                steps = self.steps
                self.accepts_steps(steps[: max(0, end - size)] + steps[end:])
                end = min(end - size, len(self.steps) - 1)
            size = min(size, len(self.steps)) // 2
        self._drop_single_steps()

    def _drop_single_steps(self) -> None:
        length = None
        while length != len(self.steps):
            length = len(self.steps)
            for place in reversed(range(length)):
                steps = self.steps
                self.accepts_steps(steps[:place] + steps[place + 1 :])

    def _drop_holds(self) -> None:
        self._shrink_steps(lambda op: isinstance(op, Hold))

    def _shrink_steps(self, is_chosen: Callable[[Op], bool]) -> None:
        """Lets each of these steps try its simpler forms, from the last to the first."""
        for place in reversed(range(len(self.steps))):
            if place < len(self.steps) and is_chosen(op := op_of(self.steps[place])):
                op.shrink(self, place)

    def _read_afterwards(self) -> None:
        """Moves a read from the overlap to the end, where it sees what the race left behind whatever the timing."""
        steps, writes = self.steps, self._suite.model.writes
        reads = [step for step in steps if step.client and step.call not in writes]
        rest = [step for step in steps if step not in reads]
        for read in reads if sum(bool(step.client) for step in rest) > 1 else ():
            if self.accepts_steps((*rest, Step(read.call, read.args))):
                return

    def _keep_one_stop(self) -> None:
        """Tries each of the scheduler's stops alone. They work in pairs, so dropping one at a time often fails."""
        steps = self.steps
        stops = [(step, stop) for step in steps if step.client for stop in step.stops or ()]
        for kept, stop in stops if len(stops) > 1 else ():
            fewer = (replace(one, stops=(stop,) * (one is kept)) if one.client and one.stops else one for one in steps)
            if self.accepts_steps(tuple(fewer)):
                return

    def accepts_step(self, place: int, **change: Any) -> bool:
        steps = self.steps
        if place >= len(steps):
            return False
        return self.accepts_steps((*steps[:place], replace(steps[place], **change), *steps[place + 1 :]))

    def bisect(self, too_many: int, accepts: Callable[[int], bool]) -> None:
        """Finds the least count that is accepted. It tries 0 and 1 first, since size seldom matters."""
        if accepts(0) or accepts(1):
            return
        too_few = 1
        while too_many - too_few > 1:
            middle = (too_few + too_many) // 2
            too_few, too_many = (too_few, middle) if accepts(middle) else (middle, too_many)

    def _drop_items(self) -> None:
        for root in range(-1, len(self.steps)):
            self._drop_items_at((root,))

    def _drop_levels(self, path: Path) -> None:
        """Puts an inner part of a deeply nested argument in its place."""
        if len(path) > 1 and len(levels := _levels_of(self._at(path))) > _DEEP:
            self.bisect(len(levels) - 1, lambda kept: self._accepts(self._put(path, levels[-1 - kept])))

    def _drop_items_at(self, path: Path) -> None:
        self._drop_levels(path)
        whole = self._at(path)
        if not isinstance(whole, dict | list) or not whole:
            return
        if len(whole) > _SHORT and self._suite.fault_in(self._put(path, _part(whole, 0, 2))) is None:
            self._cut_tail(path, whole)
            prefix = self._at(path) or whole
            if not self._accepts(self._put(path, _part(prefix, 1, None))):
                if len(prefix) > _LONG:
                    return
            else:
                self.bisect(
                    len(prefix) - 1, lambda n: self._accepts(self._put(path, _part(prefix, len(prefix) - n, None)))
                )
        elif len(whole) > 1:
            self._accepts(self._put(path, type(whole)()))
        for key in reversed(list(_keys(self._at(path)))):
            if not self._accepts(self._put(path, _without(self._at(path), key))):
                self._drop_items_at((*path, key))

    def _at(self, path: Path) -> Any:
        """Returns the value at a path, or None. A path begins with the index of a step, or -1 for the config."""
        try:
            value: Any = self._trace.config if path[0] < 0 else self.steps[path[0]].args
            for key in path[1:]:
                value = value[key]
        except (LookupError, TypeError):
            return None
        return value

    def _put(self, path: Path, value: Any) -> Trace:
        if self._at(path) is None:
            return self._trace
        for depth in range(len(path) - 1, 0, -1):
            parent = self._at(path[:depth]).copy()
            parent[path[depth]] = value
            value = parent
        steps, root = self.steps, path[0]
        if root < 0:
            return Trace(value, steps)
        return Trace(self._trace.config, (*steps[:root], replace(steps[root], args=value), *steps[root + 1 :]))

    def _simplify(self) -> None:
        """Tries the suite's own simpler traces. After a success it goes on from the same place in the new ones."""
        skip = 0
        while True:
            for place, candidate in enumerate(self._suite.generator.simpler(self._trace)):
                if place >= skip and self._accepts(candidate):
                    skip = max(0, place - 1)
                    break
            else:
                return

    def _plain_values(self) -> None:
        """Replaces each odd value by a plainer one. One that has to stay becomes part of the bug's signature."""
        if is_down_to_luck(self._trace):
            return
        vocabulary = self._vocabulary
        used = vocabulary.values_in(self._trace)
        values = [value for value in used if not vocabulary.is_plain(value) or vocabulary.is_out_of_place(value)]
        for value in values if len(values) <= _MAX_VALUES else ():
            self._make_plain(value)
        # Which id or counter it is says nothing of the bug, so a finding should read the same on every seed.
        for value in used if len(used) <= _MAX_VALUES else ():
            usual = vocabulary.commonest_for(value)
            is_numbered = value.kind in (int, str) and vocabulary.is_plain(value)
            if is_numbered and usual and usual not in used and self._accepts_in_place_of(value, usual):
                used = [*used, usual]

    def _accepts_in_place_of(self, old: Value, new: Value) -> bool:
        return self._accepts(next(self._vocabulary.swapped(self._trace, old, new)))

    def _make_plain(self, value: Value) -> None:
        for plainer in self._vocabulary.replacements(value, self._trace):
            for trace in self._vocabulary.swapped(self._trace, value, plainer):
                # The suite's own simpler traces may prefer the value that its scenarios use less often.
                if hash(encode(trace)) in self._accepted:
                    self.incidental.add(value)
                elif self._accepts(trace):
                    self.incidental.add(value)
                    if self._vocabulary.is_odd(plainer):
                        self._make_plain(plainer)
                    return


def _due(failure: Failure) -> str | None:
    return None if failure.call_error else failure.violation.expected


def _keys(container: Any) -> Iterator[Any]:
    if isinstance(container, dict | list):
        yield from container if isinstance(container, dict) else range(len(container))


def _levels_of(value: Any) -> list[Any]:
    """Returns the value, and those of its type within it for as long as each level holds just one container."""
    levels, inner = [], [value] if isinstance(value, dict | list) else []
    while len(inner) == 1:
        (outer,) = inner
        levels += [outer] * (type(outer) is type(value))
        inner = [outer[key] for key in _keys(outer) if isinstance(outer[key], dict | list)]
    return levels


def _part(container: Any, start: int, stop: int | None) -> Any:
    return dict(list(container.items())[start:stop]) if isinstance(container, dict) else container[start:stop]


def _without(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return {other: item for other, item in container.items() if other != key}
    return [item for place, item in enumerate(container or ()) if place != key]
