"""Posting requests to a store that some ordinary steps have arranged, and reporting one that is answered wrongly."""

from collections import Counter
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.diagnose.diagnosis import ATTEMPTS
from statecert.diagnose.findings import fingerprint_of
from statecert.diagnose.health import Health
from statecert.drive.accidents import Tries
from statecert.drive.context import RunContext
from statecert.drive.executor import Executor
from statecert.judge.history import Failure, History
from statecert.models.rules import WELL_FORMED
from statecert.models.step import Violation
from statecert.models.trace import Trace
from statecert.reports.result import Finding, ShownStep
from statecert.reports.steps import describe_reply
from statecert.reports.text import clipped
from statecert.reports.trace_file import TraceFile
from statecert.transports.codec import NOT_JSON, decode, encode
from statecert.transports.http.problems import status_text
from statecert.transports.link import POST, CallError
from statecert.wire_check.verdicts import Demand, demand_on, fault_in_reply, fault_in_request


class Unarranged(Exception):
    """The store could not be opened, or a step before the request failed. The suite's own run reports that."""


class Miss(Struct, frozen=True):
    """A request that was answered wrongly, or not at all."""

    method: str
    body: str
    demand: Demand
    expected: str
    reply: str
    history: History
    call_error: CallError | None = None

    @property
    def silence(self) -> bool:
        return self.call_error is not None and self.call_error.kind in ("hang", "crash")

    @property
    def may_be_an_outage(self) -> bool:
        return self.call_error is not None or self.reply.startswith("5")


class Trial:
    """Keeps its store for as long as requests are turned away, since those change nothing."""

    def __init__(self, context: RunContext, setup: Trace, method: str) -> None:
        self.judged = 0
        self.counts: Counter[str] = Counter()
        """Of retries and accidents."""
        self.context, self.setup, self.method = context, setup, method
        self._executor: Executor | None = None

    def __enter__(self) -> "Trial":
        return self

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        # After any other error, the port discards the store.
        if kind in (None, Unarranged):
            self._finish()

    @property
    def state(self) -> Any:
        return self._arranged().state

    def post(self, body: str) -> Miss | None:
        """Sends a request, unless the protocol demands nothing of it, and returns the miss if it is one."""
        tries, miss = Tries(), self._post_once(body)
        while miss and tries.calls_for_another(miss.call_error, POST):
            miss = self._post_once(body)
        if not miss:
            self.counts += tries.counts
        return miss

    def _post_once(self, body: str) -> Miss | None:
        executor, method = self._arranged(), self.method
        demand = demand_on(self.context, executor.state, method, body)
        if demand is None:
            return None
        self.judged += 1
        try:
            reply = executor.ask(POST, method, body)
        except CallError as call_error:
            miss = Miss(
                method, body, demand, status_text(demand.statuses[0]), call_error.detail, executor.history, call_error
            )
        else:
            expected = fault_in_reply(self.context.suite.interface, demand, method, reply)
            if expected is None:
                executor.history.tape.pop()
                if reply["status"] == 200:
                    self._finish()
                return None
            said = f"{status_text(reply['status'])}: {clipped(' '.join(reply['body'].split()), 300)}"
            miss = Miss(method, body, demand, expected, said, executor.history)
        if method == "open":
            self._undo_open(executor, body)
        self._finish()
        return miss

    def repeat(self, body: str, times: int = ATTEMPTS) -> tuple[list[Miss], int]:
        """Sends a request to several new stores, and returns the misses and the number of attempts."""
        misses: list[Miss] = []
        attempts = 0
        while attempts < times and sum(miss.silence for miss in misses) < 2:
            attempts += 1
            misses += filter(None, [self._post_once(body)])
            self._finish()
        return misses, attempts

    def check_health(self, miss: Miss) -> None:
        """Raises SetupError if the miss may be due to an outage, and ordinary calls fail too."""
        if miss.may_be_an_outage:
            call_error = miss.call_error or CallError("error", miss.reply)
            pending = miss.method.rpartition("/")[2], False
            Health(self.context).check(Failure(Violation(WELL_FORMED, miss.expected), None, pending, call_error))

    def _arranged(self) -> Executor:
        tries = Tries()
        while self._executor is None:
            executor = self._executor = Executor(self.context, self.setup.config)
            for step in self.setup.steps:
                executor.perform(step)
            if executor.is_over:
                self._finish()
                if not tries.follow(executor.history.failure):
                    raise Unarranged
        self.counts += tries.counts
        return self._executor

    def _undo_open(self, executor: Executor, body: str) -> None:
        """Discards the store that a broken `open` may have made."""
        with suppress(CallError, *NOT_JSON):
            params = decode(body)
            if isinstance(params, dict) and "store" in params:
                executor.ask(POST, "close", encode({"store": params["store"], "discard": True}).decode())

    def _finish(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.finish()


def finding_of(context: RunContext, miss: Miss, reproduced: int, attempts: int) -> tuple[Finding, TraceFile]:
    suite, history = context.suite, miss.history
    rule = f"{suite.name}.{WELL_FORMED}"
    shown = [
        ShownStep(
            one.step.call, suite.describe(one.step.call, one.params), describe_reply(one.reply), one.start, one.end
        )
        for one in history.events
    ]
    start = shown[-1].end + 1 if shown else 0
    reply = clipped(miss.reply.partition(":")[0], 60)
    shown.append(ShownStep("POST", f"/v1/{miss.method}", reply, start, start + 1, at_fault=True))
    lines = (
        f"Sent: {clipped(miss.body, 1000) or 'an empty body'}",
        fault_in_request(suite.interface, miss.method, miss.body),
    )
    finding = Finding(
        rule=rule,
        statement=miss.demand.statement,
        steps=len(shown),
        trace=f"traces/{rule}.json",
        reproduced=reproduced,
        attempts=attempts,
        setup=suite.describe("open", history.config) if history.config else "",
        shown=shown,
        expected=clipped(miss.expected, 400),
        problem="\n".join(filter(None, (*lines, f"Got: {miss.reply}"))),
        in_adapter=True,
        suite_reference=suite.reference or "",
    )
    steps, tape = history.trace.steps, tuple(history.tape)
    saved = TraceFile(
        format=1, suite=suite.name, level="core", rule=rule, config=history.config, steps=steps, history=tape
    )
    return replace(finding, fingerprint=fingerprint_of(saved)), saved
