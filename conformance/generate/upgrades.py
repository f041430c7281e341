"""The campaign of `statecert upgrade`: direct calls and then programs, each across a change of release."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import cast

from msgspec.structs import replace

from statecert.drive.attribution import OWN_FAULT
from statecert.drive.context import RunContext
from statecert.drive.executor import execute, run_trace
from statecert.drive.first_check import first_check
from statecert.drive.open_store import OpenStore
from statecert.drive.pool import Pool
from statecert.drive.release_port import ReleasePort
from statecert.generate.campaign import Campaign
from statecert.generate.material import Histories, Material
from statecert.generate.outlines import Outline, outlines
from statecert.generate.programs import NO_RUNTIME
from statecert.generate.rehearsal import Abilities, Rehearsal
from statecert.judge.history import History
from statecert.models.trace import UPGRADE, Step, Trace
from statecert.strategies.choices import Choices
from statecert.suite.matching import is_refusal
from statecert.suite.programs import PORTABLE, PROGRAM_CALLS, RESUME, START
from statecert.suite.releases import KEEPS, OPENS, RESUMES
from statecert.transports.releases import NEW, OLD, CommandFailed, command_mistake, in_release

_FURTHER_PERCENT = 40
"""Of the traces, to run again with a rollback, and again in turns."""
_STOPS = (1, 2, 3)
"""The numbers of requests after which a program is stopped."""
_MOST_REPAIRS = 5
_LEAST_SHARE_CARRIED = 0.2
_HOPELESS_ODDS = 6
"""Once this many traces of one kind have failed for each that passed, the rest would only show the same fault."""
_PLANNED, _CARRIED = "planned_upgrades", "carried_upgrades"
_UNSTEADY, _GIVEN_UP = "unsteady_upgrades", "hopeless_upgrades"


class UpgradeCampaign(Campaign):
    def __init__(self, material: Material, pool: Pool) -> None:
        super().__init__(material, pool)
        self._port, self._abilities = cast(ReleasePort, material.context.port), Abilities()
        self._share_done = 0.0
        self._is_upgrade_hopeless = False

    @property
    def progress(self) -> float:
        return 1.0 if self._is_over else 0.9 * self._share_done

    def _phases(self, regressions: Histories) -> Iterator[Histories]:
        self._check_each_release()
        yield regressions
        yield self._direct_calls()
        if not self._is_upgrade_hopeless:
            yield self._programs()

    def _check_each_release(self) -> None:
        """Learns which calls either release lacks, and tries the migration on the least data."""
        smoke_test = self._material.scenarios[0]
        for release in (OLD, NEW):
            with self._port.alone(release), in_release(release):
                first_check(replace(self._context, answered=set()), smoke_test)
        steps = (part for step in smoke_test.steps for part in (step, Step(UPGRADE)))
        failure = run_trace(self._context, Trace(smoke_test.config, tuple(steps))).failure
        if failure and isinstance(failure.call_error, CommandFailed):
            raise command_mistake(failure.call_error, "The migration failed on a store with just one write")

    def _direct_calls(self) -> Histories:
        material, choices = self._material, Choices(self._material.seed.encode())
        changes = [change for change in KEEPS if {KEEPS[change], OPENS[change]} & material.tested]
        planned = outlines(material)
        for number, change in enumerate(changes):
            chosen = [one for one in planned if change == UPGRADE or choices.chance(_FURTHER_PERCENT)]
            failures = passes = 0
            for done, outline in enumerate(chosen, 1):
                self._share_done = (number + done / len(chosen)) / len(changes)
                history = self._carried_across(outline, change)
                failures += history.failure is not None
                passes += KEEPS[change] in history.hits and not history.failure
                is_hopeless = failures >= _HOPELESS_ODDS * (passes + 1)
                history.counts.update({_PLANNED: 1, _CARRIED: bool(history.hits or history.failure)})
                history.counts[_GIVEN_UP] = is_hopeless
                yield history
                if is_hopeless:
                    self._is_upgrade_hopeless |= change == UPGRADE
                    break

    def _carried_across(self, outline: Outline, change: str) -> History:
        """Runs the outline. If a release's own fault ends it, it is rehearsed on the old release and run again."""

        def steps(store: OpenStore) -> Iterator[Step]:
            return (step for step in outline.with_changes(change, lambda: store) if isinstance(step, Step))

        history = self._confirmed(execute(self._context, outline.config, steps))
        if not _own_faults(history):
            return history
        with self._port.alone(OLD):
            rehearsal = Rehearsal(self._context, outline.config, self._abilities)
            for step in outline.with_changes(change, lambda: rehearsal.store):
                rehearsal.take(step)
            trace, own_faults = rehearsal.finish(), rehearsal.counts + _own_faults(history)
        for _ in range(_MOST_REPAIRS):
            history = self._confirmed(run_trace(self._context, trace))
            if not (_own_faults(history) and history.unsent):
                break
            own_faults += _own_faults(history)
            trace = Trace(trace.config, tuple(step for step in trace.steps if step != history.unsent[0]))
        history.counts.update(own_faults)
        return history

    def _programs(self) -> Histories:
        programs, context = self._material.suite.programs, self._context
        for program in programs.portable if programs and RESUMES in self._material.tested else ():
            for requests in _STOPS:
                start = Step(START, {"program": {PORTABLE: program}, "writes": requests})
                history = self._confirmed(run_trace(context, Trace({}, (start, Step(UPGRADE), Step(RESUME)))))
                if not context.absent.isdisjoint(PROGRAM_CALLS):
                    return
                reasons = (event.reply["reason"] for event in history.events if is_refusal(event.reply))
                history.counts.update(NO_RUNTIME + reason for reason in reasons)
                yield history

    def _confirmed(self, history: History) -> History:
        """Runs a failure again, since a release that goes wrong at random may have passed its control by luck."""
        if not history.failure or (again := run_trace(self._context, history.trace)).failure:
            return history
        again.hits, again.counts[_UNSTEADY] = [], 1
        return again


def _own_faults(history: History) -> Counter[str]:
    return Counter({key: count for key, count in history.counts.items() if key.startswith(OWN_FAULT)})


def upgrade_notes(context: RunContext, counts: Counter[str]) -> Iterator[str]:
    for release in (OLD, NEW):
        if calls := _counted_under(counts, f"{OWN_FAULT}{release}:"):
            yield (
                f"{context.suite.name}: steps that the {release} release gets wrong alone, which are no fault of the "
                f"upgrade. It did so at {', '.join(calls)}."
            )


def upgrade_incidents(context: RunContext, counts: Counter[str]) -> Iterator[str]:
    if not isinstance(port := context.port, ReleasePort):
        return
    name, planned, carried = context.suite.name, counts[_PLANNED], counts[_CARRIED]
    if carried < _LEAST_SHARE_CARRIED * planned:
        yield (
            f"{name}: only {carried} of {planned} stores carried data from one release to the other. Each release "
            "must keep its data when it is closed and opened again, which `statecert run --durable` tests."
        )
    if port.may_reuse_a_database:
        yield (
            f"{name}: the old release may have used tables that the new one had already made or migrated, so a change "
            "of schema went untested. Add --reset with a command that empties the database."
        )
    if counts[_GIVEN_UP]:
        yield f"{name}: nearly every store failed, so the rest were left out. Run again after the fix."
    if counts[_UNSTEADY]:
        yield f"{name}: {counts[_UNSTEADY]} traces failed after a change of release, but not when run again."
    for reason in _counted_under(counts, NO_RUNTIME):
        yield f"{name}: a release cannot import its runtime ({reason[:200]}). Install it, or add --skip {RESUMES}."


def _counted_under(counts: Iterable[str], prefix: str) -> list[str]:
    return sorted(key.removeprefix(prefix) for key in counts if key.startswith(prefix))
