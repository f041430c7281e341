"""The control experiment that tells a bug in a store from an outage of what the store depends on.

A control is the beginning of a trace that the store has got right earlier in the job. If a new store can no longer
get it right, then something other than the failing trace has changed, and that trace proves nothing.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile

from msgspec.structs import replace

from statecert.diagnose.diagnosis import ATTEMPTS, repeats
from statecert.diagnose.timing import is_disturbing
from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.first_check import first_scenario, scenarios
from statecert.errors import SetupError
from statecert.judge.history import Event, Failure, History
from statecert.judge.worlds import is_indeterminate
from statecert.models.rules import DURABLE
from statecert.models.trace import ENGINE_STEPS, REOPEN, Trace
from statecert.reports.text import clipped
from statecert.transports.codec import encode
from statecert.transports.setup_errors import lack_of_descriptors

_TRACES_TO_LEARN_FROM = 300
_SCENARIOS_TO_TRY = 10
_MAX_CONTROL_STEPS = 80
_TRIES = {None: 20, "error": 5, "garbled": 5, "crash": 2, "hang": 2}
"""How often in a row a control must fail, by its kind of call error. A bug that strikes at random may break it too."""


class Health:
    """Learns controls from the traces of one suite, and runs them on request."""

    def __init__(self, context: RunContext) -> None:
        self.failed_controls = 0
        self._rerun_context = replace(context, avoided=())
        self._context = self._rerun_context.with_timing(short_timeout=False)
        self._observed = 0
        self._controls: dict[str, Trace] = {}
        """For each call, the shortest trace that makes it and also reads back something that was written."""
        self._fallback = Trace({}, ())
        """The longest trace that went well. It serves a store that has never been seen to keep anything."""

    def observe(self, history: History) -> None:
        """Takes controls from the part of a trace that went well. It sends nothing."""
        self._observed += 1
        if self._observed > _TRACES_TO_LEARN_FROM and self._controls:
            return
        events = self._sound_events(history)
        steps = tuple(event.step for event in events)
        if len(steps) > len(self._fallback.steps) and any(map(self._reaches_the_store, events)):
            self._fallback = Trace(history.config, steps)
        start = 0
        for end in self._read_backs(events):
            for step in steps[start:end]:
                if step.call not in self._controls or end < len(self._controls[step.call].steps):
                    self._controls[step.call] = Trace(history.config, steps[:end])
            start = end

    def shows_health(self, history: History) -> bool:
        """Returns whether a trace that passed shows as much as a control would. One that reads nothing may not."""
        return not self._controls or any(self._read_backs(self._sound_events(history)))

    def check(self, failure: Failure) -> None:
        """Runs the control that is most like this failure on a new store. Raises SetupError if it keeps failing."""
        control, tries = self._control_for(failure), 0
        while True:
            history = retried(lambda: run_trace(self._context, control))
            # A store whose `close` fails has a bug to report, and is otherwise healthy.
            if len(self._sound_events(history)) == len(control.steps):
                return
            tries, self.failed_controls = tries + 1, self.failed_controls + 1
            call_error = history.failure.call_error if history.failure else None
            if tries >= _TRIES[call_error.kind if call_error else None]:
                raise lack_of_descriptors() or self._outage(failure, history.failure)

    def confirms(self, history: History, failure: Failure) -> bool:
        """Returns whether the failure happens again between two controls. Raises SetupError as `check` does."""
        self.check(failure)
        context = self._rerun_context.with_timing(long_settle=True)
        has_recurred = any(repeats(context, history, failure) for _ in range(ATTEMPTS))
        self.check(failure)
        return has_recurred

    def _control_for(self, failure: Failure) -> Trace:
        if not self._fallback.steps:
            self._find_a_call_that_works(failure)
        # A store with a cache may need its database only when it is opened again.
        alike = self._controls.get(REOPEN if failure.rule == DURABLE else failure.pending[0])
        return alike or min(self._controls.values(), key=lambda trace: len(trace.steps), default=self._fallback)

    def _find_a_call_that_works(self, failure: Failure) -> None:
        """Runs the first scenario, and again without each call that fails, until a part of it goes well."""
        broken: set[tuple[str, bool]] = set()
        context, scenario = replace(self._context, avoided=broken), first_scenario(self._context)
        are_all_call_errors = failure.call_error is not None
        while not self._fallback.steps:
            left_out = len(broken) + len(context.absent)
            history = retried(lambda: run_trace(context, scenario, audited=True))
            self.observe(history)
            if history.failure:
                broken.add(history.failure.pending)
                are_all_call_errors &= history.failure.call_error is not None
            if len(broken) + len(context.absent) == left_out:
                break
        # Each call may have failed only for the values that the first scenario gave it.
        for other in () if failure.is_silence else islice(scenarios(self._context), 1, _SCENARIOS_TO_TRY):
            if not self._fallback.steps:
                self.observe(retried(partial(run_trace, self._context, other)))
        if are_all_call_errors and not self._fallback.steps:
            raise lack_of_descriptors() or SetupError(
                f"No call to the store works, so it cannot be tested. {self._in_words(failure)}",
                "Check that its database is running and set up, and that the address and the password are right.",
            )

    def _sound_events(self, history: History) -> list[Event]:
        """Returns the first steps of a trace, up to one that failed, decided nothing or depends on timing."""
        failure, staging = history.failure, self._context.suite.interface.staging_params

        def is_sound(event: Event) -> bool:
            step, reply = event.step, event.reply
            is_plain = not (is_disturbing(step) or step.times) and staging.isdisjoint(step.args)
            return (is_plain or step.call == REOPEN) and not (isinstance(reply, dict) and is_indeterminate(reply))

        answered = islice(history.events, failure.place if failure else None)
        return list(takewhile(is_sound, islice(answered, _MAX_CONTROL_STEPS)))

    def _read_backs(self, events: list[Event]) -> Iterator[int]:
        """Yields the position after each read that answers otherwise than it did at first, and so shows a write."""
        first_replies: dict[bytes, object] = {}
        for end, event in enumerate(events, 1):
            if self._reaches_the_store(event) and event.step.call not in self._context.suite.model.writes:
                read = encode([event.step.call, event.params])
                if first_replies.setdefault(read, event.reply) != event.reply:
                    yield end

    def _reaches_the_store(self, event: Event) -> bool:
        return event.step.call not in ENGINE_STEPS and not self._context.suite.interface.calls[event.step.call].local

    def _outage(self, first: Failure, now: Failure | None) -> SetupError:
        symptom = self._in_words(now) if now else "Its replies decide nothing."
        began = self._in_words(first)
        return SetupError(
            "The store stopped working during the job, as in an outage: calls that it got right earlier now fail on "
            f"a new store.\n{symptom}" + f"\nThe failure before that: {began}" * (began != symptom),
            "Check its database, and run again. If the database is well, an earlier trace has broken something that "
            "all stores share, such as a lock or a client.",
        )

    def _in_words(self, failure: Failure) -> str:
        method = failure.pending[0]
        where = "overlapping calls" if method == "overlap" else self._context.suite.wire_name(method)
        return f"At {where}: {clipped(failure.call_error.detail, 600) if failure.call_error else 'a wrong reply.'}"
