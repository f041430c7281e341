"""Brings on faults beneath a Node worker, which can neither limit its own resources nor run the relay.

It is that worker's child. It answers each line `[method, *arguments]` of its input, and ends with that input.
"""

import json
import os
import resource
import sys
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path
from typing import Any

from statecert.transports.disk_faults import disk_fault
from statecert.transports.relay import Relay


class Faults(Relay):
    def __init__(self, worker: int) -> None:
        super().__init__()
        self._worker, self._undoing = worker, ExitStack()

    def fail_disk(self, kind: str, at: int, folder: str) -> dict[str, Any]:
        """Begins a fault of the disk, and returns what is known of it so far."""
        if kind == "disk-full":
            self._limit(resource.RLIMIT_FSIZE, at)
        elif kind == "no-descriptors":
            taken = set(map(int, os.listdir(f"/proc/{self._worker}/fd")))
            free = (number for number in count() if number not in taken)
            self._limit(resource.RLIMIT_NOFILE, next(islice(free, at, None)))
        else:
            return self._undoing.enter_context(disk_fault(kind, at, Path(folder)))
        return {}

    def mend_disk(self) -> None:
        self._undoing.close()

    def _limit(self, kind: int, value: int) -> None:
        usual, hard = resource.prlimit(self._worker, kind)
        resource.prlimit(self._worker, kind, (value if usual == resource.RLIM_INFINITY else min(value, usual), hard))
        self._undoing.callback(resource.prlimit, self._worker, kind, (usual, hard))


def main(argument: object) -> None:
    faults = Faults(os.getppid())
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            reply = {"result": getattr(faults, method)(*arguments)}
        except ValueError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)
