"""Less to draw, where a browser would stall and the screen could not show the detail anyway."""

from dataclasses import replace

import numpy as np

from .marks import Faces

MAX_DOTS = {2: 10_000, 3: 40_000}
MAX_CELLS = {
    2: 70_000,
    3: 100_000,
}  # enough for a full square at depth 8, and for a ball's surface at depth 7
MAX_OUTLINES = 20_000  # cells or triangles whose edges are drawn
MAX_TRIANGLES = 400_000


def distinct(coords: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For integer coords (N, dim): the first row (M,) at each place, and the place (N,) of each row."""
    places = coords - coords.min(0)
    keys = np.ravel_multi_index(tuple(places.T), places.max(0) + 1)
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return first, place


def some(rows: np.ndarray, limit: int) -> np.ndarray:
    """The rows, or a random choice of ``limit`` of them."""
    return rows if len(rows) <= limit else np.random.default_rng(0).choice(rows, limit, replace=False)


def merged(coords: np.ndarray, limit: int) -> tuple[np.ndarray, int, str]:
    """Merge cells (N, dim) into at most ``limit`` larger ones.

    Returns a row (M,) that stands for each, how many times as wide they are, and a note that says so.
    """
    rows, width = np.arange(len(coords)), 1
    while len(rows) > limit:
        width *= 2
        rows = rows[distinct(coords[rows].astype(np.int64) // width)[0]]
    return (
        rows,
        width,
        f"Too many cells to draw: they are merged into cells {width} times as wide." * (width > 1),
    )


def simplified(mark: Faces) -> Faces:
    """At most MAX_TRIANGLES triangles: the vertices in each cell of a grid become one."""
    count = len(mark.faces)
    for side in (512, 362, 256, 181, 128, 90, 64, 45, 32, 16, 8, 4):
        if len(mark.faces) <= MAX_TRIANGLES:
            break
        unit = (mark.points - mark.points.min(0)) / (np.ptp(mark.points, axis=0).max() or 1)
        first, place = distinct((unit * side).astype(np.int64))
        faces = place[mark.faces]
        kept = (faces != faces[:, [1, 2, 0]]).all(1)
        note = f"Too many triangles to draw: {count:,} are simplified to {kept.sum():,}."
        paint = mark.paint[first if mark.smooth else kept]
        mark = replace(mark, points=mark.points[first], faces=faces[kept], paint=paint, note=note)
    return mark
