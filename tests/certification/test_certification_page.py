"""docs/how-to/certify.md, and the plan at its real size."""

import shlex
import subprocess

import pytest

from statecert.certification.bundle import open_folder
from statecert.certification.keys import generate_pair, read_public_key
from statecert.certification.plan import PLAN
from tests.certification.bundles import SMALL_STATECERT, statement_of
from tests.docs.following import Terminal, follow
from tests.support import ROOT, STATECERT, need, statecert
from tests.transports.bridging import serving_command

pytestmark = pytest.mark.slow

BRIDGE = "statecert serve --port 0 -- node adapter/adapter.mjs"


def test_both_routes_of_the_page_work(tmp_path):
    need("bash", "node", "ssh-keygen")
    work, shim = tmp_path / "work", tmp_path / "statecert"
    work.mkdir()
    (work / "backend.tar").write_text("a build")
    shim.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.join(SMALL_STATECERT)} "$@"\n')
    shim.chmod(0o755)
    terminal = Terminal(work, tmp_path / "environment")
    with subprocess.Popen([*STATECERT, "serve", "sqlite", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            terminal.run(f"export VENDOR_URL={url} PATH={shlex.quote(str(tmp_path))}:$PATH")
            assert follow("docs/how-to/certify.md", terminal, left_out=BRIDGE) == [0]
        finally:
            server.terminate()
    assert statement_of(work / "our-own")["predicate"]["transport"]["wire_checked"]
    shown = terminal.run("statecert verify our-own --key buyer.key.pub").stdout
    assert "registry: kills" in shown and "two processes" in shown and "no history shows this check" in shown
    with serving_command(shlex.split(BRIDGE)[1:], cwd=work) as bridge:
        run = terminal.run(f"statecert certify {bridge.url} --timeout 60s --key locked.key --out bridged.tgz")
    assert run.returncode == 0, run.stdout + run.stderr
    assert terminal.run(run.stdout.partition("Check it: ")[2]).stdout.startswith("VERIFIED")
    assert statement_of(work / "bridged")["predicate"]["transport"]["wire_checked"]


def test_the_full_plan(tmp_path):
    generate_pair(tmp_path / "key")
    options = ("--suite", "replay", "--level", "strict", "--timeout", "60s", "--key", "key", "--out", "out")
    run = statecert("certify", "memory", *options, cwd=tmp_path, timeout=900)
    assert run.returncode == 0, run.stdout + run.stderr
    # Before it signs, certify has judged the history as verify does.
    certificate = open_folder(tmp_path / "out", read_public_key(tmp_path / "key.pub"))
    assert certificate.plan == PLAN.terms().claim(None)
