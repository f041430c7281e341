"""A call of the suite, sent once or many times, through either process."""

from functools import partial

from statecert.drive.faulty_calls import send_after_fault
from statecert.drive.open_store import OpenStore
from statecert.drive.ops.base import Op, Search, after_the_release
from statecert.models.step import Call
from statecert.models.trace import Step, rounds
from statecert.suite.programs import RESUME

ONE_KIND = "a call can only be one of held, repeated and cut short"


class PlainCall(Op):
    def may_follow_a_fault(self, store: OpenStore) -> bool:
        """A local call also changes what its caller has in memory, of which an error may leave any part."""
        step = self.step
        is_staged = not store.context.suite.interface.staging_params.isdisjoint(step.args)
        is_tied = belongs_to_first(store, step) or (is_local(store, step) and step.call != RESUME)
        return not (step.times or step.process or is_staged or is_tied)

    def routed(self, store: OpenStore) -> Op:
        """Keeps a step from the second process if it needs the first's state, or if a hold would block the second."""
        held, interface = store.held, store.context.suite.interface
        is_waiting = held and held.window and held.window[0][0].step.process
        may_wait = held and interface.waiting and store.second_settings is None
        is_tied = belongs_to_first(store, self.step) or is_local(store, self.step)
        return super().routed(store) if is_tied or is_waiting or may_wait else self

    def obstacle(self, store: OpenStore) -> str | None:
        step, context, held = self.step, store.context, store.held
        interface = context.suite.interface
        # Nearly every step is of this kind, and needs nothing.
        may_lack = step.process or step.call in context.absent or not interface.fault_params.isdisjoint(step.args)
        if may_lack and (reason := self.why_unavailable(context)):
            return reason
        return after_the_release(held) if held and held.window and step.call in interface.waiting else None

    def run(self, store: OpenStore) -> str | None:
        step = self.step
        if (call := store.resolve(step.call, step.args)) is None:
            return store.checker.why_never_sent(step.call, step.args)
        if store.fault:
            send_after_fault(store, step, call, store.fault)
        else:
            send(store, step, call)
        return None

    def shrink(self, search: Search, place: int) -> None:
        search.accepts_step(place, process=0)


class Repeat(PlainCall):
    """Only the event of the last sending is kept."""

    def obstacle(self, store: OpenStore) -> str | None:
        return Op.obstacle(self, store) or (ONE_KIND if "hold" in self.step.args else None)

    def run(self, store: OpenStore) -> None:
        first = len(store.history.events)
        for args in rounds(self.step):
            if call := store.resolve(self.step.call, args):
                del store.history.events[first:]
                send(store, self.step, call)

    def shrink(self, search: Search, place: int) -> None:
        super().shrink(search, place)
        if self.step.times > 1:
            search.bisect(self.step.times, partial(_accepts_times, search, place))
        if place < len(search.steps) and (step := search.steps[place]).times:
            # A later step may name the last round's ids. As those of a plain call, they can be made plain too.
            *_, last = rounds(step)
            search.accepts_step(place, times=0, args=last)


def send(store: OpenStore, step: Step, call: Call) -> str | None:
    """Sends a call and has it judged. Returns the outcome of a write, if that is decided."""
    method, held, checker = call.method, store.held, store.checker
    event = store.begin(step, call.params)
    if step.process:
        store.prepare_second_process()
    if held and method in store.context.suite.interface.waiting:
        early = store.ask("begin", step.process, method, call.params)
        event.reply, event.end = (early[0], event.end) if early else (None, 0)
        held.window.append((event, call, bool(early) and checker.validate(call, event.reply)))
        return None
    reply = event.reply = store.ask("call", step.process, method, call.params)
    store.context.answered.add(method)
    if held and held.window:
        held.window.append((event, call, checker.validate(call, reply)))
    elif not checker.judge(call, reply) and method in store.model.writes:
        outcome: str = reply.get("outcome", "done")
        store.has_written |= outcome not in ("refused", "held")
        return outcome
    return None


def belongs_to_first(store: OpenStore, step: Step) -> bool:
    """Tells whether the call has a hold, a handle or a setting, all of which belong to one attachment."""
    has_handle = not store.context.suite.interface.handle_params.isdisjoint(step.args)
    return "hold" in step.args or has_handle or is_a_setting(store, step)


def is_a_setting(store: OpenStore, step: Step) -> bool:
    return any(step.call == setting.method for setting in store.model.reattach(store.state))


def is_local(store: OpenStore, step: Step) -> bool:
    """Tells whether the call works on what the first process has in memory."""
    traits = store.context.suite.interface.calls.get(step.call)
    return traits is not None and traits.local


def _accepts_times(search: Search, place: int, times: int) -> bool:
    return times > 0 and search.accepts_step(place, times=times)
