"""A finding as a program for a bug report: it imports the framework and the user's factory, and nothing of ours."""

import inspect
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any, cast

import jinja2

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.reproduction import rejudge
from statecert.frameworks import playing
from statecert.frameworks.conditions import allowed, as_on_the_reference, variable
from statecert.frameworks.excerpt import excerpt
from statecert.frameworks.factories import StoreFactory
from statecert.frameworks.runtime import programs_module
from statecert.judge.history import Event
from statecert.models.trace import KILL, REOPEN
from statecert.reports.text import printable
from statecert.reports.trace_file import TraceFile
from statecert.suite.binding import Binding
from statecert.suite.callbacks import Callback
from statecert.suite.model import DeclaredModel
from statecert.suite.programs import PROGRAM_CALLS
from statecert.transports.factories import Factory
from statecert.transports.importing import reference_to

_RACE_ROUNDS, _KILL_ROUNDS, _SCHEDULED_ROUNDS = 500, 25, 5
_PLAYER = 'Player(play, reference, WRITES, folder / "notes")'


def script_for(
    backend: Binding,
    calls: ModuleType,
    factory: StoreFactory,
    target: str | Factory,
    saved: TraceFile,
    is_disposable: bool,
) -> str:
    """Empty if no script could import the factory."""
    reference, suite = target if isinstance(target, str) else reference_to(target), backend.suite
    diagnosis = rejudge(suite, saved)
    if reference is None or not isinstance(diagnosis, Diagnosis):
        return ""
    events, failure = diagnosis.history.events, diagnosis.failure
    kills = [at for at, event in enumerate(events) if event.step.call == KILL or event.step.kill_after_us is not None]
    places, conditions = list[int](), list[str]()
    model = cast(DeclaredModel, suite.model)
    start, shown = model.initial(saved.config, saved.level == "strict"), list[str]()
    methods = {event.step.call for event in events} & suite.interface.calls.keys()
    needed = {calls: {"connect", "discard", "REFUSALS", *methods.difference(PROGRAM_CALLS)}}
    if suite.programs and not methods.isdisjoint(PROGRAM_CALLS):
        needed |= {programs_module(calls): {"play", "reference", "WRITES"}, playing: {"Player"}}
        if failure.call_error is None and failure.place is not None:
            places = [failure.place]
            conditions, shown = as_on_the_reference(suite.programs, start, events[failure.place], failure.place)
    elif failure.call_error is None:
        cancels = [at for at, event in enumerate(events) if event.step.cancel]
        places, conditions = allowed(model, start, events, max(kills + cancels, default=-1) + 1)
    writer = _Writer(calls, events, places)
    bounds = itertools.pairwise([0, *(at + 1 for at in kills), len(events)])
    parts = [list(writer.part(range(start, end))) for start, end in bounds]
    imports, definitions = excerpt(needed)
    module, _, name = reference.rpartition(":")
    is_timed = any(event.step.kill_after_us is not None for event in events)
    is_racy = any(event.step.client for event in events)
    has_stops = any(event.step.stops for event in events)
    by_luck = _KILL_ROUNDS if is_timed or (kills and is_racy) else _RACE_ROUNDS if is_racy else 1
    return _template().render(
        title=textwrap.fill(f"{saved.rule}: {suite.rules[str(saved.rule)].statement}", 110)
        .replace('"""', "'''")
        .replace("\\", "\\\\"),
        subject=printable(f"{backend.name} {backend.version}").replace("\n", " "),
        imports=imports,
        definitions=definitions,
        module=module,
        name=name,
        factory=factory,
        connect=Callback(calls.connect, 2).names,
        parts=parts,
        is_racy=is_racy,
        is_disposable=is_disposable,
        stopping=_source("stops.py.j2") if has_stops else "",
        rounds=_SCHEDULED_ROUNDS if has_stops else by_luck,
        conditions=conditions,
        replies=shown or [variable(at) for at in places],
        expected=failure.violation.expected,
    )


class _Writer:
    def __init__(self, calls: ModuleType, events: Sequence[Event], checked: Sequence[int]) -> None:
        self._calls, self._events, self._checked = calls, events, checked

    def part(self, places: range) -> Iterator[list[str]]:
        """The calls of one process: a block of lines for each time that it opens the store."""
        reopens = [at for at in places if self._events[at].step.call == REOPEN]
        for start, end in itertools.pairwise([places.start - 1, *reopens, places.stop]):
            yield list(self._block(range(start + 1, end)))

    def _block(self, places: range) -> Iterator[str]:
        events = self._events
        if any(events[at].step.process for at in places):
            yield "other = await stack.enter_async_context(opened_store(folder))  # As a second process would."
        for overlaps, group in itertools.groupby(places, lambda at: bool(events[at].step.client)):
            some = list(group)
            yield from self._overlap(some) if overlaps else (line for at in some for line in self._step(at))

    def _step(self, place: int) -> Iterator[str]:
        step = self._events[place].step
        if step.kill_after_us is not None and not step.stops:
            yield f"threading.Timer(random.uniform(0, {max(2 * step.kill_after_us, 1000) / 1e6}), die).start()"
        if step.times:
            yield f"for n in range({step.times}):"
        if step.call != KILL:
            yield "    " * bool(step.times) + f"{variable(place)} = " * (place in self._checked) + self._call(place)
        if step.call == KILL or step.kill_after_us is not None:
            yield "die()"

    def _overlap(self, places: list[int]) -> Iterator[str]:
        lanes: dict[int, list[int]] = {}
        for at in places:
            lanes.setdefault(self._events[at].step.client, []).append(at)
        yield ""
        first, *_ = lanes
        takes_turns = any(self._events[at].step.stops for at in lanes[first])
        if takes_turns:
            yield from ("HAS_STOPPED.clear()", "STOPS_MADE.clear()", "")
        for client, lane in lanes.items():
            yield f"async def caller{client}():"
            if takes_turns and client != first:
                yield "    await asyncio.to_thread(HAS_STOPPED.wait)"
            yield f"    return [{', '.join(map(self._call, lane))}]"
            yield ""
        results = (", ".join(variable(at) if at in self._checked else "_" for at in lane) for lane in lanes.values())
        gathered = f"await asyncio.gather({', '.join(f'caller{client}()' for client in lanes)})"
        yield f"[{', '.join(f'[{lane}]' for lane in results)}] = {gathered}"

    def _call(self, place: int) -> str:
        event = self._events[place]
        if event.step.call in PROGRAM_CALLS:
            given = [f"{name}={_literal(value)}" for name, value in event.params.items()]
            return f"await {_PLAYER}.{event.step.call}({', '.join(['store', *given])})"
        function, args = getattr(self._calls, event.step.call), event.step.args if event.step.times else event.params
        callback = Callback(function, 1)
        given = [f"{name}={_literal(value)}" for name, value in args.items() if callback.takes(name)]
        arguments = ", ".join(["other" if event.step.process else "store", *given])
        if stops := [(stop.file, stop.line, stop.visit) for stop in event.step.stops or ()]:
            return f"await stopped({event.step.at_stop!a}, {stops!a}, {event.step.call}, {arguments})"
        is_plain = inspect.iscoroutinefunction(function) and place not in self._checked and not self._calls.REFUSALS
        return f"await {event.step.call}({arguments})" if is_plain else f"await attempt({event.step.call}, {arguments})"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, dict):
        return ascii(value)
    if (base := value.get("$n")) is not None:
        return f"{base!a} + {'str(n)' if isinstance(base, str) else 'n'}"
    return f"{{{', '.join(f'{key!a}: {_literal(item)}' for key, item in value.items())}}}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters["literal"] = ascii
    return environment.from_string(_source("script.py.j2"))


def _source(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")
