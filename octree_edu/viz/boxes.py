"""Many cubes or squares as one mesh."""

import numpy as np

from .colors import Paint
from .marks import Faces, Strokes, runs
from .thinning import MAX_CELLS, MAX_OUTLINES, distinct, merged

MAX_SPACED = 6_000  # up to this many cubes stand apart; beyond it the gaps would be under a pixel
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
CUBE = np.array(list(np.ndindex(2, 2, 2)))
# The sides that face -x, +x, -y, +y, -z, +z, anticlockwise from outside, as rows of CUBE.
SIDES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
OUTWARD = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]])


def solid_boxes(
    coords: np.ndarray, size: float, corner: np.ndarray, paint: Paint, opacity: float = 1.0
) -> Faces:
    """The cells coords (N, dim) of a grid that starts at corner (dim,) and has cells ``size`` wide."""
    rows, width, note = merged(coords, MAX_CELLS[coords.shape[1]])
    if width > 1:
        coords, size, paint = coords[rows] // width, size * width, paint[rows]
    count, dim = coords.shape
    if dim == 2:
        points = (coords[:, None] + SQUARE).reshape(-1, 2) * size + corner
        return Faces(points, np.arange(4 * count).reshape(count, 4), paint, opacity, note=note)

    if count <= MAX_SPACED:
        vertices, shown = 0.05 + 0.9 * CUBE, np.ones((count, 6), bool)
    else:
        # A side that touches another cell is never seen.
        places = coords - coords.min(0) + 1
        strides = (int(places.max()) + 2) ** np.arange(3)
        keys = places @ strides
        vertices, shown = CUBE, ~np.isin(keys[:, None] + OUTWARD @ strides, keys)
    owners, sides = shown.nonzero()
    triangles = (8 * owners[:, None] + SIDES[sides])[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    points = (coords[:, None] + vertices).reshape(-1, 3)
    if count > MAX_SPACED:  # cubes that touch can share their corners
        first, place = distinct(points.astype(np.int64))
        points, triangles = points[first], place[triangles]
    return Faces(points * size + corner, triangles, paint[owners.repeat(2)], opacity, note=note)


def wire_boxes(coords: np.ndarray, size: float, corner: np.ndarray, paint: Paint, width: float) -> Strokes:
    """The edges of the same cells."""
    rows, times, note = merged(coords, MAX_OUTLINES)
    if times > 1:
        coords, size, paint = coords[rows] // times, size * times, paint[rows]
    if coords.shape[1] == 2 and paint.kind == "solid" and len(coords):
        lines = _grid_lines(coords)
        return Strokes(lines * size + corner, paint[np.zeros(len(lines), int)], width, note=note)
    walk = SQUARE[[0, 1, 2, 3, 0]]
    if coords.shape[1] == 3:
        walk = CUBE[[0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4]]
    return Strokes((coords[:, None] + walk) * size + corner, paint, width, note=note)


def _grid_lines(coords: np.ndarray) -> np.ndarray:
    """The edges of squares (N, 2), each once, and joined where they run straight on: (L, 2, 2)."""
    lines = []
    for axis, step in enumerate(np.eye(2, dtype=int)):
        starts = np.unique(np.concatenate([coords, coords + 1 - step]), axis=0)
        first, last = runs(starts[:, axis], starts[:, axis] + 1, starts[:, 1 - axis])
        lines.append(np.stack([starts[first], starts[last] + step], 1))
    return np.concatenate(lines)
