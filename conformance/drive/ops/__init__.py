"""The kinds of step. Each says what it needs of a target, how it runs and how it shrinks.

A `Step` is how generators write a step and how files store it. `op_of` tells its kind. To add a kind, subclass `Op`
and name it there: neither the executor nor the shrinker needs a change.
"""

from statecert.drive.ops.base import Op
from statecert.drive.ops.beneath import ConnectionFault, DiskFault
from statecert.drive.ops.calls import PlainCall, Repeat
from statecert.drive.ops.faults import Cancel, KillAtStop, Scribble, TimedKill
from statecert.drive.ops.holds import Hold, Release
from statecert.drive.ops.overlaps import Overlap, OverlapAsHold
from statecert.drive.ops.releases import ChangeOfRelease
from statecert.drive.ops.restarts import Kill, Reopen
from statecert.models.trace import KILL, RELEASE, RELEASE_CHANGES, REOPEN, SCRIBBLE, Step

_BY_NAME: dict[str, type[Op]] = {RELEASE: Release, REOPEN: Reopen, KILL: Kill, SCRIBBLE: Scribble}
_BY_NAME |= dict.fromkeys(RELEASE_CHANGES, ChangeOfRelease)


def op_of(step: Step) -> Op:
    if step.client:
        return OverlapAsHold(step) if step.as_hold else Overlap(step)
    if step.call in _BY_NAME:
        return _BY_NAME[step.call](step)
    if step.fault:
        return DiskFault(step) if step.fault.is_of_the_disk else ConnectionFault(step)
    if step.cancel:
        return Cancel(step)
    if step.kill_after_us is not None:
        return TimedKill(step) if step.stops is None else KillAtStop(step)
    if step.times:
        return Repeat(step)
    return Hold(step) if step.args.get("hold") else PlainCall(step)
