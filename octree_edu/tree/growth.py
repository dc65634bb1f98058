"""The paper's rule, level by level: fit a plane in each cell, and split the cells where it fits badly."""

import torch
from torch import Tensor

from .base import cells_of
from .hausdorff import Cells, hausdorff
from .keys import encode
from .level import FULL_DEPTH, Level, number_rows
from .pieces import NUDGE, Pieces
from .planes import Planes, fit_planes, surface_moments
from .surface import Surface

FIRST_LEAF_DEPTH = 4  # above it, every occupied cell is split
LEAST_TOLERANCE = 0.01  # rounding alone must not split a flat cell


def grow(surface: Surface, tolerance: float) -> tuple[Level, list[Tensor], list[Tensor], list[Tensor]]:
    """The finest level of a surface's tree, and each level's signals, errors and thin flags."""
    dim, depth = surface.dim, surface.depth
    threshold = dim**0.5 / 2 * surface.finest_edge
    tolerance = max(tolerance, LEAST_TOLERANCE)

    # The points are summed once, by finest cell. Every coarser cell's plane comes from those sums.
    keys, groups = encode(cells_of(surface.points + NUDGE, depth), depth).unique(return_inverse=True)
    moments = surface_moments(surface.points, surface.normals, groups, len(keys))

    level, pieces = Level.root(1, dim), Pieces.whole(surface.triangles)
    signals, errors, thin_flags = [], [], []
    while True:
        rows = level.find(keys >> dim * (depth - level.depth))  # -1 under a leaf that stopped early
        live = (rows >= 0).nonzero()[:, 0]
        sums = moments.new_zeros(len(level), *moments.shape[1:]).index_add_(0, rows[live], moments[live])
        occupied = sums[:, 0, dim, dim] > 0
        level = Level(dim, occupied, level.parent, level.split)

        edge = 0.5**level.depth
        centers = (level.coords[occupied].double() + 0.5) * edge
        signal, thin = torch.zeros(len(level), dim + 1), torch.zeros_like(occupied)
        error = torch.full((len(level),), torch.nan)
        if len(centers):
            signal[occupied], thin[occupied] = fit_planes(sums[occupied], centers, edge, level.depth == depth)
        if len(centers) and FIRST_LEAF_DEPTH <= level.depth < depth:
            cells = Cells(centers, edge, Planes.of(signal[occupied]))
            numbers = torch.cat([number_rows(occupied).long(), torch.tensor([-1])])  # row -1 reads that -1
            pieces = pieces.cut_to(level)
            limit = tolerance * threshold / edge
            found = hausdorff(
                cells, surface, numbers[rows][groups], (pieces.corners, numbers[pieces.rows]), limit
            )
            error[occupied] = (found * edge / threshold).float()

        signals.append(signal)
        errors.append(error)
        thin_flags.append(thin)
        if level.depth == depth:
            return level, signals, errors, thin_flags
        if level.depth < FULL_DEPTH:
            level = level.subdivide(torch.ones_like(occupied))
        else:
            level = level.subdivide(occupied if level.depth < FIRST_LEAF_DEPTH else error > tolerance)
