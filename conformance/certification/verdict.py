"""What `verify` found, for a person or a program, and the exception that refuses evidence."""

import json
from typing import Literal

import msgspec
from msgspec import Struct

from statecert.reports.certificate import Certificate, show_certificate
from statecert.reports.text import printable, word


class Refusal(Exception):
    """Evidence that does not hold. Its arguments are the causes: `verify` prints them, and exits 1."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class Verdict(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    verdict: Literal["verified", "refused"]
    key: str
    reasons: list[str] = []
    ignored: list[str] = []
    notes: list[str] = []
    not_tested: list[str] = []
    not_checked: list[str] = []
    certificate: Certificate | None = None
    """Only once it is verified, so that no program reads claims that nothing bears out."""

    def as_json(self) -> str:
        """Returns JSON in ASCII, so that a backend's name cannot drive a terminal."""
        return json.dumps(msgspec.to_builtins(self), indent=2)

    def as_text(self) -> str:
        if self.certificate:
            lines = ["VERIFIED", show_certificate(self.certificate, self.key, self.not_checked)]
        else:
            lines = [f"REFUSED: {reason}" for reason in self.reasons]
        if self.ignored:
            lines.append(f"Ignored, as a file manager's and not signed: {', '.join(map(word, self.ignored))}")
        return printable("\n".join(lines))
