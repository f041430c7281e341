"""Choices decoded from one fixed-size draw, so that Hypothesis and a plain PRNG can drive the same generator."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import chain
from typing import TypeVar

T = TypeVar("T")

WORD_BYTES = 8


def _blocks(word: bytes) -> Iterator[bytes]:
    while True:
        word = blake2b(word).digest()
        yield word


class Dice:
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
        """A subset, in any order."""
        return self.shuffled([item for item in items if self.chance(percent)])

    def swarm(self, weights: dict[T, int]) -> list[T]:
        """A weighted table to pick from, with some kinds left out and some made common.

        Leaving kinds out reaches states that they would otherwise keep undoing.
        """
        table = [kind for kind, weight in weights.items() for _ in range(weight * self.pick((0, 1, 1, 1, 3)))]
        return table or list(weights)
