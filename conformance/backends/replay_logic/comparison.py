"""Where a captured state first departs from the expected one."""

from collections.abc import Iterator
from typing import Any

from statecert.backends.replay_logic.basics import trimmed
from statecert.protocol.backend import Json


class Comparison:
    """One comparison. Two ids agree when they are declared at the same place in their states."""

    def __init__(self, expected: Json, actual: Json) -> None:
        self._expected = expected
        self._actual = actual
        self._expected_places = self.places(expected)
        self._actual_places = self.places(actual)

    def first_difference(self) -> str | None:
        return next(self.differences("$", "", self._expected, self._actual), None)

    def places(self, state: Json) -> dict[str, tuple[object, ...]]:
        places: dict[str, tuple[object, ...]] = {}
        for section in ("sessions", "workflows", "issues"):
            for index, item in enumerate(state[section]):
                places.setdefault(item["id"], (section, index))
        for owner, session in enumerate(state["sessions"]):
            for index, turn in enumerate(session["turns"]):
                places.setdefault(turn["id"], ("turn", owner, index))
            for index, message in enumerate(session["messages"]):
                places.setdefault(message["id"], ("message", owner, index))
                for key in ("operationId", "callId"):
                    if isinstance(message["payload"].get(key), str):
                        places.setdefault(message["payload"][key], (key, owner, index))
        return places

    def differences(self, path: str, key: str, expected: Any, actual: Any) -> Iterator[str]:
        if isinstance(expected, dict) and isinstance(actual, dict):
            if self.is_session_settings(path, key):
                yield from self.settings_differences(path, expected, actual)
            else:
                yield from self.object_differences(path, expected, actual)
        elif isinstance(expected, list) and isinstance(actual, list):
            yield from self.list_differences(path, key, expected, actual)
        elif isinstance(expected, str) and isinstance(actual, str) and self.holds_ids(path, key):
            if not self.same_entity(expected, actual):
                yield path
        elif not self.same_value(expected, actual):
            yield path

    def object_differences(self, path: str, expected: Json, actual: Json) -> Iterator[str]:
        for key in sorted(expected.keys() | actual.keys()):
            if self.is_volatile(path, key):
                continue
            if key in expected and key in actual:
                yield from self.differences(f"{path}.{key}", key, expected[key], actual[key])
            else:
                yield f"{path}.{key}"

    def list_differences(self, path: str, key: str, expected: list[Any], actual: list[Any]) -> Iterator[str]:
        if len(expected) != len(actual):
            yield path
        for index, pair in enumerate(zip(expected, actual, strict=False)):
            yield from self.differences(f"{path}[{index}]", key, *pair)

    def settings_differences(self, path: str, expected: Json, actual: Json) -> Iterator[str]:
        for key in sorted(expected):
            if not self.same_value(self.setting(expected[key]), self.setting(actual.get(key))):
                yield f"{path}.{key}"

    def setting(self, value: Any) -> Any:
        if isinstance(value, str):
            return trimmed(value) or None
        return None if value is False else value

    def same_entity(self, expected: str, actual: str) -> bool:
        return self._expected_places.get(expected, expected) == self._actual_places.get(actual, actual)

    def same_value(self, expected: Any, actual: Any) -> bool:
        return type(expected) is type(actual) and bool(expected == actual)

    def holds_ids(self, path: str, key: str) -> bool:
        if key == "id":
            return ".payload." not in path
        return key.endswith(("Id", "Ids")) and key != "agentTargetId"

    def is_session_settings(self, path: str, key: str) -> bool:
        return key == "settings" and ".payload." not in path

    def is_volatile(self, path: str, key: str) -> bool:
        return key == "seq" and path.endswith(".payload") and ".payload." not in path
