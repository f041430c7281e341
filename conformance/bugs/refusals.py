"""Bugs in which a refused call leaves something behind that no read shows."""

from statecert.backends.memory.fork import MemoryForks, Request
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json, Pause


@planted("fork.refusal-is-clean")
class LostWorkspaceIsRemembered(MemoryForks):
    """A refusal for a lost workspace is cached, so the same request is still refused once the workspace is back."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.cached: dict[str, Json] = {}

    def source_refusal(self, request: Request) -> Json | None:
        refusal = super().source_refusal(request)
        if refusal and refusal["reason"] == "workspace_unavailable":
            self.cached[repr(request)] = refusal
        return refusal or self.cached.get(repr(request))


@planted("permissions.restore-race")
class RefusedRestoreForgetsTheRace(MemoryPermissions):
    """A restore that is refused for a conflict resets the count that a slower restore of that session is watching."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.watched: dict[str, int] = {}

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        with self.lock:
            is_first = session not in self.watched
            self.watched.setdefault(session, self.epoch(session))
        reply = super().restore(session, rows, pause)
        with self.lock:
            if is_first:
                del self.watched[session]
            elif reply.get("reason") == "dot_conflict" and session in self.watched:
                self.epochs[session] = self.watched[session]
        return reply
