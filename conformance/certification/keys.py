"""Ed25519 keys, kept as PEM files or in OpenSSH's form."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from statecert.errors import SetupError
from statecert.reports.files import read_text

_MAKE_A_PAIR = "`statecert keygen FILE` makes a pair: FILE signs, and FILE.pub verifies."
_UNREADABLE = (ValueError, UnsupportedAlgorithm, InvalidTag)


def public_path(private_path: Path) -> Path:
    return Path(f"{private_path}.pub")


def generate_pair(path: Path, passphrase: bytes = b"") -> Ed25519PublicKey:
    """Writes both files or neither."""
    key = Ed25519PrivateKey.generate()
    public = key.public_key()
    encryption = serialization.BestAvailableEncryption(passphrase) if passphrase else NoEncryption()
    _create(path, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption), 0o600)
    try:
        _create(public_path(path), public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo), 0o644)
    except SetupError:
        path.unlink()
        raise
    return public


def read_private_key(path: Path, passphrase: Callable[[], bytes] = bytes) -> Ed25519PrivateKey:
    """Reads a private key. `passphrase` is called only if the key has one."""
    text = _key_text(path)
    is_openssh = b"-----BEGIN OPENSSH PRIVATE KEY-----" in text
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    key: object = None
    try:
        key = load(text, None)
    except (TypeError, *_UNREADABLE) as error:
        # Before version 45, cryptography said so of an OpenSSH key with a ValueError.
        if isinstance(error, TypeError) or "password-protected" in str(error):
            try:
                key = load(text, passphrase())
            except (TypeError, *_UNREADABLE):
                raise SetupError(f"The passphrase does not open the key {path}.", "Check it, and try again.") from None
        elif is_openssh and isinstance(error, UnsupportedAlgorithm):
            cause = f"The key {path} cannot be used: {str(error).rstrip('.')}."
            raise SetupError(cause, "Use one from `ssh-keygen -t ed25519`, with its default cipher.") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise SetupError(f"{path} is not a private Ed25519 key in PEM or OpenSSH form.", _MAKE_A_PAIR)
    return key


def read_public_key(path: Path) -> Ed25519PublicKey:
    text = _key_text(path)
    is_openssh = text.split(maxsplit=1)[:1] == [b"ssh-ed25519"]
    if is_openssh and b"\n" in text:
        raise SetupError(f"{path} has several lines, and an OpenSSH key has one.", "Keep only the signer's key in it.")
    try:
        key: object = (serialization.load_ssh_public_key if is_openssh else serialization.load_pem_public_key)(text)
    except _UNREADABLE:
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise SetupError(f"{path} is not a public Ed25519 key in PEM or OpenSSH form.", _MAKE_A_PAIR)
    return key


def fingerprint(key: Ed25519PublicKey) -> str:
    """Returns the SHA-256 of the key in DER form."""
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def _key_text(path: Path) -> bytes:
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
