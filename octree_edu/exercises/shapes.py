"""The check of lesson 01."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..data.shapes import OUTLINES, outline
from ..geometry import Cloud, Cube
from ..viz import Picture, draw, overlay, show, voxels
from .checking import Wrong, check, expect_tensor


@check
def check_count_points(count_points: Callable, random: np.random.Generator) -> Picture:
    """``count_points(unit, resolution)``: how many of the points (P, 2) in [0, 1] each cell (R, R) holds."""
    for resolution in random.choice(np.arange(5, 14), 3, replace=False).tolist():
        points = outline(str(random.choice(OUTLINES[2:])), int(random.integers(1000)), count=600).points
        points = points[random.choice(600, int(random.integers(200, 300)), replace=False)]
        unit = Cube.around(points).to_unit(points).clamp(0, 1)
        unit = torch.cat(
            [unit, torch.tensor([[1.0, random.random()]], dtype=torch.float64)]
        )  # on the far side
        # numpy's last bin is closed too. Scaling first makes a point on a cell's border unambiguous.
        bins = np.arange(resolution + 1)
        expected = torch.from_numpy(np.histogramdd(unit.numpy() * resolution, [bins, bins])[0])

        counts = expect_tensor(count_points(unit, resolution), (resolution, resolution)).double()
        dots = draw(Cloud(unit), "#d55e00", size=3)
        if not torch.equal(counts, expected):
            both = (overlay(voxels(grid), dots) for grid in (counts, expected))
            raise Wrong(_diagnose(counts, expected), show(*both, titles=["yours", "expected"], height=300))
    return show(overlay(voxels(counts), dots), titles="your counts", height=300)


def _diagnose(counts: Tensor, expected: Tensor) -> str:
    if torch.equal(counts.T, expected):
        return "x and y are swapped: index the grid as [x, y]."
    if torch.equal(counts, expected.clamp(max=1)):
        return (
            "No cell counts more than 1. `grid[x, y] += 1` adds once to a cell, however often it is named. "
            "Look up torch.bincount, or index_put_ with accumulate=True."
        )
    if counts.sum() != expected.sum():
        return (
            f"There are {expected.sum():.0f} points, but your counts add up to {counts.sum():g}. "
            "Every point is in exactly one cell, those with a coordinate of 1 too."
        )
    x, y = (counts != expected).nonzero()[0].tolist()
    return (
        f"Cell [{x}, {y}] holds {expected[x, y]:.0f} points, not {counts[x, y]:g}. "
        "Round down, and keep a coordinate of 1 in the last cell."
    )
