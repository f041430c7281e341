"""Stores with the honest mistakes of a first attempt."""

import threading

from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry


class ShallowSnapshots(MemoryPermissions):
    """A snapshot copies the list of rows, and so shares each row's list of adds with the store."""

    def __init__(self, config):
        super().__init__(config)
        self.rows = {}

    def snapshot(self, session):
        return {"rows": list(self._updated(session))}

    def land(self, grant):
        super().land(grant)
        self._updated(grant.session)

    def _updated(self, session):
        with self.lock:
            rows = self.read(session)["rows"]
            for row in rows:
                adds = self.rows.setdefault((session, row["behavior"], row["rule"]), [])
                adds[:], row["adds"] = row["adds"], adds
            return rows


class ChecksNothing(MemoryPermissions):
    def is_well_formed(self, grant):
        return True


class SkipsVersionThree(MemoryRegistry):
    def publish(self, content):
        if self.current.version == 2:
            super().publish(content)
        return super().publish(content)


class ForgetsToReturn(MemoryRegistry):
    def replace(self, content):
        super().replace(content)


class CutsAnEmojiInHalf(MemoryRegistry):
    def snapshot(self):
        snapshot = super().snapshot()
        snapshot["content"]["agents"]["a"] = "\ud83d"
        return snapshot


class HashesThePromptAlone(MemoryRegistry):
    def prompt_id(self, agent, prompt):
        return super().prompt_id("", prompt)


class Raises(MemoryRegistry):
    def snapshot(self):
        raise ValueError("no such \ud83d")


class HangsInReplace(MemoryRegistry):
    def replace(self, content):
        threading.Event().wait(2)
