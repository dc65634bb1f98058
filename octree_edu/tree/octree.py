"""The uniform tree: every occupied cell is split, down to one depth. In 2D it is a quadtree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..geometry import Cloud, Cube, Shape, estimate_normals, scan, vertices_of
from ..geometry.storage import load_arrays, save_arrays
from . import features
from .base import Tree, cells_of
from .cubes import cubes_mesh
from .keys import check_depth, encode
from .level import FULL_DEPTH, Level, number_rows

if TYPE_CHECKING:
    from trimesh import Trimesh

FEATURES = ("normal", "displacement", "variation", "position", "occupancy")
MAX_MESH_DEPTH = 10  # a mesh is scanned more finely with each level: four times the points


def scan_resolution(depth: int) -> int:
    """Rays along a mesh's longest side: enough for about 8 points in each cell that the surface crosses."""
    return max(48, 3 * 2**depth // 2)


def feature_channels(names: Sequence[str], dim: int) -> int:
    """How many columns ``Octree.features`` returns for these names."""
    if not names or not all(name in FEATURES for name in names):
        raise ValueError(f"Choose one or more features from {', '.join(FEATURES)}; got {names}.")
    return sum(dim if name in ("normal", "position") else 1 for name in names)


def descend(keys: Tensor, depth: int, dim: int) -> tuple[Level, Tensor]:
    """Send points with keys (P,) down from the root, splitting each cell that they pass through.

    Returns the finest level and each point's row in it (P,). Nothing is sorted: children are laid out in
    their parents' order, which keeps every level in the order of its keys.
    """
    # Coarse levels have fewer cells than there are points, so one pass marks them all on a full grid.
    coarse = min(depth, max(FULL_DEPTH, (len(keys).bit_length() + 2) // dim))
    paths = keys >> dim * (depth - coarse)
    grids = [torch.zeros(2 ** (dim * coarse), dtype=torch.bool, device=keys.device).scatter_(0, paths, True)]
    while len(grids) < coarse:
        grids.append(grids[-1].view(-1, 2**dim).any(1))
    level = Level.root(1, dim, keys.device)
    for marked in reversed(grids):
        split = level.occupied | (level.depth < FULL_DEPTH)
        level = level.subdivide(split, marked.view(-1, 2**dim)[level.keys[split]].flatten())
    row_of = keys.new_empty(len(grids[0])).scatter_(
        0, level.keys, torch.arange(len(level), device=keys.device)
    )
    rows = row_of.index_select(0, paths)

    for remaining in reversed(range(depth - coarse)):
        first_children = number_rows(level.occupied).long() << dim
        rows = (keys >> dim * remaining).bitwise_and_(2**dim - 1).add_(first_children.index_select(0, rows))
        count = int(level.occupied.count_nonzero()) << dim
        level = level.subdivide(level.occupied, level.occupied.new_zeros(count).scatter_(0, rows, True))
    return level, rows


@dataclass(frozen=True, eq=False, repr=False)
class Octree(Tree):
    """The cells that hold the P points of B shapes. Build one with ``from_shape``.

    point_rows: (P,), each point's row in the finest level.
    offsets: (P, dim) float32, each point's place from its cell's centre, in cells: from -1/2 to 1/2.
    normals: (P, dim), zero where the shape gave none.
    labels: (P,), -1 where the shape gave none.
    """

    point_rows: Tensor
    offsets: Tensor
    normals: Tensor
    labels: Tensor

    @classmethod
    def from_shape(cls, shape: Shape, depth: int = 6, bounds: tuple[float, float] | None = None) -> Octree:
        """The tree of a Cloud, or of a mesh's visible surface.

        Its cube is fitted to the shape, unless ``bounds=(low, high)`` fixes it.
        """
        check_depth(depth)
        cube = Cube.around(vertices_of(shape), bounds)
        if not isinstance(shape, Cloud):
            if depth > MAX_MESH_DEPTH:
                raise ValueError(
                    f"A mesh is scanned for depths up to {MAX_MESH_DEPTH}, not {depth}. "
                    "For a deeper tree, pass a Cloud."
                )
            shape = scan(shape, resolution=max(128, scan_resolution(depth)))

        unit = cube.to_unit(shape.points)
        cells = cells_of(unit, depth)
        finest, rows = descend(encode(cells, depth), depth, shape.dim)
        offsets = unit.mul_(2**depth).sub_(cells).float().sub_(0.5)
        normals = torch.zeros_like(offsets) if shape.normals is None else shape.normals
        labels = torch.full_like(rows, -1) if shape.labels is None else shape.labels
        return cls(finest, (cube,), rows, offsets, normals, labels)

    @classmethod
    def batch(cls, trees: Sequence[Octree]) -> Octree:
        """Trees of one depth as a single tree, shape after shape in every level."""
        finest, cubes = cls._joined(trees)
        rows, start = [], 0
        for tree in trees:
            rows.append(tree.point_rows + start)
            start += len(tree.finest)
        columns = zip(*((tree.offsets, tree.normals, tree.labels) for tree in trees), strict=True)
        return cls(finest, cubes, torch.cat(rows), *map(torch.cat, columns))

    @property
    def _point_tables(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in ("point_rows", "offsets", "normals", "labels")}

    def to(self, device: torch.device | str) -> Octree:
        """The same tree on a device. This one stays where it is."""
        if torch.device(device) == self.device:
            return self
        tables = {name: table.to(device) for name, table in self._point_tables.items()}
        return Octree(self.finest.to(device), self.cubes, **tables)

    def save(self, path: str | Path) -> None:
        """Write the tree and its points as an .npz file."""
        tables = {name: table.cpu().numpy() for name, table in self._point_tables.items()}
        save_arrays(path, "Octree", self._structure_arrays() | tables)

    @classmethod
    def load(cls, path: str | Path) -> Octree:
        """Read what ``save`` wrote."""
        arrays = load_arrays(path, "Octree")
        tables = (torch.from_numpy(arrays[name]) for name in ("point_rows", "offsets", "normals", "labels"))
        return cls(*cls._structure_from(arrays), *tables)

    @property
    def point_batch(self) -> Tensor:
        """(P,): the shape that each point belongs to."""
        return self.finest.batch.index_select(0, self.point_rows)

    def features(self, *names: str) -> Tensor:
        """The named signals side by side: (N, C) float32 at the finest level, zero in empty cells.

        normal (dim): the mean normal, at unit length. Estimated if the shape had no normals.
        displacement (1): how far the points' mean lies from the cell's centre along that normal, in half
            diagonals of the cell, so within [-1, 1].
        variation (1): the surface variation, a stand-in for curvature: 0 if flat, at most 1 / dim.
        position (dim): the points' mean, with the cube as [-1, 1].
        occupancy (1): 1.
        """
        feature_channels(names, self.dim)
        return torch.cat([getattr(self, f"_{name}") for name in names], dim=1)

    def cell_labels(self) -> Tensor:
        """(N,): the commonest label in each finest cell; -1 in empty and unlabelled cells."""
        return self._cell_labels.clone()

    def to_points(self) -> Cloud:
        """One point for each occupied finest cell, the mean of its points, in the user's coordinates."""
        level = self.finest
        unit = (level.coords.cpu() + 0.5 + self._mean_offsets.cpu().double()) / 2**self.depth
        labels = self.cell_labels().cpu() if self.labels.max() >= 0 else None
        return Cloud(self.from_unit(unit, level.batch), self._normal, labels)[level.occupied.cpu()]

    def to_mesh(self) -> Trimesh:
        """The occupied finest cells as cubes, in the user's coordinates."""
        if self.dim != 3 or self.batch_size > 1:
            raise ValueError(f"A mesh is made from one 3D tree, not from {self}.")
        return cubes_mesh(self.finest, self.cubes[0])

    @cached_property
    def _cell_labels(self) -> Tensor:
        return features.majority_labels(self.labels, self.point_rows, len(self.finest))

    @cached_property
    def _mean_offsets(self) -> Tensor:
        return features.cell_means(self.offsets, self.point_rows, len(self.finest))

    @cached_property
    def _normal(self) -> Tensor:
        normals = self.normals
        missing = normals.abs() @ normals.new_ones(self.dim) == 0
        if missing.any():
            normals, shapes = normals.clone(), self.point_batch
            places = self.finest.coords[self.point_rows].cpu() + self.offsets.cpu().double()
            for shape in shapes[missing].unique():
                own = shapes == shape
                estimated = estimate_normals(Cloud(places[own.cpu()])).normals
                assert estimated is not None
                normals[own & missing] = estimated.to(self.device)[missing[own]]
        return features.mean_normals(normals, self.point_rows, len(self.finest))

    @property
    def _displacement(self) -> Tensor:
        return (self._mean_offsets * self._normal).sum(1, keepdim=True) / (self.dim**0.5 / 2)

    @cached_property
    def _variation(self) -> Tensor:
        return features.surface_variation(self.offsets, self.point_rows, self.finest)[:, None]

    @property
    def _position(self) -> Tensor:
        return (2 * (self.finest.centers + self._mean_offsets / 2**self.depth) - 1) * self._occupancy

    @property
    def _occupancy(self) -> Tensor:
        return self.finest.occupied[:, None].float()
