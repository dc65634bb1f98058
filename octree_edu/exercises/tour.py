"""The check of the tour."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from .. import viz
from ..data import shapes
from ..geometry import scan
from ..tree import Octree
from .checking import Wrong, check, expect_tensor

DEPTH = 5


@check
def check_coarser(coarser: Callable, random: np.random.Generator) -> viz.Picture:
    """``coarser(cells)``: the occupied cells (M, 3) one depth above cells (N, 3), each once, in any order."""
    cloud = scan(shapes.make("airplane", int(random.integers(1000))), resolution=48)
    tree = Octree.from_shape(cloud, DEPTH)
    cells, expected = (level.coords[level.occupied].long() for level in (tree.finest, tree.level(DEPTH - 1)))
    cells = cells[random.permutation(len(cells))]  # so that equal parents are not adjacent

    answer = coarser(cells)
    if getattr(answer, "ndim", None) == 1:
        raise Wrong("You have single numbers, not cells. To keep rows whole, give unique the argument dim=0.")
    result = expect_tensor(answer, (len(answer) if hasattr(answer, "__len__") else len(expected), 3))
    if result.is_floating_point() and (result != result.floor()).any():
        raise Wrong("Cells are whole numbers. `/` leaves halves; `//` rounds down.")
    result = result.long()
    panels = viz.cells(cells, DEPTH), viz.cells(result, DEPTH - 1)
    picture = viz.show(*panels, titles=["given", "yours"], height=300)
    if _as_set(result) != _as_set(expected):
        raise Wrong(
            "These are not the cells above. Along each axis, cells 0 and 1 merge into cell 0, "
            "cells 2 and 3 into cell 1, and so on.",
            picture,
        )
    if len(result) != len(expected):
        raise Wrong(
            f"These are the right cells, but you list {len(result)} where there are {len(expected)}. "
            "Up to eight cells merge into one: keep it once.",
            picture,
        )
    return picture


def _as_set(cells: Tensor) -> set[tuple[int, ...]]:
    return set(map(tuple, cells.tolist()))
