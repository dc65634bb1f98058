"""The two-sided Hausdorff distance between the patches of N cells and the surface.

One side asks how far the surface in a cell strays from the patch: it finds bends and corners. The other asks
how far the patch strays from the surface: it finds rims and holes. Lengths are in cells, as in ``planes``.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import ceil, log2

import numpy as np
import torch
from torch import Tensor

from ..geometry.threads import chunks, in_threads
from .keys import grid
from .planes import Planes, dot, nearest_on_patches
from .surface import Surface

REFINEMENTS = 3  # how often a doubtful probe is replaced by probes half as far apart
MAX_PROBES = 2**18  # at a time, to bound memory
NARROWEST_START = 2**-10  # of the cube. If tiles began narrower, each level more would cost 4 times as much


@dataclass(frozen=True, eq=False)
class Cells:
    """N cells with this edge and these centres (N, dim) in the unit cube, and their planes."""

    centers: Tensor
    edge: float
    planes: Planes

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.vstack([self.centers.T, self.planes.normals.T, self.planes.displacements]).copy()

    def distance_to_patch(self, points: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """(P,): from unit points (dim, P) to the patches of the cells that own them (P,)."""
        centers, normals, (displacements,) = np.split(self._columns.take(owners, axis=1), [len(points), -1])
        points = (points - centers) / self.edge
        offsets = points - nearest_on_patches(points, normals, displacements)
        return np.sqrt(np.einsum("ip,ip->p", offsets, offsets))

    def to_unit(self, points: Tensor, owners: Tensor) -> Tensor:
        return points * self.edge + self.centers.index_select(0, owners)


def hausdorff(
    cells: Cells, surface: Surface, owners: Tensor, pieces: tuple[np.ndarray, np.ndarray], limit: float
) -> Tensor:
    """(N,): each cell's distance. The search in a cell ends as soon as it finds more than the limit.

    owners (P,) are the cells of the surface's points, -1 for none; pieces are its triangles cut by the cells
    (3, 3, T), with their cells (T,), also -1 for none.
    """
    errors = cells.centers.new_zeros(len(cells.centers))

    def measure(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        present = np.flatnonzero(owners.numpy()[rows] >= 0)
        points, own = surface.points.numpy()[rows].take(present, axis=0), owners.numpy()[rows][present]
        return own, cells.distance_to_patch(points.T.copy(), own)

    for found in in_threads(measure, chunks(len(owners))):
        np.maximum.at(errors.numpy(), *found)

    # Cheap tests first: most cells that must split are known before any patch is searched.
    passing = (errors <= limit).nonzero()[:, 0]
    corners, counts = cells.planes[passing].clip()
    patch, corner = (torch.arange(corners.shape[1]) < counts[:, None]).nonzero().T
    _probe(cells, surface, corners[patch, corner], passing[patch], errors)
    _test_pieces(cells, surface, *pieces, errors, limit)

    width = min(1, max(surface.finest_edge, NARROWEST_START) / cells.edge)
    across = ceil(surface.dim**0.5 / width) + 1
    for chunk in (errors <= limit).nonzero()[:, 0].split(max(1, MAX_PROBES // across ** (surface.dim - 1))):
        _search_patches(cells, surface, chunk, width, errors, limit)
    return errors


def _test_pieces(
    cells: Cells, surface: Surface, pieces: np.ndarray, owners: np.ndarray, errors: Tensor, limit: float
) -> None:
    """Raise errors by what lies between the scan's points. A triangle is farthest at one of its corners."""
    chosen = np.flatnonzero((owners >= 0) & (errors.numpy() <= limit)[owners])
    if len(chosen) == 0:
        return

    def far_corners(rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        corners, own = pieces.take(chosen[rows], axis=2), owners[chosen[rows]]
        distances = np.stack([cells.distance_to_patch(points, own) for points in corners], axis=1)
        piece, corner = np.nonzero(distances > limit)
        # A ray aimed at the very corner may slip past, so it is aimed a little inside.
        tips, middles = corners[corner, :, piece], corners.mean(0).T[piece]
        return tips + 0.01 * (middles - tips), own[piece], distances[piece, corner]

    aims, own, distances = map(
        np.concatenate, zip(*in_threads(far_corners, chunks(len(chosen))), strict=True)
    )
    seen = surface.sees(aims)
    np.maximum.at(errors.numpy(), own[seen], distances[seen])


def _probe(
    cells: Cells, surface: Surface, probes: Tensor, owners: Tensor, errors: Tensor
) -> tuple[Tensor, Tensor]:
    """Raise errors by the distances from probes (Q, dim) on the patches of owners (Q,) to the surface."""
    probes = probes.clamp(-0.4999, 0.4999)  # just off the walls, where a face may end
    found = surface.distances(cells.to_unit(probes, owners), cells.planes.normals.index_select(0, owners))
    distances, gaps, allowed = (lengths / cells.edge for lengths in found)
    errors.scatter_reduce_(0, owners, distances, "amax")
    return gaps, allowed


def _search_patches(
    cells: Cells, surface: Surface, chosen: Tensor, width: float, errors: Tensor, limit: float
) -> None:
    """Cover the chosen patches with square tiles of this width, and probe the middle of each.

    No point of a tile is farther from the surface than its probe's distance plus the tile's radius. Tiles
    that this does not clear are quartered and probed again.
    """
    dim, planes = surface.dim, cells.planes[chosen]
    across = ceil(dim**0.5 / width)
    steps = (grid(across, dim - 1).double() - (across - 1) / 2) * width
    middles, owners = -planes.normals * planes.displacements[:, None], chosen

    too_wide = round(log2(width * cells.edge / surface.finest_edge))  # halvings down to a finest cell
    for halvings in range(too_wide + REFINEMENTS + 1):
        radius = width * (dim - 1) ** 0.5 / 2
        middles = (middles[:, None] + steps @ cells.planes.tangents[owners]).flatten(0, 1)
        outside = middles - middles.clamp(-0.5, 0.5)
        near = (dot(outside, outside) <= radius**2).nonzero()[:, 0]
        middles, owners = middles.index_select(0, near), owners.index_select(0, near // len(steps))
        # A middle beyond the patch's rim is moved onto it, which takes it no farther from any of the patch.
        gaps, allowed = _probe(cells, surface, cells.planes[owners].nearest(middles), owners, errors)

        doubtful = (gaps + radius > allowed.clamp(min=limit)) & (errors[owners] <= limit)
        if halvings >= too_wide:
            doubtful &= gaps > limit / 8
        if not doubtful.any():
            return
        middles, owners, width = middles[doubtful], owners[doubtful], width / 2
        steps = (grid(2, dim - 1).double() - 0.5) * width
