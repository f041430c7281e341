"""How many times quicker a job on a distant HTTP adapter is than its calls in a row, and its memory.

`statecert serve memory` stands behind a proxy on loopback that holds each request back. The calls in a row are the
report's calls times that delay, so they leave out the time that the harness and the server take. The memory is the
largest sum of the proportional set sizes of the command and its children, as Linux gives them.

Usage: python benchmarks/distance.py [MILLISECONDS] [run | certify] [OPTION...]
"""

import asyncio
import json
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

STATECERT = [sys.executable, "-m", "statecert"]


class Pipe(asyncio.Protocol):
    """Passes on what it receives, after a delay."""

    def __init__(self, delay: float, other: "Pipe | None" = None) -> None:
        self.delay, self.other = delay, other

    def connection_made(self, transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        if self.delay:
            asyncio.get_running_loop().call_later(self.delay, self.other.transport.write, data)
        else:
            self.other.transport.write(data)

    def connection_lost(self, error) -> None:
        if self.other:
            asyncio.get_running_loop().call_later(self.delay, self.other.transport.close)


def delaying_proxy(upstream: int, delay: float) -> int:
    """Its port."""
    loop, joining = asyncio.new_event_loop(), set()

    class Front(Pipe):
        def connection_made(self, transport) -> None:
            super().connection_made(transport)
            transport.pause_reading()
            joining.add(task := loop.create_task(self.join()))
            task.add_done_callback(joining.remove)

        async def join(self) -> None:
            _, self.other = await loop.create_connection(lambda: Pipe(0, self), "127.0.0.1", upstream)
            self.transport.resume_reading()

    server = loop.run_until_complete(loop.create_server(lambda: Front(delay), "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


def megabytes(pid: int) -> float:
    with suppress(OSError, TypeError):
        own = int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1000
        children = (child for task in Path(f"/proc/{pid}/task").iterdir() for child in children_of(task))
        return own + sum(map(megabytes, children))
    return 0


def children_of(task: Path) -> list[int]:
    with suppress(OSError):
        return list(map(int, (task / "children").read_text().split()))
    return []


def measure(url: str, delay: float, command: list[str], folder: Path) -> None:
    if command[0] == "certify":
        subprocess.run([*STATECERT, "keygen", folder / "key"], check=True, stdout=subprocess.DEVNULL)
        command += ["--key", str(folder / "key")]
    began, peak = time.monotonic(), 0.0
    with subprocess.Popen([*STATECERT, *command, url, "--out", folder / "out"], stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            peak = max(peak, megabytes(job.pid))
            time.sleep(0.25)
    seconds, used = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    report = json.loads((folder / "out" / "report.json").read_text())
    if job.returncode:
        sys.exit(f"The verdict is {report['verdict']}, so the time would mean nothing.")
    calls = report["stats"]["operations"]
    print(f"{calls:,} calls at {delay * 1000:g} ms: {calls * delay:,.0f} s in a row, and {seconds:.1f} s here")
    print(f"{calls * delay / seconds:.1f} times quicker, {peak:.0f} MB, {used.ru_utime + used.ru_stime:.0f} s of CPU")
    if command[0] == "certify":
        subprocess.run([*STATECERT, "verify", folder / "out", "--key", folder / "key.pub"], check=True)


if __name__ == "__main__":
    seconds_a_call = float(sys.argv[1]) / 1000 if len(sys.argv) > 1 else 0.02
    serve = [*STATECERT, "serve", "memory", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server, tempfile.TemporaryDirectory() as scratch:
        try:
            port = delaying_proxy(int(server.stdout.readline().rpartition(":")[2]), seconds_a_call)
            measure(f"http://127.0.0.1:{port}", seconds_a_call, sys.argv[2:] or ["run"], Path(scratch))
        finally:
            server.terminate()
