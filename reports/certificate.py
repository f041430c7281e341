"""What a certificate says, as data. It is the predicate of an in-toto statement."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from statecert.models.rules import Level
from statecert.reports.result import BackendInfo
from statecert.reports.text import clipped, printable

SELF_ATTESTATION = (
    "Self-attestation: whoever holds the key ran the test. The certificate proves who vouches for the evidence, "
    "and that the evidence conforms. It does not prove which program produced it."
)


class Digest(Struct, frozen=True):
    sha256: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class Resource(Struct, frozen=True):
    name: str
    digest: Digest


class PlanClaim(Struct, frozen=True):
    version: int
    calls: int
    pace: float
    minimum_hits: int
    seed: int


class Transport(Struct, frozen=True, omit_defaults=True):
    """What the way to the backend allowed. Some of the plan's calls depend on it."""

    killable: bool
    probes: list[str]
    wire_checked: bool
    """The check of an HTTP adapter's own format passed. No history shows it."""
    retries: int = 0
    accidents: int = 0
    """As in the report. A history holds only the last try of each trace."""


class Tally(Struct, frozen=True):
    """What a suite's history amounts to."""

    hits: dict[str, int]
    """For each rule that passed."""
    unsupported: list[str]
    """The rules that need a capability which was not declared, or an optional call that is absent."""
    calls: int
    traces: int
    overlaps: int
    two_process_overlaps: int
    reopens: int
    kills: int


class OtherSuite(Struct, frozen=True):
    """Of a suite that is not a bundled contract: the optional calls that the backend offered, and those it did not."""

    offered: list[str]
    absent: list[str]


class SuiteClaim(Struct, frozen=True, omit_defaults=True):
    declared: list[str]
    not_declared: list[str]
    tally: Tally
    not_bundled: OtherSuite | None = None


class Certificate(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    attestation: Literal["self-attestation"]
    versions: dict[str, str]
    plan: PlanClaim
    backend: BackendInfo
    artifact: Resource | None
    transport: Transport
    level: Level
    suites: dict[str, SuiteClaim]
    challenge: str | None
    time: Annotated[datetime, Meta(tz=True)]

    @property
    def when(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M %Z}"

    @property
    def other_suites(self) -> list[str]:
        """Those that are not bundled contracts."""
        return [name for name, suite in self.suites.items() if suite.not_bundled]

    def cautions(self) -> Iterator[str]:
        for name, suite in self.suites.items():
            if other := suite.not_bundled:
                yield f"{name} is not a bundled contract. It promises only what its own rules say."
                if other.offered or other.absent:
                    offered, absent = (", ".join(calls) or "none" for calls in (other.offered, other.absent))
                    yield f"{name} has optional calls. Offered: {offered}. Absent: {absent}."

    def gaps(self) -> Iterator[str]:
        """What a reader might take for tested, and was not."""
        for name, suite in self.suites.items():
            if suite.tally.unsupported:
                or_call = ", or offer the call" if suite.not_bundled and suite.not_bundled.absent else ""
                yield f"{', '.join(suite.tally.unsupported)}: the backend does not declare the capability{or_call}."
            if "durable" in suite.declared and not suite.tally.kills:
                yield f"{name}: kills. The store was only reopened."
            if "shared" in suite.declared and not suite.tally.two_process_overlaps:
                yield f"{name}: two processes on one store, though `shared` is declared."
        if self.transport.retries:
            yield (
                f"Tries that were cut short, and made again on a new store: {self.transport.retries:,}. "
                f"Broken connections and gateway errors: {self.transport.accidents:,}. No history shows them."
            )


def show_certificate(certificate: Certificate, key: str, unchecked: Sequence[str] = ()) -> str:
    """`key` is the fingerprint of the key that signed it."""
    artifact, plan = certificate.artifact, certificate.plan
    rows = [
        ("backend", f"{certificate.backend.name} {certificate.backend.version}"),
        ("level", f"{certificate.level}, contract {certificate.versions['contract']}, plan {plan.version}"),
        *((name, _show_suite(suite)) for name, suite in certificate.suites.items()),
        *(("note", caution) for caution in certificate.cautions()),
        *(("not tested", gap) for gap in certificate.gaps()),
        *(("not checked", what) for what in unchecked),
        ("challenge", repr(certificate.challenge) if certificate.challenge else "none, so the calls were known before"),
        ("artifact", f"sha256:{artifact.digest.sha256} {artifact.name}" if artifact else "none"),
        ("time", f"{certificate.when}, by the signer's clock"),
        ("key", f"sha256:{key}"),
    ]
    if certificate.transport.wire_checked:
        rows.append(("HTTP format", "passed, on the signer's word: no history shows this check"))
    lines = [f"  {label:<11}  {clipped(text, 300)}".replace("\n", "\\n") for label, text in rows]
    return printable("\n".join([*lines, "", SELF_ATTESTATION]))


def _show_suite(suite: SuiteClaim) -> str:
    work = f"{len(suite.tally.hits)} rules, {suite.tally.calls:,} calls"
    lacking = f"; not declared: {', '.join(suite.not_declared)}" if suite.not_declared else ""
    return f"{work}; declared: {', '.join(suite.declared) or 'nothing'}{lacking}"
