"""A change of the release that serves the store: an upgrade, a rollback, or the other's turn while both are open."""

from statecert.drive.context import RunContext
from statecert.drive.open_store import OpenStore
from statecert.drive.ops.base import Op
from statecert.models.trace import RELEASE_CHANGES, ROLLBACK, SWITCH, UPGRADE, Step
from statecert.suite.programs import START
from statecert.suite.releases import AcrossReleases

_MAY_FOLLOW = {(None, UPGRADE), (UPGRADE, ROLLBACK), (None, SWITCH), (SWITCH, SWITCH)}


class ChangeOfRelease(Op):
    def lacks(self, context: RunContext) -> str | None:
        return None if isinstance(context.suite, AcrossReleases) else "an old release, which --from names"

    def obstacle(self, store: OpenStore) -> str | None:
        calls = [event.step.call for event in store.history.events]
        last = next((call for call in reversed(calls) if call in RELEASE_CHANGES), None)
        if (last, self.step.call) not in _MAY_FOLLOW:
            return "it does not follow from the earlier changes of release"
        # A migration may fail for want of a database, which a store need not make before its first write.
        return super().obstacle(store) if store.has_written or START in calls else "nothing has been written yet"

    def run(self, store: OpenStore) -> None:
        event = store.begin(self.step, {})
        event.reply = store.ask("call", 0, self.step.call, {})
        store.checker.detach()
        store.tell(0, store.settings())

    def undisturbed(self) -> tuple[Step, ...]:
        return (self.step,)
