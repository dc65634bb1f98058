"""Trees in a few bytes a node, so that thousands of shapes fit in memory and none is scanned twice.

An adaptive tree takes far longer to build than to train on. So a data set is packed once, and is augmented
only by those symmetries of the cube that carry cells to cells. M counts a tree's occupied nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..geometry import Cube, Shape, scan
from ..tree import AdaptiveOctree, Level, Octree
from ..tree.keys import interleave
from ..tree.level import FULL_DEPTH
from ..tree.octree import scan_resolution
from .augment import rotation, transformed, turned_cells
from .cache import builder_fingerprint, cached, content_of, read_unchanged

if TYPE_CHECKING:
    from trimesh import Trimesh

QUARTER_TURNS = [rotation(np.array([0, 0, 1]), quarters * np.pi / 2).round() for quarters in range(4)]


@dataclass(frozen=True, eq=False)
class Packed:
    """One 3D tree's occupied nodes, in any order. ``Packed.batch`` unpacks; ``fit`` calls it by itself.

    cells: (M, 4) unsigned, each node's depth, x, y and z. A uniform tree lists only its finest level.
    signals: (M, 4) int8, each node's normal and displacement in 127ths.
    """

    depth: int
    adaptive: bool
    cells: np.ndarray
    signals: np.ndarray

    @classmethod
    def of(cls, tree: Octree | AdaptiveOctree) -> Packed:
        if tree.dim != 3 or tree.batch_size > 1:
            raise ValueError(f"One 3D tree is packed at a time, not {tree}.")
        if isinstance(tree, AdaptiveOctree):
            found = [(level, tree.signal(level.depth)) for level in tree.levels]
        else:
            found = [(tree.finest, tree.features("normal", "displacement"))]
        cells, signals = [], []
        for level, signal in found:
            cells.append(np.insert(level.coords[level.occupied].cpu().numpy(), 0, level.depth, axis=1))
            signals.append((127 * signal[level.occupied]).round().cpu().numpy().astype(np.int8))
        small = np.concatenate(cells).astype(np.min_scalar_type(2**tree.depth - 1))
        return cls(tree.depth, isinstance(tree, AdaptiveOctree), small, np.concatenate(signals))

    def turned(self, quarters: int = 0, mirror: bool = False) -> Packed:
        """Mirrored in x if asked, then turned anticlockwise about z by quarter turns.

        That is the tree of the turned shape, but for the sign of a thin plate's normal, which means nothing.
        """
        if quarters % 4 == 0 and not mirror:
            return self
        matrix = QUARTER_TURNS[quarters % 4] * [-1 if mirror else 1, 1, 1]
        cells = self.cells.copy()
        cells[:, 1:], signals = turned_cells(cells[:, 1:], cells[:, 0].astype(np.int32), self.signals, matrix)
        return Packed(self.depth, self.adaptive, cells, signals)

    @classmethod
    def batch(cls, trees: Sequence[Packed]) -> Octree | AdaptiveOctree:
        """The trees as one batch, each in the unit cube. An Octree has one point in each occupied cell."""
        if len({(tree.depth, tree.adaptive) for tree in trees}) != 1:
            raise ValueError("A batch needs at least 1 packed tree, and all of one depth and kind.")
        depth, cubes = trees[0].depth, (Cube((0.0, 0.0, 0.0), 1.0),) * len(trees)
        cells, signals = (
            np.concatenate([getattr(tree, name) for tree in trees]) for name in ("cells", "signals")
        )
        rows = np.repeat(np.arange(len(trees)), [len(tree.cells) for tree in trees])
        if trees[0].adaptive:  # coarsest first, so that the nodes of each level are a slice
            order = cells[:, 0].argsort(kind="stable")
            cells, signals, rows = (part.take(order, axis=0) for part in (cells, signals, rows))
        depths, planes = cells[:, 0].astype(np.int64), torch.from_numpy(signals / np.float32(127))
        coords = torch.from_numpy(cells[:, 1:].T.astype(np.int32, order="C"))
        paths = interleave(coords, depth).numpy() << 3 * (depth - depths)  # all as long as the deepest

        # Send every node down from its root as far as its own depth. It splits the cells on its way.
        level, tables = Level.root(len(trees)), []
        for arriving in np.bincount(depths, minlength=depth + 1):
            if trees[0].adaptive:
                table = torch.zeros(len(level), 4)
                tables.append(table.index_copy_(0, torch.from_numpy(rows[:arriving]), planes[:arriving]))
            if level.depth == depth:
                break
            rows, paths, planes = rows[arriving:], paths[arriving:], planes[arriving:]
            split = np.full(len(level), level.depth < FULL_DEPTH)
            split[rows] = True
            rows = (8 * split.cumsum() - 8).take(rows) + (paths >> 3 * (depth - 1 - level.depth) & 7)
            occupied = np.zeros(8 * np.count_nonzero(split), bool)
            occupied[rows] = True
            level = Level(3, torch.from_numpy(occupied), level, torch.from_numpy(split))

        if trees[0].adaptive:
            return AdaptiveOctree(level, cubes, tables)
        normals, displacements = planes.T.contiguous().split(3)
        offsets = normals * (displacements * (3**0.5 / 2))
        return Octree(
            level, cubes, torch.from_numpy(rows), offsets.T, normals.T, torch.full((len(rows),), -1)
        )


def pack(shape: Shape, depth: int, turns: Sequence[int]) -> list[Packed]:
    """From one scan: the uniform and then the adaptive tree, for each turn about z in degrees."""
    cloud = scan(shape, resolution=max(64, scan_resolution(depth)))
    clouds = [transformed(cloud, rotation(np.array([0, 0, 1]), np.radians(turn))) for turn in turns]
    return [Packed.of(kind.from_shape(seen, depth)) for seen in clouds for kind in (Octree, AdaptiveOctree)]


def pack_exactly(mesh: Trimesh, depth: int, _: Sequence[int]) -> list[Packed]:
    """The two trees of the mesh as it stands, for the cost table.

    Measured against a scan and not the triangles, fewer cells split: that flatters the adaptive encoder.
    """
    return [Packed.of(kind.from_shape(mesh, depth)) for kind in (Octree, AdaptiveOctree)]


def cached_packs(
    shapes: Sequence[Path | Trimesh], depth: int, turns: Sequence[int] = (0,), packer: Callable = pack
) -> list[list[Packed]]:
    """``pack``, or another packer like it, for each file or mesh, as one entry of the cache.

    A file is parsed only if that entry is missing.
    """
    contents = list(map(content_of, shapes))

    def compute() -> dict[str, np.ndarray]:
        loaded = (
            read_unchanged(shape, content) if isinstance(shape, Path) else shape
            for shape, content in zip(shapes, contents, strict=True)
        )
        return to_arrays([tree for shape in loaded for tree in packer(shape, depth, turns)])

    key = contents, depth, tuple(turns), builder_fingerprint(packer, Packed)
    trees = from_arrays(cached("packed", key, compute), depth)
    each = 2 * len(turns)
    return [trees[start : start + each] for start in range(0, len(trees), each)]


def to_arrays(trees: Sequence[Packed]) -> dict[str, np.ndarray]:
    """Trees of one depth as three arrays, to store."""
    return {
        "ends": np.cumsum([len(tree.cells) for tree in trees]),
        "cells": np.concatenate([tree.cells for tree in trees]),
        "signals": np.concatenate([tree.signals for tree in trees]),
    }


def from_arrays(arrays: Mapping[str, np.ndarray], depth: int) -> list[Packed]:
    """The trees that gave ``to_arrays``. The adaptive ones are those that list their root."""
    parts = zip(*(np.split(arrays[name], arrays["ends"][:-1]) for name in ("cells", "signals")), strict=True)
    return [Packed(depth, not cells[:, 0].all(), cells, signals) for cells, signals in parts]
