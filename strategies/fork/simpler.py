"""Plainer variants of a failing fork trace."""

from collections.abc import Iterator

from msgspec.structs import replace

from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies.fork.steps import made_by
from statecert.strategies.renaming import map_objects, renamings

_NAMES = {
    ("turn",): ("t1", "t2", "t3", "t4"),
    ("workspace", "lostWorkspaces"): ("w1", "w2", "w3"),
    ("tools",): ("x", "y", "z"),
    ("title", "labels"): ("S", "F", "A", "B", "C"),
}
_VALUES: Json = {"text": "hi", "access": "full", "requestPermissions": True, "managed": False, "closing": False}


def simpler(trace: Trace) -> Iterator[Trace]:
    yield from _shorter(trace)
    yield _with(trace, _VALUES)
    yield from renamings(trace, _NAMES)
    yield from _renamed_ids(trace)
    yield from (_with(trace, {field: value}) for field, value in _VALUES.items())
    yield map_objects(trace, lambda found: {**found, "tools": None} if "managed" in found else found)
    yield map_objects(
        trace, lambda found: {**found, "turn": None} if "reference" in found and "turn" in found else found
    )


def _shorter(trace: Trace) -> Iterator[Trace]:
    """A host can be given when the store opens, and the events of several appends can come in the first.

    What is done to a fork may do as well when done to its source.
    """
    steps = trace.steps
    for place, step in enumerate(steps):
        others = steps[:place] + steps[place + 1 :]
        if step.call == "configure":
            yield Trace(step.args, others)
        elif step.call == "append" and place and steps[place - 1].call == "append":
            joined = replace(step, args={**step.args, "events": steps[place - 1].args["events"] + step.args["events"]})
            yield Trace(trace.config, (*others[: place - 1], joined, *others[place:]))
        elif step.call == "fork" and _has(others, made := made_by(step.args["reference"]["id"])):
            yield Trace(trace.config, tuple(_with_session(other, made, step.args["source"]) for other in others))


def _has(steps: tuple[Step, ...], session: Json) -> bool:
    return any(session in step.args.values() for step in steps)


def _with_session(step: Step, old: Json, new: Json | str) -> Step:
    return replace(step, args={key: new if value == old else value for key, value in step.args.items()})


def _with(trace: Trace, values: Json) -> Trace:
    return map_objects(trace, lambda found: {field: values.get(field, value) for field, value in found.items()})


def _renamed_ids(trace: Trace) -> Iterator[Trace]:
    """Sessions and operations both go in a field named `id`, so the operation's is set apart meanwhile."""
    apart = map_objects(trace, lambda found: _rekeyed(found, "id", "operation") if "scope" in found else found)
    names: dict[tuple[str, ...], tuple[str, ...]] = {
        ("id", "source"): ("s1", "s2", "s3"),
        ("operation", "$fork"): ("op1", "op2", "op3", "op4"),
    }
    for renamed in renamings(apart, names):
        yield map_objects(renamed, lambda found: _rekeyed(found, "operation", "id"))


def _rekeyed(found: Json, old: str, new: str) -> Json:
    return {new if key == old else key: value for key, value in found.items()}
