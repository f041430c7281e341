import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.following import assert_excerpt, blocks_of
from tests.support import ROOT, SMALL_PLAN, need


@pytest.mark.slow
def test_the_commands_of_the_http_page_work(tmp_path):
    need("bash")
    blocks = blocks_of((ROOT / "docs/how-to/http.md").read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    script = re.sub(r"\b8741\b", port, "".join(block.body for block in blocks if block.language == "sh"))
    environment = {**os.environ, **SMALL_PLAN, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, stdout=output, start_new_session=True
        )
    try:
        assert shell.wait(600) == 0
    finally:
        # The page leaves its server running.
        os.killpg(shell.pid, signal.SIGTERM)
    assert_excerpt(next(block.body for block in blocks if block.language == "text"), (tmp_path / "output").read_text())
