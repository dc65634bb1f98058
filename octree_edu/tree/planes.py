"""One plane in each of N cells: fitting it, cutting it to the cell, and finding points on it.

A plane is a signal (n, s). Here coordinates are the cell's own: its centre is 0 and its edge is 1. The plane
is then n.x + d* = 0, with d* = s * sqrt(dim) / 2.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..geometry.eigen import smallest_axis
from .features import cell_moments, with_one
from .keys import grid

ROUNDING = 1e-5  # a tilt, or a distance in cells, that float32 may have made up
TWO_SIDED = 0.6  # normals that agree less than this cancel: a fifth or more of them face the other way
CROSSWISE = 0.25  # a mean squared cosine under this: the plane stands across the surface, not along it


def dot(a: Tensor, b: Tensor) -> Tensor:
    """(..., dim) with (..., dim) to (...). A product with ones is far quicker than ``sum`` on short rows."""
    return (a * b) @ a.new_ones(a.shape[-1])


def surface_moments(points: Tensor, normals: Tensor, rows: Tensor, count: int) -> Tensor:
    """All that a fit needs of points and normals (P, dim), summed by rows (P,): (count, 2, dim + 1, dim + 1).

    A parent's moments are the sum of its children's.
    """
    moments = points.new_zeros(count, 2, points.shape[1] + 1, points.shape[1] + 1)
    for side, vectors in enumerate((points, normals)):
        moments[:, side] = cell_moments(with_one(vectors), rows, count)
    return moments


def fit_planes(moments: Tensor, centers: Tensor, edge: float, finest: bool) -> tuple[Tensor, Tensor]:
    """The least-squares planes of occupied cells with this edge and these centres (N, dim).

    Returns the signals (N, dim + 1), float32, and which cells hold both sides of a thin plate (N,).
    """
    dim = centers.shape[1]
    of_points, of_normals = (moments / moments[:, :, dim:, dim:]).unbind(1)
    mean, mean_normal, directions = (
        of_points[:, dim, :dim],
        of_normals[:, dim, :dim],
        of_normals[:, :dim, :dim],
    )
    covariance = (of_points[:, :dim, :dim] - mean[:, :, None] * mean[:, None]) / edge**2
    # One point, or points on a line, lie in many planes. A very light vote for their normals picks one.
    normals = smallest_axis(covariance - 1e-4 * directions)

    def squared_cosine() -> Tensor:
        return dot((directions @ normals[:, :, None])[:, :, 0], normals)

    if finest:
        # Two sheets most of a cell apart spread more across than along, so their best plane cuts through
        # both. A larger cell would be split; this one cannot be, and follows the sheets' normals.
        crosswise = squared_cosine() < CROSSWISE * directions.diagonal(dim1=1, dim2=2).sum(1)
        if crosswise.any():
            normals[crosswise] = smallest_axis(-directions[crosswise])

    agreement = dot(normals, mean_normal)
    thin = agreement**2 <= TWO_SIDED**2 * squared_cosine()
    # Where the normals cancel their mean is noise, so the sign stays as it came: largest component positive.
    normals = torch.where(((agreement < 0) & ~thin)[:, None], -normals, normals)
    displacement = dot(normals, centers - mean) / edge  # d* = d + n.c, where d = -n.mean
    scaled = (displacement / (dim**0.5 / 2)).clamp(-1, 1)
    return torch.cat([normals, scaled[:, None]], 1).float(), thin


@dataclass(frozen=True, eq=False)
class Planes:
    """The planes n.x + d* = 0 of N cells: unit normals (N, dim) and displacements d* (N,), float64."""

    normals: Tensor
    displacements: Tensor

    @classmethod
    def of(cls, signals: Tensor) -> Planes:
        """From signals (N, dim + 1). A decoder's normals need not have unit length."""
        dim = signals.shape[1] - 1
        signals = signals.detach().cpu().double()
        normals = torch.nn.functional.normalize(signals[:, :dim], dim=1)
        displacements = signals[:, dim] * dim**0.5 / 2
        # A plane on its cell's wall must not be tilted or pushed out of the cell by rounding.
        normals = normals * (normals.abs() > ROUNDING)
        reach = normals.abs().sum(1) / 2 - 1e-12
        grazing = displacements.abs() < reach + ROUNDING
        return cls(normals, torch.where(grazing, displacements.clamp(-reach, reach), displacements))

    def __len__(self) -> int:
        return len(self.normals)

    def __getitem__(self, rows: Tensor) -> Planes:
        return Planes(self.normals.index_select(0, rows), self.displacements.index_select(0, rows))

    @property
    def dim(self) -> int:
        return self.normals.shape[1]

    @cached_property
    def tangents(self) -> Tensor:
        """(N, dim - 1, dim): unit axes in each plane, right-handed with its normal."""
        if self.dim == 2:
            return torch.stack([-self.normals[:, 1], self.normals[:, 0]], 1)[:, None]
        helper = torch.eye(3, dtype=torch.float64)[self.normals.abs().argmin(1)]
        first = torch.nn.functional.normalize(torch.linalg.cross(helper, self.normals), dim=1)
        return torch.stack([first, torch.linalg.cross(self.normals, first)], 1)

    def clip(self) -> tuple[Tensor, Tensor]:
        """The patches: each plane's crossings with its cell's edges, anticlockwise about the normal.

        Returns corners (N, 6, 3), or (N, 2, 2) in 2D, padded with the last one, and their counts (N,).
        A plane that misses its cell has none.
        """
        corners = grid(2, self.dim).double() - 0.5
        start, stop = (torch.cdist(corners, corners, p=1).triu() == 1).nonzero().T  # the cell's edges
        heights = self.normals @ corners.T + self.displacements[:, None]
        before, after = heights[:, start], heights[:, stop]
        crossed = (before > 0) != (after > 0)
        shares = torch.where(crossed, before / (before - after), 0)
        crossings = corners[start] + shares[:, :, None] * (corners[stop] - corners[start])

        counts = crossed.sum(1)
        middle = crossed[:, None].double() @ crossings / counts.clamp(min=1)[:, None, None]
        along = (crossings - middle) @ self.tangents.mT
        angles = along[:, :, 0] if self.dim == 2 else torch.atan2(along[:, :, 1], along[:, :, 0])
        order = angles.masked_fill(~crossed, torch.inf).argsort(1)
        places = torch.arange(2 if self.dim == 2 else 6).minimum((counts[:, None] - 1).clamp(min=0))
        return crossings.gather(1, order.gather(1, places)[:, :, None].expand(-1, -1, self.dim)), counts

    def nearest(self, points: Tensor) -> Tensor:
        """For one point in each cell (N, dim), the nearest point of that cell's patch (N, dim)."""
        columns = (table.numpy().T.copy() for table in (points, self.normals, self.displacements))
        return torch.from_numpy(nearest_on_patches(*columns).T.copy())


def nearest_on_patches(points: np.ndarray, normals: np.ndarray, displacements: np.ndarray) -> np.ndarray:
    """``Planes.nearest`` with a row for each axis: points and normals (dim, N), displacements (N,).

    Walk along the normal towards the plane, and slide along any wall that is in the way. Each round either
    arrives or meets one more wall.
    """

    def walk(place: np.ndarray, heading: np.ndarray, heights: np.ndarray, rounds: int) -> np.ndarray:
        goal = place - heading * (heights / np.einsum("in,in->n", heading, heading).clip(min=1e-30))
        place = goal.clip(-0.5, 0.5)
        blocked = np.flatnonzero((goal != place).any(0))
        if rounds > 1 and len(blocked):
            goal, stop, heading = (table.take(blocked, axis=1) for table in (goal, place, heading))
            heights = np.einsum("in,in->n", stop - goal, heading)  # the goal was on the plane
            place[:, blocked] = walk(stop, heading * (goal == stop), heights, rounds - 1)
        return place

    points = points.clip(-0.5, 0.5)
    return walk(points, normals, np.einsum("in,in->n", points, normals) + displacements, len(points))
