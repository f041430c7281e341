"""The store of the fork suite."""

from typing import Protocol

from statecert.protocol.backend import Eventually, Json, Pause, Result, Store


class ForkStore(Store, Protocol):
    def create(
        self,
        id: str,
        title: str,
        labels: list[str],
        workspace: str,
        access: str,
        request_permissions: bool,
        tools: list[str] | None,
        managed: bool,
    ) -> Result: ...

    def append(self, id: str, events: list[Json]) -> Result: ...

    def mark(self, id: str, busy: bool) -> Eventually[None]: ...

    def delete(self, id: str) -> Eventually[None]: ...

    def configure(self, host: Json) -> Eventually[None]: ...

    def sessions(self) -> Result: ...

    def fork(
        self,
        reference: Json,
        source: str,
        expected_revision: int,
        turn: str | None,
        title: str,
        labels: list[str],
        pause: Pause,
        cancelled: bool = False,
        fault: str | None = None,
    ) -> Result:
        """Pause after the checks on the receipt and the source and before the commit, outside any lock."""

    def receipt(self, reference: Json) -> Result: ...
