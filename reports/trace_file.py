"""The stored form of a failing trace."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.json import encode
from msgspec.structs import replace

from statecert.models.rules import Level
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.reports.redaction import may_hold_a_secret, redacted, spare
from statecert.reports.signature import Signature, Variant

Fingerprint = Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}\Z")]


class Exchange(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One thing that the engine did to the target, and what came of it."""

    action: str
    arguments: tuple[Any, ...]
    result: Any
    call_error: tuple[Literal["hang", "crash", "garbled", "error"], str, str] | None = None


class TraceFile(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    suite: str
    level: Level
    rule: str | None = None
    """The rule that it broke when it was saved."""
    fingerprint: Fingerprint | None = None
    signature: Signature | None = None
    """Its bug's name, and how to tell that bug's other failures. A trace that was not minimised has neither."""
    variants: tuple[Variant, ...] = ()
    """All the ways in which its bug was seen to show. Earlier releases saved none, and a looser signature instead."""
    formerly: tuple[Fingerprint, ...] = ()
    """The bugs that earlier releases saved under other rules, and that have proved to be this one."""
    is_minimal: bool = True
    """False if the job that saved it could not finish minimising it."""
    config: Json
    steps: tuple[Step, ...]
    history: tuple[Exchange, ...] = ()
    """What was observed then. `statecert repro --recorded` judges it again."""

    @property
    def trace(self) -> Trace:
        return Trace(self.config, self.steps)

    @property
    def all_variants(self) -> tuple[Variant, ...]:
        """Its variants, or else the one that its own trace and signature make."""
        if self.variants or not (self.rule and self.signature):
            return self.variants
        return (Variant(self.rule, self.signature, self.config, self.steps),)

    def redacted(self) -> "TraceFile":
        return replace(self, history=redacted_history(self.history))


def redacted_history(history: Sequence[Exchange]) -> tuple[Exchange, ...]:
    """Returns the history with what the target said redacted. What the harness sent stays, so that it replays."""
    if not may_hold_a_secret(encode(history).decode()):
        return tuple(history)
    spare([entry.arguments for entry in history])
    return tuple(
        replace(entry, result=redacted(entry.result), call_error=redacted(entry.call_error)) for entry in history
    )
