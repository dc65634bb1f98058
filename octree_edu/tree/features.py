"""What the points in a cell say about it. Each function gives one row per node, zero where it is empty."""

import torch
from torch import Tensor

from ..geometry.eigen import eigenvalues, smallest_axis
from .keys import grid
from .level import Level

CANCELLED = 0.25  # a mean of unit normals shorter than this comes from two sides of a thin plate
ENOUGH_POINTS = 8  # any 3 points lie in a plane, so a covariance needs clearly more
FEW_LABELS = 32


def cell_sums(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """Add up values (P, C) by their rows (P,) into (count, C)."""
    # Column by column: torch adds along the last axis several times faster than along the first.
    columns = values.T
    return columns.new_zeros(len(columns), count).scatter_add_(1, rows.expand_as(columns), columns).T


def cell_means(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """The mean (count, C) of values (P, C) by their rows (P,)."""
    return cell_sums(values, rows, count) / torch.bincount(rows, minlength=count).clamp(min=1)[:, None]


def cell_moments(vectors: Tensor, rows: Tensor, count: int) -> Tensor:
    """The sum of ``v v^T`` over each row's vectors (P, K): (count, K, K)."""
    columns = vectors.T.contiguous()
    first, second = torch.triu_indices(len(columns), len(columns), device=vectors.device)
    sums = cell_sums((columns[first] * columns[second]).T, rows, count)
    moments = sums.new_empty(count, len(columns), len(columns))
    moments[:, first, second] = moments[:, second, first] = sums
    return moments


def mean_normals(normals: Tensor, rows: Tensor, count: int) -> Tensor:
    """The unit mean (count, dim) of normals (P, dim) by their rows (P,).

    Where both sides of a thin plate share a cell their normals cancel, and the cell would read as empty.
    It gets the axis that they share instead, with a fixed sign.
    """
    sums = cell_sums(normals, rows, count)
    lengths = sums.square().sum(1).sqrt()
    means = (sums / lengths.clamp(min=1e-20)[:, None]).contiguous()
    thin = lengths < CANCELLED * torch.bincount(rows, minlength=count)
    if thin.any():
        chosen = thin.index_select(0, rows).nonzero()[:, 0]
        thin_rows = thin.cumsum(0)[rows[chosen]] - 1
        means[thin] = smallest_axis(-cell_moments(normals[chosen], thin_rows, int(thin.sum())))
    return means


def surface_variation(offsets: Tensor, rows: Tensor, level: Level) -> Tensor:
    """(N,): the smallest eigenvalue of each cell's covariance over their sum. 0 if flat, at most 1 / dim.

    offsets (P, dim) are the points' places from their cells' centres, in cells. A cell with too few points
    takes the value of its nearest ancestor that has enough.
    """
    # With a 1 appended, one matrix holds the sums of p p^T and of p, and the count.
    points = torch.cat([offsets, offsets.new_ones(len(offsets), 1)], dim=1)
    return _variation(cell_moments(points, rows, len(level)), level.occupied, level)


def _variation(moments: Tensor, wanted: Tensor, level: Level) -> Tensor:
    dim = level.dim
    variation = moments.new_zeros(len(level))
    sparse = wanted & (moments[:, dim, dim] < ENOUGH_POINTS) & (level.depth > 0)

    own = (wanted & ~sparse).nonzero()[:, 0]
    means = moments[own] / moments[own, dim, dim, None, None]
    values = eigenvalues(means[:, :dim, :dim] - means[:, :dim, dim:] * means[:, dim:, :dim]).clamp(min=0)
    variation[own] = values[:, 0] / values.sum(1).clamp(min=1e-5)  # the floor: repeated points are flat

    if sparse.any():
        # A child's offset p is (p + corner - 1/2) / 2 in its parent: a linear map of (p, 1).
        maps = torch.eye(dim + 1).repeat(2**dim, 1, 1)
        maps[:, :dim, dim] = grid(2, dim) - 0.5
        maps[:, :dim] /= 2
        to_parent = torch.einsum("cia,cjb->cabij", maps, maps).flatten(0, 2).flatten(1).to(moments)
        above = moments.new_zeros(len(level.above), dim + 1, dim + 1)
        above.flatten(1)[level.family_parents] = moments.view(-1, len(to_parent)) @ to_parent
        asked = torch.zeros_like(level.split)
        asked[level.parents[sparse]] = True
        variation[sparse] = _variation(above, asked, level.above)[level.parents[sparse]]
    return variation


def majority_labels(labels: Tensor, rows: Tensor, count: int) -> Tensor:
    """(count,): the commonest of the labels (P,) in each row, the lowest on a tie; -1 where there is none.

    Negative labels mean "unlabelled" and have no vote.
    """
    labels = labels.clamp(min=-1) + 1
    names = torch.arange(-1, min(int(labels.max()), FEW_LABELS), device=labels.device)
    if len(names) > FEW_LABELS:  # large numbers, such as object ids: count only those in use
        names, labels = (labels - 1).unique(return_inverse=True)
    votes = torch.bincount(rows * len(names) + labels, minlength=count * len(names)).view(count, -1)
    most, winner = (votes * (names >= 0)).max(1)
    return torch.where(most > 0, names[winner], -1)
