"""The winding number: how much of a point's sky a surface covers with its back. 1 inside, 0 outside.

It fades smoothly across a hole, so it tells inside from outside where a flood fill would leak.
"""

from typing import NamedTuple

import numpy as np
import torch

from .keys import MAX_DEPTH, encode

OPENING = 1.5  # a cell that is nearer than this many of its edges is replaced by its children


class Clusters(NamedTuple):
    """The samples in each of N cells of one size, as seen from afar."""

    centers: np.ndarray  # (N, 3), by area
    vectors: np.ndarray  # (N, 3), the sums of area times normal
    starts: np.ndarray  # (N + 1,), where each one's children begin in the level below


class Winding:
    """The winding number of samples (S, 3) with areas (S,) and area vectors (S, 3), by Barnes and Hut's sum.

    The smallest cells have edge 1.
    """

    def __init__(self, points: np.ndarray, areas: np.ndarray, vectors: np.ndarray) -> None:
        cells = (points - points.min(0)).astype(np.int64).clip(max=2**MAX_DEPTH - 1)
        keys = encode(torch.from_numpy(cells), MAX_DEPTH).numpy()
        order = keys.argsort()
        keys, sums = keys[order], np.c_[points * areas[:, None], vectors, areas][order]
        self.levels: list[Clusters] = []
        while not self.levels or len(keys) > 1:
            keys, starts = np.unique(keys, return_index=True)
            keys, starts, sums = keys >> 3, np.r_[starts, len(sums)], np.add.reduceat(sums, starts)
            self.levels.append(Clusters(sums[:, :3] / sums[:, 6:], sums[:, 3:6].copy(), starts))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """(Q,) at points (Q, 3)."""
        angles = np.zeros(len(points))
        asking, rows = np.arange(len(points)), np.zeros(len(points), dtype=np.int64)
        for height, level in reversed(list(enumerate(self.levels))):
            offsets = level.centers.take(rows, axis=0) - points.take(asking, axis=0)
            distances = np.sqrt(np.einsum("pi,pi->p", offsets, offsets)).clip(min=0.5)
            far = distances > (OPENING * 2**height if height else 0)
            seen = np.einsum("pi,pi->p", offsets, level.vectors.take(rows, axis=0)) / distances**3
            angles += np.bincount(asking, seen * far, len(points))

            asking, rows = asking[~far], rows[~far]
            owners, places = ragged(level.starts[rows + 1] - level.starts[rows])
            asking, rows = asking[owners], level.starts[rows][owners] + places
        return angles / (4 * np.pi)


def ragged(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For lists of these sizes (N,), laid end to end: each item's list, and its place in that list."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
