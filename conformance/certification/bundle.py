"""A certificate's folder: a signed in-toto statement, and the files whose hashes it holds."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta, Struct, field

from statecert.certification.envelope import Envelope, seal, unseal
from statecert.certification.verdict import Refusal
from statecert.errors import SetupError
from statecert.reports.certificate import Certificate, Digest, Resource
from statecert.reports.files import as_json, read_json, write_atomically
from statecert.reports.text import word
from statecert.transports.codec import NOT_JSON

T = TypeVar("T")

ENVELOPE_NAME = "certificate.dsse.json"
MAX_FILE_BYTES = 256 * 1024**2
MAX_JSON_BYTES = 1024**2
"""Of the envelope and the report, which are read whole."""

PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")

_MAC_FOLDER = "__MACOSX"
_FOLDER_SETTINGS = {".ds_store", "thumbs.db", "desktop.ini", ".directory"}
_APPLE_DOUBLE = "._"
_MAX_DEPTH = 16


class Statement(Struct, frozen=True, kw_only=True, rename="camel"):
    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: Annotated[list[Resource], Meta(max_length=64)]
    """The artifact, if there is one, and then the files."""
    predicate_type: Literal["urn:statecert:certificate"]
    predicate: dict[str, Any]


def resource_of(path: Path) -> Resource:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SetupError(f"{path} could not be read: {error.strerror}.", "Check its path.") from None
    return Resource(path.name.encode(errors="replace").decode(), Digest(digest))


def sign_folder(folder: Path, certificate: Certificate, key: Ed25519PrivateKey) -> None:
    files = [resource_of(path) for path in sorted(folder.iterdir())]
    statement = Statement(
        type="https://in-toto.io/Statement/v1",
        subject=[certificate.artifact, *files] if certificate.artifact else files,
        predicate_type="urn:statecert:certificate",
        predicate=msgspec.to_builtins(certificate),
    )
    write_atomically(folder / ENVELOPE_NAME, as_json(seal(as_json(statement), key)))


def open_folder(folder: Path, key: Ed25519PublicKey) -> Certificate:
    """Returns the certificate, if this key signed it and the folder holds exactly the files that it lists."""
    envelope = read_part(folder / ENVELOPE_NAME, Envelope)
    try:
        statement = msgspec.json.decode(unseal(envelope, key), type=Statement)
        if statement.predicate.get("format") != 1:
            raise Refusal("The certificate is in a format that is not known here. Upgrade statecert.")
        certificate = msgspec.convert(statement.predicate, Certificate)
    except NOT_JSON as error:
        raise Refusal(f"What was signed is not a statecert certificate: {error}.") from None
    files = statement.subject
    if certificate.artifact:
        if files[:1] != [certificate.artifact]:
            raise Refusal("The certificate's artifact is not the first subject of its statement.")
        files = files[1:]
    _check_files(folder, files)
    return certificate


def _check_files(folder: Path, files: list[Resource]) -> None:
    for file in files:
        if not PLAIN_NAME.fullmatch(file.name):
            raise Refusal(f"The certificate lists the path {word(file.name)}, which is not a name inside the folder.")
    listed = {file.name for file in files}
    if len(listed) < len(files):
        raise Refusal("The certificate lists a file twice.")
    expected = {ENVELOPE_NAME, *listed, *ignored_files_in(folder)}
    for path in folder.iterdir():
        if path.name not in expected:
            raise added(path.name)
    for file in files:
        check_plain_file(folder / file.name)
        if resource_of(folder / file.name) != file:
            raise Refusal(f"{file.name} was changed or truncated: its hash is not the one that was signed.")


def added(name: str) -> Refusal:
    return Refusal(f"{word(name)} was added: the certificate does not list it.")


def check_plain_file(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    """Refuses a file that is missing or too large, a link, which could lead out of the folder, and a pipe."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise Refusal(f"{path.name} is not a plain file inside the folder.")
    if not path.exists():
        raise Refusal(f"{path.name} is missing.")
    if path.stat().st_size > limit:
        raise Refusal(f"{path.name} is past the limit of {limit >> 20} MiB.")


def read_part(path: Path, kind: type[T]) -> T:
    check_plain_file(path, MAX_JSON_BYTES)
    try:
        return read_json(path, kind, "file")
    except SetupError as error:
        raise Refusal(error.cause.replace(str(path), path.name)) from None


def ignored_name(parts: Sequence[str], is_folder: bool) -> str | None:
    """Returns the name under which to report a file or folder that a file manager left, and None for any other."""
    name = parts[-1]
    if not is_folder and name.lower() not in _FOLDER_SETTINGS and not name.startswith(_APPLE_DOUBLE):
        return None
    if _MAC_FOLDER in (parts if is_folder else parts[:-1]):
        return _MAC_FOLDER
    return None if is_folder else name


def ignored_files_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if _is_ignored(path, (path.name,)))


def _is_ignored(path: Path, parts: tuple[str, ...]) -> bool:
    if path.is_symlink() or len(parts) > _MAX_DEPTH or not ignored_name(parts, path.is_dir()):
        return False
    if path.is_dir():
        return all(_is_ignored(inside, (*parts, inside.name)) for inside in path.iterdir())
    return path.is_file()
