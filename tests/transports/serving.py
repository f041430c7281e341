"""statecert's own HTTP server, and short jobs against a URL."""

import subprocess
import threading
from contextlib import contextmanager

from msgspec.structs import replace

from statecert.jobs.resolving import resolve_target
from statecert.transports.http.server import listen, server_for
from tests.support import QUICK, STATECERT, run_job

BRIEF = replace(QUICK, calls=10_000, overlaps=240, sizes=(6,), minimising_seconds=1)
PACE = 0.01
"""Leaves the scenarios, a twentieth of the sweeps, 100 random calls and 12 overlapping traces."""


def job_on(url, *, suites=("registry",), access=None, **options):
    """`access` is what `resolve_target` takes besides the URL."""
    options = {"plan": BRIEF, "pace": PACE, "timeout": 30} | options
    return run_job(resolve_target(url, **access or {}), suites=suites, **options)


@contextmanager
def serving(app):
    """The URL of an ASGI application on a thread of this process."""
    server = server_for(app)
    listener, url = listen("127.0.0.1", 0)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join(30)


@contextmanager
def serve_command(target, **options):
    """`statecert serve`, as a process with a `url`."""
    command = [*STATECERT, "serve", target, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            yield process
        finally:
            process.terminate()
            process.wait(60)
