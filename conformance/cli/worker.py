"""The pytest plugin of a worker. Its one test does the worker's part of a job."""

import os
import signal
import tempfile
import time
import traceback
from typing import Any

import msgspec
import pytest

from statecert.cli.order import Order, read_order
from statecert.engine.job import failed_to_start
from statecert.errors import SetupError
from statecert.nightly.brake import STOP_SIGNALS, Brake
from statecert.nightly.messages import CHANNEL, READY, STOP, Bulletin
from statecert.nightly.shift import News, Shift
from statecert.reports.result import Finding, Result, revised


def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport:
    """In place of whatever tests the working folder holds."""
    test = _Part.from_parent(collector, name="statecert")
    return pytest.CollectReport(collector.nodeid, "passed", None, [test])


class _Part(pytest.Item):
    def runtest(self) -> None:
        channel = self.config.workerinput[CHANNEL]  # type: ignore[attr-defined]
        # A backend may act differently if it believes that it is in a test.
        for name in [name for name in os.environ if name.startswith("PYTEST_")]:
            del os.environ[name]
        with Brake() as brake:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            channel.send(READY)
            order = read_order(channel.receive())
            # The channel also ends if the job's own process is killed.
            channel.setcallback(lambda _: brake.pull(), endmarker=STOP)
            _Reporter(channel, order).work(brake)


class _Reporter:
    def __init__(self, channel: Any, order: Order) -> None:
        self._channel, self._order = channel, order
        self._latest: Result | None = None
        self._sent_findings: list[Finding] = []

    def work(self, brake: Brake) -> None:
        order, since = self._order, time.monotonic()
        if order.scratch:
            tempfile.tempdir = str(order.scratch)
        try:
            result = self._shift(brake, since)
        except SetupError as error:
            result = failed_to_start(order.label, order.settings, error)
        except Exception:
            crash = SetupError(traceback.format_exc(-8).rstrip(), "statecert itself crashed. Please report it.")
            result = revised(self._latest or failed_to_start(order.label, order.settings, crash), error=str(crash))
        self._tell(News(result, 1.0), is_last=True)

    def _shift(self, brake: Brake, since: float) -> Result:
        connection = self._order.connection
        shift = Shift(self._order.label, self._order.settings, brake, self._tell)
        return shift.work(connection.port(connection.resolve()), since)

    def _tell(self, news: News, is_last: bool = False) -> None:
        result = self._latest = news.result
        if result.report.findings == self._sent_findings:
            news = News(Result(result.report), news.progress)
        self._sent_findings = result.report.findings
        self._channel.send(msgspec.json.encode(Bulletin(news, is_last)))
