"""One level of a tree: a row per node, and the tables that say which rows are related."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..geometry.limits import check_limit
from .keys import MAX_BATCH, grid

FULL_DEPTH = 2  # levels 0 to 2 hold every cell, occupied or not
MAX_LEVEL_NODES = 1_000_000_000  # rows are numbered in int32


def _flat(cells: Tensor, width: int) -> Tensor:
    """Cells (..., dim) to their places in ``grid(width, dim)``."""
    return (cells * width ** torch.arange(cells.shape[-1] - 1, -1, -1)).sum(-1)


@cache
def block_layout(dim: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """How a family of siblings sits in its block, the 4-wide cube of cells that it can see.

    Returns, for each of the block's cells, which neighbor of the parent holds it (4**dim,) and as which
    child (4**dim,); and for each sibling, where in the block its neighbors are (2**dim, 3**dim).
    """
    cells = grid(4, dim) + 1  # counted from the corner of the parent's first neighbor
    seen = grid(2, dim)[:, None] + grid(3, dim)
    return _flat(cells // 2, 3).to(device), _flat(cells % 2, 2).int().to(device), _flat(seen, 4).to(device)


def columns(table: Tensor, places: Tensor) -> Tensor:
    """``table[:, places.flatten()]``. For integers, ``gather`` is several times as fast as indexing."""
    return table.gather(1, places.reshape(1, -1).expand(len(table), -1))


def number_rows(mask: Tensor) -> Tensor:
    """Count off the true entries of mask (N,) from 0; the others get -1. (N,) int32."""
    ones = mask.int()
    return ones.cumsum(0, dtype=torch.int32).mul_(ones).sub_(1)


def check_level_size(count: int) -> None:
    check_limit(count, MAX_LEVEL_NODES, "nodes in one level", "Lower the depth, or batch fewer shapes.")


@dataclass(frozen=True, eq=False, repr=False)
class Level:
    """The N nodes of one depth, for all shapes of a batch, sorted by key.

    A level is just two masks: which nodes of the level above were split, and which of their children
    are occupied. Each split node gives one family of ``2**dim`` adjacent rows, so N = F * 2**dim.
    Every other table is derived on first use.

    occupied: (N,) bool.
    parent: the level above; None at depth 0, which has one row per shape.
    split: (len(parent),) bool, the parent level's nodes whose children these are. Empty at depth 0.
    """

    dim: int
    occupied: Tensor
    parent: Level | None
    split: Tensor

    @classmethod
    def root(cls, batch_size: int = 1, dim: int = 3, device: torch.device | str = "cpu") -> Level:
        """Depth 0: one cell for each shape."""
        if not 1 <= batch_size <= MAX_BATCH:
            raise ValueError(f"A batch holds from 1 to {MAX_BATCH:,} shapes, not {batch_size:,}.")
        occupied = torch.ones(batch_size, dtype=torch.bool, device=device)
        return cls(dim, occupied, None, occupied[:0])

    def subdivide(self, split: Tensor, occupied: Tensor | None = None) -> Level:
        """The next level: the children of the nodes marked in split (N,), all occupied unless told."""
        self.check_rows(split, "The split mask")
        count = int(split.count_nonzero()) * 2**self.dim
        check_level_size(count)
        if occupied is None:
            occupied = split.new_ones(count)
        if len(occupied) != count:
            raise ValueError(f"The split gives {count} children, but occupied has {len(occupied)} rows.")
        return Level(self.dim, occupied.bool(), self, split.bool())

    @classmethod
    def batch_of(cls, levels: Sequence[Level]) -> Level:
        """Levels of one depth, and all above them, joined shape after shape."""
        check_level_size(sum(map(len, levels)))
        dim, occupied = levels[0].dim, torch.cat([level.occupied for level in levels])
        if levels[0].depth == 0:
            return cls.root(len(occupied), dim, occupied.device)
        parent = cls.batch_of([level.above for level in levels])
        return cls(dim, occupied, parent, torch.cat([level.split for level in levels]))

    def to(self, device: torch.device | str) -> Level:
        """This level and all above it, on another device."""
        parent = None if self.parent is None else self.parent.to(device)
        return Level(self.dim, self.occupied.to(device), parent, self.split.to(device))

    def __len__(self) -> int:
        return self.occupied.shape[0]

    def __repr__(self) -> str:
        return f"Level(depth {self.depth}, {len(self):,} nodes, {int(self.occupied.sum()):,} occupied)"

    def check_rows(self, values: Tensor, name: str = "The features") -> None:
        """Refuse a tensor that does not have one row per node."""
        if values.ndim == 0 or len(values) != len(self):
            raise ValueError(
                f"{name} must have one row per node: got shape {tuple(values.shape)}, but level {self.depth} "
                f"has {len(self)} nodes. Use the level, and the batch, that the rows belong to."
            )

    @property
    def device(self) -> torch.device:
        return self.occupied.device

    @property
    def above(self) -> Level:
        """The parent level, for steps that cannot do without one."""
        if self.parent is None:
            raise ValueError("Level 0 has no level above it. Pass the finer of the two levels.")
        return self.parent

    @cached_property
    def depth(self) -> int:
        return 0 if self.parent is None else self.parent.depth + 1

    @cached_property
    def family_parents(self) -> Tensor:
        """(F,): each family's parent, as a row of the level above."""
        return self.split.nonzero()[:, 0]

    @cached_property
    def parents(self) -> Tensor:
        """(N,): each node's parent, as a row of the level above."""
        return self.family_parents.repeat_interleave(2**self.dim)

    @cached_property
    def keys(self) -> Tensor:
        """(N,) int64, ascending: the shape's index in the batch, then the shuffled key."""
        if self.parent is None:
            return torch.arange(len(self), device=self.device)
        children = torch.arange(2**self.dim, device=self.device)
        return (self.parent.keys[self.family_parents, None] << self.dim | children).flatten()

    @cached_property
    def batch(self) -> Tensor:
        """(N,): the shape that each node belongs to."""
        return self.keys >> self.dim * self.depth

    @cached_property
    def coords(self) -> Tensor:
        """(N, dim) int64: each cell's place in the grid of 2**depth cells a side."""
        if self.parent is None:
            return self.keys.new_zeros(len(self), self.dim)
        corners = 2 * self.parent.coords.index_select(0, self.family_parents)
        return (corners[:, None] + grid(2, self.dim).to(self.device)).flatten(0, 1)

    @cached_property
    def centers(self) -> Tensor:
        """(N, dim) float32: each cell's centre in the unit cube."""
        return (self.coords + 0.5) / 2**self.depth

    @cached_property
    def family_neighbors(self) -> Tensor:
        """(F, 3**dim) int32: the families around each family, x slowest; -1 where there is none."""
        families = pad(number_rows(self.split), (1, 0), value=-1)  # row -1, plus 1, reads this first entry
        around = self.above.neighbors.index_select(0, self.family_parents).add_(1)
        return families.index_select(0, around.view(-1)).view_as(around)

    @cached_property
    def blocks(self) -> Tensor:
        """(F, 4**dim) int32: the rows in each family's block, x slowest; -1 where there is no node."""
        holder, child, _ = block_layout(self.dim, self.device)
        return columns(self.family_neighbors * 2**self.dim, holder).add_(child).clamp_(min=-1)

    @cached_property
    def neighbors(self) -> Tensor:
        """(N, 3**dim) int32: the rows at offsets -1, 0, 1 along each axis, x slowest; -1 for no node."""
        if self.parent is None:
            table = torch.full((len(self), 3**self.dim), -1, dtype=torch.int32, device=self.device)
            table[:, 3**self.dim // 2] = self.keys
            return table
        _, _, seen = block_layout(self.dim, self.device)
        return columns(self.blocks, seen).view(len(self), 3**self.dim)

    def find(self, keys: Tensor) -> Tensor:
        """The rows that have these keys, in the keys' shape; -1 where there is no such node."""
        if len(self) == 0:
            return torch.full_like(keys, -1)
        rows = torch.searchsorted(self.keys, keys).clamp(max=len(self) - 1)
        return torch.where(self.keys[rows] == keys, rows, -1)
