"""The paper's rule, level by level: fit a plane in each cell, and split the cells where it fits badly."""

import numpy as np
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

    # The points are summed once, by finest cell. Each level's sums come from those of the level below.
    cell_keys = np.unique(encode(cells_of(surface.points + NUDGE, depth), depth).numpy(), return_inverse=True)
    finest_keys, groups = map(torch.from_numpy, cell_keys)
    pyramid = [(finest_keys, surface_moments(surface.points, surface.normals, groups, len(finest_keys)))]
    for _ in range(depth):
        keys, moments = pyramid[-1]
        keys, parents = (keys >> dim).unique_consecutive(return_inverse=True)
        pyramid.append(
            (keys, moments.new_zeros(len(keys), *moments.shape[1:]).index_add_(0, parents, moments))
        )

    level, pieces = Level.root(1, dim), Pieces.whole(surface.triangles)
    signals, errors, thin_flags = [], [], []
    while True:
        keys, moments = pyramid.pop()
        rows = level.find(keys)  # -1 under a leaf that stopped early
        live = (rows >= 0).nonzero()[:, 0]
        occupied = torch.zeros_like(level.occupied).index_fill_(0, rows[live], True)
        level = Level(dim, occupied, level.parent, level.split)

        edge = 0.5**level.depth
        centers = (level.coords[occupied].double() + 0.5) * edge
        signal, thin = torch.zeros(len(level), dim + 1), torch.zeros_like(occupied)
        error = torch.full((len(level),), torch.nan)
        if len(centers):
            signal[occupied], thin[occupied] = fit_planes(
                moments.index_select(0, live), centers, edge, level.depth == depth
            )
        if len(centers) and FIRST_LEAF_DEPTH <= level.depth < depth:
            cells = Cells(centers, edge, Planes.of(signal[occupied]))
            numbers = torch.cat([number_rows(occupied).long(), torch.tensor([-1])])  # row -1 reads that -1
            pieces = pieces.cut_to(level)
            limit = tolerance * threshold / edge
            owners = numbers[level.find(finest_keys >> dim * (depth - level.depth))].index_select(0, groups)
            found = hausdorff(cells, surface, owners, (pieces.corners, numbers.numpy()[pieces.rows]), limit)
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
