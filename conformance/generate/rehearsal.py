"""Makes a trace that the old release gets right alone, so that its own faults do not end traces before the upgrade."""

from collections import Counter
from typing import Literal, NamedTuple

from statecert.drive.attribution import OWN_FAULT, shows_data
from statecert.drive.context import RunContext
from statecert.drive.executor import Executor
from statecert.models.step import Json
from statecert.models.trace import RELEASE_CHANGES, Step, Trace
from statecert.transports.codec import encode
from statecert.transports.releases import OLD

_MOST_RESTARTS = 12
_FAILURES_FOR_A_BAN = 4

_Form = tuple[str, ...]
"""A call, and those of its arguments that are None. An old release may offer a call only with all of them given."""


class Audit(NamedTuple):
    """The reads that show whether the write before them was stored. Only a rehearsal makes them."""

    reads: list[Step]


class Abilities:
    """Which forms of call have worked on the old release. One that has only ever failed is soon no longer sent."""

    def __init__(self) -> None:
        self.working: set[_Form] = set()
        self.failures: Counter[_Form] = Counter()

    def lacks(self, step: Step) -> bool:
        return _form_of(step) not in self.working and self.failures[_form_of(step)] >= _FAILURES_FOR_A_BAN


class Rehearsal:
    """Takes steps on the old release alone. After one that goes wrong, it starts again on a new store without it."""

    def __init__(self, context: RunContext, config: Json, abilities: Abilities) -> None:
        self.counts: Counter[str] = Counter()
        self.store = Executor(context, config)
        self._context, self._config, self._abilities = context, config, abilities
        self._kept: list[Step] = []
        self._wrong_steps: set[bytes] = set()
        self._restarts, self._was_kept = 0, False

    def take(self, step: Step | Audit) -> None:
        if isinstance(step, Step):
            outcome = self._send(step)
            self._was_kept = outcome == "right"
            if outcome == "right":
                self._kept.append(step)
            elif outcome == "wrong":
                self._do_without(step)
        elif self._was_kept:
            self._audit(step.reads)

    def finish(self) -> Trace:
        self.store.finish()
        return Trace(self._config, tuple(self._kept))

    def _audit(self, reads: list[Step]) -> None:
        """A wrong read is blamed on the write, unless no read of its form has ever shown data."""
        for read in reads:
            is_trusted = _form_of(read) in self._abilities.working
            if self._send(read) == "wrong":
                if is_trusted:
                    self._kept.pop()
                    self._restart()
                    return
                self._do_without(read)

    def _send(self, step: Step) -> Literal["right", "wrong", "skipped"]:
        store, form = self.store, _form_of(step)
        if store.is_over or self._abilities.lacks(step) or _key(step) in self._wrong_steps:
            return "skipped"
        taken, is_write = len(store.history.events), step.call in store.model.writes
        store.perform(step)
        if not store.is_over:
            is_sent = len(store.history.events) > taken
            is_news = is_sent and form not in self._abilities.working
            if is_news and (is_write or shows_data(self._context, self._config, store.history.events[-1])):
                self._abilities.working.add(form)
            return "right" if is_sent else "skipped"
        if store.history.failure:
            self.counts[f"{OWN_FAULT}{OLD}:{step.call}"] += 1
            self._abilities.failures[form] += step.call not in RELEASE_CHANGES
        return "wrong"

    def _do_without(self, step: Step) -> None:
        self._wrong_steps.add(_key(step))
        self._restart()

    def _restart(self) -> None:
        self._restarts += 1
        if self._restarts <= _MOST_RESTARTS:
            self.store.finish()
            self.store = Executor(self._context, self._config)
            for step in self._kept:
                self.store.perform(step)


def _form_of(step: Step) -> _Form:
    return (step.call, *(name for name, value in step.args.items() if value is None))


def _key(step: Step) -> bytes:
    return encode([step.call, step.args])
