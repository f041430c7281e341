"""The sources of a suite's traces. `SOURCES`, at the end, is the plan's table of them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.context import SECOND_PROCESS, RunContext
from statecert.drive.ops.faults import Cancel, KillAtStop
from statecert.drive.ops.overlaps import Overlap, OverlapAsHold
from statecert.drive.ops.restarts import Kill, Reopen
from statecert.drive.pool import Task
from statecert.generate import beneath, faults, programs
from statecert.generate.explorer import Mode, explore
from statecert.generate.material import Histories, Material
from statecert.generate.races import Switches, plain_races
from statecert.generate.refusals import directed_refusals, random_refusals
from statecert.generate.soak_tests import soak_runs
from statecert.generate.tasks import directed, if_offered, read_at_the_end
from statecert.generate.wording import nouns_of, within, worded
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE, CONNECTION_FAULTS, DISK_FAULTS, DURABLE, LINEARIZABLE, FaultFamily
from statecert.models.trace import Trace
from statecert.reports.plan_done import RANDOM
from statecert.strategies.choices import Choices
from statecert.strategies.words import Dictionary, Word, demanded
from statecert.transports.scheduler.messages import SCHEDULE

Tasks = Iterable[Task[History | None]]

MIN_CALLS_IN_A_TRACE = 25
"""What a trace counts for at least, so that a backend which fails at once does not get ten times as many."""
_RACES_PER_OVERLAP = 5
"""A race is so short that this many cost about as much as one random trace with overlaps."""
_SURVEY_SHARE = 0.25
"""What a trace of the scheduler counts for if it stopped nothing."""
_LEAST_FAULTS, _FAULTS_FOR_A_PROGRAM = 32, 24
_LATER_ROUNDS = 4
"""How many of a timed job's later rounds send as many words as its first."""


class Round(NamedTuple):
    number: int
    """`run` has round 0 alone, and a timed job as many more as fit."""
    budget: int


class Source(Struct, frozen=True):
    """A row of the plan."""

    name: str
    """As a report gives it. A timed job is incomplete until the first round of each source with a name is done."""
    budget: Callable[[Material], int] | None
    """The size of a round, or None for all that the source has."""
    needs: tuple[Any, ...]
    """The arguments of `Material.can`, which must hold."""

    def has_work(self, material: Material) -> bool:
        return (not self.needs or material.can(*self.needs)) and (not self.budget or self.budget(material) > 0)

    def round(self, material: Material, number: int) -> Round:
        return Round(number, self.budget(material) if self.budget else 0)


class Parallel(Source, frozen=True):
    """Gives tasks, which may run side by side. So which ones it gives must not depend on the histories of the round."""

    tasks: Callable[[Material, Round], Tasks]
    is_directed: bool = False
    """Whether a trace that a common fault cut short is run again, with that rule left unjudged."""
    counts_calls: bool = False
    """Whether the tasks are endless, and are run until they have made as many calls as the budget."""


class Sequential(Source, frozen=True):
    """Runs its own traces, with no other in flight. Each may follow from the one before."""

    histories: Callable[[Material, Round], Histories]


def scenarios(material: Material, round_: Round) -> Tasks:
    """Gives the suite's own traces, but for the first, which the first check runs."""
    return map(if_offered, material.scenarios[1:])


def sweeps(material: Material, round_: Round) -> Tasks:
    """Gives each awkward value and size, in each argument. What was awkward to store may be as awkward to load."""
    traces = material.share_of(material.suite.generator.sweeps(material.limits) if material.plan.share else ())
    return map(directed, map(faults.with_a_last_reopen, traces) if material.can(DURABLE, Reopen) else traces)


def disturbed_scenarios(material: Material, round_: Round) -> Tasks:
    traces = material.scenarios
    if material.can(LINEARIZABLE, Overlap, *SECOND_PROCESS):
        shared = itertools.chain.from_iterable(map(faults.with_a_second_process, traces))
        yield from map(if_offered, material.share_of(shared))
    if material.can(DURABLE, Reopen):
        yield from map(if_offered, material.share_of(map(faults.with_reopens, traces)))


def directed_kills(material: Material, round_: Round) -> Histories:
    return itertools.islice(material.injector.kills_between_calls(), round_.budget)


def aimed_kills(material: Material, round_: Round) -> Histories:
    return material.injector.kills_at_a_commit(material.plan.aimed_kills)


def random_kills(material: Material, round_: Round) -> Histories:
    return itertools.islice(material.injector.kills_at_random(), round_.budget)


def held_races(material: Material, round_: Round) -> Histories:
    """Runs the likeliest of the scenarios' races with a moved pause point, or in a timed job all of them."""
    histories = Switches(material.context, material.sites, material.seed, as_hold=True).held_races(material.tested)
    return itertools.islice(histories, None if material.is_timed else round_.budget)


def _held_races_budget(material: Material) -> int:
    of_holds = (rule.name for rule in material.suite.rules.values() if rule.needs == "hold")
    is_possible = material.plan.share and any(material.can(rule, OverlapAsHold, SCHEDULE) for rule in of_holds)
    return material.plan.held_races if is_possible else 0


def walks(mode: Mode, material: Material, round_: Round) -> Tasks:
    """Gives random traces. Three in four leave unjudged the rules that are known to end most traces."""
    seed = material.seed_of(round_.number) if mode == "plain" else f"{material.seed_of(round_.number)}:{mode}"
    masked = tuple(material.masking.rules)
    resumed = {*material.skipped, *masked}

    def walk(index: int, context: RunContext) -> History:
        ignored = masked if index % 4 else ()
        return retried(partial(explore, context, material.limits, f"{seed}:{index}", mode, ignored, resumed))

    return (partial(walk, index) for index in (itertools.count() if mode == "plain" else range(round_.budget)))


def schedules(material: Material) -> Histories:
    return Switches(material.context, material.sites, material.seed).histories(material.masking.skipped)


def line_kills(material: Material) -> Histories:
    return material.injector.kills_at_a_line(at_every_line=material.is_timed)


def cancellations(material: Material) -> Histories:
    return material.injector.cancellations()


def races(material: Material, round_: Round) -> Tasks:
    """Gives the scenarios' writes, each sent at once with its retry, a reader or a rival."""
    processes = 1 if material.context.lacks(SECOND_PROCESS) else 2
    traces = plain_races(material.sites, processes, material.seed_of(round_.number))
    return map(read_at_the_end, itertools.islice(traces, round_.budget))


def refusals(material: Material, round_: Round) -> Tasks:
    """Gives the scenarios' refusals, each with its cause removed, and then random ones. Some suites have none."""
    cured = () if round_.number else directed_refusals(material.sites)
    drawn = random_refusals(material.limits, material.seed_of(round_.number), material.masking.skipped)
    count = max(round_.budget, len(material.sites.refusals) * (not round_.number))
    return itertools.islice(itertools.chain(cured, drawn), count if material.sites.refusals else 0)


def words(material: Material, round_: Round) -> Tasks:
    """Gives the user's words, and those of the backend's own code and replies, as ids and values."""
    if round_.number or material.plan.share:
        calls = material.plan.word_calls / material.suite.cost**0.5 / (_LATER_ROUNDS if round_.number else 1)
        users = _worded(material, () if round_.number else demanded(material.words))
        yield from map(read_at_the_end, [*users, *within(material.ongoing(_learned_words), calls)])


def _learned_words(material: Material) -> Iterator[Trace]:
    dictionary = material.learner.dictionary(material.scenarios[0]) if material.plan.learns else Dictionary()
    return _worded(material, dictionary.forms(Choices(material.seed.encode()), nouns_of(material.suite)))


def _worded(material: Material, chosen: Iterable[Word]) -> Iterator[Trace]:
    return worded(material.suite, material.limits, chosen, material.can(DURABLE, Reopen))


def soak_tests(material: Material, round_: Round) -> Tasks:
    restarts = material.can(DURABLE, Reopen), material.can(DURABLE, Kill) and material.plan.kills > 0
    runs = soak_runs(material.suite, material.limits, material.plan, material.seed, round_.number, *restarts)
    return [replace(run, ignored=material.masking.skipped) for run in runs]


def runtime_programs(material: Material, round_: Round) -> Tasks:
    return programs.program_tasks(material, round_.number)


def machine(material: Material, round_: Round) -> Histories:
    """Runs the Hypothesis machine, and in the first round also the examples that it has saved."""
    if material.plan.examples or not round_.number:
        # Hypothesis is slow to import.
        from statecert.generate.machine import MachineRunner

        runner = MachineRunner(material.context, material.database, material.gathered)
        yield from runner.histories(round_.budget, material.seed_of(round_.number), saved_examples=not round_.number)


def _scheduled(start: Callable[[Material], Histories]) -> Callable[[Material, Round], Histories]:
    """Returns a source that takes each round's traces of the scheduler from where the last round ended."""

    def histories(material: Material, round_: Round) -> Histories:
        left = float(round_.budget)
        while left > 0 and (history := next(material.ongoing(start), None)):
            left -= 1 if history.counts["schedules"] else _SURVEY_SHARE
            yield history

    return histories


def _ongoing(start: Callable[[Material], Histories]) -> Callable[[Material, Round], Histories]:
    """Returns a source that takes each round's traces from where the last round ended."""
    return lambda material, round_: itertools.islice(material.ongoing(start), round_.budget)


def _random_calls_budget(material: Material) -> int:
    return math.ceil(material.plan.calls / material.suite.cost)


def _overlaps_budget(material: Material) -> int:
    """Returns half of the plan's where the scheduler does most of their work, which it cannot between two processes."""
    is_scheduled = material.plan.schedules and not material.context.lacks([SCHEDULE])
    return math.ceil(material.plan.overlaps / (2 if is_scheduled and material.context.lacks(SECOND_PROCESS) else 1))


def _cancellations_budget(material: Material) -> int:
    return max(material.plan.schedules // 8, 8 * material.plan.minimum_hits)


def _faults_budget(family: FaultFamily, share: float, material: Material) -> int:
    is_tested = family.rule in material.tested or family.recovery_rule in material.tested
    is_possible = is_tested and family.needs in material.context.capabilities
    return max(math.ceil(material.plan.faults * share), _LEAST_FAULTS) if is_possible else 0


def _faulty_programs_budget(family: FaultFamily, material: Material) -> int:
    """Counts the run of each resumable program that shows where faults can come."""
    suite, count = material.suite, material.plan.faults // _FAULTS_FOR_A_PROGRAM
    is_possible = count and programs.interruption_count(material) and _faults_budget(family, 1, material)
    # A program would only show the same bug as a direct call has, in a form that is harder to read.
    is_due = is_possible and family.rule not in material.broken_by_faults
    return len(suite.programs.resumable) + count if suite.programs and is_due else 0


def _words_budget(material: Material) -> int:
    """Returns a guess, in traces."""
    return math.ceil(material.plan.word_calls / MIN_CALLS_IN_A_TRACE)


_OVERLAPS, _REOPENS, _KILLS = (LINEARIZABLE, Overlap), (DURABLE, Reopen), (DURABLE, Kill)

SCENARIOS = Parallel("scenarios", lambda m: len(m.scenarios), (), scenarios, is_directed=True)
"""These run first, since the other sources learn from them."""

ONCE = (
    Parallel("sweeps", None, (), sweeps, is_directed=True),
    Parallel("scenarios with a restart or a second process", None, (), disturbed_scenarios, is_directed=True),
    Sequential("kills between calls", lambda m: m.plan.directed_kills, _KILLS, directed_kills),
    # Each aimed kill follows a trace that warms the process up, and each random one the trace that it is put into.
    Sequential("aimed kills", lambda m: 2 * m.plan.aimed_kills, _KILLS, aimed_kills),
    Sequential("races with a moved pause point", _held_races_budget, (), held_races),
)
EACH_ROUND = (
    Parallel(RANDOM, _random_calls_budget, (), partial(walks, "plain"), counts_calls=True),
    Sequential("schedules", lambda m: m.plan.schedules, (*_OVERLAPS, SCHEDULE), _scheduled(schedules)),
    Sequential("kills at a line", lambda m: m.plan.line_kills, (DURABLE, KillAtStop), _scheduled(line_kills)),
    Sequential("cancellations", _cancellations_budget, (CANCEL_SAFE, Cancel), _scheduled(cancellations)),
    Sequential(
        "lost connections", partial(_faults_budget, CONNECTION_FAULTS, 1), (), _ongoing(beneath.lost_connections)
    ),
    Sequential("disk faults", partial(_faults_budget, DISK_FAULTS, 0.5), (), _ongoing(beneath.disk_faults)),
    Parallel("races", lambda m: _overlaps_budget(m) * _RACES_PER_OVERLAP, _OVERLAPS, races),
    Parallel("", _overlaps_budget, _OVERLAPS, partial(walks, "overlap")),
    Parallel("", lambda m: m.plan.reopens, _REOPENS, partial(walks, "reopen")),
    Sequential("", lambda m: 2 * m.plan.kills, _KILLS, random_kills),
    Parallel("refusals", lambda m: math.ceil(m.plan.refusals / m.suite.cost**0.5), (), refusals),
    Parallel("traces with words", _words_budget, (), words, is_directed=True),
    Parallel("long lives", lambda m: min(m.plan.soak or m.plan.longest_soak, 1), (), soak_tests),
    Parallel("programs", programs.program_count, (), runtime_programs, is_directed=True),
    Sequential("programs with a restart", programs.interruption_count, _REOPENS, _ongoing(programs.interruptions)),
)
SOURCES = (*ONCE, *EACH_ROUND)
"""They take turns, a trace each. One whose budget is 0, or whose needs are not met, is left out."""

LAST = (
    Sequential("", lambda m: m.plan.examples or bool(m.database), (), machine),
    Sequential("", partial(_faulty_programs_budget, CONNECTION_FAULTS), (), _ongoing(beneath.programs_cut_off)),
    Sequential("", partial(_faulty_programs_budget, DISK_FAULTS), (), _ongoing(beneath.programs_with_disk_faults)),
)
"""These follow each round. In its turn, the machine would hold up a distant target's other traces."""
