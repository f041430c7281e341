"""How much a job tries on each suite. Effort is counted, not timed, so a slow machine tests as much as a fast one."""

import math

from msgspec import Struct
from msgspec.structs import replace

from statecert.strategies.awkward import FUZZ_SIZES, SIZES

_LEAST_FULL_PACE = 0.2
"""Below this, less exploration is not enough: the other slow parts of the plan shrink too."""
_LEAST_SHARE_TO_WAIT = 0.5


class Plan(Struct, frozen=True, kw_only=True):
    calls: int
    """Of plain exploration."""
    random_seconds: float = 0.0
    """About how long those may take on a suite that states no cost. With 0, its cost is taken to be 1."""
    examples: int
    """Of the Hypothesis machine."""
    overlaps: int
    reopens: int
    kills: int
    """Traces of each kind, where the target has the capability."""
    directed_kills: int = 12
    """Scenarios to run again with a kill in them."""
    aimed_kills: int = 12
    """Kills that close in on the moment of a commit."""
    schedules: int = 0
    line_kills: int = 0
    """Traces in which the scheduler switches between calls, and in which it kills at a line."""
    held_races: int = 0
    """Traces in which the scheduler moves a pause point. They are directed, so workers do not share them out."""
    faults: int = 0
    """Traces with a lost connection, and half as many with a disk fault."""
    waits_out_faults: bool = False
    """Whether a few faults last for seconds, so as to outlast a store's own timeouts."""
    refusals: int = 0
    """Traces in which calls are refused, during a hold or before their cause is removed."""
    word_calls: int = 0
    """For the words of the dictionary. The user's own are sent besides."""
    learns: bool = False
    """Whether the dictionary has the backend's own words. The calls then depend on more than its replies."""
    soak: int = 0
    """The last round count of a soak test."""
    soak_calls: int = 0
    """For all soak tests together. Where that is too few, they are shorter."""
    longest_soak: int = 0
    """Of those that a timed job adds."""
    share: float = 1.0
    """Of the sweeps, and of the scenarios to run again with reopens or a second process. The seed picks which."""
    sizes: tuple[int, ...]
    minimum_hits: int = 3
    minimising_seconds: float = 20.0
    """For each finding."""

    def at_cost(self, cost: float) -> "Plan":
        costly = ("examples", "overlaps", "reopens", "schedules")
        return replace(self, **{name: math.ceil(getattr(self, name) / cost) for name in costly})

    def at_pace(self, pace: float) -> "Plan":
        share = min(pace / _LEAST_FULL_PACE, 1)
        slow = ("overlaps", "reopens", "kills", "directed_kills", "aimed_kills", "schedules", "line_kills", "faults")
        fewer = {name: math.ceil(getattr(self, name) * share) for name in slow}
        fewer |= {name: math.ceil(getattr(self, name) * pace**0.5) for name in ("refusals", "word_calls", "soak_calls")}
        fewer["waits_out_faults"] = self.waits_out_faults and share > _LEAST_SHARE_TO_WAIT
        return replace(self, calls=round(self.calls * pace), examples=round(self.examples * pace), share=share, **fewer)


DEFAULT = Plan(
    calls=15_000,
    random_seconds=20.0,
    examples=10,
    overlaps=60,
    reopens=20,
    kills=6,
    schedules=480,
    line_kills=10,
    held_races=80,
    faults=160,
    waits_out_faults=True,
    refusals=50,
    word_calls=2000,
    learns=True,
    soak=512,
    soak_calls=2700,
    sizes=SIZES,
)
"""docs/explanation/detection.md gives, for each of these, the most that a planted bug has needed."""

FUZZ = replace(
    DEFAULT,
    calls=5_000,
    random_seconds=7.0,
    examples=0,
    overlaps=8,
    reopens=4,
    kills=1,
    schedules=60,
    line_kills=1,
    faults=32,
    refusals=8,
    longest_soak=4096,
    sizes=FUZZ_SIZES,
)
"""One round. A timed job repeats its plan's random part until the time is up."""
