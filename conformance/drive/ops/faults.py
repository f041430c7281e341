"""What goes wrong around a call: its process is killed, its task is cancelled, or its objects are edited."""

from typing import ClassVar

from statecert.drive.open_store import OpenStore
from statecert.drive.ops.base import Op, Search
from statecert.drive.ops.calls import ONE_KIND, is_a_setting
from statecert.drive.ops.restarts import Kill, kill, resume
from statecert.drive.ops.stops import send_scheduled, shrink_stops
from statecert.judge.history import Event
from statecert.models.rules import CANCEL_SAFE, DURABLE
from statecert.models.step import Call
from statecert.models.trace import SCRIBBLE, Step
from statecert.transports.scheduler.messages import SCHEDULE


class CutShort(Op):
    """A call that may never get its reply. Its write then lands wholly, at any later time, or never."""

    disturbs = True

    def obstacle(self, store: OpenStore) -> str | None:
        if self.step.times or "hold" in self.step.args:
            return ONE_KIND
        return super().obstacle(store) or ("a setting cannot be cut short" if is_a_setting(store, self.step) else None)

    def run(self, store: OpenStore) -> str | None:
        step = self.step
        if (call := store.resolve(step.call, step.args)) is None:
            return store.checker.why_never_sent(step.call, step.args)
        self.cut(store, call)
        return None

    def cut(self, store: OpenStore, call: Call) -> None:
        raise NotImplementedError

    def shrink(self, search: Search, place: int) -> None:
        search.accepts_step(place, stops=None)
        search.accepts_step(place, kill_after_us=None, cancel=False, stops=None)
        shrink_stops(search, place)


class TimedKill(CutShort):
    needs: ClassVar[tuple[str, ...]] = Kill.needs
    also_calls, is_timed = Kill.also_calls, True

    def cut(self, store: OpenStore, call: Call) -> None:
        kill(store, self.step, call)


class KillAtStop(TimedKill):
    needs = (*Kill.needs, SCHEDULE)

    def cut(self, store: OpenStore, call: Call) -> None:
        event = store.begin(self.step, call.params)
        send_scheduled(store, "kill", [[event]])
        if is_cut := _has_halted(event):
            store.disturbance = DURABLE
            store.ask("kill", None, {}, 0)
        _observe(store, call, event)
        if is_cut:
            resume(store, "kills")


class Cancel(CutShort):
    needs = ("cancellable", SCHEDULE)

    def cut(self, store: OpenStore, call: Call) -> None:
        event = store.begin(self.step, call.params)
        send_scheduled(store, "cancel", [[event]])
        if is_cut := _has_halted(event):
            store.disturbance = CANCEL_SAFE
        _observe(store, call, event)
        if is_cut:
            store.history.counts["cancellations"] += 1
            store.unconfirmed.add(CANCEL_SAFE)


class Scribble(Op):
    """Edits the objects that earlier calls took and returned, which must not change the store."""

    needs, disturbs = (SCRIBBLE,), True

    def run(self, store: OpenStore) -> None:
        event, store.disturbance = store.begin(self.step, {}), store.model.aliasing_rule
        event.reply = store.ask("call", 0, SCRIBBLE, {})
        store.checker.state = store.model.scribbled(store.state)

    def undisturbed(self) -> tuple[Step, ...]:
        return ()


def _has_halted(event: Event) -> bool:
    return bool(event.ran and event.ran.halts)


def _observe(store: OpenStore, call: Call, event: Event) -> None:
    is_lost = _has_halted(event) and event.reply is None
    store.checker.observe(call, event.reply, is_lost or store.checker.validate(call, event.reply))
