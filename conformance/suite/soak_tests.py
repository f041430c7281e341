"""The soak tests of a declared suite: one for each write. The model says which calls can be repeated to effect."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any

from msgspec import Struct

from statecert.models.trace import Step
from statecert.strategies.soak_tests import SoakTest
from statecert.suite.arguments import Draw, Ids, Leaf, Lists
from statecert.suite.model import DeclaredModel
from statecert.suite.sweeps import Sweep, draws_of, lead_ups

_SIMULATED_ROUNDS, _NEIGHBOURS = 4, 3
_TRIAL_ROUNDS = 34
"""A write that a model allows this often in a row is taken to be allowed without end."""
_FILLERS = 2
"""To try, of those in one place and of those in many."""


class _Filler(Struct, frozen=True):
    method: str
    field: Ids | None = None
    """The id that is new in each round. Without one, all writes go to one place."""


def soak_tests(model: DeclaredModel, strict: bool, absent: Collection[str]) -> list[Callable[[], SoakTest]]:
    """Local and optional writes come last, since they tend to be variants of the others."""
    writes = [name for name in model.operations if name in lead_ups(model, strict) and name not in absent]
    writes.sort(key=lambda name: (model.operations[name].local, model.operations[name].optional))
    return [soak for method in writes if (soak := _best_soak_test(model, strict, method, tuple(writes)))]


@cache
def _best_soak_test(
    model: DeclaredModel, strict: bool, method: str, writes: tuple[str, ...]
) -> Callable[[], SoakTest] | None:
    """With the first filler after which most of a few writes in a row change something."""
    best, most = None, 0
    fillers = sorted(_fillers(model, strict, writes), key=lambda filler: filler.method != method)
    # A store may count for each place, so one place is best.
    for filler in (*[f for f in fillers if not f.field][:_FILLERS], *[f for f in fillers if f.field][:_FILLERS]):
        living = _Living(model, strict, filler, method)
        living.filler({"$n": 1}, {"$n": "n-"}, _SIMULATED_ROUNDS)
        if living.changes == _SIMULATED_ROUNDS:
            for number in range(_NEIGHBOURS):
                living.write(number, f"n-{number}")
            if living.changes - _SIMULATED_ROUNDS > most:
                best, most = filler, living.changes - _SIMULATED_ROUNDS
            if most == _NEIGHBOURS:
                break
    return partial(_soak_test, model, strict, best, method, most == _NEIGHBOURS) if best else None


@cache
def _fillers(model: DeclaredModel, strict: bool, writes: tuple[str, ...]) -> list[_Filler]:
    def lasts(filler: _Filler) -> bool:
        living = _Living(model, strict, filler, filler.method)
        living.filler({"$n": 1}, {"$n": "n-"}, _TRIAL_ROUNDS, simulated=_TRIAL_ROUNDS)
        return living.changes == _TRIAL_ROUNDS

    def variants(method: str) -> Iterator[_Filler]:
        yield _Filler(method)
        fields = [draw for draw in draws_of(model, method) if isinstance(draw, Ids) and draw.allowed("n-0")]
        yield from (_Filler(method, field) for field in reversed(fields))

    return [filler for method in writes for filler in variants(method) if lasts(filler)]


def _soak_test(model: DeclaredModel, strict: bool, filler: _Filler, method: str, repeats: bool) -> SoakTest:
    living = _Living(model, strict, filler, method)
    return SoakTest(
        opening=living.opening, filler=living.filler, write=living.write, checks=living.checks, repeats=repeats
    )


class _Living:
    def __init__(self, model: DeclaredModel, strict: bool, filler: _Filler, method: str) -> None:
        ways = lead_ups(model, strict)
        self._sweep = Sweep(model, strict, "life", max(ways[filler.method], ways[method], key=len), is_steady=True)
        self._sweep.keep_to_one_place()
        self.opening = [step for step in self._sweep.trace.steps if step.call in model.writes]
        self.changes = 0
        self._model, self._filler, self._method = model, filler, method
        self._reads: dict[int, Sequence[Step]] = {}

    def filler(self, number: Any, name: Any, times: int, simulated: int = _SIMULATED_ROUNDS) -> Step:
        """Only its first rounds are simulated. They make all that the writes after them need."""
        method, first = self._filler.method, f"{name['$n']}0"
        lists = [one for one in draws_of(self._model, method) if isinstance(one, Lists) and one.is_unbounded]
        step = self._sweep.numbered(method, dict.fromkeys(lists, 1) | self._fixed(method, first, first), name, times)
        self.changes += self._sweep.take_rounds(step, min(times, simulated))
        return step

    def write(self, number: int, name: str) -> Step:
        """To what the filler made, or else to something new."""
        step = self._sweep.landing(self._method, self._fixed(self._method, name, f"w{name}"))
        if self._filler.field and not self._sweep.simulation.is_changed_by(step):
            step = self._sweep.landing(self._method, self._fixed(self._method, f"w{name}", f"w{name}"))
        self.changes += self._sweep.take_rounds(step, 1)
        reads = self._sweep.nearest_reads()
        self._reads[number] = [read for read in reads if name in repr(read.args)] if self._filler.field else reads[:1]
        return step

    def checks(self, number: int, name: str) -> Sequence[Step]:
        """The next write may hide a loss. The other reads are among the read-backs at each round count."""
        return self._reads[number]

    def _fixed(self, method: str, name: str, text: str) -> dict[Draw, Any]:
        """No two writes have the same text, so the loss of any shows."""
        arguments = self._model.operations[method].arguments.parts
        fixed: dict[Draw, Any] = {
            one: text for one in arguments if isinstance(one, Leaf) and one.odd and one.allowed(text)
        }
        return fixed | ({self._filler.field: name} if self._filler.field else {})
