"""A store that a release left in a database is resumed, and answers as it did under that release."""

import json
import shutil
import subprocess

import pytest

from tests.backends.databases import new_database, query
from tests.promises.samples import FORMAT_1, SUITES
from tests.support import STATECERT

DATABASES = FORMAT_1 / "databases"


def assert_answers_as_before(target, kind, suite, folder):
    store = f"sample_{suite}"
    sample = json.loads((DATABASES / f"{store}.{kind}.json").read_text())
    command = [*STATECERT, "serve", target, "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:

        def call(method, params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline())
            assert "error" not in reply, reply
            return reply["result"]

        call("hello", {"protocol": 1})
        call("open", {"store": store, "suite": suite, "config": sample["config"], "dir": str(folder), "resume": True})
        for method, params, result in sample["calls"]:
            assert unordered(call(method, {"store": store, **params})) == unordered(result), (method, params)


def unordered(value, key=None):
    """SQL gives these lists in any order, as the contract allows."""
    if isinstance(value, dict):
        return {name: unordered(item, name) for name, item in sorted(value.items())}
    if isinstance(value, list):
        items = [unordered(item) for item in value]
        return sorted(items, key=json.dumps) if key in ("rows", "adds", "sessions", "workspaces") else items
    return value


@pytest.mark.parametrize("suite", SUITES)
def test_a_sqlite_file(suite, tmp_path):
    shutil.copy(DATABASES / f"sample_{suite}.sqlite", tmp_path)
    assert_answers_as_before("sqlite", "sqlite", suite, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("suite", SUITES)
def test_a_postgresql_dump(suite, tmp_path):
    with new_database() as url:
        query(url, (DATABASES / f"sample_{suite}.sql").read_bytes())
        assert_answers_as_before(url, "postgresql", suite, tmp_path)
