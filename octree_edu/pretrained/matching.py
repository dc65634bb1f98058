"""Which point of one chair, table, airplane, car, lamp, vase or octopus is which point of another."""

from functools import cache
from pathlib import Path

from torch import Tensor

from ..data import shapes
from ..geometry import Cloud, Shape
from ..matching import ShapeDescriptor, Surface, regularised_map
from ..matching.regularised import Weights
from .shipped import WEIGHTS, check_category, loaded

COSTS = Weights(margin=0.08)  # within a shipped category, shapes differ more in their build than in pose


def weights_path(category: str, folder: Path = WEIGHTS) -> Path:
    return folder / f"match-{category}.safetensors"


@cache
def shape_descriptor(category: str) -> ShapeDescriptor:
    """The shipped network behind ``match``. All callers share it: copy it before you train it further."""
    check_category(category)
    return loaded(lambda: ShapeDescriptor(len(shapes.parts(category))), weights_path(category))


def match(a: Shape, b: Shape, category: str) -> Tensor:
    """For each vertex of a mesh a, or each point of a Cloud, the index of its match in b: (V,) int64.

    Each shape may have any units, place and orientation. Labels are not used. Nothing is mirrored.
    """
    network, source, target = shape_descriptor(category), Surface(a), Surface(b)
    found = regularised_map(source, target, network.describe(source), network.describe(target), COSTS)
    return found.to(a.points.device) if isinstance(a, Cloud) else found
