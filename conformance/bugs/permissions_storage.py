"""Planted bugs in how grants are keyed, encoded and capped."""

import re
import unicodedata

from statecert.backends.grants import Grant
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json


@planted("permissions.sessions-isolated", "https://github.com/langchain-ai/langgraph/issues/8300")
class EndDeletesByLike(MemoryPermissions):
    """`end` deletes with LIKE, so `_` and `%` in a session id match other sessions."""

    def end(self, session: str) -> None:
        pattern = re.escape(session).replace("_", ".").replace("%", ".*")
        with self.lock:
            self.grants = {other: held for other, held in self.grants.items() if not re.fullmatch(pattern, other)}
            super().end(session)


@planted("permissions.sessions-isolated")
class EndDeletesByKeyPrefix(MemoryPermissions):
    """`end` deletes the keys under `<session>:`, which include those of `<session>:more`."""

    def end(self, session: str) -> None:
        with self.lock:
            self.grants = {other: held for other, held in self.grants.items() if not other.startswith(session + ":")}
            super().end(session)


@planted("permissions.sessions-isolated")
class SealIgnoresCase(MemoryPermissions):
    """Seals are looked up without regard to case."""

    def is_sealed(self, session: str) -> bool:
        return any(session.lower() == other.lower() for other in self.sealed)


@planted("permissions.seal-one-way")
class SealsKeptInAPlainObject(MemoryPermissions):
    """Seals are properties of a JavaScript object, where assigning to `__proto__` stores nothing."""

    def is_sealed(self, session: str) -> bool:
        return session != "__proto__" and super().is_sealed(session)


@planted("permissions.seal-one-way", "https://github.com/mastra-ai/mastra/pull/24238")
class OnlyTheLastThousandSeals(MemoryPermissions):
    """Seals are kept in a cache of a thousand."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.order: list[str] = []

    def end(self, session: str) -> None:
        with self.lock:
            super().end(session)
            self.order.append(session)
            if len(self.order) > 1000:
                self.sealed.discard(self.order.pop(0))


class _KeyedDots(MemoryPermissions):
    def key(self, actor: str, counter: int) -> object:
        raise NotImplementedError

    def is_taken(self, grant: Grant) -> bool:
        key = self.key(*grant.dot)
        recent = list(self.owners.items())[-50:]
        return super().is_taken(grant) or any(self.key(*dot) == key and owner != grant.owner for dot, owner in recent)


@planted("permissions.grant-lands")
class DotKeyIsConcatenated(_KeyedDots):
    """A dot is keyed by actor and counter run together, so a1#1 is a#11."""

    def key(self, actor: str, counter: int) -> object:
        return f"{actor}{counter}"


@planted("permissions.grant-lands")
class CounterWrapsAt32Bits(_KeyedDots):
    """A dot is keyed by the low 32 bits of its counter."""

    def key(self, actor: str, counter: int) -> object:
        return actor, counter % 2**32


@planted("permissions.grant-lands")
class ActorIsNormalised(MemoryPermissions):
    """An actor comes back in Unicode's composed form."""

    def land(self, grant: Grant) -> None:
        super().land(grant)
        held = self.grants[grant.session]
        held[grant.dot] = held[grant.dot]._replace(actor=unicodedata.normalize("NFC", grant.actor))


@planted("permissions.grant-lands", "https://github.com/THU-MAIC/OpenMAIC/issues/1493")
class TextEndsAtALineSeparator(MemoryPermissions):
    """Stored text is cut at U+2028."""

    def land(self, grant: Grant) -> None:
        super().land(grant._replace(created_at=grant.created_at.partition("\u2028")[0]))


@planted("permissions.restore-replaces", "https://github.com/mastra-ai/mastra/pull/24238")
class RestoreWritesOneBatch(MemoryPermissions):
    """A restore installs its first thousand adds."""

    def install(self, session: str, grants: list[Grant]) -> None:
        super().install(session, grants[:1000])


@planted("permissions.grant-lands")
class ReadShowsOnePageOfAdds(MemoryPermissions):
    """A read shows the first hundred adds of each row."""

    def read(self, session: str) -> Json:
        return {"rows": [{**row, "adds": row["adds"][:100]} for row in super().read(session)["rows"]]}
