"""How far each of many queries is from a set of points, quickly even where that is far.

A k-d tree is slow for a far query, since much of the surface is then nearly as close as the closest point.
But neighboring queries agree on which few points can win. So far queries are split into ever smaller boxes,
each of which passes on only those points (the filtering of Kanungo et al. 2002).
"""

import numpy as np
import torch
from torch import Tensor

from .nearest import kd_tree, knn, search_order

FEW = 20_000  # up to so many points or queries, the k-d tree alone is as fast
NEAR = 64  # a query is near if it is as close to a point as points are to their 64th neighbors
PAIRS = 2**18  # of a query and a point, that are simply all measured


def gaps_to(points: Tensor, queries: Tensor) -> Tensor:
    """The distance (Q,) from each query (Q, dim) to the nearest of points (P, dim); float64, on the CPU."""
    if min(len(points), len(queries)) <= FEW or points.shape[1] != queries.shape[1]:
        return knn(points, queries)[0][:, 0]
    known, tree = points.numpy(), kd_tree(points)
    order = search_order(queries)
    asked = queries.numpy()[order]
    reach = np.median(tree.query(known[:: len(known) // 200], NEAR)[0][:, -1])
    gaps = tree.query(asked, distance_upper_bound=reach, workers=torch.get_num_threads())[0]
    if (far := np.isinf(gaps)).any():
        gaps[far] = _filtered(known.T.copy(), asked[far].T.copy())
    return torch.empty(len(gaps), dtype=torch.float64).index_copy_(0, *map(torch.from_numpy, (order, gaps)))


def _filtered(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Likewise, for columns: points (dim, P) and queries (dim, Q)."""
    low, high = queries.min(1, keepdims=True), queries.max(1, keepdims=True)
    centre, half = (low + high) / 2, (high - low)[:, 0] / 2
    offsets = points - centre
    squares = np.einsum("ij,ij->j", offsets, offsets)
    best = squares.argmin()
    # A point stays if it beats the one nearest to the centre in some corner of the box.
    kept = np.flatnonzero(squares - squares[best] <= 2 * half @ np.abs(offsets - offsets[:, best, None]))
    points, count = points.take(kept, 1), queries.shape[1]
    if not half.any():  # one query, or copies of it
        return np.full(count, squares[best] ** 0.5)
    if len(kept) * count <= PAIRS:
        scores = -2 * (queries - centre).T @ offsets.take(kept, 1)
        scores += squares[kept]
        return np.linalg.norm(points[:, scores.argmin(1)] - queries, axis=0)
    gaps = np.empty(count)
    for rows in np.split(queries[half.argmax()].argpartition(count // 2), [count // 2]):
        gaps[rows] = _filtered(points, queries.take(rows, 1))
    return gaps
