"""Follows one call through its thread, its tasks and the jobs that it gives to executors, and stops it there."""

import sys
import threading
import types
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any

from statecert.models.trace import Stop
from statecert.transports.scheduler.kernel import Effects
from statecert.transports.scheduler.messages import LIKELY, POSSIBLE, UNLIKELY, Halt, Planned, Point, Ran, Schedule
from statecert.transports.scheduler.places import Source, package_of, quoted, source_of, suspended_in
from statecert.transports.scheduler.turns import Turns
from statecert.transports.threads import current_tracer

if TYPE_CHECKING:
    import asyncio

_MOST_POINTS = 1500
_MOST_VISITS = 4
"""A later round of a loop is listed only where it suspends, or has had an effect."""
_SPINS = 1000
"""A call that comes to one line this often may be waiting, in a loop, for one that is stopped."""


class Tracer:
    def __init__(
        self, schedule: Schedule, planned: Planned, client: int, turns: Turns, on_freeze: Callable[[], object]
    ) -> None:
        self.planned, self.ran = planned, Ran()
        self.is_over = False
        self.last_frame: FrameType | None = None
        self._mode, self._quotes = schedule.mode, schedule.long_settle
        self._client, self._turns, self._on_freeze = client, turns, on_freeze
        self._stops = {(stop.file, stop.line, stop.visit) for stop in planned.stops}
        self._is_survey = not any(other.stops for lane in schedule.lanes for other in lane)
        self._effects = Effects()
        self._visits: dict[tuple[str, int], int] = {}
        self._tasks: list[asyncio.Task[Any]] = []
        self._trace_line = self._on_line

    def traced(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls the function under this tracer. A debugger or coverage.py gets the thread's hooks back afterwards."""
        tracer, profiler, earlier = sys.gettrace(), sys.getprofile(), current_tracer.set(self)
        # A profiler that is written in C cannot be put back.
        profiles = self._is_survey and profiler is None
        try:
            if profiles:
                sys.setprofile(self._effects.on_profile)
            if self._mode != "cancel":
                sys.settrace(self._on_call)
            return function(*args, **kwargs)
        finally:
            sys.settrace(tracer)
            if profiles:
                sys.setprofile(None)
            current_tracer.reset(earlier)

    def new_task(self, coroutine: Coroutine[Any, Any, Any], make: Callable[[Any], "asyncio.Task[Any]"]) -> Any:
        async def followed() -> Any:
            return await self._stepped(coroutine)

        task = make(followed())
        # A task that is cancelled before it starts would leave the coroutine unstarted, which Python warns of.
        task.add_done_callback(lambda _: coroutine.close())
        task.add_done_callback(self._tasks.remove)
        self._tasks.append(task)
        return task

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        source = source_of(frame)
        if source is None or self.is_over or self._turns.is_free:
            return None
        # The standard library counts only where the store called it.
        is_ours = source.is_standard and getattr(frame.f_back, "f_trace", None) is not self._trace_line
        return None if is_ours else self._trace_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self.is_over or self._turns.is_free:
            return None
        if event == "line":
            # A call that was blocked, and no longer is, gets no further than this before its turn.
            self._turns.wait(self._client)
            halt = self._reach(frame, is_await=False)
            if halt and self._mode == "kill":
                self._on_freeze()
                threading.Event().wait()
            self._turns.wait(self._client)
            if halt:
                halt.end = self._turns.tick()
        return self._trace_line

    @types.coroutine
    def _stepped(self, coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, None, Any]:
        """Runs it as a task would. It is stopped once what it awaited is done, and before it learns of that."""
        resume: Callable[[], Any] = partial(coroutine.send, None)
        while True:
            try:
                awaited = self.traced(resume) if self._mode == "kill" and not self.is_over else resume()
            except StopIteration as end:
                return end.value
            finally:
                # An error in a cycle would keep the store's frames alive, and with them, say, an open cursor.
                del resume
            try:
                yield awaited
                if self._mode != "kill" and not self.is_over:
                    yield from self._at_await(suspended_in(coroutine))
            except GeneratorExit:
                coroutine.close()
                raise
            except BaseException as error:
                resume = partial(coroutine.throw, error)
            else:
                resume = partial(coroutine.send, None)

    def _at_await(self, frame: FrameType | None) -> Generator[Any, None, None]:
        if frame is None:
            return
        yield from self._turn()
        halt = self._reach(frame, is_await=True)
        if halt and self._mode == "cancel":
            next(task for task in self._tasks if not task.done()).cancel()
            yield
        yield from self._turn()
        if halt:
            halt.end = self._turns.tick()

    def _turn(self) -> Generator[Any, None, None]:
        if not self._turns.is_due(self._client):
            loop = self._tasks[-1].get_loop()
            gate = loop.create_future()
            self._turns.when_due(self._client, partial(loop.call_soon_threadsafe, _open, gate))
            yield from gate

    def _reach(self, frame: FrameType, is_await: bool) -> Halt | None:
        turns, source = self._turns, source_of(frame)
        if source is None or turns.is_free:
            return None
        place = source.file, frame.f_lineno or 0
        visit = self._visits[place] = self._visits.get(place, 0) + 1
        self.last_frame = frame
        turns.moves += 1
        if self._is_survey:
            self._list(Point(*place, visit, LIKELY if is_await else self._priority(frame, source, visit)))
        elif (*place, visit) in self._stops:
            halt = Halt(Stop(*place, visit), quoted(frame) if self._quotes else "", turns.tick())
            self.ran.halts.append(halt)
            turns.pass_on(self._client)
            return halt
        elif visit % _SPINS == 0 and turns.is_contested:
            self.ran.waited = True
            turns.pass_on(self._client)
        return None

    def _priority(self, frame: FrameType, source: Source, visit: int) -> int:
        if self._mode == "kill":
            return self._effects.since_last_asked()
        if self._effects.has_changed_files():
            return LIKELY
        # What calls share is mostly reached through the store's own methods. A helper elsewhere tends to be pure.
        entry = self.ran.points[0].file if self.ran.points else source.file
        is_method = frame.f_code.co_varnames[:1] == ("self",)
        is_near = source.file == entry or (is_method and package_of(source.file) == package_of(entry))
        return max(LIKELY - (not is_near) - (visit > 1) - (visit > 2), UNLIKELY)

    def _list(self, point: Point) -> None:
        room = _MOST_POINTS * (2 if point.priority == LIKELY else 1)
        if (point.visit <= _MOST_VISITS or point.priority >= POSSIBLE) and len(self.ran.points) < room:
            self.ran.points.append(point)


def _open(gate: "asyncio.Future[None]") -> None:
    if not gate.done():
        gate.set_result(None)


_patching = threading.Lock()
_schedules_running = 0
_submit: Callable[..., Any] = ThreadPoolExecutor.submit


def _submit_followed(executor: ThreadPoolExecutor, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    owner = current_tracer.get()
    return _submit(executor, partial(owner.traced, job) if owner and not owner.is_over else job, *args, **kwargs)


@contextmanager
def following_executors() -> Iterator[None]:
    """Traces the jobs that calls give to any ThreadPoolExecutor, which has no hook and passes no context on."""
    global _schedules_running, _submit
    with _patching:
        if not _schedules_running:
            _submit, ThreadPoolExecutor.submit = ThreadPoolExecutor.submit, _submit_followed  # type: ignore[method-assign,assignment]
        _schedules_running += 1
    try:
        yield
    finally:
        with _patching:
            _schedules_running -= 1
            if not _schedules_running:
                ThreadPoolExecutor.submit = _submit  # type: ignore[method-assign]
