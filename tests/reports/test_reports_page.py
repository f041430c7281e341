"""Holds docs/reference/reports.md to the product."""

import re

import pytest

from statecert.models.trace import MAX_TIMES, Step
from statecert.reports.files import MAX_FILE_BYTES
from statecert.reports.json_limits import MAX_CONTAINERS, MAX_NESTING, MAX_STEPS, MAX_VALUES
from statecert.reports.result import EXIT_CODES
from statecert.reports.schema import report_schema
from statecert.reports.trace_file import TraceFile
from tests.docs.following import Terminal, assert_excerpt, blocks_of
from tests.support import ROOT, need, statecert

PAGE = (ROOT / "docs/reference/reports.md").read_text()


def test_the_schema_describes_a_field_in_the_words_of_its_docstring():
    properties = report_schema()["$defs"]["Finding"]["properties"]
    assert properties["steps"]["description"] == "The length of its trace."
    assert "description" not in properties["rule"]


def test_every_field_of_a_trace_and_every_limit_and_exit_code_is_on_the_page():
    assert not {*TraceFile.__struct_fields__, *Step.__struct_fields__} - set(re.findall(r"`(\w+)`", PAGE))
    facts = [f"up to {MAX_TIMES:,}", f"over {MAX_FILE_BYTES >> 20} MiB", f"more than {MAX_NESTING} deep"]
    facts += [f"{MAX_CONTAINERS:,} lists and objects", f"{MAX_VALUES:,} values", f"{MAX_STEPS:,} steps"]
    facts += [f"| {code} | `{verdict}` |" for verdict, code in EXIT_CODES.items()]
    assert [fact for fact in facts if fact not in PAGE] == []


def test_the_trace_written_by_hand_finds_the_bug(tmp_path):
    (trace,) = (block.body for block in blocks_of(PAGE) if block.language == "json")
    (tmp_path / "mine.json").write_text(trace)
    run = statecert("repro", tmp_path / "mine.json", "statecert.bugs:RestoreNeverRaces")
    assert "FAIL permissions.restore-race" in run.stdout, run.stdout + run.stderr


@pytest.mark.slow
def test_the_commands_print_what_the_page_shows(tmp_path):
    need("bash")
    terminal = Terminal(tmp_path, tmp_path / "environment")
    commands, excerpts = ([b.body for b in blocks_of(PAGE) if b.language == language] for language in ("sh", "text"))
    for command, excerpt in zip(commands, excerpts, strict=True):
        run = terminal.run(command)
        assert run.returncode == (1 if excerpt.startswith("FAIL") else 0), command + run.stdout + run.stderr
        assert_excerpt(excerpt, run.stdout)
    assert "3 release" in (tmp_path / "out" / "report.html").read_text()
