"""Table 2 of the adaptive paper: from one picture to a shape."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import adaptive_avg_pool2d, normalize

from ..data import r2n2
from ..data.forms import VIEWS
from ..data.samples import Sample
from ..geometry.pictures import framed
from ..models import EncoderDecoder, Lifter, Refiner
from ..models.autoencoder import PictureEncoder, TreeDecoder
from ..models.baselines import AtlasNet, PointSetGen
from ..models.trunks import Trunk
from .picture_features import features
from .shape_scores import Answer, per_class, report, summary
from .shape_sets import ShapeSet
from .shape_table import (
    CONSTANT,
    FLOOR,
    RETRIEVAL,
    Budget,
    Network,
    Rule,
    ShapeTable,
    constant,
    floor,
    patches,
    points,
    uniform,
)

__all__ = ["METHODS", "PRESETS", "PUBLISHED", "measure", "per_class", "photo", "report", "summary"]

PUBLISHED = (
    "Quoted, not measured here: Chamfer distance x 1000 after ICP on ShapeNetCore, from Table 2 of Yao and "
    "Ma, 2022, which states no scale. The mean is over these four classes. On cars, and on another scale, "
    "it gives 0.274 for the adaptive octree and 0.294 for OctGen."
)
PRESETS = {
    "quick": Budget("quick", depth=5, steps=300, batch_size=4),
    "laptop": Budget("laptop", depth=6, steps=1200, batch_size=8),
    "paper": Budget("paper", depth=7, steps=350_000, batch_size=32),
}
NOTES = {
    "quick": "Our own 24 views a shape at 64 px; a small CNN, trained with each row.",
    "laptop": "Our own 24 views a shape at 64 px; the first three stages of a pretrained ResNet-18, frozen.",
    "paper": "3D-R2N2's 24 views a shape at 224 px; a pretrained ResNet-18, trained further with each row.",
}


def photo(
    sample: Sample, budget: Budget, random: np.random.Generator | None = None, view: int | None = None
) -> dict[str, Tensor]:
    """One of a sample's 24 views: a random one with its camera for training, else always the same."""
    if view is None:
        view = sample.seed % VIEWS if random is None else int(random.integers(VIEWS))
    if sample.renderings is None:
        picture, angles = (part[view] for part in sample.views())
    else:
        drawn, camera = r2n2.view(sample.renderings, view)
        picture, angles = framed(drawn, 224), torch.tensor(camera).float()
    found = {"picture": picture}
    if budget.preset == "laptop":
        found["features"] = torch.from_numpy(sample.remembered(features)["maps"][view])
    return found if random is None else found | {"angles": angles, "points": sample.points()[:4000]}


def _trunk(budget: Budget) -> Trunk | None:
    return None if budget.preset == "laptop" else Trunk("resnet18" if budget.paper else "small")


def _from_picture(decoder: Callable[[], Module], budget: Budget) -> Module:
    return EncoderDecoder(PictureEncoder(_trunk(budget)), decoder())


def _to_tree(budget: Budget, **options: Any) -> Module:
    return _from_picture(partial(TreeDecoder, budget.depth, **options), budget)


def _look(found: dict[str, Tensor]) -> Tensor:
    """A picture as one vector to compare: its pixels at 16 x 16, and the frozen features if it has any."""
    parts = [adaptive_avg_pool2d(found["picture"][2:] / 255, 16), found.get("features", torch.zeros(0))]
    return torch.cat([normalize(part.flatten().float(), dim=0) for part in parts])


def retrieved(shapes: ShapeSet, budget: Budget) -> list[Answer]:
    """For each test picture, the training shape that has the most similar view."""
    queries = torch.stack([_look(photo(sample, budget)) for sample in shapes.test])
    likeness = [
        (queries @ torch.stack([_look(photo(sample, budget, view=view)) for view in range(VIEWS)]).T).amax(1)
        for sample in shapes.train
    ]
    return [shapes.train[index] for index in torch.stack(likeness).argmax(0).tolist()]


METHODS: dict[str, Network | Rule] = {
    CONSTANT: constant,
    RETRIEVAL: retrieved,
    "PointSetGen": Network(partial(_from_picture, PointSetGen), photo, points),
    "AtlasNet": Network(partial(_from_picture, AtlasNet), photo, points),
    "OctGen": Network(partial(_to_tree, adaptive=False, planes=False), photo, uniform, papers=True),
    "Adaptive O-CNN": Network(_to_tree, photo, patches, papers=True),
    "ours, as patches": Network(
        lambda budget: Lifter(_trunk(budget), depth=budget.depth), photo, patches, "128 and the picture"
    ),
    "ours": Network(lambda budget: Refiner(_trunk(budget)), photo, points, "128 and the picture"),
    FLOOR: floor,
}
NOTES = {
    name: f"{note} One view of each test shape. Ours also trains on cameras, but gets none in the test."
    for name, note in NOTES.items()
}
measure = ShapeTable(METHODS, PRESETS, NOTES, pictured=True).measure
