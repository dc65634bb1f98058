"""Many cubes or squares as one mesh."""

import numpy as np

from .colors import Paint
from .marks import Faces, Strokes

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
    count, dim = coords.shape
    if dim == 2:
        points = (coords[:, None] + SQUARE).reshape(-1, 2) * size + corner
        return Faces(points, np.arange(4 * count).reshape(count, 4), paint, opacity)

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
    points = (coords[:, None] + vertices).reshape(-1, 3) * size + corner
    return Faces(points, triangles, paint[owners.repeat(2)], opacity)


def wire_boxes(coords: np.ndarray, size: float, corner: np.ndarray, paint: Paint, width: float) -> Strokes:
    """The edges of the same cells, one stroke for each cell."""
    walk = SQUARE[[0, 1, 2, 3, 0]]
    if coords.shape[1] == 3:
        walk = CUBE[[0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4]]
    return Strokes((coords[:, None] + walk) * size + corner, paint, width)
