"""Checks on a batch of registrations that need no cassette."""

from statecert.backends.replay_logic.basics import RefusedError, trimmed
from statecert.protocol.backend import Json

_IDS = ("cassetteId", "rootSessionId", "workspaceId", "userId")


class Registrations:
    def checked(self, registrations: list[Json]) -> list[Json]:
        """Returns the registrations with every id trimmed."""
        batch = [self.normalised(registration) for registration in registrations]
        for registration in batch:
            self.check_complete(registration)
            self.check_same_target(batch[0], registration)
        self.check_distinct(batch)
        return batch

    def normalised(self, registration: Json) -> Json:
        rewrites = {trimmed(old): trimmed(new) for old, new in registration["rewrites"].items()}
        ids = {field: trimmed(registration[field]) for field in _IDS}
        return {**registration, **ids, "rewrites": rewrites}

    def check_complete(self, registration: Json) -> None:
        for field in _IDS:
            if not registration[field]:
                raise RefusedError("registration_invalid", f"{field} is blank")
        if not registration["profile"]["agent"]:
            raise RefusedError("registration_invalid", "the profile lacks agent")
        if not all(old and new for old, new in registration["rewrites"].items()):
            raise RefusedError("registration_invalid", "a rewrite has a blank side")

    def check_same_target(self, first: Json, other: Json) -> None:
        for field in ("workspaceId", "userId", "profile"):
            if first[field] != other[field]:
                raise RefusedError("target_mismatch", f"the registrations differ in {field}")

    def check_distinct(self, batch: list[Json]) -> None:
        if len({registration["cassetteId"] for registration in batch}) < len(batch):
            raise RefusedError("duplicate_cassette", "a cassette is registered twice")
