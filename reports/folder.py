"""The output folder of a job."""

import os
from pathlib import Path

import msgspec

from statecert.reports.files import as_json, write_atomically
from statecert.reports.result import Result
from statecert.reports.trace_file import TraceFile


def trace_bytes(saved: TraceFile) -> bytes:
    """JSON with a line for each step and each entry of the history, which is easy to read and to edit."""
    fields = []
    for name, value in msgspec.structs.asdict(saved).items():
        text = msgspec.json.encode(value)
        if isinstance(value, tuple) and value:
            text = b"[\n    " + b",\n    ".join(map(msgspec.json.encode, value)) + b"\n  ]"
        fields.append(b'  "%b": %b' % (name.encode(), text))
    return b"{\n" + b",\n".join(fields) + b"\n}\n"


def make_folder(folder: Path) -> None:
    """Find out now, and not after the job, whether the folder can be written."""
    probe = folder / f".probe-{os.getpid()}"
    write_atomically(probe, b"")
    probe.unlink()


def write_traces(result: Result, folder: Path) -> None:
    for path, saved in result.traces.items():
        write_atomically(folder / path, trace_bytes(saved))


def write_folder(result: Result, folder: Path) -> None:
    write_traces(result, folder)
    write_atomically(folder / "report.json", as_json(result.report))
