"""Shuffled (Morton) keys: a cell's coordinates with their bits interleaved, x first.

In 3D a key reads ``x1 y1 z1 x2 y2 z2 ...``. Each group of bits picks a child, so the key spells the path
from the root, and ``key >> dim`` is the parent's key. Above the path stands the shape's index in its batch.
"""

from functools import cache
from itertools import product
from numbers import Integral

import torch
from torch import Tensor

MAX_DEPTH = 16
MAX_BATCH = 2 ** (63 - 3 * MAX_DEPTH)  # what the deepest path leaves of a signed 64-bit key


def check_depth(depth: int) -> None:
    if not isinstance(depth, Integral) or not 1 <= depth <= MAX_DEPTH:
        raise ValueError(f"The depth must be a whole number from 1 to {MAX_DEPTH}, not {depth!r}.")


def grid(width: int, dim: int) -> Tensor:
    """Every cell (width**dim, dim) of a small cube, x slowest. ``grid(2, dim)`` lists a node's children."""
    return torch.tensor(list(product(range(width), repeat=dim)))


@cache
def _spread(depth: int, dim: int, device: torch.device) -> Tensor:
    """(dim, 2**depth): for each axis and coordinate, its bits moved to their places in a key."""
    values = torch.arange(2**depth, device=device)
    spread = torch.zeros_like(values)
    for bit in range(depth):
        spread |= (values >> bit & 1) << dim * bit
    return torch.stack([spread << dim - 1 - axis for axis in range(dim)])


def encode(coords: Tensor, depth: int) -> Tensor:
    """Integer cell coordinates (N, dim), each in [0, 2**depth), to keys (N,)."""
    check_depth(depth)
    if coords.numel():
        low, high = torch.aminmax(coords)
        if low < 0 or high >= 2**depth:
            raise ValueError(
                f"Cell coordinates at depth {depth} run from 0 to {2**depth - 1}, not from {low} to {high}."
            )
    return interleave(coords.T, depth)


def interleave(columns: Tensor, depth: int) -> Tensor:
    """``encode`` for coordinates (dim, N) that are known to be in range."""
    tables = _spread(depth, len(columns), columns.device)
    keys = tables[0].index_select(0, columns[0])
    for axis in range(1, len(tables)):
        keys |= tables[axis].index_select(0, columns[axis])
    return keys


def decode(keys: Tensor, depth: int, dim: int = 3) -> Tensor:
    """Keys (N,) to integer cell coordinates (N, dim). The batch index, if any, is ignored."""
    places = torch.arange(dim - 1, -1, -1, device=keys.device)
    coords = keys.new_zeros(len(keys), dim)
    for bit in range(depth):
        coords |= (keys[:, None] >> places + dim * bit & 1) << bit
    return coords
