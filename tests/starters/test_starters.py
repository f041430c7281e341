"""`statecert init`, and each starter that it writes: on the wire and under the harness."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from statecert.jobs.resolving import resolve_target
from statecert.models.rules import OF_FAULTS
from tests.support import need, run_job, statecert

Json = dict[str, Any]

TOOLCHAINS = {"python": "python3", "node": "node", "go": "go", "rust": "cargo"}
BACKEND_FILES = {
    "python": "adapter.py",
    "node": "adapter.mjs",
    "go": "adapter.go",
    "rust": "src/main.rs",
}
# Go and Rust take over 10 s to build from cold.
LANGUAGES = [
    "python",
    "node",
    pytest.param("go", marks=pytest.mark.slow),
    pytest.param("rust", marks=pytest.mark.slow),
]
EMPTY: Json = {"agents": {}, "tools": {}}
HELD = {"outcome": "held"}
HANG_SECONDS = 30


@dataclass(frozen=True)
class Starter:
    folder: Path
    command: list[str]


def readme_commands(folder: Path) -> list[str]:
    [block] = re.findall(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    return str(block).splitlines()


def build_as_the_readme_says(folder: Path) -> Starter:
    *builds, run = readme_commands(folder)
    for build in builds:
        subprocess.run(shlex.split(build), cwd=folder, check=True)
    assert run.startswith("statecert run -- ")
    return Starter(folder, shlex.split(run.removeprefix("statecert run -- ")))


@pytest.fixture(scope="module", params=LANGUAGES)
def language(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="module")
def starter(language: str, tmp_path_factory: pytest.TempPathFactory) -> Starter:
    need(TOOLCHAINS[language])
    folder = tmp_path_factory.mktemp(language)
    assert statecert("init", language, str(folder)).returncode == 0
    return build_as_the_readme_says(folder)


@pytest.fixture(scope="module")
def ordered_starter(language: str, starter: Starter, tmp_path_factory: pytest.TempPathFactory) -> Starter:
    """The starter without `concurrent`, which takes another path through the wire."""
    # A copy, so that the dependencies are not compiled again.
    folder = shutil.copytree(starter.folder, tmp_path_factory.mktemp(language) / "ordered")
    backend = folder / BACKEND_FILES[language]
    assert backend.read_text().count('"hold", "concurrent"') == 1
    backend.write_text(backend.read_text().replace('"hold", "concurrent"', '"hold"'))
    return build_as_the_readme_says(folder)


class Wire:
    """A bare client, for the orders and inputs that a harness run may never produce."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self.process = process
        self.input = process.stdin
        self._output = process.stdout
        self._last_id = 0
        self.unclaimed_replies: dict[int | None, Json] = {}

    def write(self, data: bytes) -> None:
        self.input.write(data)
        self.input.flush()

    def send(self, method: str, **params: object) -> int:
        self._last_id += 1
        request = {
            "jsonrpc": "2.0",
            "id": self._last_id,
            "method": method,
            "params": {"store": "s", **params},
        }
        self.write(json.dumps(request, ensure_ascii=False).encode() + b"\n")
        return self._last_id

    def reply(self, request_id: int | None) -> Json:
        while request_id not in self.unclaimed_replies:
            line = self._output.readline()
            assert line, "the adapter exited or hung"
            reply = json.loads(line)
            self.unclaimed_replies[reply["id"]] = reply
        return self.unclaimed_replies.pop(request_id)

    def call(self, method: str, **params: object) -> Any:
        return self.reply(self.send(method, **params))["result"]

    def error_code(self, method: str, **params: object) -> Any:
        return self.reply(self.send(method, **params))["error"]["code"]

    def open(self) -> None:
        assert self.call("open", suite="registry", config={"content": EMPTY}, resume=False) == {}

    def append(self, text: str, **params: object) -> int:
        edits = [{"op": "append_prompt", "id": "a", "text": text}]
        return self.send("registry/update", edits=edits, fail=False, **params)


def connect(starter: Starter) -> Iterator[Wire]:
    with subprocess.Popen(
        starter.command, cwd=starter.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        watchdog = threading.Timer(HANG_SECONDS, process.kill)
        watchdog.start()
        try:
            wire = Wire(process)
            wire.open()
            yield wire
        finally:
            watchdog.cancel()
            process.kill()


@pytest.fixture
def wire(starter: Starter) -> Iterator[Wire]:
    yield from connect(starter)


@pytest.fixture
def ordered_wire(ordered_starter: Starter) -> Iterator[Wire]:
    yield from connect(ordered_starter)


@pytest.fixture(params=["concurrent", "ordered"])
def either_wire(request: pytest.FixtureRequest, starter: Starter, ordered_starter: Starter) -> Iterator[Wire]:
    yield from connect(starter if request.param == "concurrent" else ordered_starter)


def published(version: int) -> Json:
    return {"outcome": "published", "version": version}


def content_id(*fields: str) -> str:
    return hashlib.sha256("\x1f".join(fields).encode()).hexdigest()[:12]


def quick_statuses(starter: Starter) -> dict[str, str]:
    with contextlib.chdir(starter.folder):
        report = run_job(resolve_target(None, starter.command)).report
    assert report.verdict == "pass", report.findings
    return {rule.id: rule.status for rule in report.rules}


def test_starter_passes_a_quick_run(starter: Starter) -> None:
    not_passed = [rule for rule, status in quick_statuses(starter).items() if status != "passed"]
    assert not_passed == ["registry.durable", "registry.cancel-safe", *(f"registry.{rule}" for rule in OF_FAULTS)]


def test_starter_passes_a_quick_run_without_concurrent(ordered_starter: Starter) -> None:
    assert quick_statuses(ordered_starter)["registry.linearizable"] == "unsupported"


def test_awkward_ids_and_parameters_come_back_unchanged_with_their_ids(wire: Wire) -> None:
    text = '<a>&"\\/\x01\x1f\x7f\b\f\n\r\t\x85\u2028\u2029\ufeff\ufffd\U0001f326'
    ids = ["__proto__", "constructor", "toJSON", "10", "9", "\uffff", "\U00010000", "é", text]
    nested: object = []
    for _ in range(150):
        nested = [nested]
    values = [2**53 - 1, -(2**53 - 1), 0, True, None, {}, text, nested]
    parameters = dict.fromkeys(ids, values)
    canonical = json.dumps(parameters, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    content = {
        "agents": dict.fromkeys(ids, ""),
        "tools": {name: {"description": text, "parameters": parameters} for name in ids},
    }

    for name in ids:
        unknown = wire.call("registry/ids", agent=name, tool=name)
        assert unknown == {"promptId": None, "toolId": None}
    assert wire.call("registry/replace", content=content) == published(2)
    assert wire.call("registry/update", edits=[], fail=False) == published(3)

    assert wire.call("registry/snapshot") == {"version": 3, "content": content}
    for name in ids:
        assert wire.call("registry/ids", agent=name, tool=name) == {
            "promptId": content_id(name, "system", ""),
            "toolId": content_id(name, text, canonical),
        }


def test_a_line_may_be_megabytes_long(wire: Wire) -> None:
    prompt = "天\U0001f326x" * 500_000
    assert wire.reply(wire.append(prompt))["result"] == published(2)
    assert wire.call("registry/snapshot")["content"]["agents"]["a"] == prompt


def test_unknown_fields_are_ignored_and_empty_maps_stay_maps(wire: Wire) -> None:
    assert wire.call("registry/replace", content={**EMPTY, "new": 1}, new=[]) == published(2)
    assert wire.call("registry/snapshot") == {"version": 2, "content": EMPTY}


def test_reads_and_release_overtake_a_waiting_write(either_wire: Wire) -> None:
    wire = either_wire
    assert wire.reply(wire.append("first ", hold=True))["result"] == HELD
    waiting = wire.append("second")
    assert wire.call("registry/snapshot") == {"version": 1, "content": EMPTY}
    assert waiting not in wire.unclaimed_replies
    assert wire.call("release") == published(2)
    assert wire.reply(waiting)["result"] == published(3)
    assert wire.call("registry/snapshot")["content"]["agents"] == {"a": "first second"}


def test_close_abandons_a_held_call(either_wire: Wire) -> None:
    wire = either_wire
    wire.call("registry/snapshot", keep="k")
    assert wire.reply(wire.append("abandoned", hold=True))["result"] == HELD
    waiting = wire.append("second")
    assert wire.call("close", discard=True) == {}
    assert wire.reply(waiting)["result"] == published(2)

    wire.open()
    assert wire.call("registry/snapshot") == {"version": 1, "content": EMPTY}
    assert "error" in wire.reply(wire.send("registry/kept", keep="k"))
    assert wire.unclaimed_replies == {}


def test_reopen_drops_the_hold_and_kept_snapshots(wire: Wire) -> None:
    wire.call("registry/snapshot", keep="k")
    assert wire.reply(wire.append("abandoned", hold=True))["result"] == HELD
    assert wire.call("reopen") == {}
    assert "error" in wire.reply(wire.send("registry/kept", keep="k"))
    assert "error" in wire.reply(wire.send("release"))
    assert wire.reply(wire.append("after"))["result"] == published(2)


def test_pipelined_requests_keep_their_order_without_concurrent(ordered_wire: Wire) -> None:
    wire = ordered_wire
    wire.append("held ", hold=True)
    wire.send("release")
    writes = [wire.append(f"{number} ") for number in range(100)]
    prompt = wire.call("registry/snapshot")["content"]["agents"]["a"]
    assert prompt.split() == ["held", *map(str, range(100))]
    assert [wire.reply(write)["result"]["version"] for write in writes] == list(range(3, 103))


def test_end_of_input_ends_the_adapter_even_during_a_hold(wire: Wire) -> None:
    assert wire.reply(wire.append("abandoned", hold=True))["result"] == HELD
    waiting = wire.append("second")
    wire.input.close()
    assert wire.reply(waiting)["result"] == published(2)
    assert wire.process.wait() == 0


def test_bad_requests_get_errors_and_the_adapter_carries_on(wire: Wire) -> None:
    for line, code in [(b"{oops", -32700), (b"[]", -32600), (b"null", -32600)]:
        wire.write(b"\n" + line + b"\n")
        assert wire.reply(None)["error"]["code"] == code
    assert wire.error_code("registry/nonsense") == -32601
    assert wire.error_code("permissions/read") == -32601
    assert wire.error_code("registry/version", store="other") == -32602
    assert wire.error_code("open", suite="registry", config={"content": EMPTY}) == -32602
    bad_edit = {"op": "nonsense", "id": "a"}
    assert "error" in wire.reply(wire.send("registry/update", edits=[bad_edit], fail=False))
    assert wire.reply(wire.append("after"))["result"] == published(2)


def test_a_notification_is_carried_out_and_never_answered(ordered_wire: Wire) -> None:
    wire, params = ordered_wire, {"store": "s", "content": EMPTY}
    for message in ({"method": "registry/replace", "params": params}, {"method": "nonsense"}):
        wire.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    assert wire.call("registry/version") == {"version": 2}
    assert wire.unclaimed_replies == {}


def test_an_id_that_can_be_read_is_sent_back(wire: Wire) -> None:
    wire.write(b'{"jsonrpc": "2.0", "id": null, "method": "hello"}\n{"jsonrpc": "2.0", "id": 70}\n')
    wire.write(b'{"jsonrpc": "2.0", "id": 71, "method": "hello", "params": []}\n')
    assert wire.reply(None)["result"]["protocol"] == 1
    assert [wire.reply(number)["error"]["code"] for number in (70, 71)] == [-32600, -32602]


@pytest.mark.parametrize("name", TOOLCHAINS)
def test_init_prints_the_commands_of_the_readme(name: str, tmp_path: Path) -> None:
    run = statecert("init", name, "it's new/adapter", cwd=tmp_path)
    change_directory, *commands = run.stdout.split("Next:\n")[1].splitlines()
    assert shlex.split(change_directory) == ["cd", "it's new/adapter"]
    assert [command.strip() for command in commands] == readme_commands(tmp_path / "it's new/adapter")
    assert not list(tmp_path.rglob("*.tmpl"))


@pytest.mark.parametrize("obstacle", ["src/wire.rs", "src"])
def test_init_writes_nothing_when_a_file_is_in_the_way(obstacle: str, tmp_path: Path) -> None:
    mine = tmp_path / obstacle
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    before = set(tmp_path.rglob("*"))

    run = statecert("init", "rust", str(tmp_path))

    assert run.returncode == 2
    assert str(mine) in run.stderr
    assert set(tmp_path.rglob("*")) == before
    assert mine.read_text() == "mine"


def test_init_does_not_write_through_a_dangling_link(tmp_path: Path) -> None:
    (tmp_path / "wire.py").symlink_to(tmp_path / "elsewhere")
    assert statecert("init", "python", str(tmp_path)).returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["wire.py"]


def test_init_leaves_nothing_behind_when_it_cannot_write(tmp_path: Path) -> None:
    run = statecert("init", "python", str(tmp_path / "new" / ("x" * 300)))
    assert run.returncode == 2
    assert "Cannot write" in run.stderr
    assert list(tmp_path.iterdir()) == []
