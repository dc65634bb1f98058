"""Random changes to training shapes."""

from copy import copy
from dataclasses import dataclass
from math import radians
from typing import Any

import numpy as np
import torch

from ..geometry import Cloud
from ..tree import AdaptiveOctree, encode
from .cache import cached_scan


def rotation(axis: np.ndarray, angle: float) -> np.ndarray:
    """The matrix (3, 3) that turns about an axis (3,) by an angle in radians (Rodrigues' formula)."""
    x, y, z = axis / np.linalg.norm(axis)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def random_rotation(random: np.random.Generator, degrees: float = 180, dim: int = 3) -> np.ndarray:
    """A turn (dim, dim) of at most ``degrees`` about any axis. At 180, every orientation is as likely."""
    if dim == 2:
        return rotation(np.array([0, 0, 1]), radians(random.uniform(-degrees, degrees)))[:2, :2]
    if degrees < 180:
        return rotation(random.normal(size=3), radians(random.uniform(-degrees, degrees)))
    w, *axis = random.normal(size=4)  # a quaternion with no favoured direction
    return rotation(np.array(axis), 2 * np.arctan2(np.linalg.norm(axis), w))


def transformed(cloud: Cloud, matrix: np.ndarray) -> Cloud:
    """The cloud under a linear map (dim, dim). Normals take its inverse transpose, to stay normal."""
    # This runs for each shape of each step. So it skips the checks and copies of a new Cloud, and works on
    # one long row for each axis, (dim, P), which is several times as fast as (P, dim).
    result = copy(cloud)
    result.labels = None if cloud.labels is None else cloud.labels.clone()
    result.points = (torch.from_numpy(matrix).to(cloud.points) @ cloud.points.T).T
    if cloud.normals is not None:
        normals = torch.from_numpy(np.linalg.inv(matrix)).to(cloud.normals).T @ cloud.normals.T
        result.normals = normals.div_(normals.square().sum(0).sqrt_().clamp_(min=1e-30)).T
    return result


@dataclass(frozen=True)
class Jitter:
    """For ``fit(..., augment=Jitter())``: stretch, mirror and turn a shape, or the first item of a tuple.

    degrees: the largest turn; 180 allows every orientation.
    stretch: each axis is scaled by a factor between 1 - stretch and 1 + stretch.
    mirror: reflect half of the shapes. Leave it off if left and right have different labels.
    A mesh is replaced by its scan.
    """

    degrees: float = 15
    stretch: float = 0.15
    mirror: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.stretch < 1:
            raise ValueError(f"stretch must be at least 0 and under 1, not {self.stretch}.")

    def matrix(self, random: np.random.Generator, dim: int = 3) -> np.ndarray:
        """One random linear map (dim, dim)."""
        scales = random.uniform(1 - self.stretch, 1 + self.stretch, dim)
        if self.mirror and random.random() < 0.5:
            scales[0] *= -1
        return random_rotation(random, self.degrees, dim) * scales

    def __call__(self, example: Any, random: np.random.Generator) -> Any:
        if isinstance(example, tuple):
            return self(example[0], random), *example[1:]
        cloud = example if isinstance(example, Cloud) else cached_scan(example, resolution=128)
        return transformed(cloud, self.matrix(random, cloud.dim))


def turned_cells(
    coords: np.ndarray, depths: np.ndarray | int, signals: np.ndarray, matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cells (N, dim) of these depths and their planes (N, dim + 1), under a symmetry of the cube.

    That is a matrix (dim, dim) that only swaps and flips axes. Cells go to cells, so nothing is fitted again.
    """
    turn = matrix.round()
    if abs(matrix - turn).max() > 1e-6 or (turn @ turn.T != np.eye(len(turn))).any():
        raise ValueError(f"Only quarter turns and mirrors keep a tree's cells, not {matrix.tolist()}.")
    new_coords, new_signals = np.empty_like(coords), signals.copy()
    for axis, source in zip(*turn.nonzero(), strict=True):
        flipped = turn[axis, source] < 0
        new_coords[:, axis] = (1 << depths) - 1 - coords[:, source] if flipped else coords[:, source]
        new_signals[:, axis] = -signals[:, source] if flipped else signals[:, source]
    return new_coords, new_signals


def turned_patches(tree: AdaptiveOctree, matrix: np.ndarray) -> AdaptiveOctree:
    """The patches of a tree on the CPU, under a symmetry of their cube: see ``turned_cells``."""
    level, order = tree.levels[0], torch.arange(tree.batch_size)
    signals, thin = [], []
    for old in tree.levels:
        turned = turned_cells(old.coords.numpy(), old.depth, tree.signal(old.depth).detach().numpy(), matrix)
        coords, planes = map(torch.from_numpy, turned)
        if old.depth > 0:
            split = old.split[order]
            order = (old.batch << tree.dim * old.depth | encode(coords, old.depth)).argsort()
            level = level.subdivide(split, old.occupied[order])
        signals.append(planes[order])
        thin.append(tree.thin(old.depth)[order])
    return AdaptiveOctree(level, tree.cubes, signals, (), thin)
