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
        self._started: list[Lookahead[Any]] = []

    def add(self, tasks: Iterable[Task[T]], **options: Any) -> Lookahead[T]:
        """Gives the tasks to the pool. The options are a `Lookahead`'s."""
        lookahead = self._pool.add(Lookahead(self._context, tasks, **options))
        self._started.append(lookahead)
        return lookahead

    def results(self, lookahead: Lookahead[T]) -> Iterator[T]:
        yield from self._pool.results(lookahead)
        self.drop(lookahead)

    def started(self, tasks: Iterable[Task[T]], **options: Any) -> Iterator[T]:
        return self.results(self.add(tasks, **options))

    def drop(self, lookahead: Lookahead[Any]) -> None:
        self._pool.remove(lookahead)
        self._started.remove(lookahead)

    def drop_all(self) -> None:
        for lookahead in list(self._started):
            self.drop(lookahead)

    def leftovers(self) -> Iterator[History]:
        while self._started:
            for result in self._pool.leftovers(self._started.pop()):
                yield from filter(None, result if isinstance(result, list) else [result])
