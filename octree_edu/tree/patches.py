"""A tree's leaves as polygons in the user's coordinates, and those as a mesh or as points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..geometry import Cloud
from ..geometry.limits import check_point_count

if TYPE_CHECKING:
    import trimesh


@dataclass(frozen=True, eq=False, repr=False)
class Patches:
    """L convex polygons, or line segments in 2D, on the CPU.

    corners: (L, 6, 3) float64, anticlockwise about the normal and padded with the last corner.
        In 2D (L, 2, 2), with the normal on the right of the way from the first end to the second.
    counts: (L,), how many corners each has.
    normals: (L, dim) float64, at unit length.
    depths, rows: (L,), the level of each patch's leaf and its row there.
    thin: (L,) bool, whether the patch stands for both sides of a thin plate.
    """

    corners: Tensor
    counts: Tensor
    normals: Tensor
    depths: Tensor
    rows: Tensor
    thin: Tensor

    def __len__(self) -> int:
        return len(self.corners)

    def __repr__(self) -> str:
        return f"Patches({len(self):,} {'segments' if self.dim == 2 else 'polygons'})"

    @property
    def dim(self) -> int:
        return self.corners.shape[2]

    @property
    def areas(self) -> Tensor:
        """(L,): each polygon's area, or each segment's length."""
        return fan_areas(self.corners).sum(1)

    def _fans(self) -> tuple[Tensor, Tensor, Tensor]:
        """The polygons cut into T triangles about their first corners; segments stay whole.

        Returns their corners as rows of ``corners.flatten(0, 1)`` (T, dim), their patches (T,), and their
        areas or lengths (T,).
        """
        fan = torch.tensor([[0, 1]] if self.dim == 2 else [[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]])
        areas = fan_areas(self.corners)
        # Padding, and a plane through a corner of its cell, give triangles of no area.
        owners, blades = (areas > 1e-7 * areas.sum(1, keepdim=True)).nonzero().T
        return owners[:, None] * self.corners.shape[1] + fan[blades], owners, areas[owners, blades]

    def to_mesh(self) -> trimesh.Trimesh:
        """Triangles wound with the normals; ``face_attributes["depth"]`` holds their leaves' depths."""
        import trimesh

        if self.dim == 2:
            raise ValueError("A 2D tree has line segments and no mesh. Call to_segments() instead.")
        faces, owners, _ = self._fans()
        used, faces = faces.unique(return_inverse=True)
        mesh = trimesh.Trimesh(self.corners.flatten(0, 1)[used].numpy(), faces.numpy(), process=False)
        mesh.face_attributes["depth"] = self.depths[owners].numpy()
        return mesh

    def to_points(self, count: int = 10_000, seed: int = 0) -> Cloud:
        """Random points with normals, spread evenly by area (by length in 2D). No patches give no points."""
        check_point_count(count)
        faces, owners, areas = self._fans()
        if len(faces) == 0:
            return _no_points(self.dim)
        generator = torch.Generator().manual_seed(int(seed))
        # One draw from each of count equal shares of the area, shuffled so that any slice is even too.
        shares = torch.randperm(count, generator=generator)
        draws = (shares + torch.rand(count, generator=generator, dtype=torch.float64)) / count
        chosen = torch.searchsorted(areas.cumsum(0), draws * areas.sum()).clamp(max=len(areas) - 1)

        steps = torch.rand(count, self.dim - 1, generator=generator, dtype=torch.float64)
        steps = torch.where(steps.sum(1, keepdim=True) > 1, 1 - steps, steps)  # fold a square to a triangle
        corners = self.corners.flatten(0, 1)[faces[chosen]]
        points = corners[:, 0] + (steps[:, None] @ (corners[:, 1:] - corners[:, :1]))[:, 0]
        return Cloud(points, self.normals[owners[chosen]])


def fan_areas(corners: Tensor) -> Tensor:
    """The areas (L, 4) of the triangles about the first of corners (L, 6, 3); in 2D, lengths (L, 1)."""
    spokes = corners[:, 1:] - corners[:, :1]
    spans = spokes if corners.shape[2] == 2 else torch.linalg.cross(spokes[:, :-1], spokes[:, 1:]) / 2
    return spans.norm(dim=2)


def _no_points(dim: int) -> Cloud:
    """A Cloud of length 0. As input that is a mistake, which Cloud refuses; as a prediction it can happen."""
    cloud = Cloud.__new__(Cloud)
    cloud.points, cloud.normals = torch.zeros(0, dim, dtype=torch.float64), torch.zeros(0, dim)
    cloud.labels = None
    return cloud
