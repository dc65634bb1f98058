"""Nearest neighbors, neighbors within a radius, and well-spread subsets.

scipy's k-d tree answers for tensors on the CPU. For tensors on a GPU, torch-cluster answers where it is
installed; otherwise they make the trip to the CPU and back. P counts points, Q queries.
"""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .limits import MAX_PAIRS, check_limit

CLUSTER_MAX_K = 100  # the most that torch-cluster's CUDA kernel finds
MANY_QUERIES = 50_000


def knn(points: Tensor, queries: Tensor, k: int = 1) -> tuple[Tensor, Tensor]:
    """The k points (P, dim) nearest to each query (Q, dim), nearest first: distances and indices, (Q, k).

    Distances are Euclidean, not squared, and carry no gradient: for one, index ``points`` with the indices.
    """
    points, queries = _checked(points, queries)
    _check_count("k", k, len(points))
    check_limit(
        len(queries) * int(k), MAX_PAIRS, "neighbors in all", "Lower k, or ask for fewer queries at a time."
    )
    if _use_cluster(points) and k <= CLUSTER_MAX_K:
        return _knn_cluster(points, queries, k)
    places, order = queries.cpu().numpy(), None
    if len(places) > MANY_QUERIES:
        order = search_order(places)
        places = places.take(order, axis=0)
    found = kd_tree(points).query(places, k, workers=_workers(queries))
    distances, indices = (torch.from_numpy(part.reshape(-1, k)) for part in found)
    if order is not None:
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        distances, indices = (part.index_select(0, torch.from_numpy(back)) for part in (distances, indices))
    return distances.to(points), indices.to(points.device, torch.int64)


def within_radius(points: Tensor, queries: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """Every pair of a query and a point at most ``radius`` apart, sorted by query and then by point.

    Returns the pairs' rows (pairs,) in ``queries`` and their rows (pairs,) in ``points``.
    """
    points, queries = _checked(points, queries)
    if not 0 <= radius < float("inf"):
        raise ValueError(f"radius must be a finite number, 0 or more, not {radius!r}.")
    if len(queries) * len(points) > MAX_PAIRS:
        _check_pairs(points, queries, radius)
    if _use_cluster(points):
        query, point = _within_radius_cluster(points, queries, radius)
    else:
        pairs = kd_tree(queries).sparse_distance_matrix(kd_tree(points), radius, output_type="ndarray")
        query, point = (torch.from_numpy(pairs[side].astype(np.int64)).to(points.device) for side in "ij")
    keys = (query * len(points) + point).sort().values
    return keys // len(points), keys % len(points)


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices (count,) of well-spread points: point 0, then always the one farthest from those chosen."""
    points, _ = _checked(points, points[:0])
    _check_count("count", count, len(points))
    if _use_cluster(points):
        chosen = _farthest_points_cluster(points, count)
        if len(chosen.unique()) == count:  # it repeats an index once only duplicates are left
            return chosen

    # In the k-d tree's order, a block of consecutive points is compact. A new point then changes only the
    # blocks that are nearer to it than their own farthest point is to the earlier ones.
    order = kd_tree(points).indices
    width = int(len(order) ** 0.5) // 2 + 1
    rows = np.pad(order, (0, -len(order) % width), mode="edge").reshape(-1, width)  # (blocks, width)
    blocks = points.cpu().double().numpy().T[:, rows].copy()  # (dim, blocks, width)
    low, high = blocks.min(2), blocks.max(2)
    gaps = np.full(rows.shape, np.inf)  # squared distance to the nearest chosen point
    widest = gaps.max(1)
    block, column = np.argwhere(rows == 0)[0]
    indices = []
    for _ in range(count):
        indices.append(rows[block, column])
        gaps[block, rows[block] == indices[-1]] = -1  # never chosen twice, even among duplicates
        latest = blocks[:, block, column, None]
        near = np.flatnonzero(((latest.clip(low, high) - latest) ** 2).sum(0) <= widest)
        gaps[near] = np.minimum(gaps[near], ((blocks[:, near] - latest[:, None]) ** 2).sum(0))
        widest[near] = gaps[near].max(1)
        block = widest.argmax()
        column = gaps[block].argmax()
    return torch.tensor(indices, dtype=torch.int64, device=points.device)


def _checked(points: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """Both as tensors of one floating type, on the points' device."""
    points, queries = torch.as_tensor(points).detach(), torch.as_tensor(queries).detach()
    if points.ndim != 2 or queries.ndim != 2 or points.shape[1] != queries.shape[1]:
        raise ValueError(
            f"Points and queries must have shapes (P, dim) and (Q, dim), not {tuple(points.shape)} "
            f"and {tuple(queries.shape)}."
        )
    if len(points) == 0:
        raise ValueError("There are no points to search: at least 1 is needed.")
    if not (points.isfinite().all() and queries.isfinite().all()):
        raise ValueError("The points or queries hold NaN or infinity. Remove those rows.")
    dtype = torch.float32 if points.dtype == queries.dtype == torch.float32 else torch.float64
    return points.to(dtype), queries.to(points.device, dtype)


def _check_count(name: str, count: int, available: int) -> None:
    if not isinstance(count, Integral) or not 1 <= count <= available:
        raise ValueError(f"{name} must be from 1 to the number of points, {available}, not {count!r}.")


def _check_pairs(points: Tensor, queries: Tensor, radius: float) -> None:
    """Estimate the size of the answer from a sample of the queries: counting it all may take hours."""
    sample = queries.cpu().numpy()[np.random.default_rng(0).integers(len(queries), size=256)]
    pairs = kd_tree(points).query_ball_point(sample, radius, return_length=True).mean() * len(queries)
    remedy = "Lower the radius, or ask for fewer queries at a time."
    check_limit(pairs, MAX_PAIRS, "pairs within the radius (estimated)", remedy)


def search_order(queries: Tensor | np.ndarray) -> np.ndarray:
    """(Q,): the queries in a coarse k-d tree's order, so each search finds its memory warm from the last."""
    return kd_tree(queries, len(queries) // 256 + 1).indices


def kd_tree(points: Tensor | np.ndarray, leafsize: int = 24) -> Any:
    """scipy's KDTree of points (P, dim). The leaves' size also settles which of two equally near is found."""
    from scipy.spatial import KDTree

    # Splitting at midpoints builds twice as fast as at medians, and searches as fast.
    return KDTree(torch.as_tensor(points).cpu().numpy(), leafsize, balanced_tree=False, compact_nodes=False)


def _workers(queries: Tensor) -> int:
    return torch.get_num_threads() if len(queries) > 2000 else 1


@cache
def _has_cluster() -> bool:
    return find_spec("torch_cluster") is not None


def _use_cluster(points: Tensor) -> bool:
    return points.is_cuda and _has_cluster()


def _knn_cluster(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    import torch_cluster

    query, point = torch_cluster.knn(*_in_unit_box(points, queries)[:2], k)
    indices = point[query.argsort(stable=True)].reshape(-1, k)
    distances, order = (points[indices] - queries[:, None]).norm(dim=2).sort(1)
    return distances, indices.gather(1, order)


def _within_radius_cluster(points: Tensor, queries: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    import torch_cluster

    # It leaves out pairs exactly at the radius, and all beyond a limit per query, without a word.
    # So ask for a little more, raise the limit until nobody reaches it, and measure the pairs here.
    unit_points, unit_queries, size = _in_unit_box(points, queries)
    limit = 64
    while True:
        query, point = torch_cluster.radius(
            unit_points, unit_queries, radius / size + 1e-6, max_num_neighbors=limit
        )
        if len(query) == 0 or query.bincount().max() < limit:
            break
        limit *= 4
    close = (points[point].double() - queries[query].double()).norm(dim=1) <= radius
    return query[close], point[close]


def _farthest_points_cluster(points: Tensor, count: int) -> Tensor:
    import torch_cluster

    ratio = min(1.0, (count + 1) / len(points))  # it takes a share of the points; rounding must not cost one
    return torch_cluster.fps(_in_unit_box(points, points[:0])[0], ratio=ratio, random_start=False)[:count]


def _in_unit_box(points: Tensor, queries: Tensor) -> tuple[Tensor, Tensor, float]:
    """Both moved and scaled alike, and the scale: torch-cluster ignores what lies too far away."""
    low, high = torch.cat([points, queries]).aminmax(dim=0)
    size = float((high - low).max()) or 1.0
    return (points - low) / size, (queries - low) / size, size
