"""A mesh's triangles, cut along the walls of a tree's cells so that each piece lies in one cell."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from .level import Level, number_rows

# A face that lies on a wall would be shared out between two cells by rounding. Whatever is this near a
# wall, in the unit cube, belongs to the upper cell.
NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Pieces:
    """T triangles (T, 3, 3) in the unit cube, and the rows (T,) of their cells in the level at this depth."""

    corners: Tensor
    rows: Tensor
    depth: int

    @classmethod
    def whole(cls, triangles: Tensor) -> Pieces:
        return cls(triangles, torch.zeros(len(triangles), dtype=torch.int64), 0)

    def cut_to(self, level: Level) -> Pieces:
        """The pieces in the cells of a deeper level. Those in cells that were not split are dropped."""
        if len(self.rows) == 0:
            return self
        above = self if self.depth == level.depth - 1 else self.cut_to(level.above)
        families = number_rows(level.split).long()[above.rows]
        middles = (level.above.coords[level.split].double() + 0.5) / 2**above.depth
        corners = above.corners
        if (families < 0).any():
            kept = (families >= 0).nonzero()[:, 0]
            corners, families = corners.index_select(0, kept), families[kept]

        # Most triangles of a fine mesh meet no wall. Only the others go through the three cuts.
        a, b, c = corners.unbind(1)
        walls = middles.index_select(0, families)
        above_wall, below_wall = (
            a.maximum(b).maximum(c) > walls + NUDGE,
            a.minimum(b).minimum(c) < walls - NUDGE,
        )
        crossing = (above_wall & below_wall).any(1).nonzero()[:, 0]
        parts, owners = corners.index_select(0, crossing), families[crossing]
        for axis in range(3):
            parts, owners = _cut(parts, owners, middles[:, axis], axis)
        corners, families = (
            torch.cat([corners, parts[len(crossing) :]]),
            torch.cat([families, owners[len(crossing) :]]),
        )
        corners.index_copy_(0, crossing, parts[: len(crossing)])

        upper = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3 + NUDGE >= middles.index_select(
            0, families
        )
        rows = families * 8 + upper[:, 0] * 4 + upper[:, 1] * 2 + upper[:, 2]
        return Pieces(corners, rows, level.depth)


def _cut(corners: Tensor, parents: Tensor, walls: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Cut each triangle that crosses its parent's wall along an axis into a tip and two more triangles."""
    heights = corners[:, :, axis] - walls[parents, None]
    a, b, c = heights.T
    crossing = ((a.minimum(b).minimum(c) < -NUDGE) & (a.maximum(b).maximum(c) > NUDGE)).nonzero()[:, 0]
    upper = heights[crossing] > 0
    alone = upper == (upper.sum(1, keepdim=True) == 1)  # the corner that has its side to itself
    order = crossing[:, None], (alone.long().argmax(1, keepdim=True) + torch.arange(3)) % 3
    (tip, left, right), (a, b, c) = corners[order].unbind(1), heights[order][:, :, None].unbind(1)
    on_left, on_right = tip.lerp(left, a / (a - b)), tip.lerp(right, a / (a - c))

    base = [torch.stack([on_left, left, right], 1), torch.stack([on_left, right, on_right], 1)]
    corners = torch.cat([corners, *base])
    corners[crossing] = torch.stack([tip, on_left, on_right], 1)
    return corners, torch.cat([parents, parents[crossing], parents[crossing]])
