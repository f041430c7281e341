"""The plan that `certify` runs, and the terms that each plan sets. Of an older plan, only its file in `plans/` is kept.

Any change to the calls or the rules makes another plan. That includes a change to a generator, to a model's hits or
to the order of a campaign. A test pins them.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.generate.plan import Plan
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.models.rules import Level, Rule
from statecert.reports.certificate import OtherSuite, PlanClaim
from statecert.suite.catalogue import CONTRACTS, SUITES, Catalogue
from statecert.suite.suite import Suite

CAPABILITIES = ("hold", "concurrent", "durable", "shared", "faults")
_MAX_CHALLENGE_LENGTH = 200
_DURABLE_SHARE = 0.3
"""Of its calls, a job sends no less than this to a durable store."""
_PACE = 1.0
"""Whatever the transport. It leaves no mark on a history, so a vendor could claim the slowest."""


class SuiteTerms(Struct, frozen=True):
    rules: list[Rule]
    capabilities: list[str]
    calls: int
    durable_calls: int
    """The least number of calls: without `durable`, and with it."""
    optional: list[str] = []
    """The calls that a backend may lack."""

    def all_but(self, declared: list[str]) -> list[str]:
        return [capability for capability in self.capabilities if capability not in declared]


class Terms(Struct, frozen=True, kw_only=True):
    version: int
    release: str
    """A version of statecert that generates the plan's calls."""
    calls: int
    minimum_hits: int
    overlaps: int
    reopens: int
    kills: int
    """The least number of each, where the target has the capability."""
    suites: dict[str, SuiteTerms]

    def including(self, suites: Iterable[Suite]) -> "Terms":
        """Returns the terms with those of each suite that they lack. A plan's file has the frameworks' suites too."""
        added = {}
        for suite in (suite for suite in suites if suite.name not in self.suites):
            calls = self.calls / suite.cost
            rules = list(map(suite.with_calls, suite.rules.values()))
            least = int(calls), int(calls * _DURABLE_SHARE)
            added[suite.name] = SuiteTerms(rules, capabilities_of(suite), *least, sorted(suite.optional))
        return replace(self, suites=self.suites | added)

    def claim(self, challenge: str | None) -> PlanClaim:
        digest = hashlib.sha256(f"statecert plan {self.version}\n{challenge or ''}".encode()).digest()
        seed = int.from_bytes(digest[:8]) >> 11  # 53 bits, which every JSON reader keeps exact.
        return PlanClaim(self.version, self.calls, _PACE, self.minimum_hits, seed)


class FixedPlan(Struct, frozen=True):
    version: int
    effort: Plan
    suites: Mapping[str, Suite]

    def including(self, catalogue: Catalogue) -> "FixedPlan":
        """Returns the plan with the other suites that the catalogue has loaded, which get the same effort."""
        others = {suite.name: suite for suite in catalogue.mentioned_by(()) if suite.name not in CONTRACTS}
        return replace(self, suites={**self.suites, **others}) if others else self

    @property
    def other_suites(self) -> list[Suite]:
        return [suite for name, suite in self.suites.items() if name not in CONTRACTS]

    def settings(self, level: Level, names: Sequence[str], challenge: str | None) -> Settings:
        selection, seed = select(self.suites, level, names), self.terms().claim(challenge).seed
        return Settings(label="", selection=selection, plan=self.effort, seed=seed, pace=_PACE)

    def terms(self) -> Terms:
        return Terms(
            version=self.version,
            release=version("statecert"),
            calls=self.effort.calls,
            minimum_hits=self.effort.minimum_hits,
            overlaps=self.effort.overlaps,
            reopens=self.effort.reopens,
            kills=self.effort.kills,
            suites={},
        ).including(self.suites.values())


PLAN = FixedPlan(
    version=3,
    effort=Plan(
        calls=200_000,
        # What Hypothesis draws from a seed differs between its versions.
        examples=0,
        overlaps=400,
        reopens=100,
        kills=20,
        directed_kills=24,
        aimed_kills=24,
        refusals=400,
        # A buyer has only the history to generate the calls from, so no word is learned.
        word_calls=6_000,
        soak=512,
        soak_calls=9_000,
        sizes=(6, 12, 34, 130, 1030),
        minimum_hits=5,
    ),
    suites=SUITES,
)


def stored_terms() -> dict[int, Terms]:
    plans = (msgspec.json.decode(file.read_bytes(), type=Terms) for file in (files(__package__) / "plans").iterdir())
    return {terms.version: terms for terms in plans}


def capabilities_of(suite: Suite) -> list[str]:
    """Returns the capabilities that a suite can test."""
    known = {rule.needs for rule in suite.rules.values()}
    if "concurrent" in known:
        known.add("shared")
    if suite.interface.fault_params:
        known.add("faults")
    return [capability for capability in CAPABILITIES if capability in known]


def not_bundled(suite: Suite, optional: Collection[str], absent: Collection[str]) -> OtherSuite | None:
    """Returns what a certificate says of a suite's optional calls. `absent` has the wire names of those lacking."""
    if suite.name in CONTRACTS:
        return None
    lacking = sorted(call for call in optional if suite.wire_name(call) in absent)
    return OtherSuite(sorted(set(optional).difference(lacking)), lacking)


def checked_challenge(text: str | None) -> str | None:
    """Returns the challenge if it is valid. An empty one is refused, since it is most likely an unset variable."""
    if text is not None and not (text.strip() and text.isprintable() and len(text) <= _MAX_CHALLENGE_LENGTH):
        raise SetupError(
            f"A challenge must be 1 to {_MAX_CHALLENGE_LENGTH} printable characters, on one line.",
            "Use the text just as the buyer gave it.",
        )
    return text
