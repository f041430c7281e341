"""Runs a program on a framework's runtime, once on a reference store and once on the store under test.

This imports nothing of ours, so that a finding's script can be cut from it.
"""

import asyncio
import contextlib
import functools
import inspect
import itertools
import json
import threading
import traceback
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REFERENCE_SECONDS = 50
REQUEST = "request"
"""What a portable program counts as its writes, since releases differ in those that they make on the store."""


class Stopped(Exception):
    """Raised by whatever a program does after the moment at which its process is taken to have died."""


class Run:
    """One run of a program: what it observed, and what it did."""

    def __init__(self, write_methods: Collection[str], most_writes: int | None = None, earlier: Any = None) -> None:
        """`earlier` is the `progress` of the run that this one resumes."""
        self.is_resumed = earlier is not None
        self.effects: dict[str, int] = dict(earlier["effects"]) if earlier else {}
        self.memo: dict[str, Any] = as_plain_json(earlier["memo"]) if earlier else {}
        """What the application remembers across a kill. In `seen`, a portable program notes what it has seen so far."""
        self.observations: list[dict[str, Any]] = []
        self.writes: list[str] = []
        self.result: Any = None
        self.error: BaseException | None = None
        self.may_fail = False
        """Whether a fault is due beneath the store. The store's first error then stops the run, as a kill would."""
        self.landed: list[int] = []
        """After such an error, each number of writes that the store may have. It is empty if that is not known."""
        self._unfinished = 0
        self._write_methods, self._most_writes = write_methods, most_writes
        self._at_the_stop: Any = None
        self._lock = threading.Lock()

    def watched(self, store: Any) -> Any:
        """Returns the store as the runtime must get it, so that its writes are counted and can be stopped."""
        return WatchedStore(store, self)

    def observe(self, rule: str, what: str, value: Any, tests: bool = True, **invariant: Any) -> None:
        """Notes what the application sees. It `tests` the rule if a wrong store could have shown here.

        With `wanted=`, the value must be that on any store, or else the framework is at fault.
        """
        self._go_on()
        observation = {"rule": rule, "what": what, "value": value, "tests": bool(tests), **invariant}
        self.observations.append(as_plain_json(observation))

    def effect(self, name: str) -> int:
        """Counts a side effect, and returns how often it has run."""
        with self._lock:
            self._go_on()
            self.effects[name] = self.effects.get(name, 0) + 1
            return self.effects[name]

    def before_call(self, method: str) -> None:
        with self._lock:
            self._go_on()
            if method in self._write_methods:
                if len(self.writes) == self._most_writes:
                    self._at_the_stop = self.progress()
                    raise Stopped
                self.writes.append(method)

    @contextlib.contextmanager
    def calling(self, method: str, buffers: bool) -> Iterator[None]:
        """Surrounds a call on the store. One that `buffers` may not have written what it has acknowledged."""
        self.before_call(method)
        is_write = method in self._write_methods
        with self._lock:
            made, self._unfinished = len(self.writes), self._unfinished + is_write
        try:
            yield
        except Exception as error:
            with self._lock:
                if self.may_fail and not self._at_the_stop and not isinstance(error, NotImplementedError):
                    is_alone = self._unfinished == is_write and made == len(self.writes) and not buffers
                    self._at_the_stop = self.progress()
                    self.landed = list(range(made - is_write, made + 1)) if is_alone else []
            raise
        finally:
            with self._lock:
                self._unfinished -= is_write

    def progress(self) -> Any:
        return self._at_the_stop or as_plain_json({"writes": self.writes, "effects": self.effects, "memo": self.memo})

    def _go_on(self) -> None:
        if self._at_the_stop:
            raise Stopped


class WatchedStore:
    """Tells a run of each call on a store. It passes for the store's own class."""

    def __init__(self, store: Any, run: Run) -> None:
        object.__setattr__(self, "watching", (store, run))

    def __getattribute__(self, name: str) -> Any:
        store, run = object.__getattribute__(self, "watching")
        found = getattr(store, name)
        if name.startswith("_") or not inspect.ismethod(found):
            return found
        # A base class may have a `flush` that does nothing.
        buffers = sum("flush" in vars(kind) for kind in store.__class__.__mro__) > 1

        @functools.wraps(found)
        def call(*args: Any, **kwargs: Any) -> Any:
            with run.calling(name, buffers):
                return found(*args, **kwargs)

        @functools.wraps(found)
        async def awaited_call(*args: Any, **kwargs: Any) -> Any:
            with run.calling(name, buffers):
                return await found(*args, **kwargs)

        # A runtime may look at a method's signature, and at whether it is async.
        return awaited_call if inspect.iscoroutinefunction(found) else call

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "watching")[0], name, value)


@dataclass
class Player:
    """Answers the three calls for programs, from what a framework's module of programs supplies."""

    play: Callable[[Run, Any, Any], Awaitable[Any]]
    reference: Callable[[Any], Awaitable[Any]]
    write_methods: Collection[str]
    notes: Path
    """A folder that outlives the process."""
    untimed: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    """Surrounds work that the store under test has no part in."""
    may_fail: bool = False
    """Whether a fault is due beneath the store."""

    async def run_program(self, subject: Any, program: Any) -> Any:
        async def on_the_reference() -> Run:
            return await self._on_reference(await self.reference(subject), program, Run(self.write_methods))

        expected = await on_the_reference()
        observed = Run(self.write_methods)
        observed.may_fail = self.may_fail
        await self._played(subject, program, observed)
        comparison = await compared_runs(expected, observed, on_the_reference)
        if self.may_fail and observed.error:
            # The run may fail, but what it saw until then must be right.
            del comparison["expected"][len(observed.observations) :]
            progress = observed.progress()
            if observed.landed and progress["writes"] == expected.writes[: len(progress["writes"])]:
                note = {"program": program, "landed": observed.landed, "progress": progress}
                (self.notes / "stopped-program.json").write_text(json.dumps(note))
                comparison["is_stopped"] = True
        return comparison

    async def start_program(self, subject: Any, program: Any, writes: int) -> None:
        whole = await self._on_reference(await self.reference(subject), program, Run(self.write_methods))
        stopped = await self._played(subject, program, Run(self.write_methods, writes))
        note = {"program": program, "writes": writes, "progress": stopped.progress(), "result": whole.result}
        (self.notes / "stopped-program.json").write_text(json.dumps(note))

    async def resume_program(self, subject: Any) -> Any:
        note = stopped_in(self.notes)
        program, progress = note["program"], note["progress"]
        if "landed" in note:
            return await self._resumed_after_a_fault(subject, program, progress, note["landed"])

        async def on_the_reference() -> Run:
            other = await self.reference(subject)
            stop = (await self._on_reference(other, program, Run(self.write_methods, note["writes"]))).progress()
            resumed = Run(self.write_methods, earlier=stop)
            # Two runs that had not got equally far cannot be compared.
            is_level = all(stop[part] == progress[part] for part in ("writes", "effects"))
            is_level &= stop["memo"].get("seen") == progress["memo"].get("seen")
            return await self._on_reference(other, program, resumed) if is_level else resumed

        expected = await on_the_reference()
        observed = await self._played(subject, program, Run(self.write_methods, earlier=progress))
        comparison = await compared_runs(expected, observed, on_the_reference)
        if comparison["expected"] and not expected.error and expected.result != note["result"]:
            comparison["framework_faults"].append("a resumed program ends otherwise than an uninterrupted one")
        return comparison

    async def _resumed_after_a_fault(self, subject: Any, program: Any, progress: Any, landed: list[int]) -> Any:
        """Compares with a reference that has the write which failed, or with one that lacks it."""

        async def on_the_reference(writes: int) -> Run:
            other = await self.reference(subject)
            await self._on_reference(other, program, Run(self.write_methods, writes))
            return await self._on_reference(other, program, Run(self.write_methods, earlier=progress))

        observed = await self._played(subject, program, Run(self.write_methods, earlier=progress))
        comparisons = []
        for writes in landed:
            expected = await on_the_reference(writes)
            comparisons.append(await compared_runs(expected, observed, functools.partial(on_the_reference, writes)))
            if comparisons[-1]["expected"] == comparisons[-1]["observed"]:
                break
        return max(comparisons, key=agreement) | {"framework_faults": []}

    async def _on_reference(self, subject: Any, program: Any, run: Run) -> Run:
        with self.untimed():
            return await self._played(subject, program, run, REFERENCE_SECONDS)

    async def _played(self, subject: Any, program: Any, run: Run, seconds: float | None = None) -> Run:
        try:
            async with asyncio.timeout(seconds):
                run.result = as_plain_json(await self.play(run, subject, as_plain_json(program)))
            if run.observations:
                run.observe(run.observations[-1]["rule"], "the end of the program", None, tests=False)
        except Exception as error:
            run.error = error
        return run


def stopped_in(notes: Path) -> Any:
    """Returns what `start_program` has noted in this folder."""
    return json.loads((notes / "stopped-program.json").read_text())


async def compared_runs(expected: Run, observed: Run, again: Callable[[], Awaitable[Run]]) -> dict[str, Any]:
    """Returns the observations of both runs. There are none for a program that was skipped, or is not deterministic."""
    is_void = any(isinstance(run.error, NotImplementedError) for run in (expected, observed))
    if not is_void and observed.observations != expected.observations:
        is_void = (await again()).observations != expected.observations
    if is_void:
        return {"expected": [], "observed": [], "error": "", "framework_faults": [], "writes": 0}
    broken = [one["what"] for one in expected.observations if one.get("wanted", one["value"]) != one["value"]]
    faults = [f"{what} is wrong" for what in broken[:1]]
    if expected.error:
        faults.append(f"a program raises {error_in_words(expected.error)}")
    return {
        "expected": expected.observations,
        "observed": observed.observations,
        "error": error_in_words(observed.error) if observed.error else "",
        "framework_faults": faults,
        "writes": len(expected.writes),
    }


def agreement(comparison: dict[str, Any]) -> tuple[bool, int]:
    """Returns whether two runs saw the same, and how many observations they share before they part."""
    pairs = zip(comparison["expected"], comparison["observed"], strict=False)
    shared = itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)
    return comparison["expected"] == comparison["observed"], len(list(shared))


def error_in_words(error: BaseException) -> str:
    """Returns the first exception of a group, with the line that raised it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" (in {frame.name}, {Path(frame.filename).name}:{frame.lineno})" for frame in frames)
    message = " ".join(str(error).split())[:200]
    return f"{type(error).__name__}: {message}{place}".encode(errors="backslashreplace").decode()


def as_plain_json(value: Any) -> Any:
    """Returns a copy. What is not JSON, as a faulty store may give, becomes its repr."""
    return json.loads(json.dumps(value, default=repr), parse_constant=str)
