"""Takes a trace's steps one by one on a framework's store, with the suite's own functions, and records the calls."""

import asyncio
import inspect
import json
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from statecert.scripts import faults
from statecert.scripts.opening import connected
from statecert.scripts.outline import FROM_A_REPLY, Statement, Step, reply_variable
from statecert.scripts.recorder import Recorder
from statecert.scripts.values import Node, folded, named
from statecert.transports.disk_faults import Notes
from statecert.transports.relay import Relay

RAISED = "$raised"
"""`{"$raised": name}` stands for the reply of a call that raised an exception which is no refusal."""


@dataclass
class Recording:
    prefix: str
    statements: list[Statement] = field(default_factory=list)
    """One that raised has its exception as its one refusal."""
    stores: dict[str, tuple[str, int]] = field(default_factory=dict)
    replies: dict[str, Any] = field(default_factory=dict)
    received: set[Any] = field(default_factory=set)
    notes: dict[str, str] = field(default_factory=dict)
    """The files in which the suite's functions have noted what they wrote."""


@dataclass
class Replay:
    calls: ModuleType
    factory: Callable[..., Any]
    variable: str
    """What a script calls the store."""
    is_steady: bool = False
    """Whether it is a reference store, which is never reopened."""
    player: Callable[[Path], Any] | None = None
    """Gives the object that has the calls for programs. It takes the folder for notes."""

    def record(self, steps: Sequence[Step], order: Sequence[int], recorder: Recorder) -> Recording:
        recording, sleep = Recording(f"sc{secrets.token_hex(6)}_0"), time.sleep

        def noted_sleep(seconds: float) -> None:
            if sys._getframe(1).f_globals is vars(self.calls):
                recorder.add(Node(f"time.sleep({seconds if seconds < 0.1 else 1.02})"), "verbatim")
            sleep(seconds)

        time.sleep = noted_sleep  # type: ignore[assignment]
        asyncio.run(self._take(steps, order, recorder, recording))
        recording.received = recorder.received
        for number, statement in enumerate(recorder.statements):
            error = recorder.errors.get(number)
            raised = ((named(type(error)), self._reason(error) or ""),) if error else ()
            recording.statements.append(replace(statement, refusals=raised))
        return recording

    def discard(self, recording: Recording, prefixes: Sequence[str]) -> None:
        """Deletes what scripts with these prefixes have written, which is what the recording wrote with its own."""

        async def discarding(prefix: str, folder: Path) -> None:
            (folder / "notes").mkdir()
            for name, text in recording.notes.items():
                (folder / "notes" / name).write_text(text.replace(recording.prefix, prefix))
            async with connected(self.factory, self.calls.connect, folder, prefix) as subject:
                subject.prefix = prefix
                await _called(self.calls.discard, subject)

        for prefix in prefixes:
            with suppress(Exception):
                asyncio.run(discarding(prefix, Path(tempfile.mkdtemp())))

    async def _take(
        self, steps: Sequence[Step], order: Sequence[int], recorder: Recorder, recording: Recording
    ) -> None:
        folder, subjects = Path(tempfile.mkdtemp()), dict[int, Any]()
        relay = Relay() if faults.cut_connections(steps) and not self.is_steady else None
        player = self.player and self.player(folder / "notes")

        async def subject_of(process: int) -> Any:
            def watched(store: Any, session_id: str) -> Any:
                known = [name for name, one in recording.stores.items() if one == (session_id, process)]
                name = known[0] if known else f"{'other_' * process}{self.variable}_v{9000 + len(recording.stores)}"
                recording.stores[name] = session_id, process
                return store if player else recorder.watched(store, name)

            if process not in subjects:
                recorder.is_on = False
                connecting = connected(
                    self.factory, self.calls.connect, Notes(folder), recording.prefix, watched, relay and relay.proxy
                )
                subjects[process] = await stack.enter_async_context(connecting)
                # The suite's functions may put a shorter prefix before their ids.
                recorder.prefix = getattr(subjects[process], "prefix", recording.prefix)
            recorder.is_on = True
            return subjects[process]

        async with AsyncExitStack() as stack:
            for place in order:
                step, recorder.place, recorder.lane = steps[place], place, steps[place].client
                if function := getattr(self.calls, step.call, None) or getattr(player, step.call, None):
                    subject = await subject_of(0 if self.is_steady else step.process)
                    for args in step.rounds or [step.args]:
                        with recorder.round() if step.rounds else nullcontext():
                            call = partial(self._reply, function, subject, _resolved(args, recording.replies))
                            reply = await (call() if self.is_steady else faults.met(step, call, relay, folder))
                        recording.replies[reply_variable(place)] = reply
                if step.restarts and not self.is_steady:
                    recorder.is_on = False
                    await stack.aclose()
                    subjects.clear()
                    recorder.forget()
            subject, recorder.is_on = await subject_of(0), False
            recording.prefix = recorder.prefix
            recording.notes = {path.name: path.read_text() for path in (folder / "notes").iterdir() if path.is_file()}
            with suppress(Exception):
                await _called(self.calls.discard, subject)
        shutil.rmtree(folder, ignore_errors=True)

    async def _reply(self, function: Any, subject: Any, args: dict[str, Any]) -> Any:
        try:
            return json.loads(json.dumps(await _called(function, subject, **taken_by(function, args)), default=repr))
        except Exception as error:
            reason = self._reason(error)
            return {"outcome": "refused", "reason": reason} if reason else {RAISED: type(error).__name__}

    def _reason(self, error: BaseException) -> str | None:
        refusals: dict[type, str] = self.calls.REFUSALS
        return next((refusals[kind] for kind in type(error).__mro__ if kind in refusals), None)


def taken_by(function: Callable[..., Any], args: dict[str, Any]) -> dict[str, Any]:
    """Returns those of a call's arguments that its function asks for."""
    parameters = list(inspect.signature(function).parameters.values())[1:]
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters)
    return {name: value for name, value in args.items() if takes_all or any(one.name == name for one in parameters)}


def with_loops(statements: Sequence[Statement], steps: Sequence[Step]) -> list[Statement] | None:
    """Returns the statements with one round in `n` for each repeated step, unless its rounds are too unlike."""
    result = []
    for place, step in enumerate(steps):
        own, times = [one for one in statements if one.place == place], len(step.rounds)
        if times:
            # The first round may differ, since it finds the store empty. The loop then goes one number further.
            later = own[len(own) // times :]
            if not (own := _one_round(own, times) or (times > 2 and _one_round(later, times - 1)) or []):
                return None
        result += own
    return result


def _one_round(statements: Sequence[Statement], times: int) -> list[Statement] | None:
    length, rest = divmod(len(statements), times)
    nodes = [one.node.without(lambda part: part.origin in ("default", "generated")) for one in statements]
    columns = [] if rest else [folded(nodes[at::length]) for at in range(length)]
    kept = [replace(one, node=node) for one, node in zip(statements, columns, strict=False) if node]
    return kept if len(kept) == length else None


async def _called(function: Any, subject: Any, **args: Any) -> Any:
    """Calls a sync function on a thread, since it may wait for this loop."""
    if inspect.iscoroutinefunction(function):
        return await function(subject, **args)
    return await asyncio.to_thread(function, subject, **args)


def _resolved(value: Any, replies: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_resolved(item, replies) for item in value]
    if not isinstance(value, dict):
        return value
    if FROM_A_REPLY in value:
        return eval(value[FROM_A_REPLY], dict(replies))
    return {key: _resolved(item, replies) for key, item in value.items()}
