"""Seeded choices that are the same on every machine, and in every release of Python and numpy.

Neither `random` nor numpy's `Generator` promises that, so these rest on a hash and on integers.
"""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import TypeVar

T = TypeVar("T")

EDITION = 1
"""The newest edition of the generator. To change what a released id draws takes a new one.

Make the change only where `Dice.edition` is the new one, so that older ids draw what they did. For a new
option, its parameter's `since` does that.
"""

_MASK = 2**64 - 1


def _hashed(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")


class Dice:
    """A stream of choices that depends only on its key. Each roll moves it on."""

    def __init__(self, key: str, edition: int = EDITION) -> None:
        self.key = key
        self.edition = edition
        """That of the id which is being drawn. Whatever a later edition added must not be chosen."""
        self._state = _hashed(key)

    def sub(self, name: str | int) -> "Dice":
        """An independent stream, which is the same however far this one has been rolled."""
        return Dice(f"{self.key}/{name}", self.edition)

    def word(self) -> int:
        """64 bits, by SplitMix64."""
        self._state = bits = (self._state + 0x9E3779B97F4A7C15) & _MASK
        bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & _MASK
        bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & _MASK
        return bits ^ bits >> 31

    def below(self, count: int) -> int:
        """One of 0 to `count - 1`."""
        return self.word() * count >> 64

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return self.word() < probability * 2**64

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        roll = self.below(sum(weights.values()))
        for choice, weight in weights.items():
            roll -= weight
            if roll < 0:
                return choice
        raise ValueError("there is nothing to choose from")

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.word())

    def some(self, items: Iterable[T], probability: float = 0.5) -> list[T]:
        """Each item is kept with this probability."""
        return [item for item in items if self.chance(probability)]
