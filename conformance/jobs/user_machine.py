"""A suite's state machine as a user runs it: under their own Hypothesis settings, with a target of its own."""

import atexit
import dataclasses
import inspect
import sys
import threading
import traceback
import warnings
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, ClassVar, TypeVar, cast

import hypothesis
from hypothesis.errors import UnsatisfiedAssumption
from msgspec.structs import replace

from statecert.diagnose.diagnosis import blame
from statecert.diagnose.findings import finding_of
from statecert.diagnose.health import Health
from statecert.drive.context import RunContext
from statecert.drive.executor import Executor
from statecert.drive.first_check import first_check
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.generate.state_machine import RuleBroken, SuiteMachine, machine_class
from statecert.jobs.machine_shrinking import INVARIANT, leave_to_hypothesis, shrink_for_hypothesis, shrunk_steps
from statecert.judge.history import Failure, History
from statecert.models.step import Json
from statecert.reports.finding_text import show_finding
from statecert.reports.text import printable
from statecert.suite.model import Declared
from statecert.suite.suite import Suite
from statecert.transports.dispatcher import keyword_of
from statecert.transports.in_process import InProcessLink
from statecert.transports.targets import Target
from statecert.transports.threads import settled

T = TypeVar("T")


class _Subject:
    """What one machine class tests."""

    def __init__(self, suite: Suite, resolve: Callable[[], Target], strict: bool, timeout: float) -> None:
        self.suite, self.strict, self.timeout = suite, strict, timeout
        self.target = cache(resolve)
        self.checked: RunContext | None = None
        self.first_run = History({})
        """The run of the first scenario, from which controls are taken."""


class _Connection(ExitStack):
    """An open port. A process that we started is kept for the next example, since starting one costs many examples."""

    _idle: ClassVar[list["_Connection"]] = []
    """At most one, so that a session with many machines does not gather adapters."""
    _lock = threading.Lock()

    @classmethod
    def to(cls, subject: _Subject) -> "_Connection":
        idle = cls._swap_idle([])
        if idle and idle[0].subject is subject:
            return idle[0]
        for other in idle:
            other.close()
        return cls(subject)

    @classmethod
    def close_idle(cls) -> None:
        for idle in cls._swap_idle([]):
            idle.close()

    @classmethod
    def _swap_idle(cls, new: list["_Connection"]) -> list["_Connection"]:
        with cls._lock:
            old, _Connection._idle = cls._idle, new
        return old

    def __init__(self, subject: _Subject) -> None:
        super().__init__()
        self.subject = subject
        with ExitStack() as opening:
            port = self.port = opening.enter_context(LivePort(subject.target(), subject.timeout))
            subject.checked = subject.checked or _checked(subject, port)
            self.context = replace(subject.checked, port=port)
            self.push(opening.pop_all())

    def give_back(self) -> None:
        for spare in self._swap_idle([self]) if self.context.port.hello.killable else [self]:
            spare.close()


atexit.register(_Connection.close_idle)


def _checked(subject: _Subject, port: LivePort) -> RunContext:
    suite, declared = subject.suite, port.hello.suites
    if suite.name not in declared:
        cause = printable(f"The target does not declare the suite {suite.name}. It has: {', '.join(declared)}.")
        raise SetupError(cause, "Check `suites` in its answer to `hello`.")
    context = RunContext(suite, port, subject.strict, frozenset(declared[suite.name]))
    subject.first_run = first_check(context)
    if context.absent:
        warnings.warn(f"Not tested, as the backend lacks them: {', '.join(sorted(context.absent))}.", stacklevel=1)
    return context


class _Reads:
    """Stands for a store in another process. It has no writes, since the model would not know of them."""

    def __init__(self, context: RunContext) -> None:
        for method in context.suite.interface.direct_calls.keys() - context.suite.model.writes:
            setattr(self, method, partial(self._read, context, method))

    @staticmethod
    def _read(context: RunContext, method: str, /, **arguments: Any) -> Any:
        names = {keyword_of(param): param for param in context.suite.interface.params(method)}
        return context.port.perform("call", 0, method, {names.get(key, key): value for key, value in arguments.items()})


class UserMachine(SuiteMachine):
    _subject: ClassVar[_Subject]
    _connection: _Connection | None = None
    _invariant_error: Exception | None = None

    def __init__(self) -> None:
        super().__init__()
        for one in (*self.rules, *self._later_initializers):
            if inspect.iscoroutinefunction(one.function):
                cause = f"The rule {one.function.__name__} is an `async def`, which Hypothesis would never run."
                raise SetupError(cause, "Use a plain `def`, and `self.awaited(...)` for the store's async calls.")
        self.invariants = [self._as_sync(one) for one in self.invariants]

    @staticmethod
    def awaited(pending: Awaitable[T]) -> T:
        """Awaits something on the event loop that the store lives on, and returns its result."""
        return cast(T, settled(pending))

    def _as_sync(self, invariant: Any) -> Any:
        """Makes an `async def` invariant run to its end, both for Hypothesis and among pasted steps."""
        function = invariant.function
        if not inspect.iscoroutinefunction(inspect.unwrap(function)):
            return invariant

        def check(machine: UserMachine) -> Any:
            return settled(function(machine))

        check.__name__ = function.__name__
        setattr(self, check.__name__, partial(check, self))
        return dataclasses.replace(invariant, function=check)

    @property
    def store(self) -> Any:
        """The backend's own store if it is in this process, and otherwise an object with its reads."""
        link = self._connection and self._connection.port.link
        if not isinstance(link, InProcessLink):
            return _Reads(self._context)
        # A bound store wraps the library's own object.
        return getattr(link.stores[-1], "__wrapped__", link.stores[-1])

    @property
    def model(self) -> Any:
        """The reference model's state. That of a declared suite is what its author declared."""
        state = self._opened.state
        return state.value if isinstance(state, Declared) else state

    @property
    def _context(self) -> RunContext:
        self._connection = self._connection or _Connection.to(self._subject)
        return self._connection.context

    def _open(self, config: Json) -> None:
        __tracebackhide__ = True
        shrunk = shrunk_steps()
        super()._open(shrunk.trace.config if shrunk else config)
        if shrunk:
            self._take_drawn([(step.call, step.args) for step in shrunk.trace.steps])
        # Hypothesis checks the invariants next.
        if shrunk and shrunk.rule != INVARIANT:
            self._finish(self._borrow())
            raise RuleBroken("These steps broke a rule a moment ago, and did not now. The store is not deterministic.")

    def teardown(self) -> None:
        error = sys.exception()
        if isinstance(error, Exception) and not isinstance(error, RuleBroken | UnsatisfiedAssumption):
            if self._executor and self._has_only_our_rules:
                self._invariant_error = error
            else:
                leave_to_hypothesis()
        try:
            super().teardown()
        finally:
            # Only after an interrupt is it still here, and then a reply may be on its way.
            if self._connection:
                self._connection.close()
                self._connection = None

    def _finish(self, executor: Executor) -> None:
        __tracebackhide__ = True
        history = executor.finish(reads_back=True)
        if hypothesis.currently_in_test_context():
            for rule in sorted(set(history.hits)):
                hypothesis.event(f"hit {self._suite.name}.{rule}")
        if history.failure:
            health = Health(self._context)
            health.observe(self._subject.first_run)
            health.check(history.failure)
            shrink_for_hypothesis(self._context, history)
        elif self._invariant_error:
            shrink_for_hypothesis(self._context, history, partial(self._watching, self._invariant_error))
        message = history.failure and _account_of(self._context, history, history.failure)
        connection, self._connection = self._connection, None
        if connection:
            connection.give_back()
        if message:
            raise RuleBroken(message)

    @property
    def _has_only_our_rules(self) -> bool:
        owners = {one.function.__module__ for one in (*self.rules, *self._later_initializers)}
        return owners == {SuiteMachine.__module__}

    @contextmanager
    def _watching(self, error: Exception, executor: Executor) -> Iterator[Callable[[], bool]]:
        """Lends a store to a new machine, whose invariants can then be asked whether they raise this error again."""
        machine = type(self)()
        machine._connection, machine._executor = self._connection, executor

        def fails_alike() -> bool:
            try:
                for one in machine.invariants:
                    if all(holds(machine) for holds in one.preconditions):
                        one.function(machine)
            except Exception as other:
                return _origin_of(other) == _origin_of(error)
            return False

        try:
            yield fails_alike
        finally:
            machine._connection = machine._executor = None
            machine.teardown()


def _origin_of(error: Exception) -> object:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return type(error), frame.f_code, line


def _account_of(context: RunContext, history: History, failure: Failure) -> str:
    # The steps that Hypothesis prints are the minimal ones. These also have the reads between them.
    finding = finding_of(context.suite, replace(blame(context, history, failure), is_minimal=True))
    _heading, _, account = show_finding(finding).partition("\n")
    return f"{finding.rule}: {account}"


def user_machine(
    suite: Suite, resolve: Callable[[], Target], identity: str, strict: bool, timeout: float
) -> type[UserMachine]:
    """Returns a machine class for the target, which its first example resolves. `identity` tells it from others."""
    return machine_class(
        suite,
        UserMachine,
        _subject=_Subject(suite, resolve, strict, timeout),
        # Hypothesis keys its database by a class's source. A passing machine would delete a failing one's examples.
        _hypothesis_internal_add_digest=repr((suite.name, identity, strict)).encode(),
    )
