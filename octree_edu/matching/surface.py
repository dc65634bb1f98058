"""A shape as the matchers see it: evenly spread points, in a frame that turns and scales with the shape.

P counts the points, V the places (a mesh's vertices, or a Cloud's own points) that a map is asked about.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud, Shape, estimate_normals, farthest_points, knn, sample_surface, vertices_of
from ..geometry.cloud import unit_radius
from ..geometry.descriptors import describe_points
from ..geometry.geodesics import places_of
from ..geometry.shape import face_labels, mesh_arrays
from ..geometry.strays import near_rows
from ..models.surface_unet import with_relative

POINTS = 2048
DENSE = 12_000  # the points that those are chosen from
FEWEST_POINTS = 100
LINKS = 8
FACING = 0.05  # the weight of a normal beside a position: it keeps the two sides of a plate apart
ANCHORS = 256  # the first points, from which distances along the surface are known


def located(points: Tensor, normals: Tensor) -> Tensor:
    """(P, 6): rows that are near only if the points are near and face the same way."""
    return torch.cat([points, FACING * normals], -1)


def _own_frame(points: Tensor) -> tuple[Tensor, Tensor]:
    """A centre (3,), and a turn and scale (3, 3), that follow the points (V, 3) wherever they are put.

    Principal axes would not do: a square table has none. Two fixed random blends of the points always turn
    with them, and their cross product rules out a mirror image.
    """
    centre = points.mean(0)
    centred = points - centre
    blends = torch.from_numpy(np.random.default_rng(0).normal(size=(2, len(points)))) @ centred
    axes, lengths = torch.linalg.qr(blends.T)
    x, y = axes.where(lengths.diagonal() >= 0, -axes).T
    size = float(centred.norm(dim=1).median()) or 1.0
    return centre, torch.stack([x, y, x.cross(y, dim=0)], 1) / size


def _first_copies(points: Tensor) -> Tensor:
    """The rows of points (V, 3) that repeat no earlier one, in their order."""
    # Sorting whole rows is slow, so only those are compared that share a blend of their coordinates.
    x, y, z = points.numpy().T
    _, places, counts = np.unique(x + np.e * y + np.pi * z, return_inverse=True, return_counts=True)
    first, doubtful = counts[places] == 1, np.flatnonzero(counts[places] > 1)
    first[doubtful[np.unique(points.numpy()[doubtful], axis=0, return_index=True)[1]]] = True
    return torch.from_numpy(np.flatnonzero(first))


def _dense_cloud(shape: Shape, used: Tensor, turn: Tensor) -> Cloud:
    """Many points with outward normals, of the shape whose vertices or points were turned into ``used``."""
    import trimesh

    if not isinstance(shape, Cloud):
        mesh = trimesh.Trimesh(used.numpy(), mesh_arrays(shape)[1], process=False)
        if (labels := face_labels(shape)) is not None:
            mesh.face_attributes["label"] = labels
        return sample_surface(mesh, DENSE)

    rows = _first_copies(used)
    if len(rows) < FEWEST_POINTS:
        raise ValueError(
            f"The shape has only {len(rows)} separate points, and at least {FEWEST_POINTS} are needed "
            "to match it. Give more points, spread over the surface of one object."
        )
    rows = rows[np.random.default_rng(0).permutation(len(rows))[: 3 * DENSE]]
    rows = rows[near_rows(used[rows])]
    cloud = estimate_normals(
        Cloud(used[rows], labels=None if shape.labels is None else shape.labels.cpu()[rows])
    )
    if shape.normals is not None and cloud.normals is not None:
        given = Cloud(cloud.points, shape.normals.cpu()[rows].double() @ turn, cloud.labels)
        assert given.normals is not None
        if (given.normals * cloud.normals).sum(1).mean() > 0.5:  # else they point inward, or either way
            return given
    return cloud


class Surface:
    """points, normals: (P, 3), at a root mean square distance of 1 from the origin. labels: (P,) or None.

    The points are in farthest-point order, so the first few hundred also cover the shape evenly.
    places, place_normals: (V, 3), in the same frame. usable: the places (U,) that a map may point to.
    """

    def __init__(self, shape: Shape) -> None:
        places = places_of(shape).nan_to_num(0, 0, 0)  # a vertex that no face uses may hold anything
        used = vertices_of(shape).cpu().double()
        origin, turn = _own_frame(used)
        # Rounding wipes out the last bits, which are all that a turn or a change of units has left behind.
        dense = _dense_cloud(shape, ((used - origin) @ turn).round(decimals=6), turn)
        assert dense.normals is not None
        rows = farthest_points(located(unit_radius(dense.points), dense.normals), min(POINTS, len(dense)))
        centre = dense.points[rows].mean(0)  # of the spread points, so a crowded patch weighs no more
        size = (dense.points[rows] - centre).square().sum(1).mean().sqrt()
        self._origin, self._turn = origin + centre @ turn.inverse(), turn / size
        points, self.places = ((dense.points - centre) / size).float(), self.framed(Cloud(places)).points
        self.points, self.normals = points[rows], dense.normals[rows]
        self.labels = None if dense.labels is None else dense.labels[rows]

        # A place takes the normal of a nearby point whose tangent plane it lies in, so not of the far side.
        gaps, near = knn(points, self.places, 6)
        heights = ((points[near] - self.places[:, None]) * dense.normals[near]).sum(2).abs()
        self.place_normals = dense.normals[near.gather(1, (gaps + 4 * heights).argmin(1, keepdim=True))[:, 0]]
        self.usable = (
            torch.arange(len(places)) if isinstance(shape, Cloud) else torch.tensor(np.unique(shape.faces))
        )

    def __len__(self) -> int:
        return len(self.points)

    def framed(self, cloud: Cloud) -> Cloud:
        """Points in the shape's own coordinates, moved into this frame."""
        normals = (
            None if cloud.normals is None else cloud.normals.cpu().double() @ (self._turn / self._turn.norm())
        )
        return Cloud(((cloud.points.cpu().double() - self._origin) @ self._turn).float(), normals)

    @property
    def cloud(self) -> Cloud:
        return Cloud(self.points, self.normals, self.labels)

    @cached_property
    def described(self) -> Tensor:
        """The hand-made descriptors (P, 152): as they are, and relative to the shape's other points."""
        found = describe_points(self.cloud)
        # Columns 6 to 11 point each principal axis at its longer tail. Across a mirror plane there is none,
        # and they would call one side "left" by chance. So they are silenced where the lean is slight.
        lean = found[:, 6:9].norm(dim=0) / found[:, :3].norm(dim=0).clamp(min=1e-6)
        found[:, 6:12] *= (lean > 0.5).repeat(2)
        return with_relative(found)

    @cached_property
    def near(self) -> Tensor:
        """(P, 9): each point and its neighbors."""
        places = located(self.points, self.normals)
        return knn(places, places, LINKS + 1)[1]

    @cached_property
    def graph(self) -> Any:
        """The links' lengths, sparse (P, P). A link across a gap, as from a hand to a hip, counts tenfold."""
        from scipy.sparse import csr_array

        steps, own, other = (
            self.points[self.near] - self.points[:, None],
            self.normals[:, None],
            self.normals[self.near],
        )
        across = ((own * other).sum(2) < -0.3) & ((steps * (own - other)).sum(2) > 0)
        lengths = steps.norm(dim=2) * (1 + 9 * across) + 1e-6
        starts = np.arange(len(self) + 1) * (LINKS + 1)
        links = csr_array((lengths.flatten().numpy(), self.near.flatten().numpy(), starts), (len(self),) * 2)
        return links.maximum(links.T)

    @cached_property
    def paths(self) -> Tensor:
        """(P, 256): the way along the surface to each anchor, 1 on average. Gaps count as detours."""
        from scipy.sparse.csgraph import dijkstra

        found = torch.from_numpy(dijkstra(self.graph, indices=range(min(ANCHORS, len(self))))).float().T
        found = found.minimum(4 * torch.cdist(self.points, self.points[:ANCHORS]) + 0.5)
        return (found / found.mean()).contiguous()

    def nearest_points(
        self, points: Tensor, normals: Tensor, count: int = POINTS, k: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Distances and indices (Q, k) of the nearest among the first ``count`` to oriented points (Q, 3)."""
        return knn(located(self.points, self.normals)[:count], located(points, normals), k)

    def nearest_places(self, points: Tensor, normals: Tensor) -> Tensor:
        """The place (Q,) nearest to each of points (Q, 3), in this frame, that face along normals (Q, 3)."""
        usable = located(self.places, self.place_normals)[self.usable]
        return self.usable[knn(usable, located(points, normals))[1][:, 0]]

    def map_by_points(self, other: Surface, partners: Tensor) -> Tensor:
        """A place (V,) of the other for each place here, from the partners (N,) of the first N points."""
        nearest = self.nearest_points(self.places, self.place_normals, len(partners))[1][:, 0]
        return other.nearest_places(other.points[partners], other.normals[partners])[nearest]
