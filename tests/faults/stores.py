"""Stacks on a server and in files: correct ones, and ones with a bug that only a fault beneath them shows."""

import asyncio
import functools
import json
import os
import socket
import sqlite3
import threading
import uuid
from collections import deque
from contextlib import closing, suppress

from statecert import Suite, bind, draw

PORT_VARIABLE = "STATECERT_TEST_LISTS_PORT"

suite = Suite("stacks", initial={}, rules={"order": "A stack has what was pushed and not popped, in order."}, cost=20)
_NAME = draw.choice("a", "b")


@suite.write("order", name=_NAME, items=draw.lists(draw.choice("x", "y", "z"), least=2))
def push(state, name, items):
    return state | {name: [*state.get(name, []), *items]}, None


@suite.write("order", name=_NAME)
def pop(state, name):
    items = state.get(name, [])
    return state | {name: items[:-1]}, items[-1] if items else None


@suite.read("order", name=_NAME)
def read(state, name):
    return state.get(name, [])


CORRECT, PLANTED = {}, {}
"""By name: a backend, and a backend with the rule that it breaks. Each is also an attribute, so it can be served."""


def listed(rule=None, capabilities=("durable",)):
    def register(kind):
        name = f"bound_{kind.__name__}"
        globals()[name] = backend = bind(suite, open=kind, capabilities=capabilities, name=kind.__name__)
        (PLANTED if rule else CORRECT)[kind.__name__] = (backend, rule) if rule else backend
        return kind

    return register


class Connection:
    def __init__(self, address, timeout=None):
        self.socket = socket.create_connection(address, timeout)
        self.received = b""

    def ask(self, *request):
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        while b"\n" not in self.received:
            if not (data := self.socket.recv(1 << 16)):
                return self.at_the_end()
            self.received += data
        line, _, self.received = self.received.partition(b"\n")
        return json.loads(line)

    def at_the_end(self):
        raise ConnectionError("the server closed the connection")


@listed()
class Raises:
    """Passes each error on, and connects again for the next call."""

    kind, timeout = Connection, None

    def __init__(self, store, proxy):
        self.prefix, self.address = store, proxy("127.0.0.1", int(os.environ[PORT_VARIABLE]))
        self.connection = None

    def ask(self, *request):
        self.connection = self.connection or self.kind(self.address, self.timeout)
        try:
            return self.connection.ask(*request)
        except OSError as error:
            self.after(error)
            raise

    def after(self, error):
        self.close()

    def close(self):
        if self.connection:
            self.connection.socket.close()
        self.connection = None

    def push(self, name, items):
        self.ask("BEGIN")
        for item in items:
            self.ask("RPUSH", self.prefix + name, [item])
        self.ask("COMMIT")

    def pop(self, name):
        return self.ask("RPOP", self.prefix + name)

    def read(self, name):
        return self.ask("LRANGE", self.prefix + name)


@listed()
class RetriesSafely(Raises):
    """Sends a request again with the same token, which the server remembers."""

    def ask(self, command, key, value=None):
        request = command, key, value, uuid.uuid4().hex
        with suppress(OSError):
            return super().ask(*request)
        return super().ask(*request)

    def push(self, name, items):
        self.ask("RPUSH", self.prefix + name, items)


@listed()
class Pooled(Raises):
    """All stores take turns on three connections, and find a dead one only when they use it."""

    idle = deque([None] * 3)

    def ask(self, *request):
        self.connection = self.idle.popleft()
        try:
            return super().ask(*request)
        finally:
            self.idle.append(self.connection)
            self.connection = None

    push = RetriesSafely.push


@listed("connection-loss")
class RetriesAPop(Raises):
    def pop(self, name):
        with suppress(OSError):
            return super().pop(name)
        return super().pop(name)


@listed("connection-loss")
class RetriesATransaction(Raises):
    def push(self, name, items):
        with suppress(OSError):
            return super().push(name, items)
        return super().push(name, items)


@listed("connection-loss")
class HasNoTransaction(Raises):
    def push(self, name, items):
        for item in items:
            self.ask("RPUSH", self.prefix + name, [item])


@listed("connection-loss")
class HidesAFailedWrite(Raises):
    def push(self, name, items):
        with suppress(OSError):
            super().push(name, items)


@listed("connection-loss")
class ReadsAnErrorAsEmpty(Raises):
    def read(self, name):
        with suppress(OSError):
            return super().read(name)
        return []


@listed("connection-loss")
class TakesHalfAReply(Raises):
    class kind(Connection):
        def at_the_end(self):
            self.socket.close()
            return json.loads(self.received.rpartition(b",")[0] + b"]") if b"," in self.received else self.ask()


@listed("connection-loss")
class KeepsAConnectionThatTimedOut(Raises):
    timeout = 0.5

    def after(self, error):
        if not isinstance(error, TimeoutError):
            self.close()


@listed("connection-loss")
class ReadsAFailedConnectAsEmpty(RetriesSafely):
    """Only a server that stays down for more than one try shows it."""

    def read(self, name):
        with suppress(OSError):
            return super().read(name)
        return []


@listed("connection-loss")
class KeepsItsLock(Raises):
    def __init__(self, store, proxy):
        super().__init__(store, proxy)
        self.lock = threading.Lock()

    def ask(self, *request):
        self.lock.acquire()
        reply = super().ask(*request)
        self.lock.release()
        return reply


@listed("connection-recovery")
class NeverReconnects(Raises):
    def after(self, error):
        pass


@listed("connection-loss")
class SharesOneConnection(NeverReconnects):
    kind = staticmethod(functools.cache(Connection))

    def close(self):
        pass


@listed(capabilities=("durable", "cancellable"))
class Awaits:
    """Drops a connection on which a reply may still come."""

    drops_after = BaseException

    def __init__(self, store, proxy):
        self.prefix, self.address = store, proxy("127.0.0.1", int(os.environ[PORT_VARIABLE]))
        self.streams = None

    async def ask(self, *request):
        reader, writer = self.streams = self.streams or await asyncio.open_connection(*self.address)
        try:
            writer.write(json.dumps(request).encode() + b"\n")
            return json.loads(await reader.readuntil())
        except self.drops_after:
            await self.aclose()
            raise

    async def aclose(self):
        if self.streams:
            self.streams[1].close()
        self.streams = None

    async def push(self, name, items):
        await self.ask("RPUSH", self.prefix + name, items)

    async def pop(self, name):
        return await self.ask("RPOP", self.prefix + name)

    async def read(self, name):
        return await self.ask("LRANGE", self.prefix + name)


@listed("connection-loss", ("durable", "cancellable"))
class KeepsAConnectionWhenCancelled(Awaits):
    drops_after = Exception


@listed()
class ReplacesItsFile:
    def __init__(self, folder):
        self.file = folder / "stacks.json"

    def load(self):
        return json.loads(self.file.read_text()) if self.file.exists() else {}

    def save(self, stacks):
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps(stacks))
        draft.replace(self.file)

    def push(self, name, items):
        self.save(push(self.load(), name, items)[0])

    def pop(self, name):
        stacks, item = pop(self.load(), name)
        self.save(stacks)
        return item

    def read(self, name):
        return self.load().get(name, [])


@listed("disk-failure")
class WritesInPlace(ReplacesItsFile):
    def save(self, stacks):
        self.file.write_text(json.dumps(stacks))


@listed("disk-failure")
class IgnoresAShortWrite(ReplacesItsFile):
    def save(self, stacks):
        draft = self.file.with_suffix(".new")
        with draft.open("wb", buffering=0) as file:
            file.write(json.dumps(stacks).encode())
        draft.replace(self.file)


@listed("disk-failure")
class ReadsAnUnopenedFileAsEmpty(ReplacesItsFile):
    def load(self):
        with suppress(OSError):
            return json.loads(self.file.read_text())
        return {}


@listed("disk-failure")
class CachesWhatItFailedToSave(ReplacesItsFile):
    cached = None

    def load(self):
        return self.cached or super().load()

    def save(self, stacks):
        self.cached = stacks
        with suppress(OSError):
            super().save(stacks)


@listed("disk-failure")
class AppendsAfterATornLine(ReplacesItsFile):
    """A half-written last line is skipped, and so is the next one, which is joined to it."""

    def load(self):
        for line in reversed(self.file.read_text().splitlines() if self.file.exists() else []):
            with suppress(ValueError):
                return json.loads(line)
        return {}

    def save(self, stacks):
        with self.file.open("a") as file:
            file.write(json.dumps(stacks) + "\n")


@listed()
class InSqlite(ReplacesItsFile):
    def __init__(self, folder):
        self.database = sqlite3.connect(folder / "stacks.db", timeout=0.05)
        self.database.executescript("PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS versions (stacks)")
        self.close = self.database.close

    def load(self):
        with closing(self.database.execute("SELECT stacks FROM versions ORDER BY rowid DESC")) as rows:
            return json.loads(next(rows, ["{}"])[0])

    def save(self, stacks):
        with self.database:
            self.database.execute("INSERT INTO versions VALUES (?)", [json.dumps(stacks)])


@listed("disk-failure")
class ReadsALockedDatabaseAsEmpty(InSqlite):
    def load(self):
        try:
            return super().load()
        except sqlite3.OperationalError as error:
            if "locked" not in str(error):
                raise
            return {}


@listed("disk-recovery")
class NeverRollsBack(InSqlite):
    """As a session of an ORM does, it refuses every call after a failed commit."""

    has_failed = False

    def load(self):
        if self.has_failed:
            raise RuntimeError("the last transaction failed and is still open")
        return super().load()

    def save(self, stacks):
        self.has_failed = True
        super().save(stacks)
        self.has_failed = False
