"""Progress on stderr: a bar on a terminal, and a line now and then in a log. Each broken rule is named at once."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar

from statecert.deadlines import Deadline
from statecert.jobs.runner import Progress
from statecert.models.step import counted
from statecert.reports.text import printable
from statecert.reports.wording import duration

_FIRST_LINE_SECONDS = 2.0
_MAX_LINE_SECONDS = 300.0
_LEAST_TO_ESTIMATE_FROM = 0.1
"""The share of a job that must be done. Its first traces say little about the pace of the rest."""


@contextmanager
def progress_display(stderr: TextIO | None = None) -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True, file=stderr)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    if console.is_terminal:
        # Rich would otherwise put streams of its own in place, and print what they get above the bar.
        with ProgressBar(
            *columns,
            console=console,
            transient=True,
            refresh_per_second=5,
            redirect_stdout=stderr is None,
            redirect_stderr=stderr is None,
        ) as bar:
            yield _Display(console, bar).update
    else:
        yield _Display(console, None).update


class _Display:
    def __init__(self, console: Console, bar: ProgressBar | None) -> None:
        self._console, self._bar, self._began = console, bar, time.monotonic()
        self._task = bar.add_task("", total=1) if bar else None
        self._announced: set[str] = set()
        self._gap = _FIRST_LINE_SECONDS
        self._due = Deadline(self._gap)

    def update(self, progress: Progress) -> None:
        for finding in progress.result.report.findings:
            if finding.rule not in self._announced:
                self._announced.add(finding.rule)
                self._say(f"Found: {finding.rule}. {finding.effect or finding.statement}")
        if self._bar and self._task is not None:
            self._bar.update(self._task, completed=progress.done, description=self._status(progress))
        elif self._due.has_passed:
            self._say(f"{progress.done:4.0%}  {self._status(progress)}")
            # Ever further apart, so that a night's log stays short.
            self._gap = min(self._gap * 1.3, _MAX_LINE_SECONDS)
            self._due = Deadline(self._gap)

    def _status(self, progress: Progress) -> str:
        report, done = progress.result.report, progress.done
        parts = [f"{report.stats.operations:,} calls", counted(len(report.findings), "finding")]
        if report.incidents or report.error:
            parts.append("incomplete")
        if _LEAST_TO_ESTIMATE_FROM <= done < 1:
            parts.append(f"about {duration(math.ceil((time.monotonic() - self._began) * (1 - done) / done))} left")
        return ", ".join(parts)

    def _say(self, line: str) -> None:
        self._console.out(printable(line), highlight=False)
