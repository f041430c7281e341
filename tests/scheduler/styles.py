"""Correct registries, each in another style of waiting. The scheduler must accuse none, and hang on none."""

import asyncio
import json
import queue
import sqlite3
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from statecert.backends.memory import MemoryRegistry
from statecert.backends.memory.registry import Published
from statecert.bugs.planting_in_parts import AsyncStore, FileStore, PartsBackend

METHODS = ("version", "snapshot", "ids", "replace", "update")


class Style:
    """A subclass decides how `run(job)` keeps the jobs apart. A job changes the state over several lines."""

    capabilities = ("concurrent",)

    def __init__(self, suite, config, folder):
        self.config, self.folder = config, folder
        self.number, self.content = 1, json.loads(json.dumps(config["content"]))
        for method in METHODS:
            setattr(self, method, partial(self.call, method))
        self.start()

    def start(self):
        self.lock = threading.Lock()

    def call(self, method, /, **args):
        return self.run(partial(self.job, method, args))

    def applied(self, state, method, args):
        registry = MemoryRegistry(self.config)
        registry.current = Published(*state)
        reply = getattr(registry, method)(**args | ({"pause": bool} if "pause" in args else {}))
        return registry.current, reply

    def job(self, method, args):
        state, reply = self.applied((self.number, self.content), method, args)
        self.number = state.version
        self.content = state.content
        return reply

    def close(self, discard):
        pass


class OneLock(Style):
    def run(self, job):
        with self.lock:
            return job()


class OptimisticRetry(Style):
    def start(self):
        lock, state = threading.Lock(), (self.number, self.content)

        def swap(old, new):
            # A trace function must not write a stale copy of this variable back.
            nonlocal state
            with lock:
                if is_current := state is old:
                    state = new
            return is_current

        self.read, self.swap = lambda: state, swap

    def call(self, method, /, **args):
        while True:
            old = self.read()
            new, reply = self.applied(old, method, args)
            if new.version == old[0] or self.swap(old, new):
                return reply


class Condition(Style):
    def start(self):
        self.changed, self.is_busy = threading.Condition(), False

    def run(self, job):
        with self.changed:
            while self.is_busy:
                self.changed.wait()
            self.is_busy = True
        try:
            return job()
        finally:
            with self.changed:
                self.is_busy = False
                self.changed.notify()


class SpinLock(Style):
    def wait(self):
        pass

    def run(self, job):
        while not self.lock.acquire(blocking=False):
            self.wait()
        try:
            return job()
        finally:
            self.lock.release()


class Polling(SpinLock):
    def wait(self):
        time.sleep(0.001)


class WriterThread(Style):
    def start(self):
        self.jobs = queue.Queue()
        self.thread = threading.Thread(target=self.work, daemon=True)
        self.thread.start()

    def work(self):
        for job, future in iter(self.jobs.get, None):
            future.set_result(job())

    def run(self, job):
        self.jobs.put((job, future := Future()))
        return future.result()

    def close(self, discard):
        self.jobs.put(None)
        self.thread.join()


class OneWorker(Style):
    def start(self):
        self.pool = ThreadPoolExecutor(1)

    def run(self, job):
        return self.pool.submit(job).result()

    def close(self, discard):
        self.pool.shutdown()


class SqliteTransactions(Style):
    def start(self):
        with self.transaction() as database:
            database.execute("CREATE TABLE head (state)")
            database.execute("INSERT INTO head VALUES (?)", [json.dumps([1, self.content])])

    @contextmanager
    def transaction(self):
        with closing(sqlite3.connect(self.folder, timeout=600, isolation_level=None)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("BEGIN IMMEDIATE")
            yield database

    def call(self, method, /, **args):
        with self.transaction() as database:
            ((text,),) = database.execute("SELECT state FROM head")
            state, reply = self.applied(json.loads(text), method, args)
            database.execute("UPDATE head SET state = ?", [json.dumps(state)])
        return reply


class LockOnAThread(OneLock):
    capabilities = ("concurrent", "cancellable")

    async def call(self, method, /, **args):
        return await asyncio.to_thread(self.run, partial(self.job, method, args))


class Shielded(Style):
    """A write suspends half-way, and goes on when its caller is cancelled."""

    capabilities = ("concurrent", "cancellable")

    def start(self):
        self.lock = asyncio.Lock()

    async def call(self, method, /, **args):
        return await asyncio.shield(asyncio.wait_for(self.in_steps(method, args), 600))

    async def in_steps(self, method, args):
        async with self.lock:
            state, reply = self.applied((self.number, self.content), method, args)
            self.number = state.version
            await asyncio.gather(asyncio.sleep(0), asyncio.sleep(0))
            self.content = state.content
            return reply


class RollsBack(Shielded):
    async def call(self, method, /, **args):
        async with self.lock:
            before = self.number, self.content
            try:
                state, reply = self.applied(before, method, args)
                self.number = state.version
                await asyncio.sleep(0)
                self.content = state.content
                return reply
            except asyncio.CancelledError:
                await asyncio.sleep(0)
                self.number, self.content = before
                raise RuntimeError("The write was rolled back") from None


class AtomicRenames(FileStore):
    pass


STYLES = {
    store.__name__: partial(PartsBackend, store, "registry")
    for store in (
        OneLock,
        OptimisticRetry,
        Condition,
        SpinLock,
        Polling,
        WriterThread,
        OneWorker,
        SqliteTransactions,
        AtomicRenames,
        AsyncStore,
        LockOnAThread,
        Shielded,
        RollsBack,
    )
}
