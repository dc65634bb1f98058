"""The two-sided Hausdorff distance between the patches of N cells and the surface.

One side asks how far the surface in a cell strays from the patch: it finds bends and corners. The other asks
how far the patch strays from the surface: it finds rims and holes. Lengths are in cells, as in ``planes``.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import torch
from torch import Tensor

from .keys import grid
from .planes import Planes, dot
from .surface import Surface

REFINEMENTS = 3  # how often a doubtful probe is replaced by probes half as far apart
MAX_PROBES = 2**18  # at a time, to bound memory


@dataclass(frozen=True, eq=False)
class Cells:
    """N cells with this edge and these centres (N, dim) in the unit cube, and their planes."""

    centers: Tensor
    edge: float
    planes: Planes

    def distance_to_patch(self, points: Tensor, owners: Tensor) -> Tensor:
        """(P,): from unit points (P, dim) to the patches of the cells that own them (P,)."""
        points = (points - self.centers.index_select(0, owners)) / self.edge
        offsets = points - self.planes[owners].nearest(points)
        return dot(offsets, offsets).sqrt()

    def to_unit(self, points: Tensor, owners: Tensor) -> Tensor:
        return points * self.edge + self.centers.index_select(0, owners)


def hausdorff(
    cells: Cells, surface: Surface, owners: Tensor, pieces: tuple[Tensor, Tensor], limit: float
) -> Tensor:
    """(N,): each cell's distance. The search in a cell ends as soon as it finds more than the limit.

    owners (P,) are the cells of the surface's points, -1 for none; pieces are its triangles cut by the cells
    (T, 3, 3), with their cells (T,), also -1 for none.
    """
    errors = cells.centers.new_zeros(len(cells.centers))
    present = (owners >= 0).nonzero()[:, 0]
    owners = owners[present]
    errors.scatter_reduce_(0, owners, cells.distance_to_patch(surface.points[present], owners), "amax")

    # Cheap tests first: most cells that must split are known before any patch is searched.
    passing = (errors <= limit).nonzero()[:, 0]
    corners, counts = cells.planes[passing].clip()
    patch, corner = (torch.arange(corners.shape[1]) < counts[:, None]).nonzero().T
    _probe(cells, surface, corners[patch, corner], passing[patch], errors)
    _test_pieces(cells, surface, *pieces, errors, limit)

    across = ceil(cells.edge / surface.finest_edge * surface.dim**0.5) + 1
    for chunk in (errors <= limit).nonzero()[:, 0].split(max(1, MAX_PROBES // across ** (surface.dim - 1))):
        _search_patches(cells, surface, chunk, errors, limit)
    return errors


def _test_pieces(
    cells: Cells, surface: Surface, pieces: Tensor, owners: Tensor, errors: Tensor, limit: float
) -> None:
    """Raise errors by what lies between the scan's points. A triangle is farthest at one of its corners."""
    chosen = ((owners >= 0) & (errors[owners] <= limit)).nonzero()[:, 0]
    pieces, owners = pieces.index_select(0, chosen), owners[chosen]
    # Nearly all corners lie close over their patch, which takes no search to see.
    planes, local = (
        cells.planes[owners],
        (pieces - cells.centers.index_select(0, owners)[:, None]) / cells.edge,
    )
    heights = dot(local, planes.normals[:, None]) + planes.displacements[:, None]
    feet = local.addcmul_(heights[:, :, None], planes.normals[:, None], value=-1)
    piece, corner = ((heights.abs() > limit) | (feet.abs_() > 0.5).any(2)).nonzero().T
    distances = cells.distance_to_patch(pieces[piece, corner], owners[piece])

    far = (distances > limit).nonzero()[:, 0]
    piece, corner, distances = piece[far], corner[far], distances[far]
    # A ray aimed at the very corner may slip past, so it is aimed a little inside.
    seen = surface.sees(pieces[piece, corner].lerp(pieces[piece].mean(1), 0.01))
    errors.scatter_reduce_(0, owners[piece[seen]], distances[seen], "amax")


def _probe(
    cells: Cells, surface: Surface, probes: Tensor, owners: Tensor, errors: Tensor
) -> tuple[Tensor, Tensor]:
    """Raise errors by the distances from probes (Q, dim) on the patches of owners (Q,) to the surface."""
    probes = probes.clamp(-0.4999, 0.4999)  # just off the walls, where a face may end
    found = surface.distances(cells.to_unit(probes, owners), cells.planes.normals[owners])
    distances, gaps, allowed = (lengths / cells.edge for lengths in found)
    errors.scatter_reduce_(0, owners, distances, "amax")
    return gaps, allowed


def _search_patches(cells: Cells, surface: Surface, chosen: Tensor, errors: Tensor, limit: float) -> None:
    """Cover the chosen patches with square tiles, one finest cell wide, and probe the middle of each.

    No point of a tile is farther from the surface than its probe's distance plus the tile's radius. Tiles
    that this does not clear are quartered and probed again.
    """
    dim, planes = surface.dim, cells.planes[chosen]
    width = surface.finest_edge / cells.edge
    across = ceil(dim**0.5 / width)
    steps = (grid(across, dim - 1).double() - (across - 1) / 2) * width
    middles, owners = -planes.normals * planes.displacements[:, None], chosen

    for _ in range(REFINEMENTS + 1):
        radius = width * (dim - 1) ** 0.5 / 2
        middles = (middles[:, None] + steps @ cells.planes.tangents[owners]).flatten(0, 1)
        outside = middles - middles.clamp(-0.5, 0.5)
        near = (dot(outside, outside) <= radius**2).nonzero()[:, 0]
        middles, owners = middles[near], owners[near // len(steps)]
        # A middle beyond the patch's rim is moved onto it, which takes it no farther from any of the patch.
        gaps, allowed = _probe(cells, surface, cells.planes[owners].nearest(middles), owners, errors)

        doubtful = (gaps + radius > allowed.clamp(min=limit)) & (gaps > limit / 8) & (errors[owners] <= limit)
        middles, owners, width = middles[doubtful], owners[doubtful], width / 2
        steps = (grid(2, dim - 1).double() - 0.5) * width
