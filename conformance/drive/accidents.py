"""Running a trace again, on a new store, after a broken connection or a gateway's answer has cut it short."""

from collections import Counter
from collections.abc import Callable

from statecert.judge.history import Failure, History
from statecert.transports.link import CallError, TransientError

_RECURRENCES = 3
"""At one call. Then it is no accident, and is examined like any other failure."""
_MAX_TRIES = 20
"""A trace of a thousand calls may meet one rare accident after another."""


class Tries:
    """Of one trace."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._places: Counter[object] = Counter()

    def calls_for_another(self, call_error: CallError | None, place: object, is_plain: bool = True) -> bool:
        """Tells whether to try again. A call that is not plain opens a store or connection, which a limit may bar."""
        if not isinstance(call_error, TransientError):
            return False
        if not call_error.is_paced:
            self._places[place] += 1
        if self._places[place] < _RECURRENCES and self.counts["retries"] < _MAX_TRIES:
            self.counts.update(retries=1, accidents=int(call_error.is_new), crowded=int(call_error.is_crowding))
            return True
        if call_error.limit and (call_error.is_only_a_limit or call_error.is_paced or not is_plain):
            raise call_error.limit
        return False

    def follow(self, failure: Failure | None) -> bool:
        """Tells whether a trace that ended in this failure is to be run again."""
        if failure is None:
            return False
        method, is_held = failure.pending
        is_plain = not is_held and method not in ("open", "overlap")
        return self.calls_for_another(failure.call_error, (method, failure.place), is_plain)


def retried(attempt: Callable[[], History], first: History | None = None) -> History:
    """Makes attempts until one is not cut short by accident, and returns it. `first` was made already."""
    history = first or attempt()
    if history.failure and history.failure.call_error:
        tries = Tries()
        while tries.follow(history.failure):
            history = attempt()
        if not (history.failure and isinstance(history.failure.call_error, TransientError)):
            history.counts.update(tries.counts)
    return history
