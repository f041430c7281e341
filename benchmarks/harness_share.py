"""The harness's CPU time in a default run, as a multiple of the store's own, for one store on files in each suite.

The store's own time is that of opening the same stores and making the same calls again, one after another, with no
check and no deadline. Async calls are then awaited in one task for each store. The rest of the run is the harness's.
The store is in the harness's process, and nothing forks.
Importing the framework counts for neither, and the programs for a framework's runtime are left out.

Usage: python -m benchmarks.harness_share [SUITE...]
"""

import inspect
import multiprocessing
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from statecert.backends.sql.sqlite import SqliteBackend
from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.models.rules import RESPONSIVE, WELL_FORMED
from statecert.suite.catalogue import Catalogue
from statecert.transports.codec import decode, encode
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.factories import make_backend
from statecert.transports.targets import TESTED, factory_target
from statecert.transports.threads import settled

CONTRACTS = ("permissions", "registry", "fork", "replay")
FRAMEWORK_STORES = {
    "openai-session": "tests.frameworks.stores.openai:sqlite",
    "langgraph-checkpoint": "tests.frameworks.stores.langgraph:sqlite_saver",
    "langgraph-store": "tests.frameworks.stores.langgraph:sqlite_store",
    "adk-session": "tests.frameworks.stores.adk:sqlite_sessions",
    "adk-artifact": "tests.frameworks.stores.adk:file_artifacts",
}


def rules_that_need_programs(suite):
    """Returns the rules to skip so that no program is run. Any trace can break the first two, so they need all."""
    rules = (WELL_FORMED, RESPONSIVE, *suite.programs.rule_names) if suite.programs else ()
    return [f"{suite.name}.{rule}" for rule in rules]


def calls_in(tape):
    """Yields the method and params of each call on a tape, overlapping or not."""
    for entry in tape:
        match entry.action, entry.arguments:
            case "call" | "begin", (_, method, params):
                yield method, params
            case "overlap", (lanes,):
                yield from ((method, params) for lane in lanes for _, method, params in lane)
            case "schedule", (_, lanes):
                yield from ((method, params) for lane in lanes for method, params, _ in lane)


def repeat_on_a_contract(backend, suite, name, config, calls, folder):
    dispatcher = Dispatcher(backend)
    dispatcher.handle("open", {"store": name, "suite": suite, "config": config, "dir": str(folder), "resume": False})
    for method, params in calls:
        if method not in ("release", "scribble"):
            # A call may name something that a race made in the run, and did not make here.
            with suppress(Exception):
                wire_name = method if method == "reopen" else f"{suite}/{method}"
                dispatcher.handle(wire_name, {**params, "store": name, "hold": False})
    dispatcher.handle("close", {"store": name, "discard": True})


def repeat_on_a_framework(backend, suite, name, config, calls, folder):
    store = backend.open(name, suite, config, folder, False)

    async def await_all():
        for method, params in calls:
            with suppress(Exception):
                await getattr(store, method)(**params)

    if all(inspect.iscoroutinefunction(backend.functions[method].function) for method, _ in calls):
        settled(await_all())
    else:
        for method, params in calls:
            # LangGraph's SQLite stores have only the sync flavour, and trying the other first is the harness's doing.
            with suppress(Exception):
                getattr(store, method)(**params | dict.fromkeys(params.keys() & {"flavour", "via"}, "sync"))
    store.close(True)


def measure(name):
    catalogue = Catalogue()
    if name in CONTRACTS:
        target, repeat = factory_target(SqliteBackend, "sqlite"), repeat_on_a_contract
    else:
        target, repeat = resolve_target(FRAMEWORK_STORES[name], suites=catalogue), repeat_on_a_framework
    selection = select(catalogue, "core", [name], (), rules_that_need_programs(catalogue[name]))
    settings = Settings(label=name, selection=selection, plan=DEFAULT, seed=1, pace=target.pace)
    backend, times = make_backend(target.launchers[TESTED].factory), []

    # Each trace is repeated at once, since a machine's speed drifts.
    def time_again(history):
        calls, began = decode(encode(list(calls_in(history.tape)))), time.process_time()
        repeat(backend, name, f"again_{len(times)}", history.config, calls, Path(folder))
        times.append(time.process_time() - began)

    with tempfile.TemporaryDirectory(prefix="statecert-") as folder:
        began = time.process_time()
        report = run_job(LivePort(target, 30), settings, on_history=time_again).report
        own = sum(times)
        whole = time.process_time() - began - own
    facts = f"{report.backend.name}: {report.stats.operations:,} calls, {report.verdict}"
    print(f"{name:<21} {whole:>7.1f} {own:>9.1f} {(whole - own) / own:>15.2f}   ({facts})", flush=True)


def main():
    print("suite                 run (s) store (s) harness / store", flush=True)
    for name in sys.argv[1:] or (*CONTRACTS, *FRAMEWORK_STORES):
        process = multiprocessing.get_context("spawn").Process(target=measure, args=(name,))
        process.start()
        process.join()


if __name__ == "__main__":
    main()
