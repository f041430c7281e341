"""Has the findings of an upgrade written as scripts, by the old release's writer."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from statecert.models.trace import RELEASE_CHANGES, REOPEN, Step
from statecert.reports.result import Script
from statecert.reports.trace_file import Exchange, TraceFile
from statecert.scripts.writer import Writer
from statecert.transports.found import ScriptWriter


def upgrade_writer(old: Writer, new: Writer, migrate: str | None, reset: str | None) -> ScriptWriter:
    sides = {"new_python": new.python, "new_path": os.environ.get("PYTHONPATH", "")}
    sides |= {"migrate": migrate or "", "reset": reset or ""}
    writer = replace(old, subject=f"{new.subject.strip()}, upgraded from {old.subject}", sides=sides)
    if old.interface:
        module = str(old.interface["programs_module"]).removesuffix("_programs") + "_portable"
        writer = replace(writer, interface={**old.interface, "programs_module": module})

    def write(traces: Sequence[TraceFile], is_disposable: bool) -> Sequence[Script | None]:
        return writer([_with_reopens(saved) for saved in traces], is_disposable)

    return write


def _with_reopens(saved: TraceFile) -> TraceFile:
    """Returns the trace with a reopen in place of each change of release, where a script passes to its next half."""

    def reopening(entry: Exchange) -> Exchange:
        is_a_change = entry.action == "call" and entry.arguments[1] in RELEASE_CHANGES
        return replace(entry, arguments=(0, REOPEN, {})) if is_a_change else entry

    steps = tuple(Step(REOPEN) if step.call in RELEASE_CHANGES else step for step in saved.steps)
    return replace(saved, steps=steps, history=tuple(map(reopening, saved.history)))
