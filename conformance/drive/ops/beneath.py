"""A call during which the store's connection is lost, or its disk fails."""

from typing import cast

from statecert.drive.context import RunContext
from statecert.drive.faulty_calls import family_of, send_with_fault
from statecert.drive.open_store import OpenStore
from statecert.drive.ops.base import Search
from statecert.drive.ops.faults import CutShort
from statecert.models.step import Call
from statecert.models.trace import Fault


class FaultyCall(CutShort):
    @property
    def fault(self) -> Fault:
        return cast(Fault, self.step.fault)

    def lacks(self, context: RunContext) -> str | None:
        cancels = ["cancellable"] * (self.fault.kind == "reply-after-cancel")
        return super().lacks(context) or context.lacks([family_of(self.fault).needs, *cancels])

    def cut(self, store: OpenStore, call: Call) -> None:
        send_with_fault(store, self.step, call, self.fault)

    def shrink(self, search: Search, place: int) -> None:
        """Tries the call without its fault, and then with the plainest and quickest fault of the same family."""
        fault = self.fault
        if fault.is_of_the_disk:
            plainer = [Fault("disk-full")]
        else:
            plainer = [Fault("request-lost"), Fault("request-lost", fault.at), Fault("reply-lost", fault.at)]
        for other in (None, *plainer):
            if other == fault or search.accepts_step(place, fault=other):
                return


class ConnectionFault(FaultyCall):
    needs = ("proxy",)


class DiskFault(FaultyCall):
    needs = ("disk",)
