"""The check of lesson 08."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .. import viz
from ..data.shapes import outline, parts
from ..geometry import Cloud
from ..tree import Octree
from .checking import Wrong, check, expect_close, expect_tensor

STRAYS = 0.35  # points with a random label: a cell's first, last or mean label is then not its commonest


@check
def check_cell_labels(cell_labels: Callable, random: np.random.Generator) -> viz.Picture:
    """``cell_labels(labels, rows, count, parts)``: each cell's commonest label (count,), or -1."""
    names = parts("fish")
    fish = outline("fish", int(random.integers(1000)), count=int(random.integers(300, 400)))
    strays = random.random(len(fish)) < STRAYS
    labels = torch.from_numpy(np.where(strays, random.integers(len(names), size=len(fish)), fish.labels))  # type: ignore[arg-type]
    cloud = Cloud(fish.points, labels=labels)
    tree = Octree.from_shape(cloud, depth=4)
    rows, expected = tree.point_rows, tree.cell_labels()

    def picture(result: Tensor) -> viz.Picture:
        cells = (viz.cells(tree.finest.coords, 4, each, parts=names) for each in (result, expected))
        return viz.show(cloud, *cells, titles=["points", "yours", "expected"], parts=names, height=260)

    result = expect_tensor(cell_labels(labels, rows, len(expected), len(names)), expected.shape, int)
    wrong = result != expected
    if wrong.any() and (expected[wrong] == -1).all():
        raise Wrong("The occupied cells are right. A cell without points must get -1.", picture(result))
    for row in wrong.nonzero()[:1, 0]:
        votes = labels[rows == row].tolist()
        hint = f"The points in that cell have the labels {votes}."
        if votes and votes.count(int(result[row])) == votes.count(int(expected[row])):
            hint += " On a tie, take the lowest."
        expect_close(result, expected, hint, picture)

    # A tie, and empty cells at the end, whatever the fish happened to have.
    tied = cell_labels(torch.tensor([4, 1, 1, 4, 2]), torch.tensor([1, 1, 1, 1, 0]), 4, 5)
    hint = "Here cell 1 has the labels [4, 1, 1, 4], and cells 2 and 3 are empty. On a tie, take the lowest."
    expect_close(tied, torch.tensor([2, 1, -1, -1]), hint)
    return picture(result)
