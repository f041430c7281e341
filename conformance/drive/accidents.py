"""Running a trace again, on a new store, after a broken connection or a gateway's answer has cut it short."""

from collections import Counter
from collections.abc import Callable

from statecert.judge.history import Failure, Outcome
from statecert.transports.http_link import Accident
from statecert.transports.link import Breakdown

_RECURRENCES = 3
"""At one call. Then it is no accident, and is examined like any other failure."""
_MAX_TRIES = 20
"""A trace of a thousand calls may meet one rare accident after another."""


class Tries:
    """Of one trace."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._places: Counter[object] = Counter()
        self._was_refused = False

    def calls_for_another(self, breakdown: Breakdown | None, place: object, is_plain: bool = True) -> bool:
        """A call is not plain if it takes one more store or connection, which a limit may refuse at any pace."""
        if not isinstance(breakdown, Accident):
            return False
        if not breakdown.slow_down:
            self._places[place] += 1
        elif self._was_refused:
            breakdown.slow_down()
        self._was_refused |= breakdown.slow_down is not None
        if self._places[place] < _RECURRENCES and self.counts["retries"] < _MAX_TRIES:
            self.counts.update(retries=1, accidents=int(breakdown.is_new), crowded=int(breakdown.is_crowding))
            return True
        if breakdown.limit and (breakdown.is_only_a_limit or breakdown.slow_down or not is_plain):
            raise breakdown.limit
        return False

    def follow(self, failure: Failure | None) -> bool:
        """Whether a trace that ended so is to be run again."""
        if failure is None:
            return False
        method, is_held = failure.pending
        is_plain = not is_held and method not in ("open", "overlap")
        return self.calls_for_another(failure.breakdown, (method, failure.place), is_plain)


def retried(attempt: Callable[[], Outcome], first: Outcome | None = None) -> Outcome:
    """The last attempt, whose counts tell of the others. `first` is one that was made already."""
    outcome = first or attempt()
    if outcome.failure and outcome.failure.breakdown:
        tries = Tries()
        while tries.follow(outcome.failure):
            outcome = attempt()
        if not (outcome.failure and isinstance(outcome.failure.breakdown, Accident)):
            outcome.counts.update(tries.counts)
    return outcome
