"""Which steps a target may be sent at a given moment, and through which process. The model has its own say."""

from collections.abc import Sequence

from msgspec import Struct

from statecert.drive.context import RunContext
from statecert.judge.history import Event
from statecert.models.step import Call
from statecert.models.trace import ENGINE_STEPS, KILL, RELEASE, Step


class Hold(Struct):
    """A call that is waiting at its pause point."""

    call: Call
    window: list[tuple[Event, Call, bool]] = []
    """A write that may be waiting for it and the calls since, each with whether it was evasive."""

    @property
    def release(self) -> Call:
        """The call's release, as a model sees it."""
        return Call(RELEASE, {"method": self.call.method, "params": self.call.params})


def obstacle(context: RunContext, step: Step, hold: Hold | None) -> str | None:
    """Returns what keeps a step that overlaps no other from being taken now, if anything."""
    method, interface = step.call, context.suite.interface
    if (method, hold is not None) in context.avoided:
        return "it has too often got no usable reply"
    if method == RELEASE:
        return None if hold else "no call is held"
    is_special = step.process or step.is_cut_short or method in ENGINE_STEPS
    may_lack = is_special or context.absent or not interface.staging_params.isdisjoint(step.args)
    if may_lack and (reason := lack(context, step)):
        return reason
    if (step.is_cut_short and step.times) or ((step.is_cut_short or step.times) and "hold" in step.args):
        return "a call can only be one of held, repeated and cut short"
    if not hold:
        return None
    if method == KILL:
        return "a write is waiting for the held call" if hold.window else None
    is_second_waiter = hold.window and method in interface.waiting
    if is_second_waiter or method in ENGINE_STEPS or step.times or step.is_cut_short or step.args.get("hold"):
        return f"the held {hold.call.method} must be released first"
    return None


def lack(context: RunContext, step: Step) -> str | None:
    """Returns the reason if the target cannot take such a step at all."""
    need = context.lacks(step)
    return need and f"the target would need {need}"


def belongs_to_first(context: RunContext, step: Step, settings: Sequence[Call]) -> bool:
    """Tells whether only the first process can take the step. Holds, handles and settings belong to one attachment."""
    if step.call in ENGINE_STEPS or "hold" in step.args or step.is_cut_short:
        return True
    has_handle = not context.suite.interface.handle_params.isdisjoint(step.args)
    return has_handle or any(step.call == setting.method for setting in settings)


def is_local(context: RunContext, step: Step) -> bool:
    """Tells whether the call works on what the first process has in memory."""
    traits = context.suite.interface.calls.get(step.call)
    return traits is not None and traits.local
