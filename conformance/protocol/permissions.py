"""The store of the permissions suite."""

from typing import Protocol

from statecert.protocol.backend import Eventually, Json, Pause, Result, Store


class PermissionStore(Store, Protocol):
    def apply(self, session: str, grant: Json, pause: Pause) -> Result:
        """Pause after the call has begun and before it reads the grant, outside any lock."""

    def read(self, session: str) -> Result: ...

    def snapshot(self, session: str) -> Result:
        """The harness keeps the very object that this returns, and looks at it again later."""

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Result:
        """Pause after noting the session's state and before reading the rows, outside any lock."""

    def end(self, session: str) -> Eventually[None]: ...
