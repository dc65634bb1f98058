"""A segmenter that needs no normals and no upright pose: it sees bare points along their principal axes."""

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud, Shape, sample_surface
from ..geometry.strays import near_rows
from ..models.unet import UNet
from ..tree import Octree
from ..tree.features import cell_means

SAMPLES = 16_000  # points taken from a mesh
EVEN_DEPTH = 6  # one level finer than the network's
AXIS_POINTS = 256


def along_axes(points: Tensor, sample: Tensor) -> Tensor:
    """Points (P, 3) on the principal axes of a sample (S, 3), each axis pointing to its longer tail."""
    centre = sample.mean(0)
    centred = sample - centre
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors
    skews = (centred @ axes).pow(3).sum(0)
    return (points - centre) @ torch.where(skews < 0, -axes, axes)


def view(cloud: Cloud, random: np.random.Generator) -> Cloud:
    """The points along the axes of a random few of them.

    Axes that the shape fixes firmly come out alike in every view. Doubtful ones, as in a square table,
    change from view to view, so training meets every choice and a vote averages over them.
    """
    sample = cloud.points[random.integers(len(cloud), size=AXIS_POINTS)]
    return Cloud(along_axes(cloud.points, sample), labels=cloud.labels)


def surface_points(shape: Shape) -> Cloud:
    """Labelled points without normals, in float64 on the CPU, and without strays far from the rest."""
    cloud = shape if isinstance(shape, Cloud) else sample_surface(shape, SAMPLES)
    points = cloud.points.cpu().double()
    return Cloud(points, labels=None if cloud.labels is None else cloud.labels.cpu())[near_rows(points)]


def even_rows(points: Tensor) -> Tensor:
    """The first of the points (P, 3) in each small cell, so that a densely scanned patch weighs no more."""
    tree = Octree.from_shape(Cloud(along_axes(points, points)), EVEN_DEPTH)
    return torch.from_numpy(np.sort(np.unique(tree.point_rows.numpy(), return_index=True)[1]))


class PartNetwork(UNet):
    """A U-Net that reads where each cell lies in the cube, and where the points lie in each cell."""

    def __init__(self, parts: int) -> None:
        super().__init__(parts, depth=5, features=("position", "occupancy"), extra_channels=3)

    def signal(self, tree: Octree) -> Tensor:
        offsets = cell_means(tree.offsets, tree.point_rows, len(tree.finest))
        return torch.cat([super().signal(tree), 3 * offsets], dim=1)
