"""The check of an HTTP adapter against the OpenAPI document, as a part of a job. Other targets never load it."""

import math
from contextlib import ExitStack
from typing import TYPE_CHECKING

from statecert.deadlines import Budget
from statecert.drive.live_port import LivePort
from statecert.jobs.resolving import Connection
from statecert.jobs.runner import Progress
from statecert.jobs.selection import Selection
from statecert.reports.plan_done import held_to_its_plan
from statecert.reports.result import STOPPED, Result, with_incident
from statecert.transports.targets import Target

if TYPE_CHECKING:
    from statecert.wire_check.bodies import Generation


class WireCheck(ExitStack):
    def __init__(self, target: Target, connection: Connection, selection: Selection) -> None:
        super().__init__()
        self._target, self._connection, self._suites = target, connection, selection.suites
        self._generation: Generation | None = None
        self._parallel = connection.parallel

    def prepare(self, progress: Progress) -> None:
        """Has the requests made while the job goes on, once it is known which suites the target declares."""
        # A job that had to make do with fewer stores need not find that out twice.
        so_far, self._parallel = progress.result, progress.width or self._parallel
        if self._target.is_http and self._generation is None:
            from statecert.wire_check.bodies import Generation
            from statecert.wire_check.check import suites_due

            if interfaces := tuple(suite.interface for suite in suites_due(self._suites, so_far.report)):
                self._generation = self.enter_context(Generation(interfaces, so_far.report.seed))

    def added_to(self, result: Result, budget: Budget) -> Result:
        """Runs the check, which no time budget cuts short, and returns the result with its findings."""
        from statecert.wire_check.check import check_wire

        if not budget.is_stopped:
            budget.allow(math.inf)
            timeout, log = self._connection.timeout, self._connection.wire_log
            port = LivePort(self._target, timeout, log, appends=True, parallel=self._parallel)
            result = check_wire(port, self._suites, result, budget, self._generation)
        is_unnoted = budget.is_stopped and STOPPED not in result.report.incidents
        return held_to_its_plan(with_incident(result, STOPPED) if is_unnoted else result)
