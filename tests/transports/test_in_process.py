import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import pytest

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.bugs import bank
from statecert.transports.codec import decode, encode
from statecert.transports.in_process import InProcessLink
from statecert.transports.link import CallError
from tests.backends.contrary import backend_of
from tests.jobs.running import found_nothing
from tests.support import STATECERT, broken_rules, context_on, run_job, statecert


class Raises(MemoryPermissions):
    def end(self, session):
        raise KeyError(session)


class NotJson(MemoryPermissions):
    def read(self, session):
        return {"rows": [object()]}


class Spins(MemoryRegistry):
    def version(self):
        while True:
            pass


def frozen(value):
    if isinstance(value, dict):
        return MappingProxyType({key: frozen(item) for key, item in value.items()})
    return tuple(map(frozen, value)) if isinstance(value, list) else value


class SharesReadOnlySnapshots(MemoryRegistry):
    cached = None

    def snapshot(self):
        if self.cached is None or self.cached["version"] != self.current.version:
            self.cached = frozen(super().snapshot())
        return self.cached

    def tool_id(self, name, tool):
        return super().tool_id(name, decode(encode(tool)))


@pytest.mark.parametrize(("store", "cause"), [(Raises, "KeyError"), (NotJson, "$.rows[0] is of the type object")])
def test_an_exception_in_the_backend_is_a_finding(store, cause):
    (finding,) = run_job(backend_of("permissions", store)).report.findings
    assert finding.rule == "permissions.well-formed"
    assert cause in finding.problem


def test_a_backend_that_spins_is_interrupted():
    assert broken_rules(run_job(backend_of("registry", Spins, []), timeout=0.3)) == ["registry.responsive"]


def test_read_only_results_may_be_shared():
    assert run_job(backend_of("registry", SharesReadOnlySnapshots, ["hold"])).report.verdict == "pass"


def test_a_hang_is_found_from_another_thread_too():
    factory = bank()["ReadersWaitForTheWriter"].factory
    with ThreadPoolExecutor() as pool:
        result = pool.submit(run_job, factory, timeout=0.5, rules=["readers-not-blocked"]).result()
    assert broken_rules(result) == ["registry.readers-not-blocked"]


def test_a_factory_is_imported_from_the_working_folder_and_may_print(tmp_path):
    (tmp_path / "models.py").write_text(
        "from statecert.backends.memory import MemoryBackend\n"
        "def make():\n    print('chatter')\n    return MemoryBackend()\n"
    )
    for target in (["models:make"], ["--", *STATECERT, "serve", "models:make", "--stdio"]):
        done = statecert("run", "--rule", "registry.monotonic", "--time", "1s", *target, cwd=tmp_path)
        assert found_nothing(done), done.stderr


def test_a_wait_whose_time_is_up_before_it_begins_still_ends():
    """As when a busy machine takes the processor away at that moment."""
    backend, arrivals = MemoryBackend(), []

    def wait_briefly():
        arrivals.extend(InProcessLink(backend).collect(1e-9) for _ in range(20_000))

    waiter = threading.Thread(target=wait_briefly, daemon=True)
    waiter.start()
    waiter.join(60)
    assert arrivals.count(None) == 20_000


@pytest.mark.parametrize("error", [asyncio.CancelledError, SystemExit, KeyError])
def test_whatever_ends_an_async_call_is_the_backends_error_and_the_loop_goes_on(error):
    class Ends(MemoryPermissions):
        async def end(self, session):
            raise error

        async def read(self, session):
            return super().read(session)

    with context_on(backend_of("permissions", Ends), "permissions") as context:
        context.port.perform("open", "permissions", {})
        with pytest.raises(CallError, match=f"the backend raised {error.__name__}"):
            context.port.perform("call", 0, "end", {"session": "s"})
        assert context.port.perform("call", 0, "read", {"session": "s"}) == {"rows": []}
