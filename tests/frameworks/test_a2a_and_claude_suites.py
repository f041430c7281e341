"""Each rule of a2a-task and claude-session has a planted bug that a job finds, and no correct store is accused."""

import asyncio
import importlib

import pytest
from msgspec.structs import replace

from statecert.drive.live_port import LivePort
from statecert.frameworks.a2a import task, task_rules
from statecert.frameworks.claude import session, session_rules
from statecert.frameworks.interfaces import interface_of
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.resolving import any_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.suite.catalogue import Catalogue
from tests.frameworks.running import need_package

PACKAGES = {"a2a": "a2a-sdk", "claude": "claude-agent-sdk"}
RULES = [
    f"{suite.name}.{rule}"
    for suite, rules in ((task.SUITE, task_rules), (session.SUITE, session_rules))
    for rule in (*rules.RULES, *rules.STRICT_RULES)
]
PLAN = replace(DEFAULT, calls=1500, refusals=0, examples=0, soak=0, word_calls=0, sizes=(6,), minimising_seconds=0.05)
BRIEF = replace(PLAN, share=0, overlaps=4, schedules=8)


def bugs_of(framework):
    need_package(PACKAGES[framework])
    return importlib.import_module(f"tests.frameworks.{framework}_bugs")


def report_on(factory, level, rules=(), claims=(), plan=PLAN):
    suites = Catalogue()
    target = replace(any_target(factory, suites, in_process=True, claims=claims), script=None)
    settings = Settings(label="", selection=select(suites, level, rules=rules), plan=plan, seed=1)
    return run_job(LivePort(target, 60), settings, until=lambda job: job.broken_rules).report


@pytest.mark.frameworks
@pytest.mark.parametrize("rule", RULES)
def test_a_planted_bug_is_found(rule):
    name, level = rule.partition(".")[2], Catalogue()[rule.partition(".")[0]].rules[rule].level
    bug = bugs_of(rule.partition("-")[0]).BUGS[name]
    plan = replace(PLAN, calls=0, share=0) if name in ("linearizable", "cancel-safe", "durable") else PLAN
    report = report_on(bug, level, [rule], ["durable"] * (name == "durable"), plan)
    assert [finding.rule for finding in report.findings] == [rule]


@pytest.mark.frameworks
@pytest.mark.parametrize(("framework", "name"), [("a2a", "VersionedTasks"), ("claude", "Sessions")])
def test_a_correct_store_passes_at_the_strict_level(framework, name):
    report = report_on(getattr(bugs_of(framework), name), "strict", plan=BRIEF)
    assert (report.verdict, report.findings, report.absent_calls) == ("pass", [], [])


@pytest.mark.frameworks
def test_a_session_store_needs_only_append_and_load():
    whole = bugs_of("claude").Sessions

    class Least:
        __init__, place, append, load = whole.__init__, whole.place, whole.append, whole.load

    report = report_on(Least, "core", plan=replace(BRIEF, overlaps=24))
    assert [rule.id for rule in report.rules if rule.status == "untested"] == []
    assert (report.verdict, report.incidents) == ("pass", [])


@pytest.mark.frameworks
def test_the_sdks_own_checks_miss_the_bugs_that_the_docs_name():
    bugs = bugs_of("claude").BUGS
    from claude_agent_sdk.testing import run_session_store_conformance

    def passes(bug):
        try:
            asyncio.run(run_session_store_conformance(bug))
        except AssertionError:
            return False
        return True

    missed = [rule for rule, bug in bugs.items() if passes(bug)]
    assert missed == ["load", "no-uuid", "mtime", "summaries", "linearizable", "retry", "durable"]


def test_a_store_of_another_framework_may_have_methods_of_these_common_names():
    methods = ("save", "get", "list", "delete", "append", "load")
    assert interface_of(type("Tasks", (), dict.fromkeys(methods[:4]))).suite == "a2a-task"
    session = type("Session", (), dict.fromkeys((*methods, "get_items", "add_items", "pop_item")))
    assert interface_of(session).suite == "openai-session"
