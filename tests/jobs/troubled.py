"""Backends that trouble a job. Each keeps its marks in the working folder."""

import os
import signal
import time
import traceback
from pathlib import Path

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs.permissions import RestoreMerges
from statecert.diagnose.shrinker import Shrinker


class Correct(MemoryBackend):
    """Each process that tests it leaves its id in `pids/`."""

    suites = {"permissions": ["hold"]}
    stores_opened = 0

    def open(self, store, suite, config, folder, resume):
        self.stores_opened += 1
        if self.stores_opened == 1:
            Path("pids").mkdir(exist_ok=True)
            Path("pids", str(os.getpid())).touch()
        return self.new_store(config)

    def new_store(self, config):
        return MemoryPermissions(config)


class Buggy(Correct):
    def new_store(self, config):
        return RestoreMerges(config)


class OneWorkerErrsAndDies(Correct):
    """In one process it has a bug, and kills that process while the failing trace is being minimised."""

    is_doomed = None

    def new_store(self, config):
        if self.is_doomed is None:
            try:
                Path("doomed").touch(exist_ok=False)
                self.is_doomed = True
            except FileExistsError:
                self.is_doomed = False
        if not self.is_doomed:
            return MemoryPermissions(config)
        if any(frame.f_code is Shrinker.shrink.__code__ for frame, _ in traceback.walk_stack(None)):
            os.kill(os.getpid(), signal.SIGKILL)
        return _Forgetful(config)


class _Forgetful(MemoryPermissions):
    def land(self, grant):
        pass


class HangsAtOnce(Correct):
    def new_store(self, config):
        return _Asleep(config)


class _Asleep(MemoryPermissions):
    def end(self, session):
        time.sleep(3600)


class Announcing(Correct):
    """Says when its worker is under way, and so has sent a first report."""

    def new_store(self, config):
        if self.stores_opened == 10:
            Path(f"under-way-{os.getpid()}").touch()
        return MemoryPermissions(config)


class Nosy(Correct):
    """Writes down what it can see of pytest."""

    def new_store(self, config):
        if self.stores_opened == 1:
            Path("pids", str(os.getpid())).write_text(" ".join(name for name in os.environ if "PYTEST" in name))
        return MemoryPermissions(config)
