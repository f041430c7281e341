"""The output folder of a job."""

import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from statecert.errors import SetupError
from statecert.reports.files import as_json, read_json, write_atomically
from statecert.reports.html import report_html
from statecert.reports.junit import junit_xml
from statecert.reports.markdown import summary_markdown
from statecert.reports.ownership import Kind, check_replaceable, is_ours
from statecert.reports.redaction import redacted
from statecert.reports.result import SCRIPT_SUFFIXES, Report, Result
from statecert.reports.trace_file import TraceFile

_EARLIER = "earlier-traces"
_REPORTS: tuple[Kind, ...] = ("report.json", "junit.xml", "summary.md", "report.html")
_KINDS: dict[str, Kind] = {".json": "trace", **dict.fromkeys(SCRIPT_SUFFIXES, "script")}


def trace_bytes(saved: TraceFile) -> bytes:
    """JSON with a line for each step and each entry of the history, which is easy to read and to edit."""
    fields = []
    for name, value in msgspec.structs.asdict(saved.redacted()).items():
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


def check_folder(folder: Path, is_tested: Callable[[str], bool] = lambda rule: False) -> None:
    """Raises SetupError if a user's file is where a report would go, or the trace or script of a tested rule."""
    for name in _REPORTS:
        check_replaceable(folder / name, name)
    for part in ("traces", "scripts", _EARLIER):
        for path in (folder / part).glob("*.*.*"):
            if path.suffix in _KINDS and is_tested(".".join(path.name.split(".")[:2])):
                _check(path)


def write_traces(result: Result, folder: Path) -> None:
    for path in (*result.traces, *result.scripts):
        _check(folder / path)
    for path, saved in result.traces.items():
        write_atomically(folder / path, trace_bytes(saved))
    for path, text in result.scripts.items():
        write_atomically(folder / path, text.encode())


def write_folder(result: Result, folder: Path) -> None:
    """Writes the reports, traces and scripts. If one would replace a user's file, it raises and writes none."""
    check_folder(folder)
    earlier = _earlier_files(result.report, folder)
    for path in earlier:
        _check(folder / _EARLIER / path.name)
    write_traces(result, folder)
    report = redacted(result.report)
    write_atomically(folder / "report.json", as_json(report))
    write_atomically(folder / "junit.xml", junit_xml(report, folder))
    write_atomically(folder / "summary.md", summary_markdown(report, folder).encode())
    write_atomically(folder / "report.html", report_html(report, folder).encode())
    for path in earlier:
        _set_aside(path, folder / _EARLIER)


def _check(path: Path) -> None:
    check_replaceable(path, _KINDS.get(path.suffix, "trace"))


def _earlier_files(report: Report, folder: Path) -> list[Path]:
    """Returns the traces and scripts of ours that the report does not list."""
    current = {folder / finding.trace for finding in report.findings}
    others = [path for path in (folder / "traces").glob("*.json") if path not in current and is_ours(path, "trace")]
    listed = _listed_traces(folder) if others else set()
    traces = [path for path in others if path in listed or _is_named_as_ours(path)]
    scripts = (folder / "scripts" / f"{path.stem}{suffix}" for path in traces for suffix in SCRIPT_SUFFIXES)
    return traces + [path for path in scripts if is_ours(path, "script")]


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
