"""The rows of the correspondence table. Each network is trained when a row first needs it, and only once."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor
from trimesh import Trimesh

from .. import matching
from ..geometry import Cloud, knn
from ..matching import Surface, whole_shape
from ..matching.view_settings import VIEW_SETTINGS, ViewSettings
from ..training import fit
from ..training.identity import identity
from .common import seeded
from .landmark_sets import LandmarkSet
from .records import Records

RANDOM, PCA, PRIOR, ZOOMOUT = "random vertex", "PCA alignment", "part prior", "ZoomOut"
UNTRAINED, VIEWS, PAPER = "untrained views", "trained views", "views + parts"
DESCRIPTOR, OURS = "our descriptor", "ours"
METHODS = (RANDOM, PCA, PRIOR, ZOOMOUT, UNTRAINED, VIEWS, PAPER, DESCRIPTOR, OURS)
PAPER_POINTS = 16  # that are timed with the paper's own views: all 1,024 would take many minutes

# describe(mesh) is called once for each shape, and match(described a, described b) for each pair.
Matcher = tuple[Callable[[Trimesh], Any], Callable[[Any, Any], Tensor]]


@dataclass(frozen=True)
class Budget:
    """steps and batch_size are for the part prior and our descriptor; views is for the paper's method."""

    steps: int
    batch_size: int
    views: ViewSettings
    checkpoints: bool = False


class Trained:
    """All that is learned from one set's training shapes. records: where long runs keep their checkpoints."""

    def __init__(self, shapes: LandmarkSet, budget: Budget, seed: int, records: Records | None) -> None:
        self.shapes, self.budget, self.seed, self.records = shapes, budget, seed, records
        self.meshes = {name: shapes.train(name) for name in dict.fromkeys(shapes.classes().values())}
        self.content = identity((self.meshes, budget, seed))
        self.prior, self.whole, self.surfaces = cache(self._prior), cache(self._whole), cache(self._surfaces)

    def matcher(self, method: str, name: str, surface: Callable[[Trimesh], Surface]) -> Matcher:
        """A method for the class of this name. ``surface`` gives a held-out mesh's Surface."""
        if method in (UNTRAINED, VIEWS, PAPER):
            narrowing = (self.recognizer, self.segment) if method == PAPER and len(self.meshes) > 1 else ()
            with seeded(self.seed):
                network = (
                    _fastest(matching.UntrainedDescriptor(self.budget.views))
                    if method == UNTRAINED
                    else self.views
                )
            paper = matching.ViewMatcher(network, *narrowing)
            return paper.describe, paper.match
        if method == ZOOMOUT:
            return lambda mesh: matching.Spectrum(surface(mesh)), matching.zoomout_map
        if method in (RANDOM, PCA):
            return surface, matching.pca_map if method == PCA else partial(
                matching.random_map, seed=self.seed
            )
        model = self.prior(name) if method == PRIOR else self.whole(name)
        solve = matching.regularised_map if method == OURS else matching.nearest_map
        return lambda mesh: (surface(mesh), model.describe(surface(mesh))), lambda a, b: solve(
            a[0], b[0], a[1], b[1]
        )

    def segment(self, mesh: Trimesh, name: str, points: Tensor) -> Tensor:
        """The predicted parts that narrow the paper's search. Our descriptor's network names them."""
        surface = Surface(mesh)
        parts = self.whole(name).describe(surface)[:, whole_shape.CHANNELS :].argmax(1)
        return parts[knn(surface.points[: len(parts)], surface.framed(Cloud(points)).points)[1][:, 0]]

    @cached_property
    def views(self) -> matching.ViewDescriptor:
        with seeded(self.seed):
            network = matching.ViewDescriptor(self.budget.views)
        matching.train_descriptor(network, list(self.meshes.values()), **self._options("views"))
        return _fastest(network)

    @cached_property
    def recognizer(self) -> matching.Recognizer:
        with seeded(self.seed):
            network = matching.Recognizer(list(self.meshes), self.budget.views)
        matching.train_recognizer(network, self.meshes, **self._options("recognizer"))
        return _fastest(network)

    def _surfaces(self, name: str) -> list[Surface]:
        return [Surface(mesh) for mesh in self.meshes[name]]

    def _prior(self, name: str) -> matching.PartPrior:
        with seeded(self.seed):
            network = matching.PartPrior(self.shapes.parts(name))
        examples, options = network.examples(self.surfaces(name)), self._options(f"prior-{name}")
        fit(network, examples, self.budget.steps, batch_size=self.budget.batch_size, **options)
        return network

    def _whole(self, name: str) -> matching.ShapeDescriptor:
        with seeded(self.seed):
            network = matching.ShapeDescriptor(self.shapes.parts(name))
        pairs = matching.training_pairs(
            self.meshes[name], self.budget.views.samples, self.budget.views.partners
        )
        examples, options = matching.pair_examples(self.surfaces(name), pairs), self._options(f"ours-{name}")
        size = self.budget.batch_size // 2  # an example is two shapes
        fit(network, examples, self.budget.steps, batch_size=size, augment=matching.turn_pair, **options)
        return network

    def _options(self, name: str) -> dict[str, Any]:
        if self.records is None or self.records.folder is None or not self.budget.checkpoints:
            return {"seed": self.seed, "progress": False}
        return {"seed": self.seed, "checkpoint": self.records.file(name, self.content, ".checkpoint")}


def _fastest(network: Any) -> Any:
    return network.cuda() if torch.cuda.is_available() else network


def describing_seconds(mesh: Trimesh, parts: int, views: ViewSettings) -> dict[str, float]:
    """The CPU seconds from a bare mesh to descriptors of the same 1,024 points, with nothing cached.

    Training does not change them, so the networks are new.
    """
    with seeded(0):
        network = matching.ShapeDescriptor(parts).eval()
    network.describe(Surface(mesh))  # the first call loads libraries
    start = time.process_time()
    surface = Surface(mesh)
    count = len(network.describe(surface))
    seconds = {"our descriptor": time.process_time() - start}

    framed = Trimesh(surface.places.numpy(), mesh.faces, process=False)
    timed = {"this preset's views": (views, count)}
    if views.descriptor.trunk == "resnet18":  # torchvision is at hand
        timed[f"the paper's views, scaled up from {PAPER_POINTS} points"] = (
            VIEW_SETTINGS["paper"],
            PAPER_POINTS,
        )
    for name, (settings, points) in timed.items():
        uncached = replace(settings.descriptor, frozen=False, pretrained=False)
        with seeded(0):
            descriptor = matching.ViewDescriptor(replace(settings, descriptor=uncached))
        start = time.process_time()
        descriptor.describe(framed, surface.cloud[:points])
        seconds[name] = (time.process_time() - start) * count / points
    return seconds
