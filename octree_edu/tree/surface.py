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

from ..geometry import Cloud, Cube, RayCaster, Shape, scan
from ..geometry.limits import check_limit
from ..geometry.nearest import kd_tree
from ..geometry.scanner import DIRECTIONS, scan_arrays
from ..geometry.shape import mesh_arrays
from ..geometry.threads import chunks, in_threads
from .octree import check_mesh_depth
from .planes import dot

if TYPE_CHECKING:
    from scipy.spatial import KDTree
    from trimesh import Trimesh

GAP_NEIGHBORS = {2: 6, 3: 16}  # by dim: enough that random sampling hardly ever leaves a wider gap
SAME_PLACE = 1e-5  # a ray's hit is no more exact than this
RAYS_A_THREAD = 4096
LEAF_SIZE = 32
# Of the cube's side, in area. Hidden faces are cut and tested too, and slow down every ray.
MAX_LAYERS = 1_000


class Distances(NamedTuple):
    """How far probes are from the surface. Each is (Q,)."""

    counted: Tensor  # what goes into the Hausdorff distance
    gaps: Tensor  # to the nearest known part of the surface
    allowed: Tensor  # the widest gap that sampling explains there


class Surface(ABC):
    """Points (P, dim) with normals (P, dim) for a tree of this depth, and triangles (3, 3, T) if any."""

    def __init__(self, points: Tensor, normals: Tensor | None, triangles: np.ndarray, depth: int) -> None:
        assert normals is not None
        self.points, self.normals, self.triangles = points, normals.cpu().double(), triangles
        self.dim, self.depth, self.finest_edge = points.shape[1], depth, 0.5**depth

    @abstractmethod
    def distances(self, probes: Tensor, normals: Tensor) -> Distances:
        """From probes (Q, dim), on patches with normals (Q, dim), to the surface."""

    def sees(self, points: np.ndarray) -> np.ndarray:
        """(Q,) bool: which points (Q, dim) of the triangles count as surface."""
        return np.ones(len(points), bool)

    def _distinct_places(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Group points (Q, dim) by eighths of a finest edge. Returns first rows (G,) and groups (Q,)."""
        width = 8 * 2**self.depth + 1
        keys = (points * (width - 1)).astype(np.int64) @ width ** np.arange(self.dim)
        places, groups = np.unique(keys, return_inverse=True)
        first = np.full(len(places), len(points))
        np.minimum.at(first, groups, np.arange(len(points)))  # return_index would take a slow, stable sort
        return first, groups


def surface_of(shape: Shape, cube: Cube, depth: int) -> Surface:
    return CloudSurface(shape, cube, depth) if isinstance(shape, Cloud) else MeshSurface(shape, cube, depth)


class MeshSurface(Surface):
    """A scan tells what is visible and which way is out. Distances are measured to the triangles."""

    def __init__(self, mesh: Trimesh, cube: Cube, depth: int) -> None:
        from trimesh import Trimesh

        check_mesh_depth(depth)
        vertices, faces = mesh_arrays(mesh)
        vertices = (vertices - cube.corner) / cube.size
        self.caster = RayCaster(Trimesh(vertices, faces, process=False))
        remedy = "Pass oe.scan(mesh), which leaves out the hidden faces."
        check_limit(
            self.caster.areas.sum(),
            MAX_LAYERS,
            "layers of faces, each as large as a side of the cube",
            remedy,
        )
        resolution = max(128, ceil(self.caster.size * 2**depth))
        points, normals, self.faces = scan_arrays(self.caster, len(DIRECTIONS), resolution)
        cloud = Cloud(points, normals.astype(np.float32))
        triangles = np.stack([vertices.T.take(corner, axis=1) for corner in faces.T])
        super().__init__(cloud.points, cloud.normals, triangles, depth)

    @cached_property
    def _tree(self) -> KDTree:
        return kd_tree(self.points, LEAF_SIZE)

    def _to_first_hits(self, points: np.ndarray, directions: np.ndarray, run_up: float) -> np.ndarray:
        """(Q,): how far from each point a ray that starts run_up before it ends; infinity for a miss."""
        lengths = np.full(len(points), np.inf)
        if len(points):
            rays, faces, weights = self.caster.cast(points - run_up * directions, directions)
            offsets = self.caster.points(faces, weights) - points.take(rays, axis=0)
            along = directions if directions.ndim == 1 else directions.take(rays, axis=0)
            lengths[rays] = np.abs(np.einsum("...i,...i->...", offsets, along))
        return lengths

    def distances(self, probes: Tensor, normals: Tensor) -> Distances:
        """The least of three upper bounds, each tried only where those before it left a doubt."""
        from trimesh.triangles import closest_point

        def straight(rows: slice) -> np.ndarray:
            # On a good patch the surface is straight below the probe, or straight above.
            points, up = probes.numpy()[rows], normals.numpy()[rows]
            gaps = self._to_first_hits(points, -up, SAME_PLACE)
            rest = np.flatnonzero(gaps > self.finest_edge / 16)
            gaps[rest] = np.minimum(gaps[rest], self._to_first_hits(points[rest], up[rest], SAME_PLACE))
            return gaps

        gaps = np.concatenate(in_threads(straight, chunks(len(probes), RAYS_A_THREAD)))
        # Over a hole or past a rim it is to the side: take the triangle of the nearest scanned point.
        rest = np.flatnonzero(gaps > self.finest_edge / 2)
        if len(rest):
            points = probes.numpy()[rest]
            apart, nearest = self._tree.query(
                points, workers=torch.get_num_threads() if len(rest) > 500 else 1
            )
            closest = closest_point(self.triangles[..., self.faces[nearest]].transpose(2, 0, 1), points)
            gaps[rest] = np.minimum(gaps[rest], np.fmin(apart, np.linalg.norm(closest - points, axis=1)))
        return Distances(*map(torch.from_numpy, (gaps, gaps, np.zeros_like(gaps))))

    def sees(self, points: np.ndarray) -> np.ndarray:
        """A point is visible if a ray from one of the scanner's views gets as far."""
        # A hidden point costs a ray from every view, and many triangles share each corner: ask once a place.
        first, places = self._distinct_places(points)
        seen = np.ones(len(points), bool)

        def look(rows: slice) -> None:
            hidden = first[rows]
            for direction in DIRECTIONS:
                lengths = self._to_first_hits(points.take(hidden, axis=0), direction, 2 * self.caster.size)
                hidden = hidden[lengths >= SAME_PLACE]
            seen[hidden] = False

        in_threads(look, chunks(len(first), RAYS_A_THREAD))
        return seen[first][places]


class CloudSurface(Surface):
    """A cloud is all gaps. A gap is a hole only if it is wider than the sampling around it explains.

    That is: if a probe is farther from its nearest point than that point is from its 16th neighbor (6th in
    2D). In a narrower gap, only the distance along the patch's normal counts.
    """

    def __init__(self, cloud: Cloud, cube: Cube, depth: int) -> None:
        no_triangles = np.zeros((cloud.dim, cloud.dim, 0))
        super().__init__(cube.to_unit(cloud.points.cpu()), scan(cloud).normals, no_triangles, depth)

    @cached_property
    def _distinct(self) -> Tensor:
        """One point from each place: repeats say nothing about spacing."""
        return self.points.index_select(0, torch.from_numpy(self._distinct_places(self.points.numpy())[0]))

    @cached_property
    def _tree(self) -> KDTree:
        return kd_tree(self._distinct, LEAF_SIZE)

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
