"""A certificate's folder as one zip or tar file. No path in an archive decides where anything is written."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, cast

from msgspec import Struct

from statecert.certification.bundle import MAX_FILE_BYTES, PLAIN_NAME, added, ignored_files_in, ignored_name
from statecert.certification.verdict import Refusal
from statecert.errors import SetupError
from statecert.reports.files import write_atomically
from statecert.reports.text import word

MAX_ENTRIES = 500
MAX_UNPACKED_BYTES = 1024**3
_MAX_HEADER_BYTES = 256 * 1024
"""Of a zip's whole index, and of what comes between two files of a tar. Both are read into memory."""

_SUFFIX = re.compile(r"(?is)(.*[^.].*)\.(zip|tar|tar\.gz|tgz)")
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, ValueError, OverflowError, NotImplementedError, RecursionError),
)

_Kind = Literal["file", "folder", "other"]


class _Entry(Struct, frozen=True):
    path: str
    kind: _Kind
    size: int
    open: Callable[[], Any]


def folder_of(path: Path) -> Path | None:
    """Returns the folder that goes with an archive of this name, or None if it is no archive's name."""
    named = _SUFFIX.fullmatch(path.name)
    return path.with_name(named[1]) if named else None


def pack(folder: Path, archive: Path, top: str) -> None:
    """Writes a folder's files into an archive, under `top`. The archive's name decides its format."""
    packed, paths, name = io.BytesIO(), sorted(folder.iterdir()), archive.name.lower()
    # Windows would take either for part of a path, and a zip's names are Unicode.
    top = re.sub(r"[\\:\ud800-\udfff]", "-", top)
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as zipped:
            for path in paths:
                zipped.write(path, f"{top}/{path.name}")
    else:
        with tarfile.open(fileobj=packed, mode="w" if name.endswith(".tar") else "w:gz") as tar:
            for path in paths:
                header = tarfile.TarInfo(f"{top}/{path.name}")  # `add` would record the signer's user name.
                header.size, header.mtime = path.stat().st_size, int(path.stat().st_mtime)
                with path.open("rb") as file:
                    tar.addfile(header, file)
    write_atomically(archive, packed.getvalue())


@contextmanager
def as_folder(path: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yields a folder with the files of a folder or an archive, and the names of those that are ignored."""
    try:
        if path.is_dir():
            yield path, ignored_files_in(path)
        else:
            with tempfile.TemporaryDirectory(prefix="statecert-") as name:
                yield Path(name), _unpack(path, Path(name))
    except OSError as error:
        raise SetupError(
            f"{path} could not be read: {error.strerror}.", "Check its permissions, and that TMPDIR has room."
        ) from None


def _unpack(archive: Path, folder: Path) -> list[str]:
    ignored_files: set[str] = set()
    homes: dict[tuple[str, ...], str] = {}
    """The folders that hold more than ignored files, each with its first file."""
    folders = []
    try:
        with closing(_entries(archive)) as entries:
            for parts, entry in _checked(entries):
                if name := ignored_name(parts, entry.kind == "folder"):
                    ignored_files.add(name)
                    if name == parts[-1] and entry.kind == "file":
                        folders.append(parts[:-1])
                elif entry.kind == "folder":
                    folders.append(parts)
                else:
                    homes.setdefault(parts[:-1], entry.path)
                    if len(homes) > 1:
                        one, other = (word(path, 100) for path in homes.values())
                        raise Refusal(f"{one} and {other} are in different folders. A certificate is one folder.")
                    _copy(entry, folder, parts[-1])
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise Refusal(f"The archive is damaged or cut short: {error}.") from None
    home = next(iter(homes), ())
    for parts in folders:
        if parts != home[: len(parts)]:
            raise added("/".join(parts))
    return sorted(ignored_files)


def _checked(entries: Iterator[_Entry]) -> Iterator[tuple[tuple[str, ...], _Entry]]:
    total = 0
    for number, entry in enumerate(entries, 1):
        # Windows PowerShell writes backslashes.
        steps, shown = re.split(r"[/\\]", entry.path), word(entry.path, 100)
        parts = tuple(step for step in steps if step not in ("", "."))
        total += entry.size
        if number > MAX_ENTRIES:
            raise Refusal(f"The archive is past the limit of {MAX_ENTRIES} entries.")
        if ".." in parts or (parts and re.match(r"[/\\]|[A-Za-z]:", entry.path)):
            raise Refusal(f"The archive has the path {shown}, which leads out of it.")
        if entry.kind == "other" or entry.size < 0 or (entry.kind == "file" and not parts):
            raise Refusal(f"{shown} is not a plain file inside the archive.")
        if entry.size > MAX_FILE_BYTES:
            raise Refusal(f"{shown} is past the limit of {MAX_FILE_BYTES >> 20} MiB.")
        if total > MAX_UNPACKED_BYTES:
            raise Refusal(f"The archive unpacks past the limit of {MAX_UNPACKED_BYTES >> 20} MiB.")
        if parts:
            yield parts, entry


def _copy(entry: _Entry, folder: Path, name: str) -> None:
    if not PLAIN_NAME.fullmatch(name):
        raise added(name)
    if (folder / name).exists():
        raise Refusal(f"The archive holds {name} twice.")
    with entry.open() as source:
        try:
            with (folder / name).open("xb") as copy:
                shutil.copyfileobj(source, copy, 1 << 16)
        except OSError as error:
            # A failed write has a number, and is no fault of the archive. A decompressor's complaint has none.
            error.filename = name if error.errno else None
            raise


def _entries(archive: Path) -> Generator[_Entry, None, None]:
    """Returns an archive's entries. Its content decides the format, whatever its name."""
    start = b""
    if archive.is_file():
        with archive.open("rb") as file:
            start = file.read(tarfile.BLOCKSIZE)
    if start[257:262] == b"ustar":
        return _tar_entries(archive, open)
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return _zip_entries(archive)
    for magic, opener in _COMPRESSIONS.items():
        if start.startswith(magic):
            return _tar_entries(archive, opener)
    raise SetupError(
        f"{archive} is neither a folder nor a zip or tar file.",
        "Name the certificate's whole folder, or its archive. Unpack any other kind of archive first.",
    )


class _ZipSource(io.FileIO):
    def read(self, size: int | None = -1) -> bytes:
        if size and size > _MAX_HEADER_BYTES:
            raise Refusal(f"The archive's index is past the limit of {_MAX_HEADER_BYTES >> 10} KiB.")
        return super().read(size)


def _zip_entries(archive: Path) -> Generator[_Entry, None, None]:
    with _ZipSource(archive) as file, zipfile.ZipFile(file) as zipped:
        for info in zipped.infolist():
            # zipfile bounds what one read unpacks to for these two methods only.
            if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise SetupError(
                    f"{archive} is encrypted, or is not compressed with Deflate.", "Unpack it, and name the folder."
                )
            kind: _Kind = "folder" if info.filename.endswith(("/", "\\")) else "file"
            if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
                kind = "other"
            yield _Entry(info.filename, kind, info.file_size, partial(zipped.open, info))


class _TarSource:
    """A file that limits what may be read, since tarfile reads a header of any size that it is told to."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.allowance = _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.allowance -= len(data)
        if self.allowance < 0:
            raise Refusal(f"The archive has headers or padding past the limit of {_MAX_HEADER_BYTES >> 10} KiB.")
        return data


def _tar_entries(archive: Path, opener: Callable[..., Any]) -> Generator[_Entry, None, None]:
    with opener(archive, "rb") as file:
        source = _TarSource(file)
        # Read to the very end: some programs unpack a file that comes after an empty or a broken block.
        with tarfile.open(fileobj=cast(IO[bytes], source), mode="r|", ignore_zeros=True) as tar:
            for info in tar:
                source.allowance = info.size + _MAX_HEADER_BYTES
                is_plain = info.isfile() and not info.issparse()
                kind: _Kind = "file" if is_plain else "folder" if info.isdir() else "other"
                yield _Entry(info.name, kind, info.size, partial(tar.extractfile, info))
