"""Seeded random choices."""

import random
from collections.abc import Callable
from numbers import Integral


class Dice:
    """Random numbers that depend on a name and a seed alone.

    Everything comes from ``random.random``, the one stream that Python promises never to change.
    """

    def __init__(self, name: str, seed: int) -> None:
        if not isinstance(seed, Integral):
            raise ValueError(f"The seed must be a whole number, such as 0, not {seed!r}.")
        self._next: Callable[[], float] = random.Random(f"{name} {int(seed)}").random

    def __call__(self, low: float, high: float) -> float:
        """A number drawn evenly between the two."""
        return low + (high - low) * self._next()

    def count(self, low: int, high: int) -> int:
        """A whole number; both ends are possible."""
        return low + int((high - low + 1) * self._next())

    def chance(self, probability: float) -> bool:
        return self._next() < probability

    def maybe(self, probability: float, low: float, high: float) -> float:
        """A number between the two with this probability, and otherwise 0."""
        return self(low, high) if self.chance(probability) else 0.0

    def pick(self, **weights: int) -> str:
        """One of the names, as often as its weight says."""
        names = [name for name, weight in weights.items() for _ in range(weight)]
        return names[self.count(0, len(names) - 1)]
