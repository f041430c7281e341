"""Which client may run."""

import itertools
import threading
from collections.abc import Callable


class Turns:
    """Clients are numbered from 0, and the turn goes round those that have calls left."""

    def __init__(self, clients: int) -> None:
        self.current = 0
        self.moves = 0
        """Grows whenever a call gets further."""
        self.is_free = False
        """The schedule is over, and nobody is made to wait any more."""
        self.tick = itertools.count(1).__next__
        self._left, self._begun = list(range(clients)), {0}
        self._waiting: list[tuple[int, Callable[[], object]]] = []
        self._lock = threading.Lock()

    @property
    def is_contested(self) -> bool:
        """Whether another client is in the middle of its calls, so that the current one may be waiting for it."""
        return len(self._begun.intersection(self._left)) > 1

    def is_due(self, client: int) -> bool:
        return self.current == client or self.is_free or client not in self._left

    def when_due(self, client: int, wake: Callable[[], object]) -> None:
        with self._lock:
            self._waiting.append((client, wake))
            self._wake()

    def wait(self, client: int) -> None:
        if not self.is_due(client):
            gate = threading.Lock()
            gate.acquire()
            self.when_due(client, gate.release)
            gate.acquire()

    def pass_on(self, client: int, is_done: bool = False) -> None:
        with self._lock:
            if is_done:
                self._left.remove(client)
            if self.current == client and self._left:
                self.current = next((other for other in self._left if other > client), self._left[0])
                self._begun.add(self.current)
            self.moves += 1
            self._wake()

    def free(self) -> None:
        with self._lock:
            self.is_free = True
            self._wake()

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        for client, wake in waiting:
            if self.is_due(client):
                wake()
            else:
                self._waiting.append((client, wake))
