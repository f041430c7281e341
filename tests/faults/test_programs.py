"""A program whose store fails half-way, on a runtime that is a few lines long."""

import asyncio

import pytest

from statecert.frameworks.playing import Player


class Log:
    """Its second append fails, and stores the item this many times."""

    def __init__(self, copies=None):
        self.items, self.copies = [], copies

    async def append(self, item):
        if len(self.items) == 1 and self.copies is not None:
            self.items, self.copies = self.items + [item] * self.copies, None
            raise ConnectionError
        self.items.append(item)

    async def read(self):
        return list(self.items)


async def play(run, log, program):
    store = run.watched(log)
    for item in program[len(await store.read()) :]:
        await store.append(item)
        run.observe("log", f"the log after {item}", await store.read())


async def reference(log):
    return Log()


@pytest.mark.parametrize(("copies", "is_right"), [(0, True), (1, True), (2, False)])
def test_the_resume_may_find_the_failed_write_once_or_not_at_all(copies, is_right, tmp_path):
    log, player = Log(copies), Player(play, reference, {"append"}, tmp_path, may_fail=True)
    failed = asyncio.run(player.run_program(log, list("abcd")))
    assert failed["is_stopped"] and failed["expected"] == failed["observed"] != []
    resumed = asyncio.run(player.resume_program(log))
    assert resumed["expected"] and (resumed["expected"] == resumed["observed"]) == is_right
