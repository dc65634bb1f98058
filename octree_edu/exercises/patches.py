"""The check of lesson 04."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud
from ..tree.planes import Planes
from ..viz import Picture, cells, draw, overlay, show
from .checking import Wrong, check, expect_tensor


@check
def check_cuts_cell(cuts_cell: Callable, random: np.random.Generator) -> Picture:
    """``cuts_cell(signals)``: whether each plane (N, dim + 1) cuts its cell, as a mask (N,)."""
    passed = []
    for dim in (2, 3):
        count = int(random.integers(2500, 3000))
        normals = torch.nn.functional.normalize(torch.from_numpy(random.normal(size=(count, dim))), dim=1)
        signals = torch.cat([normals, torch.from_numpy(random.uniform(-1.1, 1.1, (count, 1)))], 1).float()
        # Rounding must not decide: leave out the planes that a nudge would move across a corner.
        nearer, farther = (_cuts(signals * torch.tensor([1] * dim + [scale])) for scale in (0.999, 1.001))
        signals, expected = signals[nearer == farther], nearer[nearer == farther]

        found = expect_tensor(cuts_cell(signals), expected.shape, bool)
        if not torch.equal(found, expected):
            row = int((found != expected).nonzero()[0])
            signal = ", ".join(f"{value:.2f}" for value in signals[row].tolist())
            truth = "cuts" if expected[row] else "misses"
            hint, picture = (
                _diagnose(found, signals),
                _picture(signals, {"yours": found, "expected": expected}),
            )
            raise Wrong(f"In {dim}D, the plane ({signal}) {truth} its cell. {hint}", picture)
        passed.append(signals)
    return _picture(passed[0], {"yours": _cuts(passed[0])})


def _cuts(signals: Tensor) -> Tensor:
    return Planes.of(signals).clip()[1] > 0


def _diagnose(found: Tensor, signals: Tensor) -> str:
    normals, s = signals[:, :-1], signals[:, -1]
    dim = normals.shape[1]
    distance, reach = s * dim**0.5 / 2, normals.abs().sum(1) / 2
    mistakes = [
        (s.abs() < 1, "|s| < 1 is the paper's bound. It is exact only for a normal that points at a corner."),
        (distance.abs() < 0.5, "Half an edge is exact only for a normal that points along an axis."),
        (distance < reach, "A plane can miss on either side: s may be negative."),
        (distance.abs() < normals.sum(1).abs() / 2, "The farthest corner changes with the signs in n."),
        (s.abs() < reach, "s is in half diagonals. Turn it into d* first."),
        (s.abs() * 2**0.5 / 2 < reach, "In 3D, half the diagonal is sqrt(3) / 2."),
    ]
    general = (
        "A plane cuts the cell if it has corners on both sides. Each coordinate of a corner is 1/2 or -1/2."
    )
    return next((hint for result, hint in mistakes if torch.equal(found, result)), general)


def _picture(signals: Tensor, masks: dict[str, Tensor]) -> Picture:
    """Each plane as its nearest point to the cell's centre, coloured by what was said of it."""
    planes = Planes.of(signals)
    feet = Cloud(0.5 - planes.normals * planes.displacements[:, None])
    cell = cells(torch.zeros(1, planes.dim), 0, "black", wire=True)
    panels = (overlay(draw(feet, ~each, parts=["cuts", "misses"]), cell) for each in masks.values())
    caption = "Each dot is a plane's nearest point to the centre of the cell."
    return show(*panels, titles=list(masks), caption=caption, height=300)
