"""What holds the current plan still: a digest of its calls, and its terms in `conformance/certification/plans/`.

`python -m tests.certification.pinning` writes both again. Once the plan has been released, give it a new version first.
"""

import hashlib
import json
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path

import msgspec
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.certification.plan import PLAN, capabilities_of, stored_terms
from statecert.certification.tally import Work
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.frameworks.interfaces import interfaces
from statecert.jobs.runner import run_job
from statecert.suite.catalogue import SUITES, Catalogue
from statecert.transports.targets import factory_target
from tests.support import ROOT

DIGESTS = Path(__file__).with_name("plan_digests.json")

DEPTHS = {
    "start": ("core", replace(PLAN, effort=replace(PLAN.effort, calls=3000, overlaps=10, reopens=5, kills=5))),
    "whole": ("strict", PLAN),
}


class SteadyPort:
    """The memory backend with every capability and no timing, so that a plan makes the same calls each time."""

    operations = 0

    def __init__(self, live):
        suites = {name: capabilities_of(suite) for name, suite in SUITES.items()}
        self.hello = replace(live.hello, suites=suites, killable=True)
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
        work = Work(
            RunContext(SUITES[suite], port, level == "strict", frozenset(port.hello.suites[suite])), plan.terms()
        )
        report = run_job(nullcontext(port), plan.settings(level, [suite], "pinned"), on_history=work.record).report
    assert not report.findings and not report.incidents and not report.error, report
    assert report.verdict == "pass" or plan is not PLAN, report.rules
    # This will be asked of its certificates once the plan is old.
    work.check_amount()
    port.digest.update(json.dumps({rule.id: rule.hits for rule in report.rules}, sort_keys=True).encode())
    return port.digest.hexdigest()


def plan_digest():
    return hashlib.sha256(repr(PLAN.effort).encode()).hexdigest()


def whole_terms():
    """The frameworks' suites change from release to release too, and their old certificates must still verify."""
    return PLAN.terms().including(Catalogue()[interface.suite] for interface in interfaces())


def pin():
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    stored = stored_terms().get(PLAN.version)
    if stored and stored.release != release:
        sys.exit(f"Plan {PLAN.version} came out with statecert {stored.release}. Give PLAN the next version first.")
    digests = {depth: {suite: digest(suite, depth) for suite in SUITES} for depth in DEPTHS}
    DIGESTS.write_text(json.dumps({"plan": plan_digest(), **digests}, indent=2) + "\n")
    terms = msgspec.json.format(msgspec.json.encode(replace(whole_terms(), release=release)))
    (ROOT / "conformance" / "certification" / "plans" / f"{PLAN.version}.json").write_bytes(terms + b"\n")


if __name__ == "__main__":
    pin()
