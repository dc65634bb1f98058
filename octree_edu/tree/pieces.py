"""A mesh's triangles, cut along the walls of a tree's cells so that each piece lies in one cell.

T triangles are held as (3 corners, 3 axes, T): NumPy is several times as fast on long rows as on short ones.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.limits import check_limit
from .level import Level, number_rows

# A face that lies on a wall would be shared out between two cells by rounding. Whatever is this near a
# wall, in the unit cube, belongs to the upper cell.
NUDGE = 1e-6
MAX_CUTS = 5_000_000  # on one level. Each makes two or more new pieces


@dataclass(frozen=True, eq=False)
class Pieces:
    """Triangles (3, 3, T) in the unit cube, and the rows (T,) of their cells in the level at this depth."""

    corners: np.ndarray
    rows: np.ndarray
    depth: int

    @classmethod
    def whole(cls, triangles: np.ndarray) -> Pieces:
        return cls(triangles, np.zeros(triangles.shape[2], np.int64), 0)

    def cut_to(self, level: Level) -> Pieces:
        """The pieces in the cells of a deeper level. Those in cells that were not split are dropped."""
        if len(self.rows) == 0:
            return self
        above = self if self.depth == level.depth - 1 else self.cut_to(level.above)
        corners, families = above.corners, number_rows(level.split).long().numpy()[above.rows]
        if (families < 0).any():
            kept = np.flatnonzero(families >= 0)
            corners, families = corners.take(kept, axis=2), families[kept]
        middles = (level.above.coords[level.split].numpy().T.copy() + 0.5) / 2**above.depth

        # Most triangles of a fine mesh meet no wall. Only the others go through the three cuts.
        walls = middles.take(families, axis=1)
        crosses = _crosses(corners, walls)
        check_limit(
            int(np.count_nonzero(crosses)),
            MAX_CUTS,
            f"places where a face crosses a cell's wall at depth {level.depth}",
            "Lower the depth, or pass oe.scan(mesh), which leaves out the hidden faces.",
        )
        crossing = np.flatnonzero(crosses.any(0))
        parts, owners = corners.take(crossing, axis=2), families[crossing]
        for axis in range(3):
            parts, owners = _cut(parts, owners, middles[axis], axis)

        # A cut triangle's first part takes its place, and the others go to the end.
        rows = 8 * families + _child(corners, walls)
        part_rows = 8 * owners + _child(parts, middles.take(owners, axis=1))
        corners = np.concatenate([corners, parts[..., len(crossing) :]], axis=2)
        corners[..., crossing], rows[crossing] = parts[..., : len(crossing)], part_rows[: len(crossing)]
        return Pieces(corners, np.append(rows, part_rows[len(crossing) :]), level.depth)


def _crosses(corners: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Whether corners (3, ...) lie on both sides of walls (...)."""
    return (corners > walls + NUDGE).any(0) & (corners < walls - NUDGE).any(0)


def _child(corners: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """(T,): the child that holds each triangle's centroid, in cells with these middles (3, T)."""
    x, y, z = (corners.sum(0) / 3 + NUDGE >= middles).view(np.uint8)
    return 4 * x + 2 * y + z


def _cut(corners: np.ndarray, parents: np.ndarray, walls: np.ndarray, axis: int) -> tuple[np.ndarray, ...]:
    """Cut each triangle that crosses its parent's wall along an axis into a tip and two more triangles."""
    walls = walls[parents]
    crossing = np.flatnonzero(_crosses(corners[:, axis], walls))
    walls, count = walls[crossing], len(parents)
    a, b, c = corners[:, axis].take(crossing, axis=1) > walls
    alone = (a == c) + 2 * (a == b)  # the corner that has its side to itself
    order = (alone + np.arange(3)[:, None]) % 3
    places = (3 * count * order + crossing)[:, None] + count * np.arange(3)[:, None]
    tip, left, right = corners.take(places)
    on_left, on_right = (
        tip + (end - tip) * ((walls - tip[axis]) / (end[axis] - tip[axis])) for end in (left, right)
    )

    base = [np.stack([on_left, left, right]), np.stack([on_left, right, on_right])]
    corners = np.concatenate([corners, *base], axis=2)
    corners[..., crossing] = np.stack([tip, on_left, on_right])
    return corners, np.concatenate([parents, parents[crossing], parents[crossing]])
