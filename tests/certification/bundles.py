"""Making certificates, and forging them as a signer could."""

import base64
import gzip
import hashlib
import json
import os
import subprocess
import sys
from contextlib import contextmanager

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from statecert.certification.bundle import ENVELOPE_NAME
from statecert.certification.demands import Demands
from statecert.certification.envelope import seal
from statecert.certification.history import history_name
from statecert.certification.issuing import Order
from statecert.certification.verifying import verify_folder
from statecert.cli.certify import run_order
from statecert.jobs.resolving import Connection
from statecert.reports.files import as_json
from statecert.suite.catalogue import Catalogue
from tests.certification.small_plan import SMALL
from tests.support import ROOT

KEY = Ed25519PrivateKey.generate()
SMALL_STATECERT = [sys.executable, "-m", "tests.certification.small_plan"]


def certified(out, target="memory", suites=("registry",), level="core", challenge="ours", artifact=None, plan=SMALL):
    connection = Connection(target=target, command=(), timeout=60, wire_log=None)
    return run_order(Order(KEY, plan, challenge, artifact), connection, Catalogue(suites), level, out)[1]


def verified(folder, plan=SMALL, **demands):
    return verify_folder(folder, KEY.public_key(), Demands(**demands), plan)[0]


def small_statecert(*arguments, cwd, **env):
    return subprocess.run(
        [*SMALL_STATECERT, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), **env},
        capture_output=True,
        text=True,
        timeout=600,
    )


def statement_of(folder):
    return json.loads(base64.b64decode(json.loads((folder / ENVELOPE_NAME).read_text())["payload"]))


def sign(folder, payload):
    (folder / ENVELOPE_NAME).write_bytes(as_json(seal(payload, KEY)))


@contextmanager
def signed_again(folder):
    """Gives the statement to edit. Then brings its hashes up to date, and signs it with the right key."""
    statement = statement_of(folder)
    yield statement
    for subject in statement["subject"]:
        if (folder / subject["name"]).is_file():
            subject["digest"]["sha256"] = hashlib.sha256((folder / subject["name"]).read_bytes()).hexdigest()
    sign(folder, json.dumps(statement).encode())


def entries_of(folder, suite="registry"):
    return [json.loads(line) for line in gzip.decompress((folder / history_name(suite)).read_bytes()).splitlines()]


def replace_history(folder, packed, suite="registry"):
    with signed_again(folder):
        (folder / history_name(suite)).write_bytes(packed)


@contextmanager
def edited_history(folder, suite="registry"):
    entries = entries_of(folder, suite)
    yield entries
    replace_history(folder, gzip.compress("\n".join(map(json.dumps, entries)).encode(), 1), suite)
