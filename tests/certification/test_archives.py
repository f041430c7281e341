"""A certificate as it reaches a buyer: packed by some program, and browsed by a file manager."""

import gzip
import io
import os
import subprocess
import tarfile
import zipfile

import pytest

from statecert.certification import archive
from statecert.certification.archive import as_folder, folder_of, pack
from statecert.certification.bundle import open_folder
from statecert.certification.verdict import Refusal
from statecert.errors import SetupError
from tests.certification.bundles import KEY
from tests.support import need


def ignored_in(path):
    """Raises unless the files are the signed ones."""
    with as_folder(path) as (folder, ignored):
        open_folder(folder, KEY.public_key())
    return ignored


def written(path, entries):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, data in entries:
                zipped.writestr(name, data)
    else:
        with tarfile.open(path, "w") as tar:
            for name, data in entries:
                header = tarfile.TarInfo(name)
                header.size, header.type = len(data), tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
                tar.addfile(header, io.BytesIO(data))
    return path


def entries(folder, top="c/"):
    return [(top + path.name, path.read_bytes()) for path in folder.iterdir()]


def run(script, folder):
    need(*{"zip", "tar", "bzip2", "xz"}.intersection(script.split()))
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    return folder / "sent.x"


@pytest.fixture(params=["sent.zip", "sent.tar"])
def sent(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize(
    "script",
    [
        "zip -r sent.x certificate",
        "zip -j -0 sent.x certificate/*",
        "zip -r - certificate | cat > sent.x",
        "zip -r -fz sent.x certificate",
        "tar cf sent.x certificate",
        "tar czf sent.x -C certificate .",
        "tar cf - --format=pax ./certificate/ | xz -0 > sent.x",
        "mkdir -p a/b && mv certificate a/b && tar cf - a | bzip2 > sent.x",
    ],
)
def test_what_real_programs_pack(bundle, script):
    (bundle / ".DS_Store").write_text("litter")
    assert ignored_in(run(script, bundle.parent)) == ([] if "*" in script else [".DS_Store"])


@pytest.mark.parametrize(("name", "unpack"), [("c.zip", "unzip"), ("c.tar", "tar xf"), ("c.TGZ", "tar xzf")])
def test_what_certify_packs_opens_here_and_elsewhere(original, tmp_path, name, unpack):
    need(unpack.split()[0])
    pack(original, tmp_path / name, "c")
    run(f"{unpack} {name}", tmp_path)
    assert ignored_in(tmp_path / name) == ignored_in(folder_of(tmp_path / name)) == []


def test_the_layouts_of_macos_and_powershell(original, sent):
    ignored_files = ["__MACOSX/", "__MACOSX/._c", "__MACOSX/c/", "__MACOSX/c/._badge.svg", "._c", "c/Thumbs.db"]
    written(sent, [*entries(original), *((name, b"") for name in ignored_files)])
    assert ignored_in(sent) == ["._c", "Thumbs.db", "__MACOSX"]
    assert ignored_in(written(sent, entries(original, "c\\"))) == []


def test_litter_in_a_folder_is_named_and_hides_nothing(bundle):
    (bundle / "__MACOSX/c").mkdir(parents=True)
    for name in (".DS_Store", "Thumbs.db", "__MACOSX/c/._badge.svg"):
        (bundle / name).touch()
    assert ignored_in(bundle) == [".DS_Store", "Thumbs.db", "__MACOSX"]
    (bundle / "__MACOSX/c/certificate.html").touch()
    with pytest.raises(Refusal, match="__MACOSX was added"):
        ignored_in(bundle)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.symlink_to("report.json")])
def test_only_a_plain_file_is_litter(bundle, make):
    make(bundle / ".DS_Store")
    with pytest.raises(Refusal, match="DS_Store was added"):
        ignored_in(bundle)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("c/notes.txt", "notes.txt was added"),
        ("c/Badge.svg", "Badge.svg was added"),
        ("c/sub/", "c/sub was added"),
        ("c/sub/.DS_Store", "c/sub was added"),
        ("c/./badge.svg", "badge.svg twice"),
        ("readme.txt", "different folders"),
        ("__MACOSX/certificate.html", "different folders"),
        *((name, "leads out of it") for name in ("../x", "c/../.DS_Store", "/x", "..\\x", "C:x")),
    ],
)
def test_any_other_entry_is_refused(original, sent, name, cause):
    with pytest.raises(Refusal, match=cause):
        ignored_in(written(sent, [*entries(original), (name, b"")]))
    assert os.listdir(sent.parent) == [sent.name]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo >> certificate/badge.svg; zip -r sent.x certificate", "badge.svg was changed"),
        ("ln -s badge.svg certificate/.DS_Store; zip -ry sent.x certificate", "not a plain file"),
        ("ln -s badge.svg certificate/x; tar cf sent.x certificate", "not a plain file"),
        ("ln certificate/badge.svg certificate/x; tar cf sent.x certificate", "not a plain file"),
        ("(tar cf - certificate; tar cf - certificate/badge.svg) > sent.x", "badge.svg twice"),
        ("tar czf - certificate | head -c 9000 > sent.x", "cut short"),
        ("tar cf - certificate | head -c 9000 > sent.x", "cut short|missing"),
        ("zip -r - certificate | head -c 9000 > sent.x", "cut short"),
    ],
)
def test_a_spoiled_archive(bundle, script, cause):
    with pytest.raises(Refusal, match=cause):
        ignored_in(run(script, bundle.parent))


@pytest.mark.parametrize(
    ("script", "cause"), [("zip -rP x sent.x certificate", "is encrypted"), (": > sent.x", "neither a folder nor")]
)
def test_a_file_that_cannot_be_opened_is_an_error(bundle, script, cause):
    with pytest.raises(SetupError, match=cause):
        ignored_in(run(script, bundle.parent))


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_FILE_BYTES", "MAX_UNPACKED_BYTES"])
def test_the_limits(original, sent, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 3)
    with pytest.raises(Refusal, match="past the limit"):
        ignored_in(written(sent, entries(original)))


def test_an_index_or_a_header_is_not_read_past_its_limit(tmp_path):
    header = tarfile.TarInfo("long")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 1 << 32
    (tmp_path / "sent.tgz").write_bytes(gzip.compress(header.tobuf() + bytes(1 << 20)))
    written(tmp_path / "sent.zip", [(letter * 60_000, b"") for letter in "abcde"])
    for path in tmp_path.iterdir():
        with pytest.raises(Refusal, match="limit of 256 KiB"):
            ignored_in(path)
