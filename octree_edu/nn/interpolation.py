"""Reading features at points."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ..tree import Level, Tree, encode
from ..tree.keys import decode, grid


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
    place = unit * width - 0.5  # in cells, with the centres at whole numbers
    corner = place.floor().clamp(0, width - 1)  # the lowest of the cells around each point
    # Many points share a corner, so each corner's cells are looked up once.
    keys, which = _keys(corner.long(), shapes, level).unique(return_inverse=True)
    cells = decode(keys, level.depth, tree.dim)[:, None] + grid(2, tree.dim)  # (corners, 2**dim, dim)
    around = _keys(cells.clamp(max=width - 1), keys[:, None] >> tree.dim * level.depth, level)
    rows = level.find(torch.where((cells < width).all(2), around, -1).to(x.device))
    rows = rows.index_select(0, which.to(x.device))  # (P, 2**dim)

    weights = (rows >= 0).to(x)
    for axis, along in enumerate((place - corner).T):
        tents = (1 - (along[:, None] - torch.arange(2)).abs()).clamp(min=0).to(x)  # (P, 2): lower, upper
        weights.view(len(rows), 2**axis, 2, 2 ** (tree.dim - 1 - axis)).mul_(tents[:, None, :, None])
    weights = weights / weights.sum(1, keepdim=True).clamp(min=torch.finfo(x.dtype).tiny)
    return embedding_bag(rows + 1, padded, per_sample_weights=weights, mode="sum")


def _keys(cells: Tensor, shapes: Tensor, level: Level) -> Tensor:
    """The keys (...) that the level would give cells (..., dim) of these shapes."""
    paths = encode(cells.flatten(0, -2), max(level.depth, 1)).view(cells.shape[:-1])
    return paths | shapes << level.dim * level.depth
