"""What the points in a cell say about it. Each function gives one row per node, zero where it is empty."""

from functools import cache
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
    lengths = sums.T.square().sum(0).sqrt_()
    means = sums / lengths.clamp(min=1e-20)[:, None]
    thin = lengths < CANCELLED * torch.bincount(rows, minlength=count)
    if thin.any():
        chosen = thin.index_select(0, rows).nonzero()[:, 0]
        thin_rows = thin.cumsum(0).index_select(0, rows.index_select(0, chosen)) - 1
        means[thin] = smallest_axis(
            -cell_moments(
                normals.T.gather(1, chosen.expand(normals.shape[1], -1)).T, thin_rows, int(thin.sum())
            )
        )
    return means


def surface_variation(offsets: Tensor, rows: Tensor, level: Level) -> Tensor:
    """(N,): the smallest eigenvalue of each cell's covariance over their sum. 0 if flat, at most 1 / dim.

    offsets (P, dim) are the points' places from their cells' centres, in cells. A cell with too few points
    takes the value of its nearest ancestor that has enough.
    """
    dim, variation, occupied = level.dim, offsets.new_zeros(len(level)), level.occupied.nonzero()[:, 0]
    # One table (K, N) of moments for each level that is needed. Their last row counts the points.
    tables = [cell_moments(with_one(offsets), rows, len(level)).permute(1, 2, 0).flatten(0, 1)]
    cells, places, start = occupied, occupied, 0  # each cell's ancestor in this level, and its column overall
    while level.depth > 0 and (sparse := tables[-1][-1].index_select(0, cells) < ENOUGH_POINTS).any():
        families = tables[-1].view(len(tables[-1]), -1, 2**dim).transpose(0, 1).flatten(1)
        sums = _to_parent(dim).to(families) @ families.T
        tables.append(sums.new_zeros(len(sums), len(level.above)).index_copy_(1, level.family_parents, sums))
        cells, start = level.family_parents.index_select(0, cells >> dim), start + len(level)
        places, level = torch.where(sparse, cells + start, places), level.above

    moments = torch.cat(tables, dim=1).gather(1, places.expand(len(tables[0]), -1)).view(dim + 1, dim + 1, -1)
    means = moments.div_(moments[dim, dim].clone())
    covariances = means[:dim, :dim].addcmul(means[:dim, dim:], means[dim:, :dim], value=-1)
    values = eigenvalues(covariances.permute(2, 0, 1)).T.clamp(min=0)
    # The floor makes repeated points flat.
    return variation.index_copy_(0, occupied, values[0] / values.sum(0).clamp(min=1e-5))


@cache
def _to_parent(dim: int) -> Tensor:
    """(K, K * 2**dim): from a family's moments to their parent's.

    A child's offset p is (p + corner - 1/2) / 2 in its parent: a linear map of (p, 1).
    """
    maps = torch.eye(dim + 1).repeat(2**dim, 1, 1)
    maps[:, :dim, dim] = grid(2, dim) - 0.5
    maps[:, :dim] /= 2
    return torch.einsum("cia,cjb->ijabc", maps, maps).flatten(0, 1).flatten(1)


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
