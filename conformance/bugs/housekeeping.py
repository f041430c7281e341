"""Bugs that lose a write only if the store is restarted right after its periodic housekeeping."""

from abc import ABC, abstractmethod

from statecert.bugs.writes_counted import Logged, planted_in_a_log


class _RepairedByTheNextWrite(Logged, ABC):
    """Housekeeping leaves the write that set it off out of the log, until the next one."""

    period, missing = 1, ""

    @abstractmethod
    def is_left_out(self, method: str, line: str) -> bool: ...

    def log(self, method: str, line: str, is_rotating: bool) -> None:
        is_left_out = self.is_left_out(method, line)
        super().log(method, self.missing + ("" if is_left_out else line), is_rotating)
        self.missing = line if is_left_out else ""


@planted_in_a_log("registry.durable")
class FoldKeepsTheRemovedUntilNextWrite(_RepairedByTheNextWrite):
    """Every 128th version folds the log by merging, so what that version removed is back after a restart."""

    def is_left_out(self, method: str, line: str) -> bool:
        return (self.writes + 1) % 128 == 0 and "remove_agent" in line


@planted_in_a_log("permissions.durable")
class HundredthSealWaitsForNextWrite(_RepairedByTheNextWrite):
    """Once a process has ended 100 sessions it rewrites the list of seals, from a copy that lacks the last."""

    ends = 0

    def is_left_out(self, method: str, line: str) -> bool:
        self.ends += method == "end"
        return method == "end" and self.ends % 100 == 0
