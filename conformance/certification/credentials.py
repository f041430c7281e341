"""Keeping the target's credentials out of a history, should a reply quote them."""

from typing import Any

from msgspec.structs import replace

from statecert.reports.trace_file import Exchange
from statecert.transports.codec import decode, encode
from statecert.transports.targets import Target

_SHORTEST_BARE_SECRET = 8
"""A shorter one turns up in honest replies by chance. Blanking it there would spoil them, and give it away."""


def without_credentials(tape: list[Exchange], target: Target) -> list[Exchange]:
    """Text that the plan itself sent only looks like a credential, and stays as it is."""
    secrets = [secret for secret in target.secrets if len(secret) >= _SHORTEST_BARE_SECRET]
    as_in_json = [encode(secret).decode()[1:-1] for secret in secrets]
    redact = replace(target, secrets=tuple({*secrets, *as_in_json})).redact
    results = [encode(entry.result).decode() for entry in tape]
    suspects = {text for text in set(results) if redact(text) != text}
    if not suspects:
        return tape
    sent = encode([entry.arguments for entry in tape])

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {cleaned(key): cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        if isinstance(value, str) and (redacted := redact(value)) != value and encode(value) not in sent:
            return redacted
        return value

    clean = {text: cleaned(decode(text)) for text in suspects}
    pairs = zip(tape, results, strict=True)
    return [replace(entry, result=clean[text]) if text in clean else entry for entry, text in pairs]
