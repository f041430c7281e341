"""Correct backends that take the opposite choice wherever the contract leaves one free."""

import asyncio
import copy
import random
import threading
import uuid

from statecert import refused
from statecert.backends.contents import apply_edit
from statecert.backends.forking import is_valid_metadata, settled_prefix
from statecert.backends.grants import is_in_scope, parse_grant
from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.fork import MemoryForks, Request
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry

OPAQUE = ("agents", "parameters")
"""Id maps and parameters, where an extra field would be content."""


def embellished(value, key=None):
    """Sets reversed, and an extra field in every object that may have one."""
    if isinstance(value, list):
        items = [embellished(item) for item in value]
        return items[::-1] if key in ("rows", "adds", "sessions") else items
    if not isinstance(value, dict) or key in OPAQUE:
        return value
    if key == "tools":
        return {name: embellished(tool) for name, tool in reversed(value.items())}
    return {
        "extra": [1, {"outcome": "held"}],
        **{name: embellished(item, name) for name, item in reversed(value.items())},
    }


class Wrapper:
    def __init__(self, store):
        self.store = store

    def __getattr__(self, name):
        method = getattr(self.store, name)
        return method if name == "close" else lambda **arguments: self.call(name, method, arguments)


class Embellishing(Wrapper):
    def call(self, name, method, arguments):
        return embellished(method(**arguments) or {})


class ContraryPermissions(MemoryPermissions):
    """The last true reason, repeats refused, and a race wherever one may be claimed."""

    running = ()

    def apply(self, session, grant, pause):
        self.paused(session, pause)
        parsed = parse_grant(session, grant, grant["add"])
        with self.lock:
            if self.is_taken(parsed):
                return refused("dot_conflict", message="taken")
            if not self.is_well_formed(parsed):
                return refused("malformed")
            return super().apply(session, grant, lambda: None)

    def paused(self, session, pause):
        with self.lock:
            overlapped = session in self.running
            self.running += (session,)
        try:
            pause()
        finally:
            with self.lock:
                place = self.running.index(session)
                self.running = self.running[:place] + self.running[place + 1 :]
        return overlapped

    def restore(self, session, rows, pause):
        epoch = self.epoch(session)
        overlapped = self.paused(session, pause)
        grants = [parse_grant(session, row, add) for row in rows for add in row["adds"]]
        with self.lock:
            if self.epoch(session) != epoch or (overlapped and len(rows) == 1):
                return refused("raced")
            if any(map(self.is_taken, grants)):
                return refused("dot_conflict")
            names = {(row["behavior"], row["rule"]) for row in rows}
            repeats = len(names) < len(rows) or len({(grant.dot, grant.owner) for grant in grants}) < len(grants)
            if repeats or not all(map(self.is_well_formed, grants)):
                return refused("malformed")
            if not all(is_in_scope(row, session) for row in rows):
                return refused("foreign_scope")
            return super().restore(session, rows, lambda: None)

    def end(self, session):
        with self.lock:
            super().end(session)
            self.epochs[session] += 1


class ForgetfulPermissions(MemoryPermissions):
    """Core only: a dot is free once it is not live, and a repeat races nothing."""

    def is_taken(self, grant):
        live = (held[grant.dot] for held in self.grants.values() if grant.dot in held)
        return any(other.owner != grant.owner for other in live)

    def land(self, grant):
        if grant.dot not in self.grants.get(grant.session, {}):
            super().land(grant)


class FirstRepeatWins(MemoryPermissions):
    def install(self, session, grants):
        super().install(session, grants[::-1])


class OptimisticRegistry(MemoryRegistry):
    """No writer waits: an update that was overtaken runs again."""

    def update(self, edits, fail, pause):
        while True:
            base = self.current
            draft = copy.deepcopy(base.content)
            for edit in edits:
                apply_edit(draft, edit)
            pause()
            if fail:
                return refused("update_failed")
            with self.writer:
                if self.current is base:
                    return self.publish(draft)


class ContraryForks(MemoryForks):
    """Random ids, jumping revisions, the last true reason, and a pause even before a refusal or a repeat."""

    def __init__(self, config):
        super().__init__(config)
        self.random = random.Random(1)

    def create(self, **fields):
        with self.lock:
            super().create(**fields)
            self.by_id[fields["id"]]["revision"] = self.random.choice((0, 7, 2**52))
            return {"session": self.shown(fields["id"])}

    def append(self, id, events):
        with self.lock:
            self.by_id[id]["revision"] += self.random.randrange(1000)
            return super().append(id, events)

    def child(self, request, source):
        return {**super().child(request, source), "id": str(uuid.uuid4()), "revision": self.random.randrange(10**6)}

    def fork(self, reference, source, expected_revision, turn, title, labels, pause, cancelled=False, fault=None):
        request = Request(reference["id"], source, expected_revision, turn, title, list(labels), cancelled)
        pause()
        with self.lock:
            answer = self.from_receipt(request) or self.last_refusal(request)
            # A lost outcome may be looked up and answered truthfully.
            return answer or self.commit(request, None if fault == "lost_after_commit" else fault)

    def last_refusal(self, request):
        source = self.by_id.get(request.source)
        if source and settled_prefix(source["history"], request.turn) is None:
            return refused("history_unavailable")
        if source and source["busy"]:
            return refused("busy")
        if request.cancelled:
            return refused("cancelled")
        if self.host["closing"] and not is_valid_metadata(request.title):
            return refused("closed")
        return self.source_refusal(request) or self.call_refusal(request)

    def receipt(self, reference):
        return refused("reference_unavailable") if reference["scope"] != "local" else super().receipt(reference)


class GuardedForks(MemoryForks):
    """Core only, like Maka: a guard comes before any receipt, and the revision counts marks but not every event."""

    def guard(self, cancelled=False):
        if cancelled:
            return refused("cancelled")
        # Maka has both words for a host that stops.
        return refused(("closed", "cancelled")[len(self.by_id) % 2]) if self.host["closing"] else None

    def check(self, request):
        return self.guard(request.cancelled) or super().check(request)

    def receipt(self, reference):
        return self.guard() or super().receipt(reference)

    def append(self, id, events):
        with self.lock:
            session = self.by_id[id]
            for event in events:
                begins = all(earlier["turn"] != event["turn"] for earlier in session["history"])
                session["revision"] += begins or event["end"]
                session["history"].append(dict(event))
            return {"revision": session["revision"]}

    def mark(self, id, busy):
        with self.lock:
            self.by_id[id]["revision"] += self.by_id[id]["busy"] != busy
            super().mark(id, busy)


class Unreliable(Wrapper):
    """Some writes answer `unavailable`, and some `unknown`: those take effect at once, later or never."""

    WRITES = ("apply", "restore", "replace", "update", "fork")

    def __init__(self, store, choices):
        super().__init__(store)
        self.choices, self.late, self.lock, self.running = choices, [], threading.Lock(), 0

    def call(self, name, method, arguments):
        with self.lock:
            roll = self.choices.random()
            # A late write would wait for a held update, and take this call with it.
            if self.late and not self.running and self.choices.random() < 0.2:
                self.late.pop(0)()
            self.running += 1
        try:
            return self.answer(method, arguments, roll) if name in self.WRITES else method(**arguments)
        finally:
            with self.lock:
                self.running -= 1

    def answer(self, method, arguments, roll):
        if roll < 0.03:
            return refused("unavailable")
        if roll < 0.05:
            method(**arguments)
        elif roll < 0.07:
            later = copy.deepcopy({**arguments, "pause": lambda: None} if "pause" in arguments else arguments)
            self.late.append(lambda: method(**later))
        elif roll >= 0.08:
            return method(**arguments)
        return {"outcome": "unknown"}


class AsyncPermissions:
    def __init__(self, config):
        self.store = MemoryPermissions(config)

    async def apply(self, session, grant, pause):
        await pause()
        return self.store.apply(session, grant, lambda: None)

    async def restore(self, session, rows, pause):
        epoch = self.store.epoch(session)
        await pause()
        if self.store.epoch(session) != epoch:
            return refused("raced")
        return self.store.restore(session, rows, lambda: None)

    async def read(self, session):
        await asyncio.sleep(0)
        return self.store.read(session)

    snapshot = read

    async def end(self, session):
        self.store.end(session)

    async def close(self, discard):
        await asyncio.sleep(0)


class AsyncBackend(MemoryBackend):
    suites = {"permissions": ["hold", "concurrent"]}

    async def open(self, store, suite, config, folder, resume):
        return AsyncPermissions(config)


async def async_backend():
    return AsyncBackend()


def backend_of(suite, store, capabilities=None):
    class Backend(MemoryBackend):
        suites = {suite: MemoryBackend.suites[suite] if capabilities is None else capabilities}
        stores = {suite: store}

    return Backend


def unreliable(suite, store, seed):
    choices = random.Random(seed)
    return backend_of(suite, lambda config: Unreliable(store(config), choices))


CONTRARY = {
    "permissions": backend_of("permissions", lambda config: Embellishing(ContraryPermissions(config))),
    "merging": backend_of("permissions", FirstRepeatWins),
    "async": async_backend,
    "registry": backend_of("registry", lambda config: Embellishing(OptimisticRegistry(config))),
    "fork": backend_of("fork", lambda config: Embellishing(ContraryForks(config))),
}
