"""The store of the replay suite."""

from typing import Protocol

from statecert.protocol.backend import Eventually, Json, Result, Store


class ReplayStore(Store, Protocol):
    def put_cassette(self, cassette_id: str, cassette: Json) -> Eventually[None]:
        """Keep the cassette as it is, valid or not."""

    def prepare(self, registrations: list[Json], anchor: str, fault: int | None = None) -> Result:
        """With `fault`, that storage write fails, counting from 1, and the answer is `storage_failed`."""

    def put_state(
        self, workspace_id: str, sessions: list[Json], workflows: list[Json], issues: list[Json]
    ) -> Eventually[None]:
        """Replace all that the workspace holds, as if a replay had run. What `verify` expects stays."""

    def capture(self, workspace_id: str, root_session_id: str) -> Result: ...

    def verify(self, workspace_id: str, cassette_id: str) -> Result: ...

    def dump(self) -> Result: ...
