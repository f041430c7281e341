"""Each rule of the LangGraph suites finds a planted bug on every seed, and no correct store is accused."""

from functools import cache

import pytest
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.frameworks.langgraph import checkpoint, store
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.models.rules import OF_FAULTS
from statecert.models.step import Call
from statecert.models.trace import REOPEN, Step, Trace
from statecert.suite.catalogue import Catalogue
from statecert.suite.programs import RESUME, START
from tests.frameworks.programs import comparison_in, context_on, resume_programs, run_programs
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks
SUITES = {suite.name: suite for suite in (checkpoint.SUITE, store.SUITE)}
SCENARIOS = {"langgraph-checkpoint": checkpoint.SCENARIOS, "langgraph-store": store.SCENARIOS}
OF_THE_ENGINE = {"well-formed", "responsive", "linearizable", "durable", "cancel-safe", *OF_FAULTS}
BUGS = "tests.frameworks.langgraph_bugs"


@cache
def planted():
    need_package("langgraph")
    from tests.frameworks import langgraph_bugs

    names = {kind: f"{BUGS}:{name}" for name, kind in vars(langgraph_bugs).items() if isinstance(kind, type)}
    return {rule: [names[kind] for kind in kinds] for rule, kinds in langgraph_bugs.BUGS.items()}


def rules_of(suite, in_programs):
    names = (rule.name for rule in suite.model.rules if rule.name not in OF_THE_ENGINE)
    return [f"{suite.name}.{name}" for name in names if (name in suite.programs.rule_names) == in_programs]


def scenarios_on(target, level):
    """Yields the history of each of the suite's written scenarios, which run on every seed."""
    with context_on(target, level) as context:
        for calls in SCENARIOS[context.suite.name]:
            yield run_trace(context, Trace({}, tuple(Step(*call) for call in calls)), audited=True)


def broken_in(histories):
    return (history.failure.violation.rule for history in histories if history.failure)


@pytest.mark.parametrize("rule", [rule for suite in SUITES.values() for rule in rules_of(suite, False)])
def test_the_scenarios_of_a_rule_find_its_planted_bugs(rule):
    suite, _, name = rule.partition(".")
    for target in planted()[rule]:
        assert name in broken_in(scenarios_on(target, SUITES[suite].rules[rule].level)), target


@pytest.mark.parametrize("rule", [rule for suite in SUITES.values() for rule in rules_of(suite, True)])
def test_the_directed_programs_find_the_planted_bugs_of_a_rule(rule):
    for target in planted()[rule]:
        assert rule.partition(".")[2] in broken_in(run_programs(target, seeds=())), target


def job_finds(rule, seed):
    """Tells whether a job with no random calls finds the rule's planted bug."""
    (target,), catalogue = planted()[rule], Catalogue()
    plan = replace(DEFAULT, examples=0, calls=0, word_calls=0, soak=0, kills=0, line_kills=0, minimising_seconds=1)
    settings = Settings(
        label="", selection=select(catalogue, "strict", [rule.partition(".")[0]], [rule]), plan=plan, seed=seed
    )
    port = LivePort(resolve_target(target, suites=catalogue), 60)
    return any(rule in one.rules for one in run_job(port, settings, until=lambda job: job.broken_rules).report.findings)


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("name", ["linearizable", "cancel-safe"])
def test_a_job_finds_the_planted_race_and_the_torn_write(suite, name):
    assert job_finds(f"{suite}.{name}", seed=1)


@pytest.mark.parametrize("suite", SUITES)
def test_a_resumed_program_finds_a_store_that_lost_its_data(suite):
    (target,) = planted()[f"{suite}.durable"]
    with context_on(target) as context:
        start = Step(START, {"program": context.suite.programs.resumable[0], "writes": 3})
        history = run_trace(
            RunContext(context.suite, context.port, False, frozenset({"durable"})),
            Trace({}, (start, Step(REOPEN), Step(RESUME))),
        )
    assert history.failure.rule == "durable"


@pytest.mark.parametrize(("name", "level"), [("Saver", "strict"), ("Contrary", "core"), ("Store", "strict")])
def test_a_correct_store_passes_the_scenarios_and_the_programs(name, level):
    need_package("langgraph")
    programs = list(run_programs(f"{BUGS}:{name}"))
    assert all(comparison_in(one)["expected"] and not comparison_in(one)["framework_faults"] for one in programs[:3])
    assert not list(broken_in([*programs, *scenarios_on(f"{BUGS}:{name}", level)]))


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_every_directed_program_is_one_that_could_be_drawn(suite):
    programs = suite.programs
    assert all(programs.program.admits(one, False) for one in (*programs.directed, *programs.resumable))


def test_a_nested_namespace_that_the_saver_has_taken_is_not_blamed_for_another_threads_checkpoint():
    model, place = checkpoint.SUITE.model, {"thread": "t", "ns": "a:1|b:2"}
    put = {**place, "id": 1, "parent": None, "values": {}, "emptied": [], "metadata": {}, "run": 1, "flavour": "sync"}
    read, leaked = Call("history", {**place, "thread": "T", "via": "sync"}), [["t", "a:1|b:2", 1]]
    empty = model.initial({}, False)
    written = model.step(empty, Call("put", put), {"outcome": "ok", "value": leaked[0]}, ()).state
    rules = [model.step(state, read, {"outcome": "ok", "value": leaked}, ()).rule for state in (empty, written)]
    assert rules == ["nested-namespaces", "isolation"]


@pytest.mark.parametrize("name", ["Saver", "Store"])
def test_a_program_that_is_stopped_at_any_write_ends_as_if_it_had_not_been(name):
    need_package("langgraph")
    histories = list(resume_programs(f"{BUGS}:{name}"))
    compared = [comparison for comparison in map(comparison_in, histories) if comparison["expected"]]
    assert len(compared) > len(histories) / 2 and not list(broken_in(histories))
    assert not any(comparison["framework_faults"] for comparison in compared)


def test_a_fault_of_a_sync_saver_is_one_finding_whose_script_calls_only_sync_methods():
    need_package("langgraph")
    target = resolve_target(f"{BUGS}:SortsByTaskIdAndIsSync", suites=Catalogue())
    plan = replace(DEFAULT, calls=0, examples=0, share=0.0, word_calls=0, soak=0, refusals=0)
    selection = select(SUITES, "core", ["langgraph-checkpoint"], ["write-order"])
    result = run_job(LivePort(target, 60), Settings(label="", selection=selection, plan=plan, seed=1))
    (saved,) = result.traces.values()
    (script,) = target.script([saved], False)
    assert "assert " in script.code and "await saver.aget_tuple" not in script.code and not script.raised
