"""The check of lesson 06."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..data.augment import transformed
from ..data.shapes import outline
from ..geometry import Cloud
from ..viz import Picture, arrows, draw, overlay, show
from ..viz.layers import Layer
from .checking import Wrong, check, expect_close, expect_tensor


@check
def check_stretch_normals(stretch_normals: Callable, random: np.random.Generator) -> Picture:
    """``stretch_normals(normals, factors)``: unit normals (P, dim) once the points are scaled by factors."""
    flat = outline("moon", int(random.integers(1000)), count=int(random.integers(500, 700)))
    factors = np.array([random.uniform(1.4, 1.8), random.uniform(0.5, 0.8)])
    picture = _compare(stretch_normals, flat, factors)
    solid = Cloud(*random.normal(size=(2, int(random.integers(20, 40)), 3)))
    _compare(stretch_normals, solid, random.uniform(0.5, 2, 3))
    return picture


def _compare(stretch_normals: Callable, cloud: Cloud, scales: np.ndarray) -> Picture:
    stretched, factors = transformed(cloud, np.diag(scales)), torch.from_numpy(scales).float()
    normals, expected = cloud.normals, stretched.normals
    assert normals is not None and expected is not None
    result = expect_tensor(stretch_normals(normals, factors), normals.shape, float).float()
    picture = show(
        *(_bristles(stretched, each) for each in (result, expected)), titles=["yours", "expected"], height=280
    )

    if not torch.allclose(result, expected, atol=1e-4):
        mistakes = [
            (expected, "The directions are right. Now scale each normal, row by row, to length 1."),
            (normals, "The normals have not turned. Stretching a slope changes how steep it is."),
            (
                normalize(normals * factors),
                "You stretch the normals like the points. But a slope stretched along x gets flatter, "
                "so its normal must lean less along x.",
            ),
        ]
        for directions, message in mistakes:
            if torch.allclose(normalize(result), directions, atol=1e-4):
                raise Wrong(message, picture)
    hint = "A tangent is multiplied by the factors, and its dot product with the normal must stay 0."
    expect_close(result, expected, hint, lambda _: picture)
    return picture


def _bristles(cloud: Cloud, normals: Tensor) -> Layer:
    """The points, with an arrow on about 40 of them."""
    every = max(1, len(cloud) // 40)
    return overlay(draw(cloud, "plain", size=3), arrows(cloud.points[::every], 0.2 * normals[::every]))
