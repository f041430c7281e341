"""A DSSE envelope: a payload, and signatures over the payload and its type."""

import base64
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta, Struct

from statecert.certification.keys import fingerprint
from statecert.certification.verdict import Refusal

PAYLOAD_TYPE = "application/vnd.in-toto+json"


class Signature(Struct, frozen=True):
    sig: str
    keyid: str | None = None
    """A hint. Nothing signs it, so nothing here rests on it."""


class Envelope(Struct, frozen=True, rename="camel"):
    payload_type: str
    payload: str
    signatures: Annotated[list[Signature], Meta(max_length=16)]


def seal(payload: bytes, key: Ed25519PrivateKey) -> Envelope:
    signature = base64.b64encode(key.sign(_signed_bytes(payload))).decode()
    signatures = [Signature(signature, fingerprint(key.public_key()))]
    return Envelope(PAYLOAD_TYPE, base64.b64encode(payload).decode(), signatures)


def unseal(envelope: Envelope, key: Ed25519PublicKey) -> bytes:
    """Returns the payload, if this key signed it."""
    if envelope.payload_type != PAYLOAD_TYPE:
        raise Refusal("The envelope does not hold an in-toto statement.")
    payload = _decoded(envelope.payload)
    for signature in envelope.signatures:
        try:
            key.verify(_decoded(signature.sig), _signed_bytes(payload))
        except InvalidSignature:
            continue
        return payload
    raise Refusal(
        f"The signature does not match the key {fingerprint(key)}. "
        "Another key made it, or the certificate was changed after it was signed."
    )


def _signed_bytes(payload: bytes) -> bytes:
    """Returns DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _decoded(text: str) -> bytes:
    """Decodes base64 in the standard or the URL-safe alphabet, since DSSE allows both."""
    try:
        return base64.b64decode(text, altchars=b"-_", validate=True)
    except ValueError:
        raise Refusal("The envelope is damaged: its payload or a signature is not base64.") from None
