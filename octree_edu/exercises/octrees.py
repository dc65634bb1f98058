"""The check of lesson 03."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..data.shapes import OUTLINES, outline
from ..geometry import Cloud
from ..tree import Octree
from ..viz import Picture, draw, show
from .checking import check, expect_close, expect_tensor


@check
def check_blur(blur: Callable, random: np.random.Generator) -> Picture:
    """``blur(x, neighbors)``: the mean (N, C) of x over the rows that each line of the table names."""
    flat = Octree.from_shape(outline(str(random.choice(OUTLINES[2:])), int(random.integers(1000))), depth=5)
    solid = Octree.from_shape(Cloud(random.random((int(random.integers(20, 40)), 3))), depth=4)
    panels = _blurred(blur, flat, random)
    _blurred(blur, solid, random)
    return _picture(flat, panels)


def _blurred(blur: Callable, tree: Octree, random: np.random.Generator) -> dict[str, Tensor]:
    """Random features (N, C) and the answer's blur of them, if that is right."""
    table = tree.finest.neighbors.long()
    x = torch.from_numpy(random.normal(size=(len(table), int(random.integers(2, 6))))).float()
    x += 6 * tree.finest.centers[:, :1]  # a ramp under the noise, which the blur brings out
    expected = torch.stack([x[rows[rows >= 0]].mean(0) for rows in table])
    found = expect_tensor(blur(x, table), x.shape, float).float()
    panels = {"channel 0 of x": x, "your blur": found}
    expect_close(
        found,
        expected,
        f"That was in {tree.dim}D. {_diagnose(found, x, table)}",
        lambda _: _picture(tree, panels | {"expected": expected}),
    )
    return panels


def _picture(tree: Octree, panels: dict[str, Tensor]) -> Picture:
    return show(*(draw(tree, x[:, 0]) for x in panels.values()), titles=list(panels), height=280)


def _diagnose(found: Tensor, x: Tensor, table: Tensor) -> str:
    exists = (table >= 0)[:, :, None]
    sums, counts = (x[table] * exists).sum(1), exists.sum(1)
    last_row = "A -1 reads the last row of x. Append a row of zeros first, or mask those entries."
    first_row = "Row 0 is a node like any other: only -1 means that there is none."
    mistakes = [
        (x[table].mean(1), last_row),
        (x[table].sum(1) / counts, last_row),
        (x[table.clamp(min=0)].sum(1) / counts, "Clamping -1 to 0 reads the first row in its place."),
        (sums / table.shape[1], f"You divide by {table.shape[1]}. Count only the neighbors that exist."),
        (sums, "That is the sum. Divide it by the number of neighbors that exist."),
        (sums / (table > 0).sum(1, keepdim=True), first_row),
        ((x[table] * (table > 0)[:, :, None]).sum(1) / (table > 0).sum(1, keepdim=True), first_row),
        ((sums + x) / (counts + 1), "The node counts twice: it is already in the table's middle column."),
    ]
    general = "Add up the rows that exist, and divide by their number."
    return next((hint for result, hint in mistakes if torch.allclose(found, result, atol=1e-4)), general)
