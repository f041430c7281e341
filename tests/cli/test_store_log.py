"""What a store logs goes to a file and beside its finding."""

import pytest

from statecert.transports.store_log import StoreLog
from tests.support import SMALL_PLAN, STATECERT, read_report, statecert

CHATTY = """
import logging

from statecert.bugs import StartsAtZero as Faulty

logging.basicConfig()


class Chatty(Faulty):
    def open(self, *args, **kwargs):
        print("opening")
        logging.warning("reached postgresql://ann:hunter22secret@db/x")
        return super().open(*args, **kwargs)
"""
ONE_RULE = ["--suite", "registry", "--rule", "registry.starts-at-one", "--out", "out"]


@pytest.mark.parametrize("served", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_stores_output_goes_to_a_file_and_beside_its_finding(tmp_path, served):
    (tmp_path / "chatty.py").write_text(CHATTY)
    target = ["--", *STATECERT, "serve", "chatty:Chatty", "--stdio"] if served else ["chatty:Chatty"]
    run = statecert("run", *ONE_RULE, *target, cwd=tmp_path, env=SMALL_PLAN)
    assert (run.returncode, "opening" in run.stderr, "reached" in run.stderr) == (1, False, False)
    assert str(tmp_path / "out/store-output.log") in run.stderr
    kept = (tmp_path / "out/store-output.log").read_text()
    assert kept.count("opening") > 1
    assert "reached postgresql" in kept
    assert "hunter22secret" not in kept + run.stdout
    assert "reached postgresql" in read_report(tmp_path / "out")["findings"][0]["log"]


def test_a_users_file_is_not_replaced_by_the_log(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/store-output.log").write_text("mine")
    assert statecert("run", *ONE_RULE, cwd=tmp_path).returncode == 2
    assert (tmp_path / "out/store-output.log").read_text() == "mine"


def test_a_trace_gets_only_what_was_logged_while_it_ran():
    log = StoreLog()
    log.write("same\n" * 5000)
    position = log.position
    assert log.since(position) == ""
    log.write("same\n")
    assert log.since(position) == "same"
