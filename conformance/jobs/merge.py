"""Reading the output folders of jobs, and making sure that they belong together."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from statecert.errors import SetupError
from statecert.reports.files import read_json, read_text
from statecert.reports.merging import merged
from statecert.reports.result import Report, Result, Script, with_scripts
from statecert.reports.text import clipped
from statecert.reports.trace_file import TraceFile

_TRACE_PATH = re.compile(r"traces/\w[\w.-]{0,200}\.json", re.ASCII)
_SCRIPT_PATH = re.compile(r"scripts/\w[\w.-]{0,200}\.(py|mjs)", re.ASCII)

_MUST_AGREE: dict[str, Callable[[Report], str | None]] = {
    "targets": lambda report: report.target,
    "contract versions": lambda report: report.versions.get("contract", "none"),
    "backends": lambda report: f"{report.backend.name} {report.backend.version}" if report.backend else None,
}
"""None stands for a job that never reached its target."""


def read_jobs(folders: Sequence[Path]) -> list[Result]:
    results = [read_job(folder) for folder in folders]
    for place, result in enumerate(results):
        if result.report.backend and (first := results.index(result)) < place:
            raise SetupError(f"{folders[first]} and {folders[place]} hold the same job.", "Name each job once.")
    for what, value_of in _MUST_AGREE.items():
        values = {value_of(result.report): folder for folder, result in zip(folders, results, strict=True)}
        named = [f"{clipped(value, 200)} in {folder}" for value, folder in values.items() if value is not None]
        if len(named) > 1:
            raise SetupError(f"The jobs are for different {what}: {named[0]}, and {named[1]}.", "Merge them apart.")
    return results


def merged_jobs(folders: Sequence[Path]) -> Result:
    jobs = read_jobs(folders)
    # Merging may give a trace file another signature, but leaves it its very config.
    scripts = {
        id(job.traces[finding.trace].config): Script(
            job.scripts[finding.script], finding.code, finding.raised, finding.script_check, Path(finding.script).suffix
        )
        for job in jobs
        for finding in job.report.findings
        if finding.trace and finding.script in job.scripts
    }
    return with_scripts(merged(jobs), lambda traces: [scripts.get(id(saved.config)) for saved in traces])


def read_job(folder: Path) -> Result:
    report = read_json(folder / "report.json", Report, "report")
    paths = [finding.trace for finding in report.findings if finding.trace]
    if not all(map(_TRACE_PATH.fullmatch, paths)):
        cause = f"The report {folder / 'report.json'} is damaged: it names a trace that is not in traces/."
        raise SetupError(cause, "Restore it, or run the job that wrote it again.")
    scripts = [finding.script for finding in report.findings if _SCRIPT_PATH.fullmatch(finding.script)]
    traces = {path: read_json(folder / path, TraceFile, "trace file") for path in paths}
    return Result(report, traces, {path: read_text(folder / path, "script") for path in scripts})
