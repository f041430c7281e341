"""The fixed plan that a certificate stands for.

`verify` generates the plan's calls again, so any change to them orphans the certificates already issued. That
includes a change to a generator, to a model's hits or to the order of a campaign. A test pins their digest.
"""

import hashlib
from collections.abc import Sequence

from msgspec import Struct

from statecert.errors import SetupError
from statecert.generate.plan import Plan
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.models.rules import Level
from statecert.reports.certificate import PlanClaim
from statecert.suites import SUITES

_PACE = 1.0
"""Whatever the transport. It leaves no mark on a history, so a vendor could claim the slowest."""
_MAX_CHALLENGE_LENGTH = 200


class FixedPlan(Struct, frozen=True):
    version: int
    effort: Plan

    def settings(self, level: Level, suites: Sequence[str], challenge: str | None) -> Settings:
        selection = select(SUITES, level, suites)
        return Settings(label="", selection=selection, plan=self.effort, seed=self.seed(challenge), pace=_PACE)

    def claim(self, challenge: str | None) -> PlanClaim:
        return PlanClaim(self.version, self.effort.calls, _PACE, self.effort.minimum_hits, self.seed(challenge))

    def seed(self, challenge: str | None) -> int:
        """53 bits, which every JSON reader keeps exact."""
        digest = hashlib.sha256(f"statecert plan {self.version}\n{challenge or ''}".encode()).digest()
        return int.from_bytes(digest[:8]) >> 11


PLAN = FixedPlan(
    version=1,
    effort=Plan(
        calls=200_000,
        # What Hypothesis draws from a seed differs between its versions.
        examples=0,
        overlaps=400,
        reopens=100,
        kills=20,
        directed_kills=24,
        aimed_kills=24,
        sizes=(6, 12, 34, 130, 1030),
        minimum_hits=5,
    ),
)


def checked_challenge(text: str | None) -> str | None:
    """An empty one is most likely an unset variable, and must not pass for no challenge."""
    if text is not None and not (text.strip() and text.isprintable() and len(text) <= _MAX_CHALLENGE_LENGTH):
        raise SetupError(
            f"A challenge must be 1 to {_MAX_CHALLENGE_LENGTH} printable characters, on one line.",
            "Use the text just as the buyer gave it.",
        )
    return text
