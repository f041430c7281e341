"""What the fork model remembers."""

from msgspec import Struct

from statecert.models.step import Json

Identity = tuple[str, int, str | None]
"""Source, expected revision, turn."""

UNSEEN = "\0"
"""A lost fork is filed under this and its operation until a reply shows its id. No real id holds U+0000."""


class Receipt(Struct, frozen=True):
    identity: Identity
    session: str | None
    """None once the fork is deleted."""
    made_by: Json
    """The params of the call that committed it."""


class Hold(Struct, frozen=True):
    params: Json
    reasons: dict[str, str]
    """The refusal reasons that were true when the call began."""
    source_revision: int | None
    was_repeat: bool


class LastWrite(Struct, frozen=True):
    """The call that a listing confirms, or that takes the blame for a wrong one."""

    rule: str | None = None
    session: str | None = None
    hits: tuple[str, ...] = ()


class Forks(Struct, frozen=True):
    host: Json
    strict: bool
    sessions: dict[str, Json] = {}
    """As on the wire. A revision is None after a lost write, until a reply shows it."""
    receipts: dict[str, Receipt] = {}
    operations: dict[str, str] = {}
    """The operation that made each fork, deleted or not."""
    earlier: dict[str, int | None] = {}
    """For every id ever used: the session's revision before its last append or its deletion."""
    floors: dict[str, int] = {}
    """The least revision of each session that a mark or a lost append has touched, until a reply shows the real one."""
    doubted: frozenset[str] = frozenset()
    """Operations whose commit was lost to a fault, and that no repeat has settled."""
    hold: Hold | None = None
    last: LastWrite = LastWrite()
