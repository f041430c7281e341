"""What a job prints."""

import pytest
from msgspec.structs import replace

from statecert.reports.finding_text import show_finding
from statecert.reports.result import STOPPED, ShownStep, judged
from statecert.reports.terminal import show_report, summary
from tests.reports.samples import RACE, failing, finding, report, rule, unstarted

EXCUSED = failing(finding(excuse="Soon."), verdict="pass")


def test_a_pass_is_a_line_for_each_suite_then_the_gaps_then_a_sentence():
    durable = replace(rule("unsupported", "fork.durable", needs="durable"), advice="Add --durable.")
    rules = [rule("passed", "fork.inherits", 9), durable, rule("skipped")]
    assert show_report(report("pass", rules), None) == (
        "acme 2.1   level core   seed 7\n\n"
        "  permissions  1 passed, 1 skipped\n"
        "  fork         1 passed, 1 unsupported\n\n"
        "In 2.5 s: 1,000 calls, 40 traces.\n\n"
        "Not tested:\n"
        "  - Durability: nothing was restarted or killed. Add --durable.\n\n"
        "PASS: 2 rules held. Durability was not tested."
    )


def test_verbose_adds_each_rule_with_its_hits():
    assert "permissions.grant-lands passed 1,234" in " ".join(show_report(report(), None, verbose=True).split())


@pytest.mark.parametrize(
    ("given", "sentence"),
    [
        (EXCUSED, "PASS: 1 rule held, and the baseline excuses 1 known failure."),
        (replace(EXCUSED, rules=[rule("failed")]), "PASS: The baseline excuses 1 known failure."),
        (failing(), f"FAIL: 1 rule was broken: {RACE}."),
        (failing(*(finding(rule=f"fork.r{n}") for n in range(4))), "FAIL: 4 rules were broken."),
        (report("incomplete", [rule("untested")]), "INCOMPLETE: 1 rule went untested."),
        (unstarted(), "ERROR: The job could not be done."),
    ],
)
def test_the_last_line_says_why_the_verdict_is_what_it_is(given, sentence):
    assert summary(given) == sentence


def test_a_job_that_passes_says_of_no_rule_that_it_failed():
    shown = show_report(EXCUSED, None, verbose=True)
    assert "permissions  1 passed, 1 excused" in shown and "failed" not in shown.lower()


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, ""),
        ({"incidents": [STOPPED]}, " before the job ended"),
        ({"findings": [finding(rule="permissions.seal-race")]}, ", perhaps since a trace ends at its first failure"),
    ],
)
def test_an_untested_rule_gives_its_reason(fields, reason):
    shown = show_report(report("incomplete", [rule("untested")], **fields), None)
    assert f"Its situation arose fewer than 3 times{reason} (UNTESTED):\n    {RACE}\n" in shown


@pytest.mark.parametrize(
    ("client", "cause"), [(1, "since it depends on timing"), (0, "Look for chance in the backend")]
)
def test_a_failure_that_does_not_always_come_back_says_why(client, cause):
    seldom = finding([ShownStep("apply", "", "landed", 2, 3, client)], reproduced=4)
    shown = " ".join(show_finding(seldom).split())
    assert "In 6 of 10 more runs, the same steps did not fail" in shown and cause in shown
    assert ("No order of the overlapping calls fits" in shown) == bool(client)
    assert "more runs" not in show_finding(replace(seldom, reproduced=10))


def test_an_error_is_not_buried_under_the_rules_that_it_left_untested():
    stopped = report("error", [rule("untested")])
    assert "Not tested" in show_report(stopped, None)
    assert "Not tested" not in show_report(replace(stopped, error="It did not start."), None)


def test_a_pass_counts_the_rules_that_every_suite_has_apart():
    rules = [rule("passed", "fork.responsive"), rule("passed", "fork.linearizable")]
    assert summary(report("pass", rules)) == "PASS: 1 rule held, and 2 that every suite has."


def test_findings_are_ordered_by_harm_and_excused_ones_come_last():
    harms = ["divergence", "crash or hang", "data leak", "wrong result", "data loss"]
    findings = [finding(harm="data leak", excuse="Soon."), *(finding(harm=harm) for harm in harms)]
    assert [(one.harm, one.excuse) for one in judged(failing(*findings)).findings] == [
        ("data leak", ""),
        ("data loss", ""),
        ("wrong result", ""),
        ("crash or hang", ""),
        ("divergence", ""),
        ("data leak", "Soon."),
    ]
