"""What every bundled replay backend does before and after it touches storage.

A backend calls `ReplayLogic.plan`, writes the plan in one transaction, and answers `capture` and
`verify` from what it reads back. Nothing here is shared with the reference model.
"""

from statecert.backends.replay_logic.basics import RefusedError
from statecert.backends.replay_logic.logic import Plan, ReplayLogic

__all__ = ["Plan", "RefusedError", "ReplayLogic"]
