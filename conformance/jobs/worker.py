"""The pytest plugin of a worker. Its one test does the worker's part of a job."""

import math
import os
import signal
import tempfile
import traceback
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from statecert.deadlines import STOP_SIGNALS, Budget
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.elsewhere import use_interpreter
from statecert.jobs.job import not_started
from statecert.jobs.messages import CHANNEL, READY, STOP, Order, Update, read_order
from statecert.jobs.runner import Progress, run_job
from statecert.jobs.streams import outlast_readers
from statecert.jobs.supervisor import exit_despite_leaked_threads
from statecert.reports.redaction import redacted
from statecert.reports.result import Result, revised


def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport:
    """Collects the worker's one test, in place of whatever tests the working folder holds."""
    test = _Part.from_parent(collector, name="statecert")
    return pytest.CollectReport(collector.nodeid, "passed", None, [test])


class _Part(pytest.Item):
    def runtest(self) -> None:
        channel = self.config.workerinput[CHANNEL]  # type: ignore[attr-defined]
        # A backend may act differently if it believes that it is in a test.
        for name in [name for name in os.environ if name.startswith("PYTEST_")]:
            del os.environ[name]
        outlast_readers()
        channel.send(READY)
        order, references = read_order(channel.receive())
        with Budget(order.seconds, signals=True) as budget:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            # The channel also ends if the job's own process is killed.
            channel.setcallback(lambda _: budget.stop(), endmarker=STOP)
            _Worker(channel, order).work(references, budget)
        exit_despite_leaked_threads(0)


class _Worker:
    def __init__(self, channel: Any, order: Order) -> None:
        self._channel, self._order = channel, order
        self._latest = not_started(order.settings)

    def work(self, references: list[str], budget: Budget) -> None:
        connection, settings = self._order.connection, self._order.settings
        if self._order.scratch:
            tempfile.tempdir = str(self._order.scratch)
        try:
            if connection.python:
                use_interpreter(connection.python)
            settings.selection.suites.add(references)
            target = connection.resolve(settings.selection.suites)
            # The workers share out the target's usual number of stores.
            target = replace(target, parallel=math.ceil(target.parallel / settings.workers))
            port = LivePort(target, connection.timeout, parallel=connection.parallel)
            result = run_job(port, settings, budget, on_progress=self._tell)
        except SetupError as error:
            result = not_started(settings, error)
        except Exception:
            crash = SetupError(traceback.format_exc(-8).rstrip(), "statecert itself crashed. Please report it.")
            result = revised(self._latest, error=str(crash))
        self._tell(Progress(result, 1.0), is_last=True)

    def _tell(self, progress: Progress, is_last: bool = False) -> None:
        earlier, self._latest = self._latest, progress.result
        is_news = (self._latest.report.findings, self._latest.traces) != (earlier.report.findings, earlier.traces)
        # Only this process knows the secrets of its own environment.
        traces = {path: saved.redacted() for path, saved in self._latest.traces.items() if is_news}
        progress = replace(progress, result=Result(redacted(self._latest.report), traces))
        self._channel.send(msgspec.json.encode(Update(progress, is_last)))
