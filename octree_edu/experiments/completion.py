"""The adaptive paper's completion: from a scan of 3 to 5 views, with holes and noise, to the whole shape."""

from collections.abc import Iterator
from functools import partial

from ..data.samples import Sample
from ..models import Autoencoder, Completer
from ..tree import AdaptiveOctree, Octree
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
    retrieved,
    uniform,
)

__all__ = ["METHODS", "PRESETS", "measure", "per_class", "report", "summary"]

PRESETS = {
    "quick": Budget("quick", depth=5, steps=300, batch_size=4),
    "laptop": Budget("laptop", depth=6, steps=1000, batch_size=8),
    "paper": Budget("paper", depth=7, steps=350_000, batch_size=32),
}


def scan_patches(sample: Sample, *_: object) -> AdaptiveOctree:
    return sample.scan_patches


def scan_cells(sample: Sample, *_: object) -> Octree:
    return sample.scan_cells


def _scans(shapes: ShapeSet, budget: Budget) -> Iterator[Answer]:
    return (sample.scan.points for sample in shapes.test)


METHODS: dict[str, Network | Rule] = {
    CONSTANT: constant,
    RETRIEVAL: partial(retrieved, query=scan_cells),
    "the scan itself": _scans,
    "Uniform O-CNN": Network(
        lambda budget: Autoencoder(budget.depth, adaptive=False), scan_cells, uniform, papers=True
    ),
    "Adaptive O-CNN": Network(lambda budget: Autoencoder(budget.depth), scan_patches, patches, papers=True),
    "ours": Network(
        lambda budget: Completer(budget.depth),
        scan_cells,
        patches,
        code="skip connections",
        learning_rate=0.005,
    ),
    FLOOR: floor,
}
NOTE = "Each shape has one simulated scan, in the whole shape's cube. Ours is not limited to a code."
measure = ShapeTable(METHODS, PRESETS, dict.fromkeys(PRESETS, NOTE), paper_categories=["car"]).measure
