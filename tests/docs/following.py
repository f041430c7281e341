"""Follows a page of the docs from its Markdown, as a reader would.

A `sh` block is run, and a `text` block after it is an excerpt of its output. A `python` or `js` block is saved under,
and a `diff` block applied to, the file that the prose named last. Before any is named, code is only an illustration.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import ROOT

PACKAGE_SOURCES = ["conformance", "models", "reports", "strategies"]


@dataclass(frozen=True)
class Block:
    language: str
    body: str
    file_named_last: str


def blocks_of(markdown: str) -> list[Block]:
    blocks, file_name = [], ""
    for prose, language, body in re.findall(r"(.*?)^```(\w+)\n(.*?)^```$", markdown, re.DOTALL | re.MULTILINE):
        file_name = [file_name, *re.findall(r"`(\w+\.(?:py|mjs))`", prose)][-1]
        blocks.append(Block(language, body, file_name))
    return blocks


class Terminal:
    """Carries the folder and the environment from one block of commands to the next."""

    def __init__(self, folder: Path, state_file: Path, small_plan: bool = False) -> None:
        self.folder = folder
        self._state_file = state_file
        self._environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        self._environment.pop("PYTHONPATH", None)
        if small_plan:
            self._environment["PYTHONPATH"] = str(ROOT / "tests/small_plan")

    def run(self, commands: str) -> subprocess.CompletedProcess[str]:
        script = f"trap 'env -0 > \"$0\"' EXIT\n{commands}"
        run = subprocess.run(
            ["bash", "-ec", script, self._state_file],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self._environment = dict(entry.split("=", 1) for entry in self._state_file.read_text().split("\0") if entry)
        self.folder = Path(self._environment["PWD"])
        return run


def apply_diff(diff: str, path: Path) -> None:
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    after = "".join(line[1:] for line in lines if not line.startswith("-"))
    source = path.read_text()
    assert source.count(before) == 1, f"{path.name} should have this exactly once:\n{before}"
    path.write_text(source.replace(before, after))


def assert_excerpt(excerpt: str, output: str) -> None:
    """Each line must come, in order. Column widths are free, and `...` matches anything."""
    remaining = (" ".join(line.split()) for line in output.splitlines())
    for line in filter(str.strip, excerpt.splitlines()):
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        assert any(re.fullmatch(pattern, candidate) for candidate in remaining), f"no {line!r} in:\n{output}"


def copy_of_the_repository(folder: Path) -> Path:
    """An install builds inside the source tree, so it gets one of its own."""
    for name in PACKAGE_SOURCES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file():
            shutil.copy(path, folder)
    return folder


def follow(page: str, terminal: Terminal, left_out: str = "") -> list[int]:
    """Gives the exit code of each command whose output the page shows."""
    blocks = [block for block in blocks_of((ROOT / page).read_text()) if block.body.strip() != left_out]
    exit_codes_shown = []

    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if block.language in ("python", "js") and block.file_named_last:
            (terminal.folder / block.file_named_last).write_text(block.body)
        elif block.language == "diff":
            apply_diff(block.body, terminal.folder / block.file_named_last)
        elif block.language == "sh":
            excerpt = following.body if following and following.language == "text" else ""
            run = terminal.run(block.body)
            assert run.returncode == (1 if excerpt.startswith("FAIL") else 0), block.body + run.stdout + run.stderr
            if excerpt:
                assert_excerpt(excerpt, run.stdout)
                exit_codes_shown.append(run.returncode)

    return exit_codes_shown
