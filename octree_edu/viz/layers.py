"""A layer is what ``show`` puts in one panel. These are made from plain arrays: cells, lines and words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..geometry import Cube
from .boxes import solid_boxes, wire_boxes
from .colors import INK, Paint, as_array
from .marks import Mark, Strokes, Words
from .picture import counted

GRID = "#9a9a9a"


@dataclass(frozen=True)
class Layer:
    """Marks in the user's coordinates. extent: (P, dim), points that the frame must hold."""

    marks: tuple[Mark, ...]
    extent: np.ndarray
    text: str


def cells(
    coords: Any,
    depth: int,
    color: Any = None,
    *,
    cube: Cube | None = None,
    parts: Sequence[str] | None = None,
    wire: bool = False,
    opacity: float = 1.0,
) -> Layer:
    """Cells coords (N, dim) of the grid with 2**depth cells a side, in a cube (the unit cube by default)."""
    return _cells(_coordinates(coords, "coords"), 2**depth, color, cube, parts, wire, opacity)


def voxels(grid: Any, color: Any = None, *, cube: Cube | None = None, opacity: float = 1.0) -> Layer:
    """The nonzero cells of a dense grid (R, R) or (R, R, R), indexed [x, y, z]. Numbers become colours."""
    grid = as_array(grid)
    if grid.ndim not in (2, 3) or len(set(grid.shape)) != 1:
        raise ValueError(f"The grid must have shape (R, R) or (R, R, R), not {grid.shape}.")
    color = grid[grid != 0] if color is None and grid.dtype != bool else color
    return _cells(np.argwhere(grid), len(grid), color, cube, None, False, opacity)


def segments(starts: Any, ends: Any, color: Any = INK, *, width: float = 2) -> Layer:
    """A straight line from each of starts (N, dim) to the same row of ends (N, dim)."""
    lines = np.stack(np.broadcast_arrays(_coordinates(starts, "starts"), _coordinates(ends, "ends")), 1)
    strokes = Strokes(lines.astype(float), Paint.of(color, len(lines), "lines"), width)
    return Layer((strokes,), lines.reshape(-1, lines.shape[2]), counted(len(lines), "line"))


def path(points: Any, color: Any = INK, *, width: float = 2) -> Layer:
    """One line through points (P, dim), in their order. An array of colours has one for each step."""
    points = _coordinates(points, "points")
    layer = segments(points[:-1], points[1:], color, width=width)
    return replace(layer, extent=points, text=f"path through {counted(len(points), 'point')}")


def arrows(starts: Any, vectors: Any, color: Any = INK, *, width: float = 2) -> Layer:
    """The vectors (N, dim), at their true length, from starts (N, dim)."""
    starts, vectors = np.broadcast_arrays(_coordinates(starts, "starts"), _coordinates(vectors, "vectors"))
    across = vectors[:, ::-1] * [-1, 1] if starts.shape[1] == 2 else np.cross(vectors, [0.48, 0.6, 0.64])
    tips, necks = starts + vectors, starts + 0.75 * vectors
    lines = np.stack([starts, tips, necks + 0.12 * across, tips, necks - 0.12 * across], 1)
    strokes = Strokes(lines, Paint.of(color, len(lines), "arrows"), width)
    return Layer((strokes,), np.concatenate([starts, tips]), counted(len(lines), "arrow"))


def labels(points: Any, words: Iterable[Any], color: Any = INK, *, size: float = 12) -> Layer:
    """A word or a number written at each of points (P, dim)."""
    points, written = _coordinates(points, "points"), [str(word) for word in as_array(words).tolist()]
    if len(written) != len(points):
        raise ValueError(f"Give one word per point: got {len(written)} for {len(points)}.")
    mark = Words(points, written, Paint.of(color, len(points), "points"), size)
    return Layer((mark,), points, counted(len(points), "label"))


def _coordinates(values: Any, name: str) -> np.ndarray:
    array = as_array(values)
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise ValueError(f"{name} must have shape (N, 2) or (N, 3), not {array.shape}.")
    return array


def corners_of(cube: Cube) -> np.ndarray:
    return np.array(cube.corner) + [[0], [cube.size]]


def _cells(
    coords: np.ndarray,
    side: int,
    color: Any,
    cube: Cube | None,
    parts: Sequence[str] | None,
    wire: bool,
    opacity: float,
) -> Layer:
    count, dim = coords.shape
    cube = cube or Cube((0.0,) * dim, 1.0)
    grid = (coords, cube.size / side, np.array(cube.corner))
    marks: list[Mark]
    if wire:
        marks = [wire_boxes(*grid, Paint.of(GRID if color is None else color, count, "cells", parts), 1.5)]
    else:
        marks = [solid_boxes(*grid, Paint.of(color, count, "cells", parts), opacity)]
        if dim == 2 and side <= 64:
            marks.append(wire_boxes(*grid, Paint.of(GRID, count, "cells"), 0.7))
    return Layer(tuple(marks), corners_of(cube), f"{counted(count, 'cell')} of {side}^{dim}")
