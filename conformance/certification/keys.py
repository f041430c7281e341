"""Ed25519 keys, kept as PEM files."""

import hashlib
import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from statecert.errors import SetupError
from statecert.reports.files import read_text

_MAKE_A_PAIR = "`statecert keygen FILE` makes a pair: FILE signs, and FILE.pub verifies."


def public_path(private_path: Path) -> Path:
    return Path(f"{private_path}.pub")


def generate_pair(path: Path) -> Ed25519PublicKey:
    """Writes both files or neither."""
    key = Ed25519PrivateKey.generate()
    public = key.public_key()
    _create(path, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), 0o600)
    try:
        _create(public_path(path), public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo), 0o644)
    except SetupError:
        path.unlink()
        raise
    return public


def read_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(_pem(path), password=None)
    except TypeError:
        raise SetupError(f"The key {path} is encrypted.", "Give a copy that has no passphrase.") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise SetupError(f"{path} is not a private Ed25519 key in PEM form.", _MAKE_A_PAIR)
    return key


def read_public_key(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(_pem(path))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise SetupError(f"{path} is not a public Ed25519 key in PEM form.", _MAKE_A_PAIR)
    return key


def fingerprint(key: Ed25519PublicKey) -> str:
    """The SHA-256 of the key in DER form."""
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def _pem(path: Path) -> bytes:
    lines = map(str.strip, read_text(path, "key").splitlines())
    return "\n".join(filter(None, lines)).encode()


def _create(path: Path, data: bytes, mode: int) -> None:
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
    except FileExistsError:
        raise SetupError(f"{path} exists, and a key is never overwritten.", "Choose another name.") from None
    except OSError as error:
        raise SetupError(f"{path} could not be written: {error.strerror}.", "Choose another folder.") from None
