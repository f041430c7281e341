"""What the replay model remembers."""

from msgspec import Struct

from statecert.models.replay.validation import Faults
from statecert.models.step import Json


class Recording(Struct, frozen=True):
    cassette: Json
    faults: Faults
    """Those of its two states that depend on no registration."""
    climbing: dict[str, list[str]]
    """For `initial` and `expected`: the paths with a `..`, which escape some anchors."""


class Expectation(Struct, frozen=True):
    root: str
    state: Json
    """With its targets rewritten."""
    was_rewritten: bool


class Workspace(Struct, frozen=True):
    content: Json
    """Its sessions, workflows and issues, as `dump` shows them."""
    anchor: str
    user: str
    profile: Json
    expectations: dict[str, Expectation]
    attached: bool = True
    """Whether `verify` must still know the batch. It need not after a reopen, or if the reply to prepare was lost."""


class LastCall(Struct, frozen=True):
    """The call that a dump confirms, or that takes the blame for a wrong one."""

    rule: str | None = None
    """None leaves the blame to the field that differs."""
    workspace: str | None = None
    hits: tuple[str, ...] = ()
    shared: frozenset[tuple[str, str]] = frozenset()
    targets: frozenset[str] = frozenset()
    """What the batch's rewrites could have put into the workspace."""
    had_fault: bool = False
    """Whether the prepare succeeded although a write was to fail."""


class Replays(Struct, frozen=True):
    strict: bool
    recordings: dict[str, Recording] = {}
    workspaces: dict[str, Workspace] = {}
    lost_cassettes: frozenset[str] = frozenset()
    """Ids whose `put_cassette` was cut short. No read shows whether it landed, so they are not used again."""
    wrecked: frozenset[str] = frozenset()
    """Workspaces whose prepare was cut short at core, which may leave anything there. They are not used again."""
    failed: frozenset[str] = frozenset()
    """Workspaces whose prepare failed in a way that only strict tests, and that wait for a retry."""
    last: LastCall = LastCall()
