"""The source of a generator's choices: a seed for the explorer, and a draw that can shrink for Hypothesis."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, islice, zip_longest
from typing import TypeVar

T = TypeVar("T")

_SEED_BYTES = 8
_FULL_DETAIL = 16
_PLAINER_CHOICES = 4096
"""After so many, choices are uniform again: a generator may be trying for two values that differ."""


def _blocks(word: bytes) -> Iterator[bytes]:
    while True:
        word = blake2b(word).digest()
        yield word


def in_turn(*sources: Iterable[T]) -> Iterator[T]:
    """Yields an item of each source in turn, until all have ended."""
    return (item for items in zip_longest(*sources) for item in items if item is not None)


class Choices:
    """An endless run of choices. Hashing makes them uniform even where the draw is not, and the same everywhere."""

    __slots__ = ("byte",)

    def __init__(self, word: bytes) -> None:
        self.byte = chain.from_iterable(_blocks(word)).__next__

    def below(self, limit: int) -> int:
        if limit <= 32:
            return self.byte() % limit
        return (self.byte() << 16 | self.byte() << 8 | self.byte()) % limit

    def pick(self, options: Sequence[T]) -> T:
        size = len(options)
        return options[self.byte() % size if size <= 32 else self.below(size)]

    def chance(self, percent: int) -> bool:
        return self.byte() * 100 < percent * 256

    def shuffled(self, items: Sequence[T]) -> list[T]:
        result = list(items)
        for last in range(len(result) - 1, 0, -1):
            other = self.below(last + 1)
            result[last], result[other] = result[other], result[last]
        return result

    def some(self, items: Sequence[T], percent: int = 50) -> list[T]:
        """Returns a subset, in any order."""
        return self.shuffled([item for item in items if self.chance(percent)])

    def swarm(self, weights: dict[T, int]) -> list[T]:
        """Returns a weighted table to pick from, with some kinds left out and some made common.

        Leaving kinds out reaches states that they would otherwise keep undoing.
        """
        table = [kind for kind, weight in weights.items() for _ in range(weight * self.pick((0, 1, 1, 1, 3)))]
        return table or list(weights)


class DrawnChoices(Choices):
    """Each choice is a byte of one draw, and a lower byte is a plainer choice. So Hypothesis can shrink each alone.

    The draw's size is fixed, so it does not depend on what the backend answered, and Hypothesis is asked only once.
    Choices past its end are hashed from its first bytes. A low first byte makes most of them the plainest.
    """

    __slots__ = ()

    def __init__(self, draw: bytes) -> None:
        detail, hashed = draw[0], chain.from_iterable(_blocks(draw[1:_SEED_BYTES]))
        plainer = (byte * (byte % _FULL_DETAIL < detail) for byte in islice(hashed, _PLAINER_CHOICES))
        self.byte = chain(draw[_SEED_BYTES:], plainer, hashed).__next__

    def below(self, limit: int) -> int:
        if limit <= 32:
            return self.byte() * limit >> 8
        return (self.byte() << 16 | self.byte() << 8 | self.byte()) * limit >> 24

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def chance(self, percent: int) -> bool:
        return (255 - self.byte()) * 100 < percent * 256

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in items]
