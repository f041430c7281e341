"""Where the workers run."""

import re
from collections.abc import Sequence

from msgspec import Struct

from statecert.errors import SetupError

MAX_WORKERS = 256

_SPEC = re.compile(r"(?:([1-9]\d{0,5})\*)?((popen|ssh=[^/]+|socket=[^/:]+:\d+)(?://.+)?)", re.ASCII)
_FORMS = (
    "Use ssh=HOST, socket=HOST:PORT or popen. `4*` before it starts four, and //python=PATH or //chdir=DIR may follow."
)


class Gateway(Struct, frozen=True):
    spec: str
    """As execnet reads it. It may set variables to secrets, so show only `place`."""
    place: str

    @property
    def is_local(self) -> bool:
        return self.place == "popen"


def gateways_for(workers: int | None, specs: Sequence[str]) -> list[Gateway]:
    """Returns a gateway for each worker, or none if the job is to run in this process."""
    gateways = [Gateway("popen", "popen")] * (workers or 0)
    for number, spec in enumerate(specs, 1):
        parts = _SPEC.fullmatch(spec)
        if not parts:
            raise SetupError(f"--tx number {number} is not a gateway.", _FORMS)
        gateways += [Gateway(parts[2], parts[3])] * int(parts[1] or 1)
    if len(gateways) > MAX_WORKERS:
        raise SetupError(f"A job takes at most {MAX_WORKERS} workers.", "Run several jobs, and merge them.")
    sockets = [gateway.place for gateway in gateways if gateway.place.startswith("socket=")]
    if len(set(sockets)) < len(sockets):
        raise SetupError("A socket server serves one worker at a time.", "Start a server for each worker.")
    return gateways if specs or len(gateways) > 1 else []
