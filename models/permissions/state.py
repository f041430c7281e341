"""What the permissions model remembers."""

from msgspec import Struct

from statecert.models.permissions.rows import Dot, Entries

Owner = tuple[str, str, str]
"""Session, behavior, rule."""


class Hold(Struct, frozen=True):
    session: str
    was_sealed: bool
    changed: bool = False
    """A new add landed, or a restore succeeded, on the session."""
    repeated: frozenset[Dot] = frozenset()
    ended: bool = False


class LastWrite(Struct, frozen=True):
    """The write that a read confirms, or that takes the blame for a wrong one."""

    session: str
    rules: tuple[str, ...]
    """The first takes the blame. All are hit when a read confirms the write."""
    carried: frozenset[Dot] = frozenset()
    confirmed: bool = False


class Permissions(Struct, frozen=True):
    strict: bool
    sessions: dict[str, Entries] = {}
    sealed: frozenset[str] = frozenset()
    owners: dict[Dot, tuple[Owner, ...]] = {}
    """Every owner that each dot has had, the latest last."""
    kept: dict[str, tuple[str, Entries]] = {}
    hold: Hold | None = None
    last: LastWrite | None = None

    def live_owner(self, dot: Dot) -> Owner | None:
        owners = self.owners.get(dot)
        return owners[-1] if owners and dot in self.sessions[owners[-1][0]] else None
