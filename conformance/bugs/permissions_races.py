"""Planted bugs that show only when calls on grants overlap."""

import time
from typing import Any

from statecert.backends.grants import Grant, parse_grant
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json, Pause, refused


@planted("permissions.seal-race", "https://github.com/langchain-ai/langgraph/pull/7207")
class GrantChecksSealEarly(MemoryPermissions):
    """A grant looks at the seal only before it pauses."""

    def apply(self, session: str, grant: Json, pause: Pause) -> Json:
        if self.is_sealed(session):
            return refused("session_ended")
        pause()
        with self.lock:
            sealed, self.sealed = self.sealed, set()
            answer = super().apply(session, grant, lambda: None)
            self.sealed = sealed
        return answer


@planted("permissions.seal-race")
class RestoreChecksSealEarly(MemoryPermissions):
    """A restore looks at the seal only before it pauses."""

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        was_sealed = self.is_sealed(session)
        answer = super().restore(session, rows, pause)
        return {"outcome": "restored"} if answer.get("reason") == "session_ended" and not was_sealed else answer


@planted("permissions.restore-race")
class RestoreNeverRaces(MemoryPermissions):
    """A restore does not notice what landed while it ran."""

    def epoch(self, session: str) -> int:
        return 0


@planted("permissions.restore-race")
class OneEpochForAllSessions(MemoryPermissions):
    """A grant on any session makes a restore lose its race."""

    def epoch(self, session: str) -> int:
        with self.lock:
            return self.epochs.total()


@planted("permissions.restore-race")
class RestoreDoesNotCountAsAWrite(MemoryPermissions):
    """Of two restores that overlap, both succeed."""

    def install(self, session: str, grants: list[Grant]) -> None:
        super().install(session, grants)
        self.epochs[session] -= 1


@planted("permissions.restore-race")
class AddToExistingRowIsNoWrite(MemoryPermissions):
    """A restore notices a new row, but not a new add on an old one."""

    def land(self, grant: Grant) -> None:
        held = self.grants.get(grant.session, {})
        unnoticed = grant.dot not in held and any(other.owner == grant.owner for other in held.values())
        super().land(grant)
        self.epochs[grant.session] -= unnoticed


@planted("permissions.restore-race")
class RefusalCountsAsAWrite(MemoryPermissions):
    """A grant that is refused for its dot makes a restore lose its race."""

    def is_taken(self, grant: Grant) -> bool:
        taken = super().is_taken(grant)
        self.epochs[grant.session] += taken
        return taken


@planted("permissions.restore-race")
class RaceFoundByComparingRows(MemoryPermissions):
    """A restore compares the rows before and after, so it misses a restore that put back the same ones."""

    repeats: tuple[str, ...] = ()

    def epoch(self, session: str) -> int:
        with self.lock:
            return hash((frozenset(self.grants.get(session, {}).values()), self.repeats.count(session)))

    def land(self, grant: Grant) -> None:
        self.repeats += (grant.session,) * (grant.dot in self.grants.get(grant.session, {}))
        super().land(grant)


@planted("permissions.landed-survives-race")
class RepeatIsNoWrite(MemoryPermissions):
    """A held restore drops a grant that answered `landed` again meanwhile."""

    def land(self, grant: Grant) -> None:
        if grant.dot not in self.grants.get(grant.session, {}):
            super().land(grant)


@planted("permissions.dot-unique")
class RestoreJudgesDotsEarly(MemoryPermissions):
    """A restore checks its dots before it pauses, so another session can take one meanwhile."""

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        grants = [parse_grant(session, row, add) for row in rows for add in row["adds"]]
        with self.lock:
            was_sound = self.fault_in(session, rows, grants) is None
        answer = super().restore(session, rows, pause)
        return {"outcome": "restored"} if was_sound and answer.get("reason") == "dot_conflict" else answer


@planted("permissions.responsive")
class RestorePausesInsideTheLock(MemoryPermissions):
    """A slow restore blocks every other call."""

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        with self.lock:
            return super().restore(session, rows, pause)


@planted("permissions.linearizable")
class DotCheckedThenInserted(MemoryPermissions):
    """The lock is let go between the check of a new dot and its insertion."""

    def land(self, grant: Grant) -> None:
        self.lock.release()
        time.sleep(0)
        self.lock.acquire()
        super().land(grant)


@planted("permissions.landed-survives-race")
class OnlyTheLastRepeatCounts(RepeatIsNoWrite):
    """Of the grants that were repeated during a restore, only the last is kept from being dropped."""

    repeated: Grant | None = None

    def land(self, grant: Grant) -> None:
        if grant.dot in self.grants.get(grant.session, {}):
            self.repeated = grant
        super().land(grant)

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        earlier = self.repeated
        given = {parse_grant(session, row, add).dot for row in rows for add in row["adds"]}

        def pause_and_look() -> Any:
            pause()
            last = self.repeated
            if last and last is not earlier and last.session == session and last.dot not in given:
                self.epochs[session] += 1

        return super().restore(session, rows, pause_and_look)


@planted("permissions.restore-race")
class ReturningDotIsNoWrite(MemoryPermissions):
    """A held restore does not notice a dot that was dropped earlier and lands again."""

    def land(self, grant: Grant) -> None:
        is_returning = grant.dot in self.owners and grant.dot not in self.grants.get(grant.session, {})
        super().land(grant)
        self.epochs[grant.session] -= is_returning
