"""Parts of any chair, table, airplane, car, lamp, vase or octopus."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..data import shapes
from ..geometry import Cloud, Shape, knn
from ..geometry.shape import mesh_arrays
from .part_network import PartNetwork, even_rows, surface_points, view
from .shipped import FEWEST_POINTS, WEIGHTS, check_3d, check_category, loaded

VIEWS = 12


def weights_path(category: str, folder: Path = WEIGHTS) -> Path:
    return folder / f"segment-{category}.safetensors"


@cache
def _network(category: str) -> PartNetwork:
    return loaded(lambda: PartNetwork(len(shapes.parts(category))), weights_path(category))


def segment(shape: Shape, category: str) -> Tensor:
    """The part of each face of a mesh, or of each point of a Cloud: (N,) int64, named by ``parts(category)``.

    The shape may have any units, place and orientation. Its normals and labels are not used.
    """
    check_category(category)
    check_3d(shape)
    if isinstance(shape, Cloud):
        places = shape.points
    else:
        vertices, faces = mesh_arrays(shape)
        places = torch.from_numpy(vertices[faces].mean(1))

    surface = surface_points(shape).points
    cloud = Cloud(surface[even_rows(surface)])
    if len(cloud) < FEWEST_POINTS:
        raise ValueError(
            f"The shape fills only {len(cloud)} places, and at least {FEWEST_POINTS} are needed to tell its "
            "parts. Give more points, spread over the surface of one object."
        )
    network, random = _network(category), np.random.default_rng(0)
    views = (view(cloud, random) for _ in range(VIEWS))
    votes = torch.stack([network.probabilities(seen, seen.points) for seen in views]).mean(0)

    # Each place, be it hidden or a stray, asks the voters around it; the nearer ones count for more.
    distances, near = knn(cloud.points, places.cpu().double(), 4)
    weights = 1 - 0.9 * (distances / distances[:, -1:]).float()
    return (votes[near] * weights[..., None]).sum(1).argmax(1).to(places.device)
