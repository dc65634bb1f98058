"""A whole shape from a partial scan, or from one picture."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ..data import shapes
from ..data.forms import BOUNDS, REACH
from ..geometry import Cloud, Cube, Shape, scan
from ..geometry.pictures import load_picture
from ..geometry.strays import near_rows
from ..models import Autoencoder, Completer, Lifter
from ..models.trunks import Trunk
from ..tree import AdaptiveOctree, Octree
from .shipped import FEWEST_POINTS, WEIGHTS, check_3d, check_category, loaded

if TYPE_CHECKING:
    from PIL.Image import Image

DEPTH, PICTURE_SIZE = 6, 64
NETWORKS = {
    "autoencoder": lambda: Autoencoder(DEPTH),
    "complete": lambda: Completer(DEPTH, kinds=len(shapes.CATEGORIES)),
    "reconstruct": lambda: Lifter(Trunk("small"), depth=DEPTH),
}


def network(name: str) -> Any:
    """A new copy of a shipped network, in eval mode: "autoencoder", "complete" or "reconstruct"."""
    if name not in NETWORKS:
        raise ValueError(f"There is no shipped network {name!r}. Choose one of: {', '.join(NETWORKS)}.")
    return loaded(NETWORKS[name], WEIGHTS / f"{name}.safetensors")


_kept = cache(network)


@torch.no_grad()
def complete(cloud: Shape, category: str) -> AdaptiveOctree:
    """The whole surface of a scan with holes and noise, as patches of depth 6 in the scan's coordinates.

    Any units and place will do. Outward normals help, but are not needed. A mesh is scanned first.
    """
    check_category(category)
    check_3d(cloud)
    cloud = cloud if isinstance(cloud, Cloud) else scan(cloud, resolution=128)
    points = cloud.points.cpu().double()
    near = near_rows(points)
    tight = Cube.around(points[near])
    margin = tight.size * (1 / REACH - 1) / 2
    cube = Cube(tuple(low - margin for low in tight.corner), tight.size + 2 * margin)
    normals = None if cloud.normals is None else cloud.normals.cpu()[near]
    if normals is not None and (normals * (points[near] - points[near].mean(0))).sum() < 0:
        normals = None  # on the whole they point inward, which misleads the network more than none do
    tree = Octree.from_shape(Cloud(2 * cube.to_unit(points[near]) - 1, normals), DEPTH, BOUNDS)
    if (places := int(tree.finest.occupied.sum())) < FEWEST_POINTS:
        raise ValueError(
            f"The scan fills only {places} places, and at least {FEWEST_POINTS} are needed to complete it. "
            "Give more points, spread over the surface of one object."
        )
    return replace(_kept("complete")(tree, torch.tensor([shapes.CATEGORIES.index(category)])), cubes=(cube,))


@torch.no_grad()
def reconstruct(picture: str | Path | Image | np.ndarray | Tensor) -> AdaptiveOctree:
    """The object in a picture, as patches of depth 6 within [-1, 1]: z up, its front towards -y.

    The picture shows one upright object from a little above, on a plain or transparent background.
    """
    return _kept("reconstruct")({"picture": grey(load_picture(picture, PICTURE_SIZE))[None]})


def grey(picture: Tensor) -> Tensor:
    """RGBA (4, H, W) in grey, with the object's median at one level: its paint says nothing of its shape."""
    values, alpha = picture[:3].float().mean(0), picture[3]
    middle = values[alpha > alpha.max() // 2].median()
    values = (128 * (values + 16) / (middle + 16)).clamp(0, 255) * (alpha > 0)
    return torch.cat([values.byte().expand(3, -1, -1), alpha[None]])
