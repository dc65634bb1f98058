"""What uniform and adaptive trees share: a chain of levels and the cube of each shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..geometry import Cube
from ..geometry.cloud import as_points, as_tensor
from ..geometry.limits import check_limit
from .keys import MAX_BATCH, encode
from .level import Level, number_rows


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """The levels of B shapes. ``finest`` leads to all the others through its parents."""

    finest: Level
    cubes: tuple[Cube, ...]

    @cached_property
    def levels(self) -> tuple[Level, ...]:
        """Every level, the root first."""
        levels = [self.finest]
        while levels[-1].parent is not None:
            levels.append(levels[-1].above)
        return tuple(reversed(levels))

    def level(self, depth: int) -> Level:
        if not 0 <= depth <= self.depth:
            raise ValueError(f"This tree has levels 0 to {self.depth}, not {depth}.")
        return self.levels[depth]

    @property
    def depth(self) -> int:
        return self.finest.depth

    @property
    def dim(self) -> int:
        return self.finest.dim

    @property
    def device(self) -> torch.device:
        return self.finest.device

    @property
    def batch_size(self) -> int:
        return len(self.cubes)

    @property
    def num_nodes(self) -> int:
        """All nodes of all levels, empty siblings too."""
        return sum(map(len, self.levels))

    def __repr__(self) -> str:
        shapes = f", {self.batch_size} shapes" if self.batch_size > 1 else ""
        return f"{type(self).__name__}({self.dim}D, depth {self.depth}{shapes}, {self.num_nodes:,} nodes)"

    def children(self, depth: int) -> Tensor:
        """(N,): the row of each node's first child, one level down; -1 for a node that is not split."""
        if depth == self.depth:
            return torch.full_like(self.finest.keys, -1)
        self.level(depth)
        return (number_rows(self.level(depth + 1).split).long() * 2**self.dim).clamp(min=-1)

    def to_unit(self, points: ArrayLike | Tensor, batch: Tensor | int | None = None) -> tuple[Tensor, Tensor]:
        """The user's points (P, dim) in the unit cubes of their shapes, as float64, and those shapes (P,).

        batch: the shape that all points, or each (P,), belong to. A single tree needs none.
        """
        points = as_points(points).cpu().double()
        if points.shape[1] != self.dim:
            raise ValueError(f"The points are {points.shape[1]}D, but the tree is {self.dim}D.")
        if batch is None and self.batch_size > 1:
            raise ValueError(f"This is a batch of {self.batch_size}: say with batch= which shape is meant.")
        shapes = as_tensor(0 if batch is None else batch).cpu().long()
        if shapes.shape not in ((), (len(points),)) or shapes.min() < 0 or shapes.max() >= self.batch_size:
            raise ValueError(
                f"batch must be one index from 0 to {self.batch_size - 1}, "
                f"or one for each of {len(points)} points."
            )
        shapes = shapes.expand(len(points))
        corners, sizes = self._cubes_of(shapes)
        return (points - corners) / sizes, shapes

    def from_unit(self, points: Tensor, batch: Tensor) -> Tensor:
        """Unit coordinates (P, dim) of shapes batch (P,) in the user's coordinates: float64, on the CPU."""
        corners, sizes = self._cubes_of(batch.cpu())
        return points.cpu().double() * sizes + corners

    def _cubes_of(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        table = torch.tensor([(*cube.corner, cube.size) for cube in self.cubes], dtype=torch.float64)
        corners, sizes = table.index_select(0, shapes).split(self.dim, dim=1)
        return corners, sizes

    def locate(
        self, points: ArrayLike | Tensor, depth: int | None = None, batch: Tensor | int | None = None
    ) -> Tensor:
        """(P,): the row of the cell that holds each of the user's points (P, dim); -1 where none does.

        The depth is the finest unless given; for batch see ``to_unit``.
        """
        level = self.level(self.depth if depth is None else depth)
        unit, shapes = self.to_unit(points, batch)
        inside = ((unit - 0.5).abs() <= 0.5 + 1e-7).all(1)  # rounding must not push a face's points out
        keys = encode(cells_of(unit, self.depth), self.depth) >> self.dim * (self.depth - level.depth)
        keys = torch.where(inside, shapes << self.dim * level.depth | keys, -1)
        return level.find(keys.to(self.device))

    @staticmethod
    def _joined(trees: Sequence[Tree]) -> tuple[Level, tuple[Cube, ...]]:
        """The finest level and the cubes of a batch of trees."""
        if not trees:
            raise ValueError("A batch needs at least 1 tree.")
        check_limit(
            sum(tree.batch_size for tree in trees), MAX_BATCH, "shapes in a batch", "Split the batch."
        )
        kinds = {
            f"{type(tree).__name__} in {tree.dim}D of depth {tree.depth} on {tree.device}" for tree in trees
        }
        if len(kinds) > 1:
            raise ValueError(
                f"The trees of a batch must be alike, but these are: {'; '.join(sorted(kinds))}."
            )
        return Level.batch_of([tree.finest for tree in trees]), tuple(c for tree in trees for c in tree.cubes)

    def _structure_arrays(self) -> dict[str, np.ndarray]:
        """The levels and cubes as arrays to store."""
        arrays = {"cubes": np.array([(*cube.corner, cube.size) for cube in self.cubes])}
        for level in self.levels[1:]:
            arrays[f"split_{level.depth}"] = level.split.cpu().numpy()
            arrays[f"occupied_{level.depth}"] = level.occupied.cpu().numpy()
        return arrays

    @staticmethod
    def _structure_from(arrays: Mapping[str, np.ndarray]) -> tuple[Level, tuple[Cube, ...]]:
        """The finest level and the cubes that ``_structure_arrays`` stored."""
        cubes = tuple(Cube(tuple(corner), size) for *corner, size in arrays["cubes"].tolist())
        level = Level.root(len(cubes), len(cubes[0].corner))
        while f"split_{level.depth + 1}" in arrays:
            masks = (torch.from_numpy(arrays[f"{name}_{level.depth + 1}"]) for name in ("split", "occupied"))
            level = level.subdivide(*masks)
        return level, cubes


def cells_of(unit: Tensor, depth: int) -> Tensor:
    """Unit coordinates (P, dim) to cells (P, dim), int32. The cube is closed: 1 falls in the last cell."""
    return (unit * 2**depth).clamp_(0, 2**depth - 1).int()
