"""A restart between two calls: the store is closed and opened again, or its process is killed."""

from typing import ClassVar

from statecert.drive.context import OWN_PROCESS
from statecert.drive.faulty_calls import reopen_after_fault
from statecert.drive.open_store import OpenStore
from statecert.drive.ops.base import Op
from statecert.models.rules import DURABLE
from statecert.models.step import Call
from statecert.models.trace import REOPEN, Step


class Reopen(Op):
    needs: ClassVar[tuple[str, ...]] = ("durable",)
    also_calls, disturbs = (REOPEN,), True

    def may_follow_a_fault(self, store: OpenStore) -> bool:
        return self.step.call == REOPEN

    def run(self, store: OpenStore) -> None:
        event, store.disturbance = store.begin(self.step, {}), DURABLE
        event.reply = reopen_after_fault(store, store.fault) if store.fault else store.ask("call", 0, REOPEN, {})
        store.context.answered.add(REOPEN)
        resume(store, "reopens")

    def undisturbed(self) -> tuple[Step, ...]:
        return ()


class Kill(Reopen):
    needs = ("durable", OWN_PROCESS)

    def obstacle(self, store: OpenStore) -> str | None:
        is_waiting = store.held and store.held.window
        return self.why_unavailable(store.context) or ("a write is waiting for the held call" if is_waiting else None)

    def run(self, store: OpenStore) -> None:
        kill(store, self.step, None)


def kill(store: OpenStore, step: Step, call: Call | None) -> None:
    """Kills the process, after sending it the call if there is one, and resumes the store in a new process."""
    event, checker, store.disturbance = store.begin(step, call.params if call else {}), store.checker, DURABLE
    held, store.held = store.held, None
    early = store.ask("kill", call and call.method, event.params, step.kill_after_us or 0)
    if held:
        checker.observe(held.release, None, True)
    if call:
        event.reply = early[0] if early else None
        checker.observe(call, event.reply, not early or checker.validate(call, event.reply))
    resume(store, "kills")


def resume(store: OpenStore, counted_as: str) -> None:
    """Brings the model and the new attachment up to date after a restart."""
    store.history.counts[counted_as] += 1
    if store.has_written:
        store.unconfirmed.add(DURABLE)
    store.checker.detach()
    store.tell(0, store.settings())
