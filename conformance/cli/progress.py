"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar

from statecert.deadlines import Deadline
from statecert.jobs.runner import Progress
from statecert.models.step import counted

_FIRST_LINE_SECONDS = 2.0
_MAX_LINE_SECONDS = 300.0


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Lines().update
        return
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with ProgressBar(*columns, console=console, transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("", total=1)
        yield lambda progress: bar.update(task, completed=progress.done, description=_status(progress))


def _status(progress: Progress) -> str:
    report = progress.result.report
    trouble = ", incomplete" if report.incidents or report.error else ""
    return f"{report.stats.operations:,} calls, {counted(len(report.findings), 'finding')}{trouble}"


class _Lines:
    """Ever further apart, so that a night's log stays short."""

    def __init__(self) -> None:
        self._gap = _FIRST_LINE_SECONDS
        self._due = Deadline(self._gap)

    def update(self, progress: Progress) -> None:
        if self._due.has_passed:
            print(f"{progress.done:4.0%}  {_status(progress)}", file=sys.stderr, flush=True)
            self._gap = min(self._gap * 1.3, _MAX_LINE_SECONDS)
            self._due = Deadline(self._gap)
