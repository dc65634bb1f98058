"""What every table needs: the rows that were asked for, seeded networks and overlaps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch


def chosen(given: Sequence[str] | None, known: Sequence[str], noun: str) -> list[str]:
    """The known names that were asked for, in their own order. Case, spaces and a "+" do not matter."""
    if given is None:
        return list(known)
    plain = {name.lower().strip("+ "): name for name in known}
    asked = [name.lower().strip("+ ") for name in ([given] if isinstance(given, str) else given)]
    if not asked or not set(asked) <= set(plain):
        raise ValueError(f"Unknown {noun} in {given!r}. Choose from: {', '.join(known)}.")
    return [name for key, name in plain.items() if key in asked]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Networks made inside start from this seed, and the caller's random numbers do not move."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield


def overlaps(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Each pair's intersection over union (A, B), for rows (A, cells) and (B, cells) of zeros and ones."""
    both = a @ b.T
    return both / (a.sum(1, keepdim=True) + b.sum(1) - both)
