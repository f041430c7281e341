"""keygen, certify and verify, as a user runs them."""

import os
import shlex
import stat
import sys

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, NoEncryption, PrivateFormat

from statecert.backends.memory.registry import MemoryRegistry
from statecert.certification.bundle import ENVELOPE_NAME
from statecert.certification.keys import generate_pair, read_private_key, read_public_key
from statecert.cli import statecert as command
from statecert.errors import SetupError
from tests.backends.contrary import backend_of
from tests.certification.bundles import KEY, certified, small_statecert, statement_of
from tests.support import STATECERT, read_report, statecert

CERTIFY = ("certify", "--key", "key", "--out", "out")


class SkipsAVersion(MemoryRegistry):
    def version(self):
        return {"version": self.current.version + (self.current.version > 2)}


broken = backend_of("registry", SkipsAVersion)
cannot_hold = backend_of("registry", MemoryRegistry, [])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a key pair in it."""
    generate_pair(tmp_path / "key")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


def error_of(*arguments):
    error = CliRunner().invoke(command, arguments).exception
    assert isinstance(error, SetupError)
    return str(error)


def test_keygen_makes_a_pair_that_only_its_owner_can_sign_with(tmp_path):
    earlier = os.umask(0)
    try:
        assert statecert("keygen", "my.key", cwd=tmp_path).returncode == 0
    finally:
        os.umask(earlier)
    assert stat.S_IMODE((tmp_path / "my.key").stat().st_mode) == 0o600
    assert read_private_key(tmp_path / "my.key").public_key() == read_public_key(tmp_path / "my.key.pub")


@pytest.mark.parametrize("gone", [[], ["key"], ["key.pub"]])
def test_keygen_overwrites_nothing_and_leaves_no_half_pair(folder, gone):
    for name in gone:
        (folder / name).unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "never overwritten" in error_of("keygen", "key")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(("name", "read"), [("key", read_private_key), ("key.pub", read_public_key)])
def test_a_key_that_went_through_an_editor(folder, name, read):
    (folder / "pasted").write_text("\n" + (folder / name).read_text().replace("\n", " \n\n"), "utf-8-sig", None, "\r\n")
    raw = "private_bytes_raw" if name == "key" else "public_bytes_raw"
    assert getattr(read(folder / "pasted"), raw)() == getattr(read(folder / name), raw)()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "needs a TARGET"),
        *((("memory", flag, "1"), f"does not take {flag}") for flag in ("--skip", "--rule", "--time", "--baseline")),
        (("memory", "--challenge", ""), "A challenge must be"),
        (("memory", "--challenge", "a\nb"), "A challenge must be"),
        (("memory", "--artifact", "absent"), "absent could not be read"),
        (("memory", "--suite", "forks"), "Did you mean fork"),
        (("memory", "--key", "key.pub"), "not a private Ed25519 key"),
        (("memory", "--key", "curve"), "not a private Ed25519 key"),
        (("memory", "--key", "locked"), "is encrypted"),
        (("memory", "--out", "."), "is not empty"),
        (("memory", "--out", "taken.zip"), "never overwritten"),
        (("memory", "--out", "key"), "could not be written"),
        (("memory", "--wire-log", "out/wire"), "inside --out"),
    ],
)
def test_certify_refuses_before_it_runs(folder, arguments, cause):
    curve = ec.generate_private_key(ec.SECP256R1())
    for name, key, encryption in (("curve", curve, NoEncryption()), ("locked", KEY, BestAvailableEncryption(b"x"))):
        (folder / name).write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption))
    (folder / "taken.zip").touch()
    before = set(folder.iterdir())
    assert cause in error_of(*CERTIFY, *arguments)
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize(
    ("target", "code", "missing"),
    [("broken", 1, " is broken."), ("cannot_hold", 3, "registry.no-lost-update needs the capability hold.")],
)
def test_only_a_pass_gets_a_certificate(folder, target, code, missing):
    run = small_statecert(*CERTIFY, f"tests.certification.test_certification_commands:{target}", cwd=folder)
    assert run.returncode == code, run.stderr
    assert missing in run.stdout.partition("No certificate")[2]
    assert read_report(folder / "out")["verdict"] != "pass"
    assert set(os.listdir(folder / "out")) - {"traces"} == {"junit.xml", "report.html", "report.json", "summary.md"}


def test_a_file_that_turns_up_during_the_run_is_kept_and_not_signed(tmp_path, monkeypatch, capsys):
    stranger = tmp_path / "notes.txt"
    monkeypatch.setattr(MemoryRegistry, "close", lambda store, discard: stranger.touch())
    certified(tmp_path)
    assert stranger.exists() and "notes.txt" not in str(statement_of(tmp_path))
    assert "will not verify until they are gone" in capsys.readouterr().err


def test_the_exit_codes_of_verify(folder):
    adapter = ("--", *STATECERT, "serve", "memory", "--stdio")
    (folder / "my build").write_text("1")
    order = ("--out", "out.zip", "--challenge", "it's $5", "--artifact", "my build")
    run = small_statecert(*CERTIFY, *order, "--suite", "registry", "--timeout", "60s", *adapter, cwd=folder)
    assert run.returncode == 0, run.stderr
    suggested = shlex.split(run.stdout.partition("Check it: statecert ")[2])
    assert suggested == ["verify", "out.zip", "--key", "key.pub", *order[2:]]
    run = small_statecert(*suggested, cwd=folder)
    assert run.returncode == 0 and "Self-attestation" in run.stdout
    run = small_statecert("verify", "out", "--key", "key", cwd=folder)
    assert run.returncode == 2 and "not a public Ed25519 key" in run.stderr
    (folder / "out" / ENVELOPE_NAME).write_text("{")
    run = small_statecert("verify", "out", "--key", "key.pub", cwd=folder)
    assert (run.returncode, run.stderr) == (1, "") and run.stdout.startswith("REFUSED: ")
