"""The parts of one suite's plan that a pool has been given, and may have started on."""

from collections.abc import Iterable, Iterator
from typing import Any

from statecert.drive.context import RunContext
from statecert.drive.lookahead import Lookahead, T, Task
from statecert.drive.pool import Pool
from statecert.judge.history import History


class Ahead:
    def __init__(self, pool: Pool, context: RunContext) -> None:
        self._pool, self._context = pool, context
        self._names: dict[Lookahead[Any], str] = {}

    def add(self, name: str, tasks: Iterable[Task[T]], **options: Any) -> Lookahead[T]:
        """`name` is that of a part of the plan, if its work is counted. The options are a `Lookahead`'s."""
        lookahead = self._pool.add(Lookahead(self._context, tasks, **options))
        self._names[lookahead] = name
        return lookahead

    def results(self, lookahead: Lookahead[T]) -> Iterator[T]:
        yield from self._pool.results(lookahead)
        self.drop(lookahead)

    def started(self, name: str, tasks: Iterable[Task[T]], **options: Any) -> Iterator[T]:
        return self.results(self.add(name, tasks, **options))

    def drop(self, lookahead: Lookahead[Any]) -> None:
        self._pool.remove(lookahead)
        del self._names[lookahead]

    def drop_all(self) -> None:
        for lookahead in list(self._names):
            self.drop(lookahead)

    def leftovers(self) -> Iterator[tuple[str, History]]:
        while self._names:
            lookahead, name = self._names.popitem()
            for result in self._pool.leftovers(lookahead):
                yield from ((name, one) for one in (result if isinstance(result, list) else [result]) if one)
