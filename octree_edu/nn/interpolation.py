"""Reading features at points."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ..tree import Tree, encode
from ..tree.keys import grid


def values_at(
    x: Tensor,
    tree: Tree,
    points: ArrayLike | Tensor,
    depth: int | None = None,
    batch: Tensor | int | None = None,
    mode: str = "linear",
) -> Tensor:
    """Features x (N, C) of one level, the finest unless given, at the user's points (P, dim): (P, C).

    "nearest" reads the cell that holds the point. "linear" blends the 2**dim cell centres around it, with
    the weights of those that exist scaled to add up to 1. A point with no node in reach reads zero.
    batch is the shape that all points, or each (P,), belong to.
    """
    level = tree.level(tree.depth if depth is None else depth)
    level.check_rows(x)
    padded = pad(x, (0, 0, 1, 0))  # row -1, plus 1, reads zero
    if mode == "nearest":
        return padded.index_select(0, tree.locate(points, level.depth, batch) + 1)
    if mode != "linear":
        raise ValueError(f'mode must be "linear" or "nearest", not {mode!r}.')

    unit, shapes = tree.to_unit(points, batch)
    width = 2**level.depth
    place = (unit * width - 0.5).clamp(-2, width + 1)  # in cells, with the centres at whole numbers
    cells = place.floor().long()[:, None] + grid(2, tree.dim)  # (P, 2**dim, dim)
    weights = (1 - (place[:, None] - cells).abs()).prod(2).to(x)
    inside = cells.clamp(0, width - 1)
    keys = (
        encode(inside.flatten(0, 1), tree.depth).view_as(weights) | shapes[:, None] << tree.dim * level.depth
    )
    rows = level.find(torch.where((inside == cells).all(2), keys, -1).to(x.device))
    weights = weights * (rows >= 0)
    weights = weights / weights.sum(1, keepdim=True).clamp(min=torch.finfo(x.dtype).tiny)
    return embedding_bag(rows + 1, padded, per_sample_weights=weights, mode="sum")
