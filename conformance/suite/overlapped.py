"""The model of a declared suite whose core level promises less of overlapping calls than of calls made in turn."""

from collections.abc import Sequence
from typing import Any

from statecert.models.step import Accepted, Call, Json, Violation
from statecert.suite.callbacks import Callback
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.operations import Alternative


class _OverlappedCall(Call, frozen=True):
    writes: list[tuple[str, Json]]


class OverlappedModel(DeclaredModel):
    def __init__(self, when_overlapped: Callback, *declared: Any) -> None:
        super().__init__(*declared)
        self._when_overlapped = when_overlapped

    def step(
        self, state: Declared, call: Call, reply: Json, overlapping: Sequence[Call]
    ) -> Accepted[Declared] | Violation:
        # A write that a kill cut short runs no longer, though it may still show.
        writes = [(other.method, other.params) for other in overlapping if not other.params.get("lost")]
        if writes and not state.strict:
            call = _OverlappedCall(call.method, call.params, writes)
        return super().step(state, call, reply, overlapping)

    def alternatives(self, state: Declared, call: Call) -> list[Alternative]:
        usual = super().alternatives(state, call)
        if not usual or not isinstance(call, _OverlappedCall):
            return usual
        subject, named = "The function of `when_overlapped`", (call.method, call.params)
        given = self._when_overlapped.guarded(subject, state.value, named, call.writes)
        return usual if given is None else self.operations[call.method].alternatives_in(state.value, given)
