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
        """The pieces in the occupied cells of a deeper level. The rest are dropped on the way down."""
        if len(self.rows) == 0:
            return self
        above = self if self.depth == level.depth - 1 else self.cut_to(level.above)
        kept = level.split[above.rows].nonzero()[:, 0]
        corners, parents = above.corners.index_select(0, kept), above.rows[kept]
        middles = (level.above.coords.double() + 0.5) / 2**above.depth
        for axis in range(3):
            corners, parents = _cut(corners, parents, middles[:, axis], axis)

        upper = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3 + NUDGE >= middles[parents]
        rows = number_rows(level.split).long()[parents] * 8 + upper[:, 0] * 4 + upper[:, 1] * 2 + upper[:, 2]
        kept = level.occupied[rows].nonzero()[:, 0]
        return Pieces(corners.index_select(0, kept), rows[kept], level.depth)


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
