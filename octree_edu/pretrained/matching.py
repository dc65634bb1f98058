"""Which point of one chair, table, airplane, car, lamp, vase or octopus is which point of another."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ..data import shapes
from ..geometry import Cloud, Shape
from ..matching import ShapeDescriptor, Surface, regularised_map
from ..matching.alignment import principal_axes
from ..matching.regularised import Weights
from ..matching.whole_shape import CHANNELS
from .shipped import WEIGHTS, check_category, loaded

COSTS = Weights(margin=0.08)  # within a shipped category, shapes differ more in their build than in pose
ON_TOP = {"airplane": "rudder"}  # for a flat category, the part that shows which side is up
UPWARD = 0.35  # what facing up counts for, beside a descriptor of length 1


def weights_path(category: str, folder: Path = WEIGHTS) -> Path:
    return folder / f"match-{category}.safetensors"


@cache
def shape_descriptor(category: str) -> ShapeDescriptor:
    """The shipped network behind ``match``. All callers share it: copy it before you train it further."""
    check_category(category)
    return loaded(lambda: ShapeDescriptor(len(shapes.parts(category))), weights_path(category))


def describe(surface: Surface, category: str) -> Tensor:
    """The network's descriptors (1024, C); for a flat category, also how far each point faces up.

    A wing looks alike from both sides, and a rudder is too small to turn the whole map over by itself.
    """
    described = shape_descriptor(category).describe(surface)
    if category not in ON_TOP:
        return described
    points, normals = surface.points[: len(described)], surface.normals[: len(described)]
    top = described[:, CHANNELS:].argmax(1) == shapes.parts(category).index(ON_TOP[category])
    thinnest = torch.from_numpy(principal_axes(points.numpy())[0]).float()
    up = thinnest * (points[top] @ thinnest).sum().sign()  # zero if there is no such part
    return torch.column_stack([described, UPWARD * normals @ up])


def match(a: Shape, b: Shape, category: str) -> Tensor:
    """For each vertex of a mesh a, or each point of a Cloud, the index of its match in b: (V,) int64.

    Each shape may have any units, place and orientation. Labels are not used. Nothing is mirrored.
    """
    check_category(category)
    source, target = Surface(a), Surface(b)
    found = regularised_map(source, target, describe(source, category), describe(target, category), COSTS)
    return found.to(a.points.device) if isinstance(a, Cloud) else found
