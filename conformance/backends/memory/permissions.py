"""Permission grants in memory."""

import threading
from collections import Counter

from statecert.backends.grants import Dot, Grant, as_rows, is_in_scope, is_well_formed, parse_grant
from statecert.protocol.backend import Json, Pause, refused


class MemoryPermissions:
    def __init__(self, config: Json) -> None:
        self.lock = threading.RLock()
        self.grants: dict[str, dict[Dot, Grant]] = {}
        self.sealed: set[str] = set()
        self.owners: dict[Dot, tuple[str, str, str]] = {}
        """Never pruned: a dot stays bound after its grant is gone."""
        self.epochs: Counter[str] = Counter()
        """Counts each session's successful writes, so that a restore can tell whether it was overtaken."""

    def apply(self, session: str, grant: Json, pause: Pause) -> Json:
        pause()
        parsed = parse_grant(session, grant, grant["add"])
        with self.lock:
            if self.is_sealed(session):
                return refused("session_ended")
            if not self.is_well_formed(parsed):
                return refused("malformed")
            if self.is_taken(parsed):
                return refused("dot_conflict")
            self.land(parsed)
        return {"outcome": "landed"}

    def read(self, session: str) -> Json:
        with self.lock:
            return as_rows(self.grants.get(session, {}).values())

    def snapshot(self, session: str) -> Json:
        return self.read(session)

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        epoch = self.epoch(session)
        pause()
        grants = [parse_grant(session, row, add) for row in rows for add in row["adds"]]
        with self.lock:
            if self.is_sealed(session):
                return refused("session_ended")
            if self.epoch(session) != epoch:
                return refused("raced")
            reason = self.fault_in(session, rows, grants)
            if reason:
                return refused(reason)
            self.install(session, grants)
        return {"outcome": "restored"}

    def end(self, session: str) -> None:
        with self.lock:
            self.sealed.add(session)
            self.grants.pop(session, None)

    def close(self, discard: bool) -> None:
        """Does nothing, since nothing outlives the object."""

    def is_sealed(self, session: str) -> bool:
        return session in self.sealed

    def is_well_formed(self, grant: Grant) -> bool:
        return is_well_formed(grant)

    def is_taken(self, grant: Grant) -> bool:
        return self.owners.get(grant.dot, grant.owner) != grant.owner

    def epoch(self, session: str) -> int:
        with self.lock:
            return self.epochs[session]

    def fault_in(self, session: str, rows: list[Json], grants: list[Grant]) -> str | None:
        if not all(is_in_scope(row, session) for row in rows):
            return "foreign_scope"
        if not all(row["adds"] for row in rows) or not all(map(self.is_well_formed, grants)):
            return "malformed"
        claims = {(grant.dot, grant.owner) for grant in grants}
        if len(claims) > len({dot for dot, _ in claims}) or any(map(self.is_taken, grants)):
            return "dot_conflict"
        return None

    def land(self, grant: Grant) -> None:
        self.grants.setdefault(grant.session, {}).setdefault(grant.dot, grant)
        self.owners[grant.dot] = grant.owner
        # A repeat counts too: it answered `landed`, so a restore that began earlier must not drop it.
        self.epochs[grant.session] += 1

    def install(self, session: str, grants: list[Grant]) -> None:
        self.grants[session] = self.restrictions(session) | {grant.dot: grant for grant in grants}
        self.owners.update((grant.dot, grant.owner) for grant in grants)
        self.epochs[session] += 1

    def restrictions(self, session: str) -> dict[Dot, Grant]:
        return {dot: grant for dot, grant in self.grants.get(session, {}).items() if grant.behavior != "allow"}
