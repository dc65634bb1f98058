"""The surface that patches are fitted to and measured against: a mesh's visible faces, or a cloud.

All coordinates are float64 in the unit cube. Q counts probes: points on patches, with those patches' normals.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud, Cube, RayCaster, Shape, scan, scan_with_faces
from ..geometry.scanner import DIRECTIONS
from ..geometry.shape import mesh_arrays
from .octree import MAX_MESH_DEPTH
from .planes import dot

if TYPE_CHECKING:
    from scipy.spatial import KDTree
    from trimesh import Trimesh

GAP_NEIGHBORS = {2: 6, 3: 16}  # by dim: enough that random sampling hardly ever leaves a wider gap
SAME_PLACE = 1e-5  # a ray's hit is no more exact than this


class Distances(NamedTuple):
    """How far probes are from the surface. Each is (Q,)."""

    counted: Tensor  # what goes into the Hausdorff distance
    gaps: Tensor  # to the nearest known part of the surface
    allowed: Tensor  # the widest gap that sampling explains there


class Surface(ABC):
    """Points (P, dim) with normals (P, dim) for a tree of this depth, and triangles (T, 3, 3) if any."""

    def __init__(self, points: Tensor, normals: Tensor | None, triangles: Tensor, depth: int) -> None:
        assert normals is not None
        self.points, self.normals, self.triangles = points, normals.cpu().double(), triangles
        self.dim, self.depth, self.finest_edge = points.shape[1], depth, 0.5**depth

    @abstractmethod
    def distances(self, probes: Tensor, normals: Tensor) -> Distances:
        """From probes (Q, dim), on patches with normals (Q, dim), to the surface."""

    def sees(self, points: Tensor) -> Tensor:
        """(Q,) bool: which points (Q, dim) of the triangles count as surface."""
        return torch.ones(len(points), dtype=torch.bool)

    def _distinct_places(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Group points (Q, dim) by eighths of a finest edge. Returns first rows (G,) and groups (Q,)."""
        width = 8 * 2**self.depth + 1
        keys = ((points * (width - 1)).long() * width ** torch.arange(self.dim)).sum(1)
        _, first, groups = np.unique(keys.numpy(), return_index=True, return_inverse=True)
        return torch.from_numpy(first), torch.from_numpy(groups)


def surface_of(shape: Shape, cube: Cube, depth: int) -> Surface:
    return CloudSurface(shape, cube, depth) if isinstance(shape, Cloud) else MeshSurface(shape, cube, depth)


def _search_tree(points: Tensor) -> KDTree:
    """A k-d tree that is kept: every level asks it again."""
    from scipy.spatial import KDTree

    return KDTree(points.numpy(), leafsize=32, balanced_tree=False, compact_nodes=False)


class MeshSurface(Surface):
    """A scan tells what is visible and which way is out. Distances are measured to the triangles."""

    def __init__(self, mesh: Trimesh, cube: Cube, depth: int) -> None:
        from trimesh import Trimesh

        if depth > MAX_MESH_DEPTH:
            raise ValueError(
                f"A mesh is scanned for depths up to {MAX_MESH_DEPTH}, not {depth}. "
                "For a deeper tree, pass a Cloud."
            )
        vertices, faces = mesh_arrays(mesh)
        vertices = (vertices - cube.corner) / cube.size
        mesh = Trimesh(vertices, faces, process=False)
        self.caster = RayCaster(mesh)
        cloud, self.faces = scan_with_faces(mesh, resolution=max(128, ceil(self.caster.size * 2**depth)))
        super().__init__(cloud.points, cloud.normals, torch.from_numpy(vertices.take(faces, axis=0)), depth)

    @cached_property
    def _tree(self) -> KDTree:
        return _search_tree(self.points)

    def _first_hits(self, points: Tensor, directions: Tensor, run_up: float) -> Tensor:
        """(Q,): how far past each point a ray that starts run_up before it ends; infinity for a miss."""
        lengths = points.new_full((len(points),), torch.inf)
        if len(points):
            hits = self.caster.cast((points - run_up * directions).numpy(), directions.numpy())
            rays, ends = map(torch.from_numpy, (hits.rays, self.caster.points(hits.faces, hits.weights)))
            lengths[rays] = dot(ends - points[rays], directions.expand_as(points)[rays])
        return lengths

    def distances(self, probes: Tensor, normals: Tensor) -> Distances:
        """The least of three upper bounds, each tried only where those before it left a doubt."""
        from trimesh.triangles import closest_point

        # On a good patch the surface is straight below the probe, or straight above.
        gaps = self._first_hits(probes, -normals, SAME_PLACE).abs()
        rest = (gaps > self.finest_edge / 16).nonzero()[:, 0]
        gaps[rest] = gaps[rest].minimum(self._first_hits(probes[rest], normals[rest], SAME_PLACE).abs())

        # Over a hole or past a rim it is to the side: take the triangle of the nearest scanned point.
        rest = (gaps > self.finest_edge / 2).nonzero()[:, 0]
        if len(rest):
            apart, nearest = self._tree.query(probes[rest].numpy())
            closest = closest_point(self.triangles[self.faces[nearest]].numpy(), probes[rest].numpy())
            apart = np.fmin(apart, np.linalg.norm(closest - probes[rest].numpy(), axis=1))
            gaps[rest] = gaps[rest].minimum(torch.from_numpy(apart))
        return Distances(gaps, gaps, torch.zeros_like(gaps))

    def sees(self, points: Tensor) -> Tensor:
        """A point is visible if a ray from one of the scanner's views gets as far."""
        # A hidden point costs a ray from every view, and many triangles share each corner: ask once a place.
        first, places = self._distinct_places(points)
        seen = torch.zeros(len(first), dtype=torch.bool)
        for direction in torch.from_numpy(DIRECTIONS):
            rest = (~seen).nonzero()[:, 0]
            lengths = self._first_hits(points.index_select(0, first[rest]), direction, 2 * self.caster.size)
            seen[rest] = lengths.abs() < SAME_PLACE
        return seen[places]


class CloudSurface(Surface):
    """A cloud is all gaps. A gap is a hole only if it is wider than the sampling around it explains.

    That is: if a probe is farther from its nearest point than that point is from its 16th neighbor (6th in
    2D). In a narrower gap, only the distance along the patch's normal counts.
    """

    def __init__(self, cloud: Cloud, cube: Cube, depth: int) -> None:
        no_triangles = torch.zeros(0, cloud.dim, cloud.dim, dtype=torch.float64)
        super().__init__(cube.to_unit(cloud.points.cpu()), scan(cloud).normals, no_triangles, depth)

    @cached_property
    def _distinct(self) -> Tensor:
        """One point from each place: repeats say nothing about spacing."""
        return self.points[self._distinct_places(self.points)[0]]

    @cached_property
    def _tree(self) -> KDTree:
        return _search_tree(self._distinct)

    @cached_property
    def _spacing(self) -> Tensor:
        """Each distinct point's distance to that neighbor; NaN until a probe needs it."""
        return self.points.new_full((len(self._distinct),), torch.nan)

    def distances(self, probes: Tensor, normals: Tensor) -> Distances:
        workers = torch.get_num_threads()
        gaps, nearest = map(torch.from_numpy, self._tree.query(probes.numpy(), workers=workers))
        unknown = nearest[self._spacing[nearest].isnan()].unique()
        rank = min(GAP_NEIGHBORS[self.dim] + 1, len(self._distinct))  # the first is the point itself
        found, _ = self._tree.query(self._distinct[unknown].numpy(), [rank], workers=workers)
        self._spacing[unknown] = torch.from_numpy(found[:, 0])

        allowed = self._spacing[nearest]
        along_normal = dot(probes - self._distinct[nearest], normals).abs()
        return Distances(torch.where(gaps > allowed, gaps, along_normal), gaps, allowed)
