"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_FIRST_LINE_SECONDS = 2.0
_MAX_LINE_SECONDS = 300.0

Update = Callable[[float, str], None]
"""Takes the share that is done, and what is going on."""


@contextmanager
def progress_display() -> Iterator[Update]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Lines().update
        return
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, status: bar.update(task, completed=done, description=status)


class _Lines:
    """Ever further apart, so that a night's log stays short."""

    def __init__(self) -> None:
        self._gap = _FIRST_LINE_SECONDS
        self._due = time.monotonic() + self._gap

    def update(self, done: float, status: str) -> None:
        if time.monotonic() >= self._due:
            print(f"{done:4.0%}  {status}", file=sys.stderr, flush=True)
            self._gap = min(self._gap * 1.3, _MAX_LINE_SECONDS)
            self._due = time.monotonic() + self._gap
