"""What a buyer asks of a certificate."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from statecert.certification.plan import CAPABILITIES, FixedPlan, capabilities_of
from statecert.certification.verdict import Refusal
from statecert.errors import SetupError
from statecert.reports.certificate import Certificate, Resource
from statecert.reports.text import word

_LEVELS = ("core", "strict")
_CURRENT_PLAN = "current-plan"
_CLOCK_SKEW = timedelta(hours=1)


class Demands(Struct, frozen=True):
    required: Sequence[str] = ()
    challenge: str | None = None
    artifact: Resource | None = None
    max_age: timedelta | None = None

    def check(self, certificate: Certificate, current: FixedPlan) -> None:
        unmet = [*self._mismatches(certificate), *self._staleness(certificate), *self._shortfalls(certificate, current)]
        if unmet:
            raise Refusal(*dict.fromkeys(unmet))

    def _staleness(self, certificate: Certificate) -> Iterator[str]:
        if self.max_age is None:
            return
        age = datetime.now(UTC) - certificate.time
        if age > self.max_age:
            yield f"The certificate is dated {certificate.when}, which is more than {_span(self.max_age)} ago."
        elif age < -_CLOCK_SKEW:
            yield f"The certificate is dated {certificate.when}, which is in the future, so its age is unknown."

    def _mismatches(self, certificate: Certificate) -> Iterator[str]:
        if self.challenge is not None and self.challenge != certificate.challenge:
            theirs = f"the challenge {word(certificate.challenge, 200)}" if certificate.challenge else "no challenge"
            yield f"The certificate is for {theirs}, not {word(self.challenge, 200)}."
        if self.artifact and not certificate.artifact:
            yield "The certificate names no artifact."
        elif self.artifact and certificate.artifact and self.artifact.digest != certificate.artifact.digest:
            yield (
                f"The certificate is for the artifact sha256:{certificate.artifact.digest.sha256}, "
                f"and {self.artifact.name} is sha256:{self.artifact.digest.sha256}."
            )

    def _shortfalls(self, certificate: Certificate, current: FixedPlan) -> Iterator[str]:
        if _CURRENT_PLAN in self.required and (theirs := certificate.plan.version) != current.version:
            yield f"The current plan, {current.version}, is required, and the certificate is for plan {theirs}."
        if "strict" in self.required and certificate.level != "strict":
            yield "The level strict is required, and the certificate is for core."
        suites = [name for name in self.required if name in current.suites] or list(certificate.suites)
        known = {suite: claim.declared + claim.not_declared for suite, claim in certificate.suites.items()}
        for name in self.required:
            suite, _, capability = name.partition(":")
            if name in CAPABILITIES:
                having = [suite for suite in suites if name in known.get(suite, CAPABILITIES)]
                if not having:
                    yield f"The capability {name} is required, and is no part of {' or '.join(suites)}."
                for suite in having:
                    yield from _lacks(certificate, suite, name)
            elif suite in current.suites:
                yield from _lacks(certificate, suite, capability)


def _span(time: timedelta) -> str:
    count, unit = (time // timedelta(hours=1), "hour") if time.seconds else (time.days, "day")
    return f"{count} {unit}{'s' * (count != 1)}"


def _lacks(certificate: Certificate, suite: str, capability: str) -> Iterator[str]:
    claim = certificate.suites.get(suite)
    if claim is None:
        yield f"The suite {suite} is required, and the certificate does not cover it."
        if capability:
            yield f"The capability {capability} is required for {suite}, which the certificate does not cover."
    elif capability and capability not in claim.declared:
        yield f"The capability {capability} is required, and the backend does not declare it for {suite}."
    elif capability == "shared" and not claim.tally.two_process_overlaps:
        yield f"The capability shared is required. It is declared for {suite}, but no second process was tested."


def requirements(options: Sequence[str], plan: FixedPlan) -> list[str]:
    """Returns the names given to `--require`. Each option may hold several, with commas between."""
    names = [name.strip() for option in options for name in option.split(",")]
    pairs = [f"{suite.name}:{capability}" for suite in plan.suites.values() for capability in capabilities_of(suite)]
    known = (*plan.suites, *_LEVELS, *CAPABILITIES, *pairs, _CURRENT_PLAN)
    if unknown := [name for name in dict.fromkeys(names) if name not in known]:
        raise SetupError(
            f"{', '.join(map(repr, unknown))} cannot be required.",
            f"Name a suite ({', '.join(plan.suites)}), a level ({', '.join(_LEVELS)}), a capability "
            f"({', '.join(CAPABILITIES)}), one that a suite has, as in fork:durable, or {_CURRENT_PLAN}.",
        )
    return names
