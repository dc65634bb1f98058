"""Work in parts, side by side. Embree, scipy's k-d tree and NumPy let other threads run while they work."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Part = TypeVar("Part")
Result = TypeVar("Result")

MOST_THREADS = 8  # more would only queue for the interpreter


def in_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """``[function(part) for part in parts]``, on as many threads as torch is set to use."""
    threads = min(torch.get_num_threads(), len(parts), MOST_THREADS)
    if threads < 2:
        return list(map(function, parts))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, parts))


def chunks(count: int, size: int = 2**14) -> list[slice]:
    """Slices that cover count rows, and at least one. Arrays of this size stay in the processor's cache."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]
