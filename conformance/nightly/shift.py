"""One worker's part of a job, under a brake, with news on the way."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress

from msgspec import Struct
from msgspec.structs import replace

from statecert.engine.job import STOPPED, Job, Settings, not_started
from statecert.engine.port import Port
from statecert.errors import SetupError
from statecert.nightly.brake import CLEANUP_SECONDS, Brake
from statecert.reports.result import Result, revised, with_incident
from statecert.suites import SUITES

LEAST_SECONDS = 2.0
"""Of its budget, a job keeps this much however long it took to start."""

_NEWS_SECONDS = 0.5


class News(Struct, frozen=True):
    result: Result
    """What is known so far."""
    progress: float


def seconds_left(budget: float | None, since: float) -> float | None:
    return budget and max(budget - (time.monotonic() - since), min(budget, LEAST_SECONDS))


class Shift:
    def __init__(self, label: str, settings: Settings, brake: Brake, tell: Callable[[News], None]) -> None:
        """`tell` hears of each finding at once, and of the rest now and then."""
        self._label, self._settings, self._brake, self._tell = label, settings, brake, tell

    def work(self, unopened: AbstractContextManager[Port], since: float) -> Result:
        """The time budget counts from `since`. Raises SetupError if the target cannot be reached at all."""
        stack = ExitStack()
        try:
            with self._brake.interrupts():
                port = stack.enter_context(unopened)
            return self._work_on(port, seconds_left(self._settings.seconds, since))
        except KeyboardInterrupt:
            return with_incident(not_started(self._label, self._settings), STOPPED)
        finally:
            self._brake.allow(CLEANUP_SECONDS)
            with suppress(KeyboardInterrupt), self._brake.interrupts():
                stack.close()

    def _work_on(self, port: Port, seconds: float | None) -> Result:
        def tell() -> None:
            with self._brake.interrupts(allowed=False):
                self._tell(News(job.result(), job.progress))

        job = Job(SUITES, port, self._label, replace(self._settings, seconds=seconds), on_finding=tell)
        if seconds:
            self._brake.set_budget(seconds, lambda: port.operations)
        try:
            with self._brake.interrupts():
                self._follow(job, tell)
        except KeyboardInterrupt:
            if job.progress < 1:
                self._brake.pull()
        except SetupError as error:
            return revised(job.result(), error=str(error))
        if self._brake.pulled:
            return with_incident(job.result(), STOPPED)
        if self._brake.is_stalled:
            return with_incident(job.result(), "The time ran out while a call was waiting for its reply.")
        return job.result()

    def _follow(self, job: Job, tell: Callable[[], None]) -> None:
        tell()
        due = time.monotonic() + _NEWS_SECONDS
        for _ in job.work():
            if self._brake.pulled:
                return
            if time.monotonic() >= due:
                tell()
                due = time.monotonic() + _NEWS_SECONDS
