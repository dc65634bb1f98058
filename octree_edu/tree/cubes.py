"""A level's occupied cells as a mesh of cubes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from ..geometry import Cube
from .level import Level

if TYPE_CHECKING:
    from trimesh import Trimesh


def cubes_mesh(level: Level, cube: Cube) -> Trimesh:
    """Every side of an occupied cell that touches no other occupied cell, wound to face outward."""
    from trimesh import Trimesh

    level = level.to("cpu")
    occupied = torch.cat([level.occupied, torch.tensor([False])])  # a missing neighbor, -1, reads the last
    squares = []
    for axis, stride in enumerate((9, 3, 1)):
        for side in (0, 1):
            bare = level.occupied & ~occupied[level.neighbors[:, 13 + (2 * side - 1) * stride]]
            corners = torch.tensor([[side, 0, 0], [side, 1, 0], [side, 1, 1], [side, 0, 1]]).roll(axis, 1)
            squares.append(level.coords[bare, None] + (corners if side else corners.flip(0)))
    width = 2**level.depth + 1
    strides = width ** torch.arange(3)
    places, quads = (torch.cat(squares) * strides).sum(2).unique(return_inverse=True)
    vertices = cube.from_unit((places[:, None] // strides % width).double() / 2**level.depth)
    return Trimesh(vertices.numpy(), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).numpy(), process=False)
