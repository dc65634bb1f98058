"""Meshes, Clouds, trees and patches as layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..geometry import Cloud, Cube
from ..geometry.shape import face_labels, mesh_arrays
from ..tree import AdaptiveOctree, Level, Octree, Patches, Tree
from .boxes import solid_boxes, wire_boxes
from .colors import DEPTHS, INK, PALETTE, Paint, as_array
from .layers import GRID, Layer, cells, corners_of
from .marks import Dots, Faces, Mark, Strokes
from .picture import counted
from .thinning import MAX_DOTS, MAX_OUTLINES, simplified, some

HIGHLIGHTS = tuple(PALETTE[index] for index in (5, 1, 2, 3, 7, 6))


def draw(
    thing: Any,
    color: Any = None,
    *,
    parts: Sequence[str] | None = None,
    depth: int | None = None,
    highlight: Any = None,
    wire: bool = False,
    opacity: float = 1.0,
    size: float | None = None,
) -> Layer:
    """A mesh, Cloud, Octree, Level, AdaptiveOctree or Patches, with settings of its own, for ``show``.

    color: a label, a value or an RGB row for each face or vertex, point, row of the level, or patch;
        "normal"; "plain"; or a CSS colour. By default the thing's labels, or the depths of its patches.
    parts: the names of the labels. depth: the level of a tree to draw, or to highlight in.
    highlight: rows of that level (points of a Cloud), as indices or a mask, or a dict of named sets of them.
    wire: draw a mesh's edges too, a tree's cells as outlines only, or the cells around patches.
    size: of points, or of 2D patches, in pixels.
    """
    if isinstance(thing, Layer):
        return thing
    if isinstance(thing, Tree) and thing.batch_size > 1:
        raise ValueError(f"This is a batch of {thing.batch_size} shapes. Show its trees one by one.")
    if isinstance(thing, Octree | Level):
        return _level(thing, color, parts, depth, highlight, wire, opacity)
    if isinstance(thing, AdaptiveOctree):
        return _adaptive(thing, color, parts, depth, highlight, wire, opacity, size)
    if depth is not None or (highlight is not None and not isinstance(thing, Cloud)):
        raise ValueError(f"A {type(thing).__name__} has no levels or cells. Use color= to mark part of it.")
    if isinstance(thing, Cloud):
        return _cloud(thing, color, parts, highlight, opacity, size)
    if isinstance(thing, Patches):
        return _patches(thing, color, parts, opacity, size)
    return _mesh(thing, color, parts, wire, opacity)


def overlay(*things: Any) -> Layer:
    """Things or layers in one panel, later ones on top."""
    layers = [draw(thing) for thing in things]
    if len({layer.extent.shape[1] for layer in layers}) != 1:
        raise ValueError("An overlay needs at least 1 thing, and all in 2D or all in 3D.")
    marks = tuple(mark for layer in layers for mark in layer.marks)
    extent = np.concatenate([layer.extent for layer in layers])
    return Layer(marks, extent, " + ".join(layer.text for layer in layers))


def _asks_for(color: Any, word: str) -> bool:
    return isinstance(color, str) and color == word


def _normal_colors(normals: Any) -> np.ndarray:
    if normals is None:
        raise ValueError('color="normal" needs normals. oe.scan(cloud) estimates them.')
    normals = as_array(normals)
    return (np.pad(normals, ((0, 0), (0, 3 - normals.shape[1]))) + 1) / 2


def _highlights(highlight: Any, count: int) -> list[tuple[np.ndarray, Paint]]:
    """The rows of each highlighted set, and its paint. Row -1 means no node, and is left out."""
    if highlight is None:
        return []
    found = []
    for number, (name, chosen) in enumerate(
        highlight.items() if isinstance(highlight, Mapping) else [("", highlight)]
    ):
        rows = as_array(chosen).reshape(-1)
        if (len(rows) != count) if rows.dtype == bool else (rows >= count).any():
            raise ValueError(f"highlight must be rows below {count:,}, or a mask of that length.")
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows[rows >= 0].astype(int)
        color = HIGHLIGHTS[number % len(HIGHLIGHTS)]
        found.append((rows, Paint("solid", np.zeros_like(rows), color, {number: str(name)} if name else {})))
    return found


def _mesh(mesh: Any, color: Any, parts: Sequence[str] | None, wire: bool, opacity: float) -> Layer:
    from trimesh import Trimesh

    if isinstance(mesh, Trimesh) and len(mesh.faces) == 0:  # a prediction may be empty
        return Layer((), np.zeros((0, 3)), "empty mesh")
    vertices, faces = mesh_arrays(mesh)
    color = face_labels(mesh) if color is None else color
    color = _normal_colors(mesh.face_normals) if _asks_for(color, "normal") else color
    parts = mesh.metadata.get("parts") if parts is None else parts
    smooth = hasattr(color, "__len__") and not isinstance(color, str)
    smooth = smooth and len(color) == len(mesh.vertices) != len(faces)
    if smooth:
        paint = Paint.of(color, len(mesh.vertices), "vertices", parts)[np.unique(mesh.faces)]
        if paint.kind == "labels":  # there is nothing between two labels to blend
            paint, smooth = paint[faces[:, 0]], False
    else:
        paint = Paint.of(color, len(faces), f"faces (or {len(mesh.vertices):,} vertices)", parts)
    surface = simplified(Faces(vertices, faces, paint, opacity, smooth))
    marks: tuple[Mark, ...] = (surface,)
    if wire and len(faces) > 3 * MAX_OUTLINES:  # a triangle has 3 strokes, where a cube has 15
        marks = (replace(surface, note=f"{surface.note} Too many edges to draw.".strip()),)
    elif wire:
        marks += (Strokes(vertices[faces[:, [0, 1, 2, 0]]], Paint.of(INK, len(faces), "faces")),)
    # Its size, because its number of triangles changes with the version of the library that built it.
    sides = (f"{float(f'{side:.6g}'):.2g}" for side in np.ptp(vertices, axis=0))
    return Layer(marks, vertices, f"mesh of size {' x '.join(f'{float(side):g}' for side in sides)}")


def _cloud(
    cloud: Cloud, color: Any, parts: Sequence[str] | None, highlight: Any, opacity: float, size: float | None
) -> Layer:
    points, count = as_array(cloud.points), len(cloud)
    color = cloud.labels if color is None and highlight is None else color
    color = _normal_colors(cloud.normals) if _asks_for(color, "normal") else color
    paint = Paint.of(color, count, "points", parts)
    text, rows = f"cloud of {counted(count, 'point')}", some(np.arange(count), MAX_DOTS[cloud.dim])
    if len(rows) < count:
        text += f" ({len(rows):,} drawn)"
    if size is None:
        size = float(np.clip(22 / (len(rows) + 1) ** 0.27, 1.3, 5)) * (1.7 if cloud.dim == 2 else 1)
    normals = as_array(cloud.normals)[rows] if cloud.normals is not None and cloud.dim == 3 else None
    marks = [Dots(points[rows], paint[rows], size, normals, opacity)]
    for chosen, own in _highlights(highlight, count):
        drawn = some(np.arange(len(chosen)), MAX_DOTS[cloud.dim])
        marks.append(Dots(points[chosen[drawn]], own[drawn], size + 5))
    return Layer(tuple(marks), points, text)


def _lit_cells(level: Level, cube: Cube, highlight: Any) -> list[Mark]:
    grid = (cube.size / 2**level.depth, np.array(cube.corner))
    coords = as_array(level.coords)
    marks: list[Mark] = []
    taken = np.zeros(len(level), bool)
    for rows, paint in _highlights(highlight, len(level)):
        # The first set wins, and in 3D shows through the others: a cell lies inside its own neighborhood.
        free, opacity = ~taken[rows], 0.35 if marks and level.dim == 3 else 1.0
        marks.append(solid_boxes(coords[rows[free]], *grid, paint[free], opacity))
        taken[rows] = True
    return marks


def _outlines(levels: Sequence[Level], cube: Cube) -> list[Mark]:
    """The cells of each level, in thinner lines the deeper they are."""
    marks: list[Mark] = []
    for level in levels:
        paint, width = Paint.of(GRID, len(level), "cells"), max(0.4, 1.4 - 0.17 * level.depth)
        size = cube.size / 2**level.depth
        marks.append(wire_boxes(as_array(level.coords), size, np.array(cube.corner), paint, width))
    return marks


def _level(
    thing: Octree | Level,
    color: Any,
    parts: Sequence[str] | None,
    depth: int | None,
    highlight: Any,
    wire: bool,
    opacity: float,
) -> Layer:
    tree = thing if isinstance(thing, Octree) else Tree(thing, (Cube((0.0,) * thing.dim, 1.0),))
    if len(tree.levels[0]) > 1:
        raise ValueError(f"This level holds {len(tree.levels[0])} shapes. Show their trees one by one.")
    level, cube = tree.level(tree.depth if depth is None else depth), tree.cubes[0]
    if isinstance(tree, Octree) and level is tree.finest:
        if color is None and highlight is None and not wire and tree.labels.max() >= 0:
            color = tree.cell_labels()
        color = _normal_colors(tree.features("normal")) if _asks_for(color, "normal") else color
    shown = as_array(level.occupied)
    if color is None or isinstance(color, str):
        color = color or (GRID if wire else None)
        paint = Paint.of(color, len(level), "rows")[shown]
    elif np.shape(color)[:1] == (shown.sum(),):
        paint = Paint.of(color, len(color), "occupied cells", parts)
    else:
        paint = Paint.of(color, len(level), f"rows of level {level.depth}", parts)
        if level.dim == 2 and paint.kind == "values":  # in 3D, empty siblings would hide the shape
            shown = np.ones_like(shown)
        paint = paint[shown]
    grid = (as_array(level.coords)[shown], cube.size / 2**level.depth, np.array(cube.corner))
    lit = _lit_cells(level, cube, highlight)
    if lit and level.dim == 3:  # or the cells in front would hide them
        opacity = min(opacity, 0.15)
    marks: list[Mark] = []
    if not wire:
        marks.append(solid_boxes(*grid, paint, opacity))
    elif level.dim == 3:
        marks.append(wire_boxes(*grid, paint, 1.5))
    marks += lit
    if level.dim == 2:
        marks += _outlines(tree.levels[: level.depth + 1], cube)
    name = "quadtree" if level.dim == 2 else "octree"
    text = f"{name} at depth {level.depth}, {counted(int(level.occupied.sum()), 'occupied cell')}"
    return Layer(tuple(marks), corners_of(cube), text)


def _patches(
    patches: Patches, color: Any, parts: Sequence[str] | None, opacity: float, size: float | None
) -> Layer:
    if color is None or _asks_for(color, "depth"):
        depths = as_array(patches.depths)
        names = ("3 or less", "4", "5", "6", "7", "8", "9 or more")
        legend = {label: f"depth {name}" for label, name in enumerate(names)}
        paint = Paint("labels", depths.clip(3, 9) - 3, names=legend, palette=DEPTHS)
    else:
        color = _normal_colors(patches.normals) if _asks_for(color, "normal") else color
        paint = Paint.of(color, len(patches), "patches", parts)
    corners = as_array(patches.corners)
    points = corners.reshape(-1, patches.dim)
    if patches.dim == 2:
        return Layer((Strokes(corners, paint, size or 3, opacity),), points, counted(len(patches), "segment"))
    owners, blades = (np.arange(4) < as_array(patches.counts)[:, None] - 2).nonzero()
    triangles = 6 * owners[:, None] + np.stack([0 * blades, blades + 1, blades + 2], 1)
    used, triangles = np.unique(triangles, return_inverse=True)  # most patches have fewer than 6 corners
    faces = simplified(Faces(points[used], triangles.reshape(-1, 3), paint[owners], opacity))
    return Layer((faces,), points, counted(len(patches), "patch", "patches"))


def _adaptive(
    tree: AdaptiveOctree,
    color: Any,
    parts: Sequence[str] | None,
    depth: int | None,
    highlight: Any,
    wire: bool,
    opacity: float,
    size: float | None,
) -> Layer:
    patches, cube = tree.to_patches(), tree.cubes[0]
    layer = _patches(patches, color, parts, opacity, size)
    marks = _lit_cells(tree.level(tree.depth if depth is None else depth), cube, highlight)
    if tree.dim == 2:
        marks += _outlines(tree.levels, cube)
    elif wire:
        for level in tree.levels:
            leaves = level.coords.cpu()[patches.rows[patches.depths == level.depth]]
            marks += cells(leaves, level.depth, cube=cube, wire=True).marks
    name = "quadtree" if tree.dim == 2 else "octree"
    return Layer(
        (*marks, *layer.marks), corners_of(cube), f"adaptive {name} of depth {tree.depth}, {layer.text}"
    )
