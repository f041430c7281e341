"""Bugs that show only when an id runs through a word of the store's layout, and goes on."""

from statecert.backends.memory.fork import MemoryForks
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs.planting import planted


@planted("fork.independent")
class DeletionScansItsHistoryKeys(MemoryForks):
    """A session's events have the keys `ID:history:N`. Deleting it deletes all such keys, and any such session."""

    def delete(self, id: str) -> None:
        with self.lock:
            for other in [other for other in self.by_id if other.startswith(f"{id}:history:")]:
                super().delete(other)
            super().delete(id)


@planted("permissions.sessions-isolated")
class FirstGrantHasASessionsPath(MemoryPermissions):
    """A session's first grant has the path `ID/grants/1`. Ending it removes that path, which may be another session."""

    def end(self, session: str) -> None:
        with self.lock:
            super().end(session)
            self.grants.pop(f"{session}/grants/1", None)
