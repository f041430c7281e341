"""The pytest run that starts the workers, here or through gateways, and has each run the one test.

It has a thread of its own, so that a worker or a gateway that hangs cannot hold up the report.
"""

import os
import signal
import threading
from collections.abc import Sequence
from queue import Queue
from typing import Any

import pytest
from msgspec import Struct

from statecert.deadlines import STOP_SIGNALS
from statecert.jobs.gateways import Gateway
from statecert.jobs.messages import CHANNEL
from statecert.reports.text import clipped

# These write files, print, take over process-wide hooks, or keep all that a backend logs for as long as a test runs.
_UNWANTED_PLUGINS = (
    *("cacheprovider", "capture", "faulthandler", "logging", "terminal", "tmpdir"),
    *("threadexception", "unraisableexception", "warnings"),
)


class Message(Struct, frozen=True):
    place: int
    channel: Any
    content: Any


class Gone(Struct, frozen=True):
    """Comes for every worker in the end, after all its messages."""

    place: int
    why: str


class XdistSession(threading.Thread):
    def __init__(self, gateways: Sequence[Gateway], plugin: str) -> None:
        super().__init__(daemon=True)
        self.events: Queue[Message | Gone] = Queue()  # A SimpleQueue can overstay its timeout for ever.
        self._gateways, self._plugin = gateways, plugin
        self._places: dict[object, int] = {}

    def run(self) -> None:
        # Workers and ssh inherit this, so Ctrl-C on the terminal cannot end them before they have reported.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        _shut_out_the_users_pytest(None)
        # Each is one word: xdist takes any word that names a file for a test path.
        arguments = [
            *(f"--config-file={os.devnull}", "--noconftest", "--assert=plain"),
            *(f"-pno:{name}" for name in _UNWANTED_PLUGINS),
            *("-pxdist.plugin", f"-p{self._plugin}", "--dist=each", "--max-worker-restart=0"),
        ]
        try:
            pytest.main(arguments, plugins=[self])
        finally:
            for place in range(len(self._gateways)):
                self.events.put(Gone(place, "pytest-xdist ended without it."))

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        # Not as arguments, which every worker is sent: one machine's variables are no business of another.
        config.option.tx = [gateway.spec for gateway in self._gateways]

    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        gateway.remote_exec(_shut_out_the_users_pytest).waitclose()

    def pytest_configure_node(self, node: Any) -> None:
        place = self._places[node] = len(self._places)
        channel = node.workerinput[CHANNEL] = node.gateway.newchannel()
        channel.setcallback(lambda content: self.events.put(Message(place, channel, content)))
        node.workerinput["mainargv"] = ["statecert"]

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self.events.put(Gone(self._places[node], _last_line(error or "it was shut down before it had finished.")))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        """Reports a gateway that cannot be opened. They are opened in order, so it is the first without a worker."""
        place = min(len(self._places), len(self._gateways) - 1)
        self.events.put(Gone(place, _last_line(f"{excinfo.typename}: {excinfo.value}")))
        return True


def _last_line(error: object) -> str:
    return clipped(str(error).strip().rpartition("\n")[2], 400)


def _shut_out_the_users_pytest(channel: object) -> None:
    """Removes pytest's variables and plugins. execnet sends its source to each worker, so it stands alone."""
    import os

    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
