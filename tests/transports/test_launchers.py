import shlex
import sys
from contextlib import closing

from statecert.transports.launchers import Interpreter
from statecert.transports.targets import TESTED, Target

CONTENT = {"agents": {"a": "kept"}, "tools": {}}


def test_one_launcher_resumes_what_another_interpreter_stored(tmp_path):
    other, started = tmp_path / "python", tmp_path / "started"
    other.write_text(f'#!/bin/sh\ntouch {shlex.quote(str(started))}\nexec {shlex.quote(sys.executable)} "$@"\n')
    other.chmod(0o755)
    target = Target(("sqlite",), {TESTED: Interpreter("sqlite"), "other": Interpreter("sqlite", python=str(other))})
    opening = {"store": "s", "suite": "registry", "config": {"content": CONTENT}, "dir": str(tmp_path)}

    with closing(target.connect("other")) as link:
        link.call("open", opening | {"resume": False}, 60)
        link.call("registry/update", {"store": "s", "edits": [], "fail": False}, 60)
    started.unlink()

    with closing(target.connect()) as link:
        link.call("open", opening | {"resume": True}, 60)
        assert link.call("registry/snapshot", {"store": "s"}, 60) == {"version": 2, "content": CONTENT}
    assert not started.exists()
