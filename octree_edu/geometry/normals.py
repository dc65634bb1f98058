"""Normals for clouds that have none.

The plane through a point's neighbors gives its normal, but not which way is out. Two kinds of evidence settle
that: whether it agrees with its neighbors, and from which side it can be seen. P counts points, G groups.
"""

from __future__ import annotations

from itertools import count
from numbers import Integral

import numpy as np
import torch

from .cloud import Cloud
from .eigen import smallest_axis
from .nearest import kd_tree
from .threads import chunks, in_threads

LINKS = 8  # how many neighbors each normal is compared with
FRAMES = 8  # each gives views along both ends of its axes: 48 views in 3D
MOST_ORIENTED = 250_000  # in a larger cloud, the other points follow the nearest of these
PAIRS_AT_ONCE = 2**17  # of a point and a neighbor


def estimate_normals(cloud: Cloud, neighbors: int = 16) -> Cloud:
    """The cloud with outward normals, from the least-squares plane through each point's ``neighbors``.

    An open surface has no outside: its normals all take the side that is easier to see.
    """
    if not isinstance(cloud, Cloud):
        raise ValueError(f"This needs a Cloud, not a {type(cloud).__name__}. For a mesh, use scan(mesh).")
    if not isinstance(neighbors, Integral) or neighbors < cloud.dim:
        raise ValueError(f"neighbors must be a whole number, {cloud.dim} or more, not {neighbors!r}.")
    points = cloud.points.cpu().double().numpy()

    # Copies of a point would crowd out its true neighbors. Sorting finds them, and makes searching faster.
    order = _sorted_order(points)
    points = points.take(order, axis=0)
    is_new = np.append(True, (points[1:] != points[:-1]).any(1))
    rows = np.empty_like(order)
    rows[order] = is_new.cumsum() - 1
    normals = _outward_normals(points.compress(is_new, axis=0), neighbors)
    return Cloud(cloud.points, normals.take(rows, axis=0), cloud.labels)


def _sorted_order(points: np.ndarray) -> np.ndarray:
    """``np.lexsort(points.T)``, but for the order of copies. Only ties need more than the last coordinate."""
    order = points[:, -1].argsort()
    same = np.diff(points[order, -1]) == 0
    tied = np.append(same, False) | np.append(False, same)
    order[tied] = order[tied][np.lexsort(points[order[tied]].T)]
    return order


def _outward_normals(points: np.ndarray, neighbors: int) -> np.ndarray:
    """Normals (P, dim) for distinct points (P, dim)."""
    tree, neighbors = kd_tree(points), min(neighbors, len(points))
    normals, radii = np.empty(points.shape, np.float32), np.empty(len(points))
    near = np.empty((len(points), min(LINKS, neighbors - 1)), np.int32)

    def fit(chunk: slice) -> None:
        rows = tree.indices[chunk]  # in the tree's order, each search finds its memory warm from the last
        distances, found = tree.query(points.take(rows, axis=0), range(1, neighbors + 1))
        offsets = points.take(found.T, axis=0).transpose(2, 0, 1).copy()  # (dim, neighbors, chunk)
        offsets -= offsets.mean(1, keepdims=True)
        normals[rows] = smallest_axis(torch.from_numpy(np.einsum("ikp,jkp->pij", offsets, offsets))).numpy()
        radii[rows], near[rows] = distances[:, -1], found[:, 1 : LINKS + 1]

    in_threads(fit, chunks(len(points), 1 + PAIRS_AT_ONCE // neighbors))
    if len(points) > MOST_ORIENTED:
        sample = np.sort(np.random.default_rng(0).choice(len(points), MOST_ORIENTED, replace=False))
        nearest = _nearest_of(sample, points, near, tree.indices)
        signs = _dot(normals, _outward_normals(points[sample], neighbors).take(nearest, axis=0))
    else:
        # Measured in neighborhoods, a pixel of width 1 is rarely a gap that shows the far side.
        scaled = ((points - np.median(points, axis=0)) / (np.median(radii) or 1)).astype(np.float32)
        agreement, (front, back) = _agreement(scaled, normals, near), _sightings(scaled, normals)
        # On a noisy sheet, single points stick out to either side, so at first only groups are heard.
        # If the surface then proves closed, every point is heard, which keeps thin parts apart.
        signs = _settle(near, agreement, front, back, silent_rounds=2, trust=0.3)
        if signs @ (front - back) > (front + back).sum() / 2:
            signs = _settle(near, agreement, front, back, silent_rounds=0, trust=2)
    return np.where(signs[:, None] < 0, -normals, normals)


def _nearest_of(sample: np.ndarray, points: np.ndarray, near: np.ndarray, order: np.ndarray) -> np.ndarray:
    """(P,): which of the sampled rows (S,) is nearest to each point. Many have one among their neighbors."""
    numbers = np.full(len(points), -1, np.int32)
    numbers[sample] = np.arange(len(sample))
    nearest, rest = numbers.copy(), np.flatnonzero(numbers < 0)
    for column in near.T:
        nearest[rest] = numbers[column[rest]]
        rest = rest[nearest[rest] < 0]
    rest = order[nearest[order] < 0]
    nearest[rest] = kd_tree(points[sample]).query(points[rest], workers=torch.get_num_threads())[1]
    return nearest


def _agreement(points: np.ndarray, normals: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(P, LINKS): near 1 where two normals fit together as they are, near -1 where one must be flipped."""
    steps = points.take(near, axis=0) - points[:, None]
    own, others = normals[:, None], normals.take(near, axis=0)
    # On a sphere, or across a thin plate, a neighbor's normal is the mirror image of ours in the plane
    # between us. A true mirror has the factor 2; a little less keeps noise from looking like a thin plate.
    mirrored = 1.75 * _dot(own, steps) * _dot(others, steps) / _dot(steps, steps).clip(min=1e-30)
    agreement = _dot(own, others) - mirrored
    return agreement * agreement * agreement  # doubtful pairs count for little


def _sightings(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often (P,) each point is the first in its pixel: seen from its normal's side, and from behind."""
    dim = points.shape[1]
    front, back = np.zeros((2, len(points)))
    frames = np.linalg.qr(np.random.default_rng(0).normal(size=(FRAMES, dim, dim))).Q.astype(np.float32)
    for frame in frames:
        turned = frame @ points.T
        cells = np.floor(turned).clip(-500, 500).astype(np.int64)  # a stray point must not blow up the image
        cells -= cells.min(1, keepdims=True)
        for axis in range(dim):
            across = np.delete(cells, axis, axis=0)
            pixels = np.ravel_multi_index(tuple(across), across.max(1) + 1)
            for sense in (1, -1):
                heights = sense * turned[axis]
                highest = np.full(pixels.max() + 1, -np.inf, np.float32)
                np.maximum.at(highest, pixels, heights)
                seen = np.flatnonzero(heights == highest[pixels])
                facing = sense * normals[seen] @ frame[axis]
                front[seen] += facing.clip(min=0)
                back[seen] -= facing.clip(max=0)
    return front, back


def _settle(
    near: np.ndarray,
    agreement: np.ndarray,
    front: np.ndarray,
    back: np.ndarray,
    silent_rounds: int,
    trust: float,
) -> np.ndarray:
    """Signs (P,). In each round, every group of points joins the group that it is linked to most strongly.

    Links between two groups add up, so a few wrong ones are outvoted. The outside is one more group: after
    ``silent_rounds`` it is linked, with weight ``trust``, to those seen from one side by more than 3 to 1.
    """
    from scipy.sparse import csr_array

    size = len(near)
    first, second, weights = np.repeat(np.arange(size), near.shape[1]), near.ravel(), agreement.ravel()
    groups, signs = np.arange(size + 1), np.ones(size + 1)  # the last entry is the outside

    def totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(groups[:size], values, minlength=groups.max() + 1)

    for round_number in count():
        total = groups.max() + 1
        if round_number == silent_rounds:
            lead = totals(signs[:size] * (front - back))
            votes = trust * np.sign(lead) * (2 * np.abs(lead) - totals(front + back)).clip(min=0)
            first, second = np.append(first, np.arange(total)), np.append(second, np.full(total, groups[-1]))
            weights = np.append(weights, votes)
        apart = first != second
        links = csr_array((weights[apart], (first[apart], second[apart])), shape=(total, total))
        links = (links + links.T).tocoo()  # sums the links between two groups, and drops zeros
        if links.nnz == 0 and round_number >= silent_rounds:
            break
        joined, flips = _join_strongest(links.row, links.col, links.data, total)
        once = links.row < links.col
        first, second = links.row[once], links.col[once]
        first, second, weights = (
            joined[first],
            joined[second],
            links.data[once] * flips[first] * flips[second],
        )
        groups, signs = joined[groups], signs * flips[groups]

    # Each group that is left turns its more visible side out. If both are seen alike, as the ground's are,
    # the small extra keeps the sign that the planes came with: up, rather than down.
    flips = np.where(totals(signs[:size] * (1.1 * front - 0.9 * back)) < 0, -1, 1)
    return (signs * flips[groups])[:size]


def _join_strongest(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's new number (G,) and sign (G,), once it has followed its strongest link."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    strongest = np.zeros(total, weights.dtype)
    np.maximum.at(strongest, first, np.abs(weights))
    chosen = np.flatnonzero(np.abs(weights) == strongest[first])
    chosen = chosen[np.unique(first[chosen], return_index=True)[1]]

    # Node 2 g is group g as it is, and node 2 g + 1 is that group flipped. Connected nodes go together.
    start, end = 2 * first[chosen], 2 * second[chosen] + (weights[chosen] < 0)
    edges = np.append(start, start ^ 1), np.append(end, end ^ 1)
    graph = csr_array((np.ones(2 * len(chosen)), edges), shape=(2 * total, 2 * total))
    kept, flipped = connected_components(graph, directed=False)[1].reshape(total, 2).T
    return np.unique(np.minimum(kept, flipped), return_inverse=True)[1], np.where(kept <= flipped, 1, -1)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)
