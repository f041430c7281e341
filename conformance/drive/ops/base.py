"""What every kind of step has."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.context import SECOND_PROCESS, RunContext
from statecert.drive.open_store import HeldCall, OpenStore
from statecert.models.trace import Step


class Search(Protocol):
    """The shrinker, as a step sees it. Each `accepts` runs a candidate, and keeps it if it still fails."""

    @property
    def steps(self) -> tuple[Step, ...]: ...

    def accepts_steps(self, steps: tuple[Step, ...]) -> bool: ...

    def accepts_step(self, place: int, **change: Any) -> bool: ...

    def bisect(self, too_many: int, accepts: Callable[[int], bool]) -> None: ...


class Op(Struct, gc=False):
    step: Step

    needs: ClassVar[tuple[str, ...]] = ()
    """What the target must have for any step of this kind."""
    also_calls: ClassVar[tuple[str, ...]] = ()
    """The wire calls that it makes besides its own."""
    disturbs: ClassVar[bool] = False
    """Whether it does more to a store than one caller's calls in a row do."""
    is_timed: ClassVar[bool] = False
    """Whether what it does depends on timing, unless the scheduler decides that."""

    @classmethod
    def is_available(cls, context: RunContext, *more: str) -> bool:
        """Tells whether the target can take steps of this kind, and meets the further needs."""
        return not context.lacks((*cls.needs, *more), cls.also_calls)

    def lacks(self, context: RunContext) -> str | None:
        """Returns what the target would need, and has not, to take this very step."""
        step = self.step
        faults = () if context.suite.interface.fault_params.isdisjoint(step.args) else ("faults",)
        needs = (*self.needs, *faults, *(SECOND_PROCESS if step.process else ()))
        return context.lacks(needs, (step.call, *self.also_calls))

    def why_unavailable(self, context: RunContext) -> str | None:
        need = self.lacks(context)
        return need and f"the target would need {need}"

    def take(self, store: OpenStore) -> str | None:
        """Runs the step if it may be sent now. Returns the reason if it is skipped."""
        op = self.routed(store) if self.step.process else self
        if (op.step.call, store.held is not None) in store.context.avoided:
            return "it has too often got no usable reply"
        if store.fault and not op.may_follow_a_fault(store):
            return "only plain calls and reopens can follow a fault beneath the store"
        return op.obstacle(store) or op.run(store)

    def may_follow_a_fault(self, store: OpenStore) -> bool:
        return False

    def routed(self, store: OpenStore) -> "Op":
        """Returns the step for the process that can take it, which for most kinds is the first."""
        return type(self)(replace(self.step, process=0))

    def obstacle(self, store: OpenStore) -> str | None:
        """Returns what keeps the step from being taken now. Most kinds cannot be taken during a hold."""
        return self.why_unavailable(store.context) or (after_the_release(store.held) if store.held else None)

    def run(self, store: OpenStore) -> str | None:
        """Sends the step and has its reply judged. Returns the reason if the model forbids it."""
        raise NotImplementedError

    def shrink(self, search: Search, place: int) -> None:
        """Tries simpler forms of the step, which is at this place of the failing trace."""

    def undisturbed(self) -> tuple[Step, ...]:
        """Returns what is left of the step for one caller on one process that is never disturbed."""
        return (Step(self.step.call, self.step.args, self.step.times),)


def after_the_release(held: HeldCall) -> str:
    return f"the held {held.call.method} must be released first"
