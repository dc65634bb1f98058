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
from ..geometry.limits import MAX_POINTS, check_limit
from ..geometry.storage import load_arrays, save_arrays
from . import features
from .base import Tree
from .cubes import cubes_mesh
from .keys import check_depth, interleave
from .level import FULL_DEPTH, Level

if TYPE_CHECKING:
    from trimesh import Trimesh

FEATURES = ("normal", "displacement", "variation", "position", "occupancy")
MAX_MESH_DEPTH = 10  # a mesh is scanned more finely with each level: four times the points


def check_mesh_depth(depth: int) -> None:
    if depth > MAX_MESH_DEPTH:
        raise ValueError(
            f"A mesh is scanned for depths up to {MAX_MESH_DEPTH}, not {depth}. "
            "For a deeper tree, pass a Cloud."
        )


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
    # Coarse levels have not many more cells than there are points, so one pass marks them on a full grid.
    # Read as one integer, the 2**dim flags of a family say at once whether its parent is occupied.
    family = torch.int64 if dim == 3 else torch.int32
    coarse = min(depth, max(FULL_DEPTH, (len(keys).bit_length() + 5) // dim))
    paths = keys >> dim * (depth - coarse) if coarse < depth else keys
    marked = torch.zeros(2 ** (dim * coarse), dtype=torch.bool, device=keys.device).index_fill_(
        0, paths, True
    )
    masks = []  # finest first: the places of the split cells in the grid above, and their children's flags
    for above in reversed(range(coarse)):
        families = marked.view(family)
        marked = families.bool()
        split = (marked if above >= FULL_DEPTH else torch.ones_like(marked)).nonzero().view(-1)
        masks.append((split, families.index_select(0, split).view(torch.bool)))
    level = Level.root(1, dim, keys.device)
    for above, (_, occupied) in enumerate(reversed(masks)):
        level = Level(dim, occupied, level, level.occupied if above >= FULL_DEPTH else level.occupied | True)

    rows = _child_rows(masks[0][0], 2 ** (dim * (coarse - 1)), paths >> dim, paths, dim)
    for remaining in reversed(range(depth - coarse)):
        split = level.occupied.nonzero().view(-1)
        rows = _child_rows(split, len(level), rows, keys >> dim * remaining, dim)
        occupied = level.occupied.new_zeros(len(split) << dim).index_fill_(0, rows, True)
        level = Level(dim, occupied, level, level.occupied)
    return level, rows


def _child_rows(split: Tensor, count: int, parents: Tensor, keys: Tensor, dim: int) -> Tensor:
    """The rows (P,) of cells with keys (P,) and parents (P,). split (F,): which of count parents split."""
    first_children = split.new_empty(count, dtype=torch.int32)
    first_children[split] = torch.arange(0, len(split) << dim, 2**dim, dtype=torch.int32, device=split.device)
    return (keys & 2**dim - 1).add_(first_children.index_select(0, parents))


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
        cube = None
        if not isinstance(shape, Cloud):
            check_mesh_depth(depth)
            cube = Cube.around(vertices_of(shape), bounds)
            shape = scan(shape, resolution=max(128, scan_resolution(depth)))

        # One long row for each axis, (dim, P), changed in place: several times as fast as (P, dim).
        places = shape.points.T.clone(memory_format=torch.contiguous_format)
        cube, places = cube or Cube.around(places.T, bounds), places.double()
        places.sub_(places.new_tensor(cube.corner)[:, None]).div_(cube.size / 2**depth)
        cells = places.int().clamp_(0, 2**depth - 1)  # the cube is closed: its far face is in the last cell
        finest, rows = descend(interleave(cells, depth), depth, shape.dim)
        offsets = places.sub_(cells).float().sub_(0.5).T
        normals = torch.zeros_like(offsets) if shape.normals is None else shape.normals
        labels = torch.full_like(rows, -1) if shape.labels is None else shape.labels
        return cls(finest, (cube,), rows, offsets, normals, labels)

    @classmethod
    def batch(cls, trees: Sequence[Octree]) -> Octree:
        """Trees of one depth as a single tree, shape after shape in every level."""
        check_limit(
            sum(len(tree.labels) for tree in trees), MAX_POINTS, "points in a batch", "Split the batch."
        )
        finest, cubes = cls._joined(trees)
        rows, start = [], 0
        for tree in trees:
            rows.append(tree.point_rows + start)
            start += len(tree.finest)
        # Each axis stays one long row in memory, which is how the features read it.
        offsets = torch.cat([tree.offsets.T for tree in trees], dim=1).T
        normals = torch.cat([tree.normals.T for tree in trees], dim=1).T
        return cls(
            finest, cubes, torch.cat(rows), offsets, normals, torch.cat([tree.labels for tree in trees])
        )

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
        lengths = normals.T.abs().sum(0)
        if lengths.min() == 0:
            normals, shapes, missing = normals.clone(), self.point_batch, lengths == 0
            places = self.finest.coords[self.point_rows].cpu() + self.offsets.cpu().double()
            for shape in shapes[missing].unique():
                own = shapes == shape
                estimated = estimate_normals(Cloud(places[own.cpu()])).normals
                assert estimated is not None
                normals[own & missing] = estimated.to(self.device)[missing[own]]
        return features.mean_normals(normals, self.point_rows, len(self.finest))

    @property
    def _displacement(self) -> Tensor:
        return (self._mean_offsets.T * self._normal.T).sum(0)[:, None] / (self.dim**0.5 / 2)

    @cached_property
    def _variation(self) -> Tensor:
        return features.surface_variation(self.offsets, self.point_rows, self.finest)[:, None]

    @property
    def _position(self) -> Tensor:
        return ((self._mean_offsets + self.finest.coords + 0.5) * 2 ** (1 - self.depth) - 1) * self._occupancy

    @property
    def _occupancy(self) -> Tensor:
        return self.finest.occupied[:, None].float()
