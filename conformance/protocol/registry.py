"""The store of the registry suite."""

from typing import Any, Protocol

from statecert.protocol.backend import Json, Pause, Result, Store


class RegistryStore(Store, Protocol):
    def version(self) -> Result: ...

    def snapshot(self) -> Result:
        """The harness keeps the very object that this returns, and looks at it again later."""

    def ids(self, agent: str, tool: str, snapshot: Any = None) -> Result:
        """From `snapshot`, an earlier result of that method, or else from the current content."""

    def replace(self, content: Json) -> Result: ...

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Result:
        """Pause inside the update function, after its edits and before it fails or returns."""
