from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from statecert.reports.markdown import summary_markdown
from statecert.reports.result import Fixed, ShownStep
from tests.reports.samples import HOSTILE, RACE, SPELLED_OUT, failing, finding, report, rule, saying, unstarted


def summary(report):
    return summary_markdown(report, Path("out"))


def without_code(markdown):
    """What a renderer makes of it, leaving out what is inside code."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    tokens = [token for block in blocks for token in block.children or [block]]
    return [(token.type, "" if token.type in ("fence", "code_inline") else token.content) for token in tokens]


@pytest.mark.parametrize(
    ("given", "heading"),
    [
        (report(), "PASS: 1 rule held"),
        (
            failing(finding(excuse="Soon."), verdict="pass"),
            "PASS: 1 rule held, and the baseline excuses 1 known failure",
        ),
        (failing(finding(), finding(), finding(rule="fork.inherits")), "FAIL: 2 rules were broken"),
        (failing(finding(excuse="Soon."), baseline_problems=["Stale."]), "FAIL: The baseline is out of date"),
        (report("incomplete", [rule("untested")]), "INCOMPLETE: 1 rule went untested"),
        (report("incomplete", incidents=["A crash."]), "INCOMPLETE: The job left something undecided"),
        (unstarted(), "ERROR: The job could not be done"),
    ],
)
def test_the_first_line_gives_the_verdict_and_its_reason(given, heading):
    assert summary(given).startswith(f"## statecert {heading}\n")


def test_it_says_what_was_not_tested_and_why():
    rules = [
        rule("skipped", "permissions.no-duplicates", level="strict"),
        rule("skipped", "permissions.seal-race"),
        rule("unsupported", "permissions.durable", needs="durable"),
        rule("untested", hits=1),
        rule("untested", "fork.inherits"),
    ]
    text = summary(report("incomplete", rules, capabilities={"permissions": [], "replay": []}, notes=["No kills."]))
    assert "| `permissions` | 1 | 0 | 1 | 1 | 2 |" in text
    assert [line for line in text.splitlines() if line.startswith("- ")] == [
        f"- **untested** (Its situation arose fewer than 3 times): `{RACE}`",
        "- **untested** (The target does not declare the suite): `fork.inherits`",
        "- **unsupported** (`Durability: nothing was restarted or killed`): `permissions.durable`",
        "- **skipped** (Only at the strict level): `permissions.no-duplicates`",
        "- **skipped** (Not selected): `permissions.seal-race`",
        "- **skipped** (Declared, but not run): `replay.*`",
    ]
    assert "No kills." in text


def test_new_findings_come_first_and_fixed_ones_are_named():
    found = [finding(rule="a.x", excuse="Soon."), finding(rule="a.y", novelty="known"), finding(fingerprint="f1")]
    text = summary(failing(*found, fixed=[Fixed("a.z", "f2")]))
    assert [line for line in text.splitlines() if line.startswith("### ")] == [
        f"### New finding: `{RACE}` (`f1`)",
        "### Known finding: `a.y`",
        "### Excused: `a.x`",
        "### Fixed",
    ]
    assert all(part in text for part in ("`Soon.`", "`a.z` `f2`", f"repro out/traces/{RACE}.json -- node adapter.js"))


@pytest.mark.parametrize("text", [HOSTILE, "`a`. <b>", "a\\|b`.", "~~~.\n````\n<b>"])
def test_foreign_text_changes_nothing_outside_code(text):
    # Each has a dot, which is what splits a rule's id.
    assert without_code(summary(saying(text))) == without_code(summary(saying("a.b")))


def test_control_characters_are_spelled_out():
    text = summary(saying(HOSTILE))
    assert SPELLED_OUT in text
    assert text.replace("\n", "").isprintable()


def test_the_worst_job_fits_a_github_step_summary_and_names_every_finding():
    steps = [ShownStep("apply", "\U0001f600" * 500, "landed", 2 * n, 2 * n + 1) for n in range(40)]
    text = summary(failing(*(finding(steps, f"fork.rule-{n}", diff="\U0001f600" * 12_000) for n in range(200))))
    assert len(text.encode()) < 1 << 20
    assert all(f"`fork.rule-{n}`" in text for n in range(200))
