"""Planted bugs in verifying a replay."""

from collections.abc import Iterator
from typing import Any

from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic.capturing import Capturing
from statecert.backends.replay_logic.comparison import Comparison
from statecert.bugs.planting import planted
from statecert.bugs.replay_parts import planted_in_logic
from statecert.protocol.backend import Json

_NO_COMPARISON = "https://github.com/Cyrax321/CONTINUUM/pull/50"


@planted_in_logic("replay.verify-detects", _NO_COMPARISON)
class VerifyComparesNothing(Comparison):
    """Any state that can be captured matches."""

    def first_difference(self) -> str | None:
        return None


@planted_in_logic("replay.verify-detects", _NO_COMPARISON)
class VerifySkipsOutcome(Comparison):
    """A turn's outcome is not compared."""

    def is_volatile(self, path: str, key: str) -> bool:
        return key == "outcome" or super().is_volatile(path, key)


@planted_in_logic("replay.verify-detects")
class VerifyIgnoresExtraItems(Comparison):
    """Lists are compared as far as the expected one goes."""

    def list_differences(self, path: str, key: str, expected: list[Any], actual: list[Any]) -> Iterator[str]:
        return super().list_differences(path, key, expected, actual[: len(expected)])


@planted_in_logic("replay.verify-detects")
class VerifyIgnoresReferences(Comparison):
    """Ids are left out of the comparison, so a reference may point anywhere."""

    def same_entity(self, expected: str, actual: str) -> bool:
        return True


@planted_in_logic("replay.verify-detects")
class VerifyTakesOneForTrue(Comparison):
    """Values are compared with the language's own equality."""

    def same_value(self, expected: Any, actual: Any) -> bool:
        return bool(expected == actual)


@planted_in_logic("replay.verify-detects")
class VerifyNamesNoPlace(Comparison):
    """The path of a difference stops at the session."""

    def first_difference(self) -> str | None:
        path = super().first_difference()
        return path and "".join(path.partition("]")[:2])


@planted_in_logic("replay.verify-detects")
class VerifyDropsEverySeq(Comparison):
    """A key named seq is ignored at any depth."""

    def is_volatile(self, path: str, key: str) -> bool:
        return key == "seq"


@planted("replay.verify-detects")
class VerifyNormalisesInPlace(MemoryReplay):
    """Verify strips sequence numbers from the stored messages."""

    def verify(self, workspace_id: str, cassette_id: str) -> Json:
        reply = super().verify(workspace_id, cassette_id)
        for session in self.workspaces[workspace_id]["sessions"] if reply["outcome"] != "refused" else ():
            for message in session["messages"]:
                message["payload"].pop("seq", None)
        return reply


@planted("replay.verify-detects")
class UnknownCassetteMatches(MemoryReplay):
    """With nothing to compare, verify passes."""

    def verify(self, workspace_id: str, cassette_id: str) -> Json:
        reply = super().verify(workspace_id, cassette_id)
        return {"outcome": "matched"} if reply.get("reason") == "unknown_cassette" else reply


@planted_in_logic("replay.verify-accepts")
class VerifyMindsCallIds(Comparison):
    """A tool call's id has to be the recorded one."""

    def holds_ids(self, path: str, key: str) -> bool:
        return key != "callId" and super().holds_ids(path, key)


@planted_in_logic("replay.verify-accepts")
class VerifyMindsExtraSettings(Comparison):
    """A setting that the recording lacks is a difference."""

    def settings_differences(self, path: str, expected: Json, actual: Json) -> Iterator[str]:
        return super().settings_differences(path, dict.fromkeys(actual) | expected, actual)


@planted_in_logic("replay.verify-accepts")
class CaptureInStorageOrder(Capturing):
    """Sessions, workflows and issues are captured in the order in which they were stored."""

    def in_order(self, items: list[Json]) -> list[Json]:
        return items


@planted_in_logic("replay.verify-exact")
class TextTakenForId(Comparison):
    """Any string that equals an id is renamed with it."""

    def holds_ids(self, path: str, key: str) -> bool:
        return key != "agentTargetId"


@planted_in_logic("replay.verify-exact")
class NestedSettingsLenient(Comparison):
    """An object named settings is compared as a subset, wherever it is."""

    def is_session_settings(self, path: str, key: str) -> bool:
        return key == "settings"


@planted_in_logic("replay.verify-exact")
class ListedIdsNotRenamed(Comparison):
    """Ids inside lists are compared as text."""

    def holds_ids(self, path: str, key: str) -> bool:
        return not path.endswith("]") and super().holds_ids(path, key)


@planted("replay.well-formed")
class VerifyRaisesWithoutRoot(MemoryReplay):
    """A root session that was never stored is an exception, not a refusal."""

    def verify(self, workspace_id: str, cassette_id: str) -> Json:
        reply = super().verify(workspace_id, cassette_id)
        if reply.get("reason") == "capture_failed" and not self.workspaces[workspace_id]["sessions"]:
            raise LookupError("no rows in result set")
        return reply
