"""Runs statecert and langgraph-checkpoint-conformance on the same mutants of LangGraph's InMemorySaver.

The mutants are those of mutation.py, in each method but the dunders. Lines of the private transcript API are left out.
It needs the `benchmarks` extra, langgraph-checkpoint and langgraph-checkpoint-conformance.
Usage: python benchmarks/checkpointer_mutants.py [--calls N] [--sample N] [NUMBER]...
"""

import argparse
import ast
import asyncio
import difflib
import gc
import inspect
import multiprocessing
import random
import resource
import signal
import sys
import textwrap
import warnings
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection

from langgraph.checkpoint import memory
from langgraph.checkpoint.conformance import checkpointer_test, validate
from mutation import MAX_BYTES, mutants

from statecert.drive.live_port import LivePort
from statecert.frameworks.langgraph import checkpoint_programs  # noqa: F401 (imported once, before the forks)
from statecert.frameworks.langgraph.checkpoint import SUITE
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.resolving import any_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.judge.history import History
from statecert.suite.catalogue import Catalogue
from statecert.suite.simulation import situations

TRANSCRIPT_HELPERS = {"_parent_refs", "_checkpoint_refs", "_last_seq"}
PEER_CPU_SECONDS = 10
RACES = ("linearizable", "cancel-safe")
"""Skipped, since the saver has a race with no mutation."""


def methods() -> Iterator[str]:
    for name, member in vars(memory.InMemorySaver).items():
        is_left_out = name.startswith("__") or "transcript" in name or name in TRANSCRIPT_HELPERS
        if inspect.isfunction(member) and not is_left_out:
            yield name


def bare_source(name: str) -> str:
    """Without the docstring and the annotations, where a mutation changes nothing."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(getattr(memory.InMemorySaver, name))))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.returns, node.body = None, node.body[bool(ast.get_docstring(node)) :]
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.AnnAssign):
            node.annotation = ast.Name("object")
    return ast.unparse(tree) + "\n"


def compiles(source: str) -> bool:
    try:
        compile(source, "mutant", "exec")
    except SyntaxError:
        return False
    return True


class Ended(BaseException):
    """Leaves a run at once, without examining its failure or writing its report."""


def by_statecert(calls: int) -> str:
    """The rule of the first failure in the default strict run, if it has one within this many calls."""
    catalogue = Catalogue([SUITE.name])
    port = LivePort(any_target(memory.InMemorySaver, catalogue, in_process=True), timeout=10)

    def look_at(outcome: History) -> None:
        if outcome.failure and outcome.failure.rule not in RACES:
            raise Ended(outcome.failure.rule)
        if port.operations > calls:
            raise Ended("")

    selection = select(catalogue, "strict", [SUITE.name], skip=RACES)
    settings = Settings(label="mutant", selection=selection, plan=DEFAULT, seed=1)
    try:
        report = run_job(port, settings, on_history=look_at).report
    except Ended as ended:
        return str(ended)
    if report.verdict != "pass":
        raise RuntimeError(report.error or report.verdict)
    return ""


def by_the_peer() -> str:
    @checkpointer_test("mutant")
    async def saver() -> AsyncIterator[memory.InMemorySaver]:
        yield memory.InMemorySaver()

    signal.setitimer(signal.ITIMER_PROF, PEER_CPU_SECONDS)
    results = asyncio.run(validate(saver)).results
    return next((capability for capability, result in results.items() if result.passed is False), "")


def judge(tester: Callable[[], str], name: str, mutant: str, answer: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    defined: dict[str, object] = {}
    exec(mutant, vars(memory), defined)
    setattr(memory.InMemorySaver, name, defined[name])
    answer.send(tester())


def verdict(tester: Callable[[], str], name: str, mutant: str) -> str:
    """What caught the mutant, or "" if nothing did. Each test has a process of its own."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=judge, args=(tester, name, mutant, theirs))
    process.start()
    theirs.close()
    try:
        return str(ours.recv())
    except EOFError:
        process.join()
        if process.exitcode != -signal.SIGPROF:
            sys.exit(f"The test itself failed on this mutant:\n{mutant}")
        return "never ended"
    finally:
        process.kill()
        process.join()


def change(source: str, mutant: str) -> str:
    lines = difflib.unified_diff(source.splitlines(), mutant.splitlines(), n=0)
    _, _, place, *changed = (line.strip() for line in lines)
    return f"{place} {'  '.join(line[0] + line[1:].strip() for line in changed)}"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--calls", type=int, default=sys.maxsize, help="Stop each run of statecert after this many.")
    parser.add_argument("--sample", type=int, help="Only this many mutants, drawn with a fixed seed.")
    parser.add_argument("numbers", type=int, nargs="*", help="Only these mutants.")
    options = parser.parse_args()
    by_us = partial(by_statecert, options.calls)
    warnings.simplefilter("ignore", SyntaxWarning)
    # What every run would work out anew is done once, before the forks.
    situations(SUITE.model, True)
    gc.freeze()
    original = bare_source("put")
    if verdict(by_us, "put", original) or verdict(by_the_peer, "put", original):
        sys.exit("InMemorySaver fails with no mutation, so there is nothing to measure.")
    tally: Counter[tuple[bool, bool]] = Counter()
    sources = {name: bare_source(name) for name in methods()}
    every = [(name, one) for name in sources for one in dict.fromkeys(mutants(sources[name])) if compiles(one)]
    every = [(name, one) for name, one in every if "transcript" not in change(sources[name], one)]
    print(f"{len(every)} mutants", flush=True)
    random.Random(1).shuffle(every)
    for number, (name, mutant) in enumerate(every[: options.sample], 1):
        if not options.numbers or number in options.numbers:
            ours, theirs = verdict(by_us, name, mutant), verdict(by_the_peer, name, mutant)
            tally[bool(ours), bool(theirs)] += 1
            row = number, ours or "MISSED", theirs or "MISSED", name, change(sources[name], mutant)
            print(*row, sep="\t", flush=True)
    labels = {(True, True): "both", (True, False): "statecert only", (False, True): "the peer only"}
    print({labels.get(key, "neither"): count for key, count in tally.items()})


if __name__ == "__main__":
    main()
