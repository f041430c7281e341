"""Judges the replies of one store: against the schemas, then against the model in every possible world."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from statecert.judge import linearizability
from statecert.judge.history import History
from statecert.judge.linearizability import Linearized, Operation, Undecided
from statecert.judge.worlds import MAX_LOST, World, advance_all, is_indeterminate, is_lost, spread, unwrapped
from statecert.models.rules import WELL_FORMED
from statecert.models.step import Call, Json, Violation
from statecert.models.trace import RELEASE
from statecert.protocol.calls import Interface
from statecert.suite.suite import Suite

FITS_THE_SCHEMA = "a reply that fits the schema"


class ViolationError(Exception):
    def __init__(self, violation: Violation, place: int | None = None) -> None:
        self.violation = violation
        self.place = place
        """Which of several overlapping calls."""


class Inconclusive(Exception):
    """Too many states are possible to judge on, or an unknown one. The trace ends, and accuses nobody."""


@cache
def _reply_checks(interface: Interface) -> dict[str, tuple[Callable[[Any], bool], bool]]:
    """Returns, for each method, its result's validator and whether the result has an outcome."""
    table = {}
    for method in interface.calls:
        fits = interface.validator(f"{method}.result")
        table[method] = (fits, fits({"outcome": "unknown"}) and not fits({"outcome": "anything"}))
    return table


class Checker:
    def __init__(self, suite: Suite, history: History, strict: bool) -> None:
        self.state = suite.model.initial(history.config, strict)
        """The likeliest state: the one that generators read."""
        self._others: list[World] | None = None
        """Every possible world, unless `state` is the only one and nothing is lost."""
        self._model, self._interface = suite.model, suite.interface
        self._history = history
        self._checks = _reply_checks(suite.interface)
        self._plain: dict[int, tuple[str, Any]] = {}
        """Replies that fitted their method's schema and decided something, by identity. Equal ones share an object."""

    def resolve(self, method: str, args: Json) -> Json | None:
        """Returns the params to send, if the call is allowed, and means the same, in every possible world."""
        params = self._model.resolve(self.state, method, args)
        if not self._others:
            return params
        states = [world.state for world in self._others]
        if self._others[0].lost and method not in self._model.writes:
            # Whatever a write that is not atomic has left half done, a read must still be answered.
            states = [state for state in states if not self._model.is_unspecified(state)]
        return params if all(self._model.resolve(state, method, args) == params for state in states) else None

    def why_never_sent(self, method: str, args: Json) -> str:
        """Explains why `resolve` gives nothing for this call."""
        if self._model.resolve(self.state, method, args) is None and self.is_specified:
            return self._model.why_never_sent(self.state, method, args)
        return "the store may be in one of several states, and the call is not allowed in all of them"

    @property
    def is_specified(self) -> bool:
        """Whether replies are still judged. In a world where nothing is demanded, any reply would pass."""
        return not any(self._model.is_unspecified(world.state) for world in self._worlds())

    def validate(self, call: Call, reply: Any) -> bool:
        """Raises unless the reply is well-formed. Tells whether it is indeterminate."""
        method = call.params["method"] if call.method == RELEASE else call.method
        fits, has_outcome = self._checks[method]
        if not fits(reply):
            problem = self._interface.explain(f"{method}.result", reply)
            raise ViolationError(Violation(WELL_FORMED, f"{FITS_THE_SCHEMA}; this one is wrong {problem}"))
        if has_outcome and reply["outcome"] == "held":
            if not call.params.get("hold"):
                raise ViolationError(
                    Violation(WELL_FORMED, "a final result: only a call with `hold` may answer `held`, once")
                )
        elif has_outcome and is_indeterminate(reply):
            self._history.counts[f"evaded:{method}"] += self._interface.fault_params.isdisjoint(unwrapped(call).params)
            return True
        else:
            self._plain[id(reply)] = (method, reply)
        return False

    def judge(self, call: Call, reply: Any) -> bool:
        """Validates and observes the reply to a call that overlapped no other. Tells whether it is indeterminate."""
        known = self._plain.get(id(reply))
        indeterminate = (known is None or known[0] != call.method) and self.validate(call, reply)
        if indeterminate or self._others:
            self.observe(call, reply, indeterminate)
            return indeterminate
        judged = self._model.step(self.state, call, reply, ())
        if isinstance(judged, Violation):
            raise ViolationError(judged)
        self.state = judged.state
        self._history.hits += judged.hits
        if judged.others:
            self._become([World(state) for state in (judged.state, *judged.others)])
        return False

    def observe(self, call: Call, reply: Json | None, indeterminate: bool) -> None:
        """Advances every possible world by the reply. Raises ViolationError if none accepts it."""
        result = advance_all(self._model, self._worlds(), call, reply, indeterminate)
        if isinstance(result, Violation):
            raise ViolationError(result)
        self._history.hits += result[1]
        self._become(result[0])

    def observe_overlapping(self, history: Sequence[Operation]) -> None:
        worlds = self._worlds()
        if len(worlds[0].lost) + sum(one.indeterminate and is_lost(one.reply) for one in history) > MAX_LOST:
            raise Inconclusive
        result = linearizability.linearize(self._model, worlds, history)
        if isinstance(result, Undecided):
            self._history.counts["undecided"] += 1
            raise Inconclusive
        if not isinstance(result, Linearized):
            raise ViolationError(result.violation, result.place)
        self._history.hits += result.hits
        self._become(result.worlds)

    def is_sendable_in_any_order(self, calls: Sequence[Call]) -> bool:
        return all(self._model.is_sendable_in_any_order(world.state, calls) for world in self._worlds())

    def detach(self) -> None:
        self._become([World(self._model.detached(world.state), world.lost) for world in self._worlds()])

    def _worlds(self) -> list[World]:
        return self._others or [World(self.state)]

    def _become(self, worlds: list[World]) -> None:
        possible = spread(self._model, worlds)
        if possible is None:
            raise Inconclusive
        self.state = possible[0].state
        self._others = possible if len(possible) > 1 or possible[0].lost else None
