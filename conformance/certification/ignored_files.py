"""What file managers leave beside a certificate's files. It is never read."""

from collections.abc import Sequence
from pathlib import Path

_MAC_FOLDER = "__MACOSX"
_FOLDER_SETTINGS = {".ds_store", "thumbs.db", "desktop.ini", ".directory"}
_APPLE_DOUBLE = "._"
_MAX_DEPTH = 16


def ignored_name(parts: Sequence[str], is_folder: bool) -> str | None:
    """The name under which a plain file or a folder is reported, if it is litter."""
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
