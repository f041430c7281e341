import gc
import sys
import time
from contextlib import suppress

import pytest

from statecert.backends.memory.registry import MemoryRegistry
from statecert.deadlines import Budget, Interrupted, checkpoint
from statecert.drive.live_port import LivePort
from statecert.transports.link import CallError
from statecert.transports.targets import factory_target
from tests.backends.contrary import backend_of

LONG = 30
EMPTY = {"content": {"agents": {}, "tools": {}}}


@pytest.fixture
def dropped(monkeypatch):
    """What Python would print as `Exception ignored in ...`."""
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda unraisable: seen.append(unraisable.exc_type))
    return seen


class SlowToFinalise:
    def __del__(self):
        time.sleep(LONG)


def collect_slowly():
    """Hypothesis has such a callback, and it is the first Python code to run after each collection."""
    gc.callbacks.append(lambda phase, _: phase == "stop" and time.sleep(LONG))
    try:
        gc.collect(0)
    finally:
        gc.callbacks.pop()


def swallow():
    with suppress(BaseException):
        time.sleep(LONG)


@pytest.mark.parametrize("dropping", [SlowToFinalise, collect_slowly, swallow])
def test_an_interrupt_that_is_dropped_prints_nothing_and_comes_at_the_next_checkpoint(dropping, dropped):
    with Budget(LONG) as budget, pytest.raises(Interrupted), budget.interrupts():
        budget.allow(0)
        dropping()
        checkpoint()
    assert dropped == []


def test_other_errors_of_finalisers_are_still_shown(dropped):
    class Faulty:
        def __del__(self):
            raise KeyError

    with Budget(LONG):
        Faulty()
    assert dropped == [KeyError]


def test_cleaning_up_after_an_interrupt_is_not_interrupted():
    cleaned = False
    with Budget(LONG) as budget, pytest.raises(Interrupted), budget.interrupts():
        try:
            budget.allow(0)
            time.sleep(LONG)
        finally:
            time.sleep(0.5)
            checkpoint()
            cleaned = True
    assert cleaned


class AnswersAnyway(MemoryRegistry):
    def version(self):
        swallow()
        return {"version": 99}


class RaisesInstead(MemoryRegistry):
    def version(self):
        swallow()
        raise RuntimeError


class HangsInAFinaliser(MemoryRegistry):
    def version(self):
        SlowToFinalise()
        return super().version()


@pytest.mark.parametrize("store", [AnswersAnyway, RaisesInstead, HangsInAFinaliser])
def test_what_a_backend_makes_of_an_alarm_is_never_its_reply(store, dropped):
    target = factory_target(backend_of("registry", store, []), "test")
    with LivePort(target, 0.3) as port:
        port.perform("open", "registry", EMPTY)
        with pytest.raises(CallError, match="no reply within"):
            port.perform("call", 0, "version", {})
    with Budget(LONG) as budget, LivePort(target, 2 * LONG) as port:
        port.perform("open", "registry", EMPTY)
        with pytest.raises(Interrupted), budget.interrupts():
            budget.allow(0.1)
            port.perform("call", 0, "version", {})
    assert dropped == []
