"""Recorded agent targets become the ones that this runtime has."""

from typing import Any

from statecert.backends.replay_logic.basics import trimmed


class Rewriting:
    def applied(self, value: Any, rewrites: dict[str, str]) -> Any:
        """Returns a deep copy of `value` with its targets rewritten."""
        if isinstance(value, dict):
            return {
                key: self.target(child, rewrites)
                if isinstance(child, str) and self.names_target(key)
                else self.applied(child, rewrites)
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [self.applied(item, rewrites) for item in value]
        return value

    def names_target(self, key: str) -> bool:
        return key == "agentTargetId"

    def target(self, recorded: str, rewrites: dict[str, str]) -> str:
        return rewrites.get(trimmed(recorded), recorded)
