from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest
from junitparser import JUnitXml
from msgspec.structs import replace

from statecert.reports.junit import junit_xml
from tests.reports.samples import HOSTILE, MARKUP, RACE, SPELLED_OUT, failing, finding, report, rule, saying, unstarted


def read(report):
    return JUnitXml.fromstring(junit_xml(report, Path("out")))


def results(report):
    return {case.name: case.result for suite in read(report) for case in suite}


def outcomes(report):
    return {name: [type(one).__name__ for one in result] for name, result in results(report).items()}


def test_each_rule_is_a_case_and_the_totals_are_those_that_a_reader_counts():
    others = [
        rule("untested", "fork.inherits"),
        rule("unsupported", "fork.durable"),
        rule("skipped", "fork.responsive"),
    ]
    mixed = report("fail", [rule("failed"), *others], findings=[finding()])
    assert outcomes(mixed) == {
        "permissions.grant-lands": [],
        RACE: ["Failure"],
        "fork.inherits": ["Error"],
        "fork.durable": ["Skipped"],
        "fork.responsive": ["Skipped"],
    }
    xml = read(mixed)
    stated = [(suite.name, suite.tests, suite.failures, suite.errors, suite.skipped) for suite in xml]
    assert stated == [("statecert.permissions", 2, 1, 0, 0), ("statecert.fork", 3, 0, 1, 2)]
    assert (xml.tests, xml.failures, xml.errors, xml.time) == (5, 1, 1, 2.5)


def test_the_rules_that_ran_share_the_time_of_their_suite():
    rules = [rule("passed"), rule("skipped", "permissions.durable"), rule("passed", "fork.inherits")]
    timed = report("pass", rules, suite_seconds={"permissions": 2.0, "fork": 0.25})
    assert [(suite.time, [case.time for case in suite]) for suite in read(timed)] == [(2, [1, 1, 0]), (0.25, [0.25])]
    assert [suite.time for suite in read(replace(timed, suite_seconds={}))] == [1.667, 0.833]


def test_a_case_has_the_fingerprint_of_each_finding():
    text = junit_xml(failing(finding(fingerprint="3fa9"), finding(fingerprint="0c51")), Path("out"))
    case = fromstring(text).find(f".//testcase[@name='{RACE}']")
    assert [one.get("value") for one in case.iter("property")] == ["3fa9", "0c51"]
    assert "Fingerprint: 3fa9, new" in case.findtext("failure")


def test_one_failure_holds_every_unexcused_finding_with_its_command():
    found = [finding(trace="traces/a.json"), finding(trace="traces/b.json"), finding(trace="c.json", excuse="Soon.")]
    (failure,) = results(failing(*found))[RACE]
    assert failure.message == "A restore that raced a grant must be refused."
    assert "<- expected: refused (raced)" in failure.text
    assert all(f"statecert repro out/traces/{name}.json -- node adapter.js" in failure.text for name in "ab")
    assert "c.json" not in failure.text


def test_an_excused_finding_is_skipped_with_its_reason():
    excused = failing(finding(excuse="Fix due in May."), verdict="pass")
    assert outcomes(excused) == {"permissions.grant-lands": [], RACE: ["Skipped"]}
    assert "Fix due in May." in results(excused)[RACE][0].message


@pytest.mark.parametrize(
    ("not_a_pass", "case", "outcome", "words"),
    [
        (report("fail", baseline_problems=["It expired."]), "job.baseline", "Failure", "It expired."),
        (report("incomplete", incidents=["It crashed once."]), "job.incidents", "Error", "It crashed once."),
        (report("error", error="It went away."), "job.error", "Error", "It went away."),
        (unstarted(), "job.error", "Error", "The adapter exited."),
        (replace(report("incomplete"), rules=[rule("unsupported")]), "job.verdict", "Error", "No rule was tested"),
        (report("incomplete", [rule("untested", hits=2)]), RACE, "Error", "arose fewer than 3 times"),
        (report("incomplete", [rule("untested", needs="hold")]), RACE, "Error", "capability hold"),
        (report("fail", findings=[finding()]), RACE, "Failure", "must be refused"),
        (report("fail", [rule("failed")]), RACE, "Failure", "Broken"),
        (failing(finding(novelty="known")), RACE, "Failure", "must be refused"),
    ],
)
def test_only_a_pass_is_green(not_a_pass, case, outcome, words):
    red = {name: kinds for name, kinds in outcomes(not_a_pass).items() if kinds not in ([], ["Skipped"])}
    assert red == {case: [outcome]}
    assert words in results(not_a_pass)[case][0].message


def test_markup_and_control_characters_stay_text():
    (error,) = results(saying(HOSTILE))["job.error"]
    assert error.message == MARKUP
    assert error.text.endswith(SPELLED_OUT)
