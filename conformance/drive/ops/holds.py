"""A call that waits at the backend's own pause point, and its release."""

from msgspec.structs import replace

from statecert.drive.open_store import HeldCall, OpenStore
from statecert.drive.ops.base import Op, Search
from statecert.drive.ops.calls import send
from statecert.models.trace import RELEASE, Step


class Hold(Op):
    needs, also_calls = ("hold",), (RELEASE,)

    def run(self, store: OpenStore) -> str | None:
        step, counts = self.step, store.history.counts
        if (call := store.resolve(step.call, step.args)) is None:
            return store.checker.why_never_sent(step.call, step.args)
        outcome = send(store, step, call)
        if outcome == "held":
            store.held = HeldCall(call)
            counts.update(["held", f"held:{call.method}"])
        elif outcome not in (None, "refused"):
            counts[f"ignored_hold:{call.method}"] += 1
        return None

    def shrink(self, search: Search, place: int) -> None:
        """Tries the call without its hold, where it began and where it ended, since only its order may matter."""
        steps, plain = search.steps, unheld(self.step)
        end = next((at for at in range(place, len(steps)) if steps[at].call == RELEASE), len(steps))
        before, between, after = steps[:place], steps[place + 1 : end], steps[end + 1 :]
        if not search.accepts_steps((*before, plain, *between, *after)):
            search.accepts_steps((*before, *between, plain, *after))


class Release(Op):
    def obstacle(self, store: OpenStore) -> str | None:
        return None if store.held else "no call is held"

    def run(self, store: OpenStore) -> None:
        if (held := store.held) is None:
            return
        event, call, checker, store.held = store.begin(self.step, {}), held.release, store.checker, None
        reply = event.reply = store.ask("call", 0, RELEASE, {})
        store.context.answered.add(RELEASE)
        if not held.window:
            checker.judge(call, reply)
            return
        window = [*held.window, (event, call, checker.validate(call, reply))]
        write, write_call, _ = window[0]
        if not write.end:
            store.pending = write_call.method
            store.blame(write)
            write.end = store.clock = store.clock + 2
            write.reply = store.ask("finish")
            window[0] = (write, write_call, checker.validate(write_call, write.reply))
        store.judge_together(window)


def unheld(step: Step) -> Step:
    return replace(step, args={name: value for name, value in step.args.items() if name != "hold"})
