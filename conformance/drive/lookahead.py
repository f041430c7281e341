"""Tasks whose results are wanted in a fixed order, and how far ahead of that the pool has got with them."""

import math
import pickle
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from msgspec import Struct

from statecert.drive.context import RunContext
from statecert.drive.port import Port
from statecert.judge.history import History

T = TypeVar("T")

Task = Callable[[RunContext], T]
"""Uses stores of its own, and changes nothing else. So it may be run early, or again, or for nothing."""

_USUAL_CALLS = 50
_UNPACKED_BYTES = 100_000
_RUNS_OF_A_RACE = 10


def reruns_needed_by(result: History | list[History] | None) -> int:
    """If the load of other stores may have spoilt it: how many runs alone must go well to show that. Otherwise 0."""
    if not isinstance(result, History):
        return max(map(reruns_needed_by, result or ()), default=0)
    if result.failure and (not result.failure.call_error or result.failure.call_error.kind == "garbled"):
        return 0
    is_indeterminate = any(count for key, count in result.counts.items() if key.startswith("evaded:"))
    if (
        not is_indeterminate
        and not result.counts["crowded"]
        and not any(exchange.call_error for exchange in result.tape)
    ):
        return 0
    return _RUNS_OF_A_RACE if result.failure and any(event.step.client for event in result.events) else 1


class Done(Struct):
    """A task's run beside others."""

    cache_key: object
    width: int
    """How many stores the pool kept in flight."""
    operations: int = 0
    answered: set[str] = set()
    reruns_needed: int = 0
    met_absence: bool = False
    packed: bytes = b""
    unpacked: Any = None

    @property
    def size(self) -> int:
        return len(self.packed) or _UNPACKED_BYTES

    @property
    def result(self) -> Any:
        return pickle.loads(zlib.decompress(self.packed)) if self.packed else self.unpacked

    def keep(self, result: Any) -> None:
        """Thousands may wait behind one long trace, and packed they take a small part of the memory."""
        try:
            self.packed = zlib.compress(pickle.dumps(result), 1)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
            # A violation holds whatever a suite's own check put there.
            self.unpacked = result


class Slot(Struct, eq=False):
    task: Task[Any]
    port: Port | None = None
    """Where it is running."""
    done: Done | None = None


class Lookahead(Generic[T]):
    """Once a pool has it, only the holder of that pool's lock may use it."""

    def __init__(
        self,
        context: RunContext,
        tasks: Iterable[Task[T]],
        *,
        long: Iterable[tuple[int, Task[T]]] = (),
        calls: float = math.inf,
        cache_key: Callable[[], object] = tuple,
        reruns_needed: Callable[[Any], int] = reruns_needed_by,
    ) -> None:
        """`long` repeats, with their places, the tasks that should start first. No more than about `calls` calls will
        be wanted. `cache_key` gives what they depend on besides the context, and never an earlier value again."""
        self.context, self.tasks, self.reruns_needed = context, iter(tasks), reruns_needed
        self.is_wanted = False
        """Whether a result has been asked for."""
        self.size = 0
        """Of the results that wait, in bytes."""
        self._long, self._calls, self._cache_key = long, calls, cache_key
        self._slots: deque[Slot] = deque()
        self._early: dict[int, Slot] = {}
        self._overdue: list[Slot] = []
        """Not running, though they are long or were started before."""
        self._drawn = self._running = self._finished = self._spent = 0
        self._is_exhausted = False

    @property
    def cache_key(self) -> object:
        # Both sets only grow.
        return len(self.context.absent), len(self.context.avoided), self._cache_key()

    @property
    def lead(self) -> int:
        return len(self._slots)

    def find_long_tasks(self) -> None:
        self._early = {place: Slot(task) for place, task in self._long}
        self._overdue = list(self._early.values())

    def head(self) -> Slot | None:
        self.is_wanted = True
        return self._slots[0] if self._slots else self._draw()

    def overdue(self) -> Slot | None:
        return self._overdue[0] if self._overdue else None

    def fresh(self) -> Slot | None:
        usual = self._spent / self._finished if self._finished else _USUAL_CALLS
        while self._spent + self._running * usual < self._calls and (slot := self._draw()):
            if not (slot.port or slot.done):
                return slot
        return None

    def start(self, slot: Slot, port: Port) -> None:
        self._forget(slot)
        slot.port = port
        self._running += 1

    def finish(self, slot: Slot, done: Done | None) -> None:
        """With None, it was called off."""
        slot.port, slot.done = None, done
        self._running -= 1
        if done:
            self._count(done, 1)
        else:
            self._overdue.append(slot)

    def redo(self, is_void: Callable[[Done], bool]) -> int:
        void = [(slot, done) for slot, done in self._results() if is_void(done)]
        for slot, done in void:
            self._count(done, -1)
            slot.done = None
            self._overdue.append(slot)
        return len(void)

    def pop(self) -> None:
        slot = self._slots.popleft()
        self._forget(slot)
        self.size -= slot.done.size if slot.done else 0

    def sound_results(self) -> list[Done]:
        cache_key = self.cache_key
        return [done for _, done in self._results() if done.cache_key == cache_key and not done.reruns_needed]

    def _results(self) -> Iterator[tuple[Slot, Done]]:
        return ((slot, slot.done) for slot in (*self._slots, *self._early.values()) if slot.done)

    def _count(self, done: Done, sign: int) -> None:
        self.size += sign * done.size
        self._finished += sign
        self._spent += sign * done.operations

    def _forget(self, slot: Slot) -> None:
        if slot in self._overdue:
            self._overdue.remove(slot)

    def _draw(self) -> Slot | None:
        try:
            task = None if self._is_exhausted else next(self.tasks, None)
        except Exception as error:
            task = _raising(error)
        if task is None:
            self._is_exhausted = True
            return None
        self._slots.append(self._early.pop(self._drawn, Slot(task)))
        self._drawn += 1
        return self._slots[-1]


def _raising(error: Exception) -> Task[Any]:
    """A generator's error is due at its place in the order, and on the job's own thread."""

    def task(context: RunContext) -> None:
        raise error

    return task
