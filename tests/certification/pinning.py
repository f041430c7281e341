"""What holds the plan still: a digest of its calls, and a sample certificate.

`python -m tests.certification.pinning` writes both again. Once certificates of a plan have been issued, that is no
way to make a test pass: they would no longer verify.
"""

import hashlib
import json
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path

from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.certification.capabilities import capabilities_of
from statecert.certification.plan import PLAN
from statecert.drive.live_port import LivePort
from statecert.jobs.runner import run_job
from statecert.suites import SUITES
from statecert.transports.targets import factory_target
from tests.support import ROOT, STATECERT

SAMPLES = ROOT / "tests" / "fixtures" / "formats" / "1"
SAMPLE, SAMPLE_KEY = SAMPLES / "certificate", SAMPLES / "certificate.pub"
DIGESTS = Path(__file__).with_name("plan_digests.json")

DEPTHS = {
    "start": ("core", replace(PLAN, effort=replace(PLAN.effort, calls=3000, overlaps=10, reopens=5, kills=5))),
    "whole": ("strict", PLAN),
}


class SteadyPort:
    """The memory backend with every capability and no timing, so that a plan makes the same calls each time."""

    hurried = careful = False
    operations = 0

    def __init__(self, live):
        self.hello = replace(live.hello, suites={name: capabilities_of(name) for name in SUITES}, killable=True)
        self.digest = hashlib.sha256()
        self._live, self._waiting, self._is_held = live, None, False

    def log(self):
        return ""

    def perform(self, action, *arguments):
        self.digest.update(json.dumps([action, arguments], sort_keys=True).encode())
        if action in ("open", "close"):
            self._is_held = False
            return self._live.perform(action, *arguments)
        return getattr(self, action)(*arguments)

    def call(self, process, method, params):
        reply = {} if method == "reopen" else self._live.perform("call", 0, method, params)
        self._is_held = reply.get("outcome") == "held" or (self._is_held and method != "release")
        return reply

    def begin(self, *call):
        self._waiting = call

    def finish(self):
        return self.call(*self._waiting)

    def overlap(self, lanes):
        results, clock = [[] for _ in lanes], 0
        for turn in range(max(map(len, lanes))):
            busy = [number for number, lane in enumerate(lanes) if turn < len(lane)]
            for start, number in enumerate(busy, clock):
                results[number].append((start, start + len(busy), self.call(*lanes[number][turn])))
            clock += 2 * len(busy)
        return results

    def kill(self, method, params, microseconds):
        if self._is_held:
            self.call(0, "release", {})
        # Only a late kill lets the write land, so aimed kills turn back and forth.
        return [self.call(0, method, params)] if method and microseconds > 500 else None


def digest(suite, depth):
    """Of the calls, and of the hits that they earn."""
    level, plan = DEPTHS[depth]
    with LivePort(factory_target(MemoryBackend, "memory"), 60) as live:
        port = SteadyPort(live)
        report = run_job(nullcontext(port), plan.settings(level, [suite], "pinned")).report
    assert not report.findings and not report.incidents and not report.error, report
    assert report.verdict == "pass" or plan is not PLAN, report.rules
    port.digest.update(json.dumps({rule.id: rule.hits for rule in report.rules}, sort_keys=True).encode())
    return port.digest.hexdigest()


def plan_digest():
    return hashlib.sha256(repr(PLAN).encode()).hexdigest()


def write_sample():
    """The real plan on SQLite, so that it has reopens, kills and two processes. The private key is thrown away."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*STATECERT, "keygen", "key"], cwd=scratch, check=True)
        options = ["--suite", "registry", "--challenge", "sample", "--timeout", "60s", "--key", "key", "--out", "out"]
        subprocess.run([*STATECERT, "certify", "sqlite", *options], cwd=scratch, check=True)
        shutil.rmtree(SAMPLE, ignore_errors=True)
        shutil.copytree(Path(scratch, "out"), SAMPLE)
        shutil.copy(Path(scratch, "key.pub"), SAMPLE_KEY)


if __name__ == "__main__":
    digests = {depth: {suite: digest(suite, depth) for suite in SUITES} for depth in DEPTHS}
    DIGESTS.write_text(json.dumps({"plan": plan_digest(), **digests}, indent=2) + "\n")
    write_sample()
