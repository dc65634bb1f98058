"""What the points in a cell say about it. Each function gives one row per node, zero where it is empty."""

from itertools import combinations_with_replacement

import torch
from torch import Tensor

from ..geometry.eigen import eigenvalues, smallest_axis
from .keys import grid
from .level import Level

CANCELLED = 0.25  # a mean of unit normals shorter than this comes from two sides of a thin plate
ENOUGH_POINTS = 8  # any 3 points lie in a plane, so a covariance needs clearly more
FEW_LABELS = 64  # a power of 2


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
    moments = columns.new_zeros(len(columns), len(columns), count)
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        moments[j, i] = moments[i, j].scatter_add_(0, rows, columns[i] * columns[j])
    return moments.permute(2, 0, 1)


def with_one(vectors: Tensor) -> Tensor:
    """(P, K + 1): with a 1 appended, one matrix of moments holds the sums of v v^T and v, and the count."""
    return torch.cat([vectors.T, vectors.new_ones(1, len(vectors))]).T


def mean_normals(normals: Tensor, rows: Tensor, count: int) -> Tensor:
    """The unit mean (count, dim) of normals (P, dim) by their rows (P,).

    Where both sides of a thin plate share a cell their normals cancel, and the cell would read as empty.
    It gets the axis that they share instead, with a fixed sign.
    """
    sums = cell_sums(normals, rows, count)
    lengths = sums.square().sum(1).sqrt_()
    means = torch.stack((sums.T / lengths.clamp(min=1e-20)).unbind(), dim=1)
    thin = lengths < CANCELLED * torch.bincount(rows, minlength=count)
    if thin.any():
        chosen = thin.index_select(0, rows).nonzero()[:, 0]
        thin_rows = thin.cumsum(0).index_select(0, rows.index_select(0, chosen)) - 1
        means[thin] = smallest_axis(
            -cell_moments(normals.index_select(0, chosen), thin_rows, int(thin.sum()))
        )
    return means


def surface_variation(offsets: Tensor, rows: Tensor, level: Level) -> Tensor:
    """(N,): the smallest eigenvalue of each cell's covariance over their sum. 0 if flat, at most 1 / dim.

    offsets (P, dim) are the points' places from their cells' centres, in cells. A cell with too few points
    takes the value of its nearest ancestor that has enough.
    """
    return _variation(cell_moments(with_one(offsets), rows, len(level)).contiguous(), level.occupied, level)


def _variation(moments: Tensor, wanted: Tensor, level: Level) -> Tensor:
    dim = level.dim
    variation = moments.new_zeros(len(level))
    sparse = wanted & (moments[:, dim, dim] < ENOUGH_POINTS) & (level.depth > 0)

    own = (wanted & ~sparse).nonzero()[:, 0]
    means = moments.index_select(0, own).permute(1, 2, 0).contiguous()  # (dim + 1, dim + 1, cells)
    means = means / means[dim, dim]
    values = eigenvalues((means[:dim, :dim] - means[:dim, dim:] * means[dim:, :dim]).permute(2, 0, 1)).clamp(
        min=0
    )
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
    labels = labels.clamp(min=-1).add_(1)
    width = int(labels.max()) + 1
    if width <= FEW_LABELS:
        votes = torch.bincount(labels.mul_(count).add_(rows), minlength=width * count).view(width, count)
        # One number holds the votes and, below them, the tie-break. With no votes, "unlabelled" wins.
        votes[0] = 0
        ranks = votes.mul_(FEW_LABELS).add_(torch.arange(width - 1, -1, -1, device=rows.device)[:, None])
        return width - 2 - (ranks.amax(0) & FEW_LABELS - 1)

    # Large numbers, such as object ids: count only the pairs of a row and a label that occur.
    names, labels = labels.unique(return_inverse=True)
    pairs, votes = (rows * len(names) + labels).unique(return_counts=True)
    rows, labels = pairs // len(names), pairs % len(names)
    ranks = (votes * len(names) + len(names) - 1 - labels) * (names[labels] > 0)
    best = ranks.new_zeros(count).scatter_reduce_(0, rows, ranks, "amax")
    return torch.where(best > 0, names[len(names) - 1 - best % len(names)] - 1, -1)
