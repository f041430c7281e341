"""`statecert measure`, on the real runtimes."""

import json
import sqlite3

import pytest
from click.testing import CliRunner

from statecert.cli.measure import measure
from statecert.errors import SetupError
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks
HERE = "tests.frameworks.test_measure"


@pytest.fixture(autouse=True)
def frameworks():
    for package in ("langgraph", "langgraph-checkpoint-sqlite", "google-adk", "openai-agents"):
        need_package(package)


def measured(target, out, *turns):
    lengths = [f"--turns={length}" for length in turns or (2, 20)]
    run = CliRunner().invoke(measure, [target, "--out", str(out), *lengths], catch_exceptions=False)
    return run.stdout, json.loads((out / "growth.json").read_text())


def sizes(store):
    return [point["bytes"] for point in store["points"]]


@pytest.mark.parametrize(
    "target",
    [
        "langgraph.checkpoint.memory:InMemorySaver",
        "langgraph.store.memory:InMemoryStore",
        "google.adk.sessions:InMemorySessionService",
        "google.adk.artifacts:InMemoryArtifactService",
        f"{HERE}:session_in_a_file",
    ],
)
def test_a_store_is_measured_beside_the_frameworks_own(target, tmp_path):
    shown, growth = measured(target, tmp_path, 2, 30)
    assert [store["kept_in"] == "files" for store in growth["stores"]] == ["file" in target, True]
    assert all(0 < sizes(store)[0] < sizes(store)[1] for store in growth["stores"])
    assert "the framework's own" in shown
    assert (tmp_path / "growth.html").read_text().count("<polyline") == 4


def session_in_a_file(folder, session_id):
    from agents import SQLiteSession

    return SQLiteSession(session_id, folder / "chat.db")


def latest_only(is_tidy=True):
    from langgraph.checkpoint.memory import InMemorySaver

    class LatestOnly(InMemorySaver):
        def put(self, config, checkpoint, metadata, new_versions):
            self.storage.clear()
            if is_tidy:
                self.blobs.clear()
                self.writes.clear()
            return super().put(config, checkpoint, metadata, checkpoint["channel_versions"])

    return LatestOnly()


def latest_only_with_leftovers():
    return latest_only(is_tidy=False)


def test_leftovers_that_nothing_can_read_show_as_growth(tmp_path):
    tidy, untidy = (
        sizes(measured(f"{HERE}:{name}", tmp_path)[1]["stores"][0])
        for name in ("latest_only", "latest_only_with_leftovers")
    )
    assert tidy[1] < 1.5 * tidy[0]
    assert untidy[1] > 5 * untidy[0]


def elsewhere():
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver(sqlite3.connect("theirs.db", check_same_thread=False))


def full():
    from langgraph.checkpoint.memory import InMemorySaver

    class Full(InMemorySaver):
        def put(self, config, checkpoint, metadata, new_versions):
            if metadata.get("step") == 10:
                raise OverflowError("no room")
            return super().put(config, checkpoint, metadata, new_versions)

    return Full()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (f"{HERE}:elsewhere", "keeps data outside the folder.*\nOnly the folder is measured"),
        (f"{HERE}:full", "failed in turn 4: it raised OverflowError: no room"),
        ("statecert.bugs:RestoreNeverRaces", "is not a framework's store"),
        ("sqlite", "is not a framework's store"),
    ],
)
def test_what_cannot_be_measured_is_an_error(target, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match=message):
        measured(target, tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_a_users_file_is_not_replaced(tmp_path):
    (tmp_path / "growth.html").write_text("mine")
    with pytest.raises(SetupError, match="was not written by statecert"):
        measured("langgraph.store.memory:InMemoryStore", tmp_path)
    assert (tmp_path / "growth.html").read_text() == "mine"
