"""The check of lesson 05."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..data.shapes import outline
from ..geometry import Cloud
from ..tree import Level, Octree
from ..viz import Picture, show
from .checking import Wrong, check, expect_close, expect_tensor


@check
def check_mean_pool(mean_pool: Callable, random: np.random.Generator) -> Picture:
    """``mean_pool(x, level)``: for each node of the level above, the mean of its occupied children."""
    flat = Octree.from_shape(outline("key", int(random.integers(1000))), 4).finest
    picture = _compare(mean_pool, flat, random)
    clouds = [Cloud(random.random((int(random.integers(20, 40)), 3)) ** 3) for _ in range(2)]
    trees = Octree.batch([Octree.from_shape(cloud, 3) for cloud in clouds])
    for depth in (3, 2):  # level 2 is full, so some of its families are all empty
        _compare(mean_pool, trees.level(depth), random)
    assert picture is not None
    return picture


def _compare(mean_pool: Callable, level: Level, random: np.random.Generator) -> Picture | None:
    """Try the answer on one level. Only a 2D level gets a picture."""
    x = torch.from_numpy(random.normal(size=(len(level), int(random.integers(2, 4))))).float()
    children = (torch.arange(len(level.above))[:, None] == level.parents).float()  # (parents, N)
    counted = children * level.occupied
    counts = counted.sum(1, keepdim=True).clamp(min=1)
    expected = counted @ x / counts

    answer = mean_pool(x, level)
    if getattr(answer, "shape", None) == expected[level.family_parents].shape != expected.shape:
        raise Wrong(
            f"You return a row for each of the {len(answer)} families, but the level above has "
            f"{len(expected)} nodes. Put them in the rows level.family_parents."
        )
    result = expect_tensor(answer, expected.shape, float).float()
    picture = _draw(x, result, expected, level) if level.dim == 2 else None
    if result.isnan().any():
        raise Wrong(
            "Your result holds NaN. A node with no occupied children should get 0, not 0 / 0.", picture
        )

    if not torch.allclose(result, expected, atol=1e-4):
        size = 2**level.dim
        mistakes: list[tuple[Tensor, str]] = [
            (children @ x / size, "That is the mean over all children. Leave out the empty ones."),
            (counted @ x / size, f"You divide by {size}. Divide by the number of occupied children."),
            (children @ x / counts, "The empty siblings are in your sum. Their features need not be 0."),
        ]
        for mistaken, message in mistakes:
            if torch.allclose(result, mistaken, atol=1e-4):
                raise Wrong(message, picture)
    hint = (
        f"In {level.dim}D a family is {2**level.dim} adjacent rows, and level.family_parents is its parent."
    )
    expect_close(result, expected, hint, (lambda _: picture) if picture else None)
    return picture


def _draw(x: Tensor, result: Tensor, expected: Tensor, level: Level) -> Picture:
    colors = [x[level.occupied, 0], result[:, 0], expected[:, 0]]
    titles = ["channel 0 of the occupied cells", "yours", "expected"]
    return show(level, level.above, level.above, color=colors, titles=titles)
