import json
import re

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from msgspec.structs import replace
from selenium.webdriver.common.keys import Keys

from statecert.cli.compare import compare, job_in
from statecert.errors import SetupError
from statecert.models.trace import Fault, Step
from statecert.reports.comparison import tables_of
from statecert.reports.comparison_cells import HEADINGS, cells_of
from statecert.reports.folder import write_folder
from statecert.reports.result import BackendInfo, Result, RuleResult, Stats
from statecert.reports.trace_file import TraceFile
from tests.docs.following import Terminal, follow
from tests.reports.samples import HOSTILE, MARKUP, finding, report, unstarted
from tests.reports.test_html_in_a_browser import LEAST_CONTRAST, browser, texts  # noqa: F401
from tests.support import ROOT, need

SCRIPT = '"""This exits with an error while the store has the fault."""\n'
RULES = ("get", "prune", "linearizable", "durable")
READ, KILL, SECOND_PROCESS = Step("get"), Step("kill"), Step("get", process=1)


def bug(name, *steps, harm="wrong result", **fields):
    return finding(
        rule=f"kv.{name}", harm=harm, effect="It goes wrong.", script=f"scripts/kv.{name}.py", **fields
    ), steps


@pytest.fixture
def job(tmp_path):
    """Writes the output folder of a job on the suite `kv`. Its rules held, unless a status or a bug says otherwise."""

    def job(*bugs, name="Acme", release="(acme 1.0)", statuses={}, absent=(), script=SCRIPT, **fields):  # noqa: B006
        given = {f"kv.{one}": statuses.get(one, "passed") for one in (*RULES, *statuses)}
        given |= {found.rule: "failed" for found, _ in bugs}
        rules = [RuleResult(one, "core", status, 3, absent=["kv/x"] * (one in absent)) for one, status in given.items()]
        plain = report(backend=BackendInfo(name, release), capabilities={"kv": []}, target="stores:acme")
        whole = replace(plain, rules=rules, findings=[found for found, _ in bugs], **fields)
        traces = {
            found.trace: TraceFile(format=1, suite="kv", level="core", config={}, steps=steps) for found, steps in bugs
        }
        folder = tmp_path / f"job{len(list(tmp_path.glob('job*')))}"
        write_folder(Result(whole, traces, {found.script: script for found, _ in bugs}), folder)
        return str(folder)

    return job


def rows(*folders):
    (table,) = tables_of(list(map(job_in, folders)))
    texts_of = ([[mark.text for mark in cell] for cell in cells_of(table, row)] for row in table.rows)
    return {row.title: dict(zip(HEADINGS, cells, strict=True)) for row, cells in zip(table.rows, texts_of, strict=True)}


def only_row(*folders):
    (row,) = rows(*folders).values()
    return row


def run(*arguments):
    return CliRunner().invoke(compare, list(map(str, arguments)), catch_exceptions=False).output


KILLED, SHARED = Stats(kills=5), Stats(two_process_overlaps=5)
CUT, STUCK = Stats(connection_faults=5), Stats(connection_faults=5, stuck_after_connection_faults=1)
FULL_DISK = Step("get", fault=Fault("disk-full"))


@pytest.mark.parametrize(
    ("column", "bugs", "fields", "outcome"),
    [
        ("Kills", [], {"stats": KILLED}, "survived"),
        ("Kills", [], {"stats": Stats(reopens=9)}, "not tested"),
        ("Kills", [], {"stats": KILLED, "statuses": {"durable": "skipped"}}, "not tested"),
        ("Kills", [], {"stats": KILLED, "notes": ["kv: kills. The job ended too soon."]}, "not tested"),
        ("Kills", [bug("well-formed", KILL, READ)], {"stats": KILLED}, "failed"),
        ("Kills", [bug("get", READ, also_breaks=["kv.durable"])], {"stats": KILLED}, "fails anyway"),
        ("Two processes", [], {"stats": SHARED}, "survived"),
        ("Two processes", [], {"stats": Stats(overlaps=9)}, "not tested"),
        ("Two processes", [bug("linearizable", READ)], {"stats": Stats(overlaps=9)}, "not tested"),
        ("Two processes", [bug("linearizable", SECOND_PROCESS)], {"stats": SHARED}, "failed"),
        ("Lost connections", [], {"stats": CUT}, "not tested"),
        ("Lost connections", [], {"stats": CUT, "statuses": {"connection-loss": "passed"}}, "survived"),
        (
            "Lost connections",
            [],
            {"stats": STUCK, "statuses": {"connection-loss": "passed"}},
            "survived, once reopened",
        ),
        ("Lost connections", [bug("disk-failure", FULL_DISK)], {"stats": Stats(disk_faults=5)}, "not tested"),
        ("Upgrades", [], {"stats": Stats(upgrades=5), "statuses": {"upgrade-keeps": "passed"}}, "survived"),
        ("Upgrades", [bug("upgrade-opens", Step("upgrade release"))], {"stats": Stats(upgrades=5)}, "failed"),
        ("Disk faults", [bug("disk-failure", FULL_DISK)], {"stats": Stats(disk_faults=5)}, "failed"),
    ],
)
def test_a_fault_is_survived_only_if_it_was_caused_and_its_rule_held(job, column, bugs, fields, outcome):
    assert only_row(job(*bugs, **fields))[column] == [outcome]


def test_a_row_counts_its_findings_by_harm_and_what_it_did_not_test(job):
    bugs = bug("get", READ, excuse="Known."), bug("linearizable", READ, harm="data leak")
    partial = job(*bugs, name="Old", statuses={"prune": "unsupported"}, absent=["kv.prune"], incidents=["Stopped."])
    found = rows(partial, job(flavours=["sync"]), job(name="Idle", statuses={"prune": "skipped"}))
    assert [[row[heading] for heading in HEADINGS[:3]] for row in found.values()] == [
        [
            ["data leak: 1", "wrong result: 1", "incomplete run"],
            ["1 held", "2 broken", "1 not tested"],
            ["1 not offered"],
        ],
        [["none found"], ["4 held"], ["sync", "prune"]],
        [["none found"], ["3 held", "1 not tested"], ["prune: not tested"]],
    ]


def test_jobs_on_one_release_make_one_row(job):
    plain = job(bug("get", READ), statuses={"durable": "unsupported"})
    row = only_row(plain, job(bug("get", READ), stats=KILLED, target="stores:acme --durable"))
    assert (row["Findings"], row["Rules"], row["Kills"]) == (["wrong result: 1"], ["3 held", "1 broken"], ["survived"])


def test_one_class_from_two_factories_makes_two_rows_unless_they_get_one_name(job):
    first, second = job(target="stores:sqlite"), job(target="stores:postgresql")
    assert list(rows(first, second)) == ["Acme from stores:sqlite (acme 1.0)", "Acme from stores:postgresql (acme 1.0)"]
    assert list(rows(f"Ours={first}", f"Ours={second}")) == ["Ours (acme 1.0)"]


@pytest.mark.parametrize(
    ("old", "old_fields", "new", "new_fields", "changes"),
    [
        ([bug("get", READ)], {}, [bug("prune", READ)], {}, ["1 fixed", "1 new"]),
        ([bug("get", READ)], {}, [bug("get", READ)], {}, []),
        ([bug("get", READ)], {}, [], {"statuses": {"get": "untested"}}, ["1 not seen again"]),
        ([bug("get", KILL, READ)], {}, [], {}, ["1 not seen again"]),
        ([bug("get", KILL, READ)], {}, [], {"stats": KILLED}, ["1 fixed"]),
        ([bug("get", READ)], {"level": "strict"}, [], {}, ["1 not seen again"]),
        ([], {"statuses": {"get": "skipped"}}, [bug("get", READ)], {}, ["1 not seen before"]),
    ],
)
def test_a_finding_is_fixed_or_new_only_if_the_other_release_was_tested_for_it(
    job, old, old_fields, new, new_fields, changes
):
    found = rows(job(*new, release="(acme 1.10)", **new_fields), job(*old, release="(acme 1.9)", **old_fields))
    assert list(found) == ["Acme (acme 1.9)", "Acme (acme 1.10)"]
    assert found["Acme (acme 1.10)"]["Findings"][1:] == changes


def test_namesakes_from_two_packages_are_not_two_releases(job):
    found = rows(job(bug("get", READ)), job(release="(other 2.0)"))
    assert found["Acme (other 2.0)"]["Findings"] == ["none found"]


def test_released_reports_are_compared_with_the_harms_of_their_rules(tmp_path):
    printed = run(*sorted(ROOT.glob("tests/fixtures/formats/[12]/output")), "--out", tmp_path)
    assert re.search(r"data loss +registry\.no-lost-update +\S+/traces/", printed), printed
    assert re.search(r"openai-session\.clear +\S+/scripts/openai-session\.clear\.py", printed), printed


def test_bad_folders_get_an_error_that_names_them(job, tmp_path):
    write_folder(Result(unstarted()), tmp_path / "unstarted")
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged/report.json").write_text("{")
    causes = {"absent": "has no report.json", "unstarted": "tested no store. The adapter exited", "damaged": "damaged"}
    for name, cause in causes.items():
        with pytest.raises(SetupError, match=f"{name}.* {cause}"):
            run(job(), f"Ours={tmp_path / name}")


def test_it_replaces_its_own_files_and_no_others(job, tmp_path):
    for _ in range(2):
        run(job(), "--out", tmp_path / "out")
    (tmp_path / "out/comparison.md").write_text("Our notes.")
    with pytest.raises(SetupError, match="was not written by statecert"):
        run(job(), "--out", tmp_path / "out")


def hostile_job(job, text):
    found = bug("get", READ, problem=text, statement=text)
    return job(found, name=text, release=text, target=text, incidents=[text], flavours=[text], script=SCRIPT + text)


def test_in_markdown_every_link_leads_somewhere_and_a_stores_text_stays_text(job, tmp_path):
    def tags(text):
        printed = run(hostile_job(job, text), "--out", tmp_path / "out")
        assert printed.replace("\n", "").isprintable()
        page = MarkdownIt("commonmark").enable("table").render((tmp_path / "out/comparison.md").read_text())
        for link in re.findall(r'<a href="(.*?)"', page):
            assert f'<a id="{link[1:]}"' in page or (tmp_path / "out" / link).read_text().startswith(SCRIPT)
        return re.findall(r"<(\w+)", page)

    assert tags(HOSTILE) == tags("a.b")


@pytest.fixture
def show(browser, tmp_path):  # noqa: F811
    def show(*folders, width=1200, scheme="light"):
        run(*folders, "--out", tmp_path / "out")
        screen = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        browser.get("about:blank")
        browser.get((tmp_path / "out/comparison.html").as_uri())
        return browser

    return show


def test_the_keyboard_leads_from_a_cell_to_its_finding_and_its_script(show, job):
    page = show(job(bug("get", READ, harm="data leak")))
    for key in (Keys.TAB, Keys.TAB, Keys.ENTER, Keys.TAB, Keys.ENTER):
        page.switch_to.active_element.send_keys(key)
    (shown,) = texts(page, ":target")
    assert "kv.get" in shown and SCRIPT.strip() in shown
    assert page.execute_script("return [...document.links].filter(a => !document.querySelector(a.hash))") == []


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1200, "light")])
def test_the_page_fits_a_small_screen_and_has_enough_contrast(show, job, width, scheme):
    page = show(hostile_job(job, "W" * 300), job(stats=KILLED), width=width, scheme=scheme)
    assert page.execute_script("return document.documentElement.scrollWidth") <= width
    assert page.execute_script(LEAST_CONTRAST)[0] >= 4.5


def test_on_the_page_a_stores_text_stays_text_and_nothing_is_requested(show, job):
    elements = "return [...document.querySelectorAll('*')].map(e => e.tagName)"
    page = show(hostile_job(job, "a"))
    harmless = page.execute_script(elements)
    page.get_log("performance")

    page = show(hostile_job(job, HOSTILE))

    assert page.execute_script(elements) == harmless
    assert MARKUP in texts(page, "h3")[0]
    events = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    requests = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in requests if not url.startswith(("data:", "about:"))] == [page.current_url]


@pytest.mark.slow
def test_the_commands_of_its_page_work(tmp_path):
    need("bash")
    assert follow("docs/how-to/compare.md", Terminal(tmp_path, tmp_path / "environment", small_plan=True)) == [0]
