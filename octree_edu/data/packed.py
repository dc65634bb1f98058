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
from ..tree import AdaptiveOctree, Level, Octree, encode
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
        cells = torch.from_numpy(np.concatenate([tree.cells for tree in trees]).astype(np.int64))
        signals = torch.from_numpy(np.concatenate([tree.signals for tree in trees])) / 127
        owners = torch.repeat_interleave(torch.tensor([len(tree.cells) for tree in trees]))

        # Send every node down from its root as far as its own depth. It splits the cells on its way.
        keys, below = encode(cells[:, 1:], depth), cells[:, 0]
        level, rows, tables = Level.root(len(trees)), owners, []
        while True:
            arrived = below == 0
            tables.append(torch.zeros(len(level), 4).index_copy_(0, rows[arrived], signals[arrived]))
            if level.depth == depth:
                break
            if arrived.any():
                keys, below, rows, signals = (part[~arrived] for part in (keys, below, rows, signals))
            split = torch.full((len(level),), level.depth < FULL_DEPTH).scatter_(0, rows, True)
            below = below - 1
            rows = 8 * (split.cumsum(0) - 1).index_select(0, rows) + (keys >> 3 * below & 7)
            level = level.subdivide(split, split.new_zeros(8 * int(split.sum())).scatter_(0, rows, True))

        if trees[0].adaptive:
            return AdaptiveOctree(level, cubes, tables)
        normals, displacements = signals.split(3, dim=1)
        offsets = normals * displacements * 3**0.5 / 2
        return Octree(level, cubes, rows, offsets, normals, torch.full_like(rows, -1))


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
