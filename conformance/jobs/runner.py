"""The one loop that runs a job, and ends in a result whatever happens on the way."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from msgspec import Struct

from statecert.deadlines import CLEANUP_SECONDS, Budget, Deadline, Interrupted
from statecert.drive.forks import ForkingPool
from statecert.drive.live_port import LivePort
from statecert.drive.pool import Pool
from statecert.drive.port import Port
from statecert.errors import SetupError
from statecert.jobs.job import Job, Settings, not_started
from statecert.judge.history import History
from statecert.reports.plan_done import held_to_its_plan
from statecert.reports.result import STOPPED, Result, revised, with_incident
from statecert.transports.setup_errors import setup_error_behind, spare_descriptors

_PROGRESS_SECONDS = 0.5


class Progress(Struct, frozen=True):
    result: Result
    """What is known so far."""
    done: float
    width: int | None = None
    """How many stores the job keeps in flight."""


def run_job(
    unopened: AbstractContextManager[Port],
    settings: Settings,
    budget: Budget | None = None,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    on_history: Callable[[History], None] | None = None,
    until: Callable[[Job], bool] | None = None,
    may_fork: bool = False,
) -> Result:
    """Raises SetupError if the target cannot be reached at all.

    `on_progress` hears of each finding at once, and of the rest now and then. `on_history` sees each planned trace.
    """
    budget, stack = budget or Budget(), ExitStack()

    def tell() -> None:
        if on_progress:
            with budget.interrupts(allowed=False):
                on_progress(Progress(job.result(), job.progress, pool.width))

    try:
        try:
            with budget.interrupts():
                port = stack.enter_context(unopened)
        except Interrupted:
            return with_incident(not_started(settings), STOPPED)
        pool = stack.enter_context(ForkingPool(port) if may_fork and isinstance(port, LivePort) else Pool(port))
        budget.begin(lambda: pool.calls_awaited)
        job, due = Job(port, pool, settings, budget, tell), Deadline(0)
        problem: SetupError | None = None
        try:
            # The spares are for writing the reports, should the backend use up all others.
            with spare_descriptors(), budget.interrupts(), rare_collections():
                for history in job.histories():
                    if on_history:
                        on_history(history)
                    if until and until(job):
                        break
                    if due.has_passed:
                        tell()
                        due = Deadline(_PROGRESS_SECONDS)
        except Interrupted:
            pass
        except (SetupError, OSError) as error:
            if not (problem := setup_error_behind(error)):
                raise
        with suppress(Interrupted, SetupError), budget.interrupts():
            job.record_gathered()
        if problem:
            return held_to_its_plan(revised(job.result(), error=str(problem)))
        return held_to_its_plan(with_incident(job.result(), STOPPED) if budget.is_stopped else job.result())
    finally:
        budget.allow(CLEANUP_SECONDS)
        with suppress(Interrupted), budget.interrupts():
            stack.close()


@contextmanager
def rare_collections() -> Iterator[None]:
    """Makes garbage collections rare. Looking through a trace's replies for cycles would take a sixth of the time."""
    earlier = gc.get_threshold()
    gc.set_threshold(50_000, *earlier[1:])
    try:
        yield
    finally:
        gc.set_threshold(*earlier)
