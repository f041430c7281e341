import json
import os
import shutil

import pytest
from msgspec.structs import replace
from selenium import webdriver
from selenium.webdriver.common.by import By

from statecert.reports.folder import write_folder
from statecert.reports.result import Fixed, Result, ShownStep
from tests.reports.samples import (
    HOSTILE,
    MARKUP,
    RACE,
    SPELLED_OUT,
    failing,
    finding,
    growing,
    report,
    rule,
    saying,
    unstarted,
)
from tests.support import need

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

CROWD = [ShownStep("put_cassette", "c1", "refused (raced)", n, n + 3, n % 4 + 1, n % 2) for n in range(40)]
EVERYTHING = report(
    "fail",
    [rule("failed"), rule("untested", "fork.inherits"), rule("unsupported", "permissions.durable", needs="durable")],
    findings=[
        finding(CROWD, "fork.linearizable", steps=55, excuse="Fix due in May."),
        finding(diff="--- expected\n+++ actual\n same\n-wanted\n+got", log="panic: oh", fingerprint="3fa9"),
    ],
    incidents=["It crashed once."],
    baseline_problems=["An entry expired."],
    fixed=[Fixed("fork.durable", "0c51")],
    notes=["No kills were tried."],
    samples=growing(30, seconds=7200),
)

LEAST_CONTRAST = """
const light = colour => {
  const [r, g, b] = colour.match(/[\\d.]+/g).map(n => n / 255)
    .map(n => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
};
const behind = element => {
  const colour = getComputedStyle(element).backgroundColor;
  return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
};
const ratios = [...document.querySelectorAll("main *")].map(element => {
  const style = getComputedStyle(element);
  const pair = [light(element.tagName === "text" ? style.fill : style.color), light(behind(element))];
  return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
});
return [Math.min(...ratios), light(behind(document.body))];
"""


@pytest.fixture(scope="module")
def browser():
    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def show(report, width=1000, scheme="light"):
        write_folder(Result(report), tmp_path)
        screen = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        browser.get((tmp_path / "report.html").as_uri())
        return browser

    return show


def texts(page, selector):
    return page.execute_script("return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector)


def test_the_page_gives_the_verdict_then_the_findings_the_gaps_and_the_rules(show, tmp_path):
    page = show(EVERYTHING)
    assert texts(page, "h1") == ["FAIL 1 rule was broken"]
    assert texts(page, "h2") == ["Findings", "Tested", "Not tested", "Rules", "Hits over time"]
    expected = {
        ".banner": ["It crashed once.", "An entry expired.", "Fixed: fork.durable 0c51", "acme 2.1"],
        "#tested": ["permissions: 2 of 3 rules", "1,000 calls"],
        "#not-tested": ["fork.inherits", "Durability: nothing was restarted or killed", "No kills were tried."],
        "#rules": ["grant-lands\nA grant must land.\n\tpassed\t1,234", "restore-race\tfailed\t0"],
        "#finding-1": [f"{RACE} new", "reproduced 9 of 10", "allow Bash(ls)", "panic: oh", "3fa9"],
        "#finding-1 .at-fault": ["restored", "expected: refused (raced)"],
        "#finding-1 .command": [f"statecert repro {tmp_path}/traces/{RACE}.json -- node adapter.js"],
        "#finding-2": ["Fix due in May.", "The first 15 steps are in the trace file."],
        ".plot": ["permissions 1,000", "2 h"],
    }
    for selector, parts in expected.items():
        (text,) = texts(page, selector)
        assert [part for part in parts if part not in text] == [], text
    assert texts(page, ".wanted, .got") == ["--- expected\n", "+++ actual\n", "-wanted\n", "+got\n"]


def test_a_failed_rule_links_to_its_finding(show):
    page = show(EVERYTHING)
    page.find_element(By.LINK_TEXT, "restore-race").click()
    assert texts(page, ":target h3") == [f"{RACE} new"]


@pytest.mark.parametrize("width", [360, 700])
@pytest.mark.parametrize("given", [EVERYTHING, saying("W" * 300), unstarted("W" * 300)], ids=["all", "long", "error"])
def test_nothing_overflows_a_small_screen(show, given, width):
    page = show(given, width)
    assert page.execute_script("return document.documentElement.scrollWidth") <= width
    spilling = "return [...document.querySelectorAll('.card, .banner')].filter(e => e.scrollWidth > e.clientWidth)"
    assert page.execute_script(spilling) == []


def test_on_a_phone_a_short_race_is_seen_whole_and_every_label_fits_its_bar(show):
    page = show(EVERYTHING, 360)
    scrolls = "return [...document.querySelectorAll('.scrolls')].map(e => e.scrollWidth > e.clientWidth)"
    assert page.execute_script(scrolls) == [False, True]
    room = page.execute_script("""
        const right = element => element.getBoundingClientRect().right;
        return [...document.querySelectorAll(".lane g text")]
          .map(text => right(text.parentElement.querySelector("rect")) - right(text));
    """)
    assert len(room) == 2 * (3 + len(CROWD))
    assert min(room) >= 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks_for(show, scheme):
    contrast, background = show(EVERYTHING, scheme=scheme).execute_script(LEAST_CONTRAST)
    assert contrast >= 4.5
    assert (background > 0.5) == (scheme == "light")


def test_hostile_text_stays_text_and_nothing_is_requested(show, browser):
    elements = "return [...document.querySelectorAll('*')].map(e => e.tagName)"
    harmless = show(saying("a.\nb\nc\nd")).execute_script(elements)
    for log in ("performance", "browser"):
        browser.get_log(log)

    page = show(replace(saying(HOSTILE), target=MARKUP))

    assert page.execute_script(elements) == harmless
    assert "SCRIPT" not in harmless
    (error,) = texts(page, ".callout.error")
    assert MARKUP in error
    assert error.endswith(SPELLED_OUT)
    assert page.execute_script("return document.documentElement.textContent").replace("\n", "").isprintable()
    events = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    requests = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in requests if not url.startswith("data:")] == [page.current_url]
    assert page.get_log("browser") == []


def test_a_trace_path_cannot_become_a_link_to_elsewhere(show, tmp_path):
    page = show(failing(finding(trace="javascript:void(0)#?")))
    link = page.find_element(By.LINK_TEXT, "Trace file").get_property("href")
    assert link == f"{tmp_path.as_uri()}/javascript%3Avoid%280%29%23%3F"
