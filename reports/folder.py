"""The output folder of a job."""

import os
from pathlib import Path

import msgspec

from statecert.errors import SetupError
from statecert.reports.files import as_json, read_json, write_atomically
from statecert.reports.html import report_html
from statecert.reports.junit import junit_xml
from statecert.reports.markdown import summary_markdown
from statecert.reports.result import Report, Result
from statecert.reports.trace_file import TraceFile

_EARLIER = "earlier-traces"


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
    for path, text in result.scripts.items():
        write_atomically(folder / path, text.encode())


def write_folder(result: Result, folder: Path) -> None:
    report = result.report
    earlier = _earlier_traces(report, folder)
    write_traces(result, folder)
    write_atomically(folder / "report.json", as_json(report))
    write_atomically(folder / "junit.xml", junit_xml(report, folder))
    write_atomically(folder / "summary.md", summary_markdown(report, folder).encode())
    write_atomically(folder / "report.html", report_html(report, folder).encode())
    for path in earlier:
        _set_aside(path, folder / _EARLIER)
        if (script := folder / "scripts" / f"{path.stem}.py").is_file():
            _set_aside(script, folder / _EARLIER)


def _earlier_traces(report: Report, folder: Path) -> list[Path]:
    current = {folder / finding.trace for finding in report.findings}
    others = [path for path in (folder / "traces").glob("*.json") if path not in current and path.is_file()]
    listed = _listed_traces(folder) if others else set()
    return [path for path in others if path in listed or _is_named_as_ours(path)]


def _set_aside(trace: Path, place: Path) -> None:
    """It is moved, not deleted: a rare failure may never be found again."""
    try:
        place.mkdir(exist_ok=True)
        trace.replace(place / trace.name)
    except OSError as error:
        cause = f"The earlier trace {trace} could not be moved to {place}: {error.strerror}."
        raise SetupError(cause, "Remove it, or choose another folder.") from None


def _listed_traces(folder: Path) -> set[Path]:
    try:
        return {folder / finding.trace for finding in read_json(folder / "report.json", Report, "report").findings}
    except SetupError:
        return set()


def _is_named_as_ours(path: Path) -> bool:
    """A job that was killed may have left a trace that no report lists."""
    try:
        return read_json(path, TraceFile, "trace file").rule == path.stem
    except SetupError:
        return False
