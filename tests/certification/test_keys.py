"""Keys from other programs, and passphrases."""

import os
import pty
import subprocess

import pytest
from click.testing import CliRunner

from statecert.certification import keys
from statecert.certification.keys import read_private_key, read_public_key
from statecert.cli import statecert as command
from statecert.cli.passphrase import VARIABLE, passphrase_for
from statecert.errors import SetupError
from tests.support import STATECERT, need


def ssh_key(folder, *options, passphrase=""):
    need("ssh-keygen")
    path = folder / "id"
    subprocess.run(["ssh-keygen", "-q", "-a1", "-ted25519", "-N", passphrase, "-f", path, *options], check=True)
    return path


def is_a_pair(path, passphrase):
    return read_private_key(path, passphrase).public_key() == read_public_key(keys.public_path(path))


def test_an_openssh_pair(tmp_path):
    assert is_a_pair(ssh_key(tmp_path, "-C", "Zoë's laptop"), lambda: pytest.fail("It has no passphrase"))


@pytest.mark.parametrize("cipher", ["aes256-ctr", "aes256-gcm@openssh.com"])
def test_an_openssh_key_with_a_passphrase(tmp_path, cipher):
    path = ssh_key(tmp_path, "-Z", cipher, passphrase="sésame ouvre")
    assert is_a_pair(path, "sésame ouvre".encode)
    with pytest.raises(SetupError, match="passphrase does not open"):
        read_private_key(path, b"wrong".strip)


def test_openssh_keys_that_will_not_do(tmp_path):
    path = ssh_key(tmp_path, "-tecdsa")
    for read, file in ((read_private_key, path), (read_public_key, keys.public_path(path))):
        with pytest.raises(SetupError, match="Ed25519 key in PEM or OpenSSH form"):
            read(file)
    path.write_text("ssh-ed25519 AAAA\nssh-ed25519 BBBB\n")
    with pytest.raises(SetupError, match="several lines"):
        read_public_key(path)


def test_the_variable_gives_the_passphrase_and_is_not_inherited(tmp_path, monkeypatch):
    path = tmp_path / "key"
    assert CliRunner().invoke(command, ["keygen", str(path), "--passphrase"], env={VARIABLE: "secret"}).exit_code == 0
    assert "ENCRYPTED" in path.read_text()
    monkeypatch.setenv(VARIABLE, "secret")
    passphrase = passphrase_for(path)
    assert VARIABLE not in os.environ and is_a_pair(path, passphrase)


def test_a_passphrase_is_asked_for_at_a_terminal_and_not_shown(tmp_path):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    arguments, shown = [*STATECERT, "keygen", tmp_path / "key", "--passphrase"], b""
    with subprocess.Popen(arguments, start_new_session=True, **streams) as keygen, open(ours, "r+b", 0) as terminal:
        os.close(theirs)
        for prompt in (b"key: ", b"confirmation: ", b"Fingerprint"):
            while prompt not in shown:
                shown += terminal.read(1000)
            if prompt.endswith(b" "):
                terminal.write(b"sesame\n")
        assert keygen.wait(120) == 0
    assert b"sesame" not in shown and is_a_pair(tmp_path / "key", "sesame".encode)
