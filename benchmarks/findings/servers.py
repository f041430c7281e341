"""Throwaway database servers on 127.0.0.1. A store with a bug can destroy all that its server holds."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support import ROOT


@contextmanager
def servers():
    """Starts them, and gives the variables that hold their URLs and a folder for settings."""
    if not shutil.which("mongod"):
        sys.exit("mongod is missing. Run `micromamba create -p DIR -c conda-forge mongodb`, and put DIR/bin on PATH.")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scratch.chmod(0o711)  # PostgreSQL runs as another user.
        yield {
            "STATECERT_POSTGRESQL_URL": stack.enter_context(_of_ci("postgresql", scratch)),
            "STATECERT_REDIS_URL": stack.enter_context(_of_ci("redis", scratch)),
            "STATECERT_MONGODB_URL": stack.enter_context(_mongodb(scratch)),
            "XDG_CONFIG_HOME": str(scratch / "config"),  # inspeximus keeps a key there for each store.
        }


@contextmanager
def _of_ci(name, scratch):
    script, environment = ROOT / ".ci" / name, os.environ | {f"STATECERT_{name.upper()}_DIR": str(scratch / name)}
    try:
        yield subprocess.check_output([script], env=environment, text=True).strip()
    finally:
        subprocess.run([script, "stop"], env=environment, check=False)


@contextmanager
def _mongodb(scratch):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    (folder := scratch / "mongodb").mkdir()
    command = ["mongod", "--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not _is_listening(port):
                if server.poll() is not None:
                    sys.exit(f"mongod ended with the status {server.returncode}.")
                time.sleep(0.2)
            yield f"mongodb://127.0.0.1:{port}/?directConnection=true"
        finally:
            server.terminate()


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
