"""The share of a training step that goes to preparing data: ``python benchmarks/preparation.py [--store]``.

Each network is trained by the code that its table runs, on a few built-in shapes, with a warm cache. Every
batch is trained on three times. The first warms up. For the second it is made anew, as in any step. For the
third it is ready, with all the tables that its trees derive inside forward, so that step is the network
alone. Whatever more the second takes is preparation.

``--laptop`` takes that preset's depths and batches. Other words choose the rows whose names hold them.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any
from unittest.mock import patch

from common import store
from torch.optim.optimizer import register_optimizer_step_post_hook

import octree_edu as oe
from octree_edu.data.packed import cached_packs
from octree_edu.data.samples import Sample
from octree_edu.experiments import classification, correspondence, segmentation, shape_table
from octree_edu.experiments.correspondence_methods import Trained
from octree_edu.experiments.landmark_sets import LandmarkSet
from octree_edu.experiments.part_sets import Category
from octree_edu.training.batches import Batches

PRESET = "laptop" if "--laptop" in sys.argv else "quick"
KINDS = ("airplane", "car", "table", "chair")
BATCHES = 9
STEPS = 3 * BATCHES


def timed(train: Callable[[], object]) -> dict[str, float]:
    """The median milliseconds of a step's three parts, and the share of the first two."""
    make, making, ends, batches = Batches.__getitem__, [], [], []

    def thrice(self: Batches, step: int) -> Any:
        start = time.perf_counter()
        if step % 3 < 2:
            batches[:] = [make(self, step // 3)]
        making.append(time.perf_counter() - start)
        return batches[0]

    hook = register_optimizer_step_post_hook(lambda *_: ends.append(time.perf_counter()))
    with hook, patch.object(Batches, "__getitem__", thrice):
        train()
    steps = [
        (making[n], ends[n] - ends[n - 1] - making[n], ends[n + 1] - ends[n]) for n in range(1, STEPS, 3)
    ]
    batch, network = median(step[0] for step in steps), median(step[2] for step in steps)
    tables = max(0.0, median(first - second for _, first, second in steps))
    parts = {"batch ms": batch, "tables ms": tables, "network ms": network}
    share = 100 * (batch + tables) / sum(parts.values())
    return {name: round(1000 * seconds, 1) for name, seconds in parts.items()} | {"share %": round(share)}


def trainings() -> Iterator[tuple[str, str, Callable[[], object]]]:
    """A table, one of its networks, and the call that trains it."""
    chairs = [oe.shapes.make("chair", seed) for seed in range(4)]
    meshes, parts = [oe.shapes.make(kind) for kind in KINDS], len(oe.parts("chair"))
    labelled, jitter = [(mesh, label) for label, mesh in enumerate(meshes)], oe.data.Jitter()
    fit = partial(oe.fit, steps=STEPS, progress=False)
    yield "oe.fit on meshes", "SegNet", partial(fit, oe.models.SegNet(parts), chairs)
    yield "oe.fit on meshes", "UNet, jittered", partial(fit, oe.models.UNet(parts), chairs, augment=jitter)
    yield "oe.fit on meshes", "Classifier", partial(fit, oe.models.Classifier(4), labelled)
    yield (
        "oe.fit on meshes",
        "Classifier, jittered",
        partial(fit, oe.models.Classifier(4), labelled, augment=jitter),
    )
    yield "oe.fit on meshes", "Autoencoder", partial(fit, oe.models.Autoencoder(5), meshes)

    budget: Any = replace(segmentation.PRESETS[PRESET], steps=STEPS)
    for name, make in segmentation.NETWORKS.items():
        category = Category("chair", parts, chairs, [])
        yield "segmentation", name, partial(segmentation._train, make(parts), category, budget, 0, None)

    budget = replace(classification.PRESETS[PRESET], steps=STEPS)
    packs = cached_packs(meshes, 5)
    for name, make in classification.NETWORKS.items():
        data = classification.own_trees([(pack, label) for label, pack in enumerate(packs)], name)
        model = oe.models.EncoderClassifier(make(5), len(KINDS))
        yield "classification", name, partial(classification._train, model, data, budget, 0, None)

    for table in ("autoencoder", "completion", "single_image"):
        module = getattr(oe.experiments, table)
        budget = replace(module.PRESETS[PRESET], steps=STEPS)
        samples = [Sample.built_in(kind, 0, budget.depth) for kind in KINDS]
        for name, method in module.METHODS.items():
            if isinstance(method, shape_table.Network):
                yield table.replace("_", "-"), name, partial(method.trained, samples, budget)

    class Few(LandmarkSet):
        def classes(self) -> dict[str, str]:
            return {"chair": "chair", "table": "table"}

        def train(self, name: str) -> list:
            return [oe.shapes.make(name, seed) for seed in range(2)]

    budget = correspondence.PRESETS[PRESET]
    networks = {
        name: replace(getattr(budget.views, name), steps=STEPS) for name in ("descriptor", "recognition")
    }
    budget = replace(budget, steps=STEPS, views=replace(budget.views, **networks))
    trained = Trained(Few("quick", None), budget, 0, None)
    yield "correspondence", "part prior", partial(trained.prior, "chair")
    yield "correspondence", "our descriptor", partial(trained.whole, "chair")
    yield "correspondence", "views", lambda: trained.views
    yield "correspondence", "recognition", lambda: trained.recognizer


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if not word.startswith("--")] or [""]
    rows = [
        {"table": table, "network": name} | timed(train)
        for table, name, train in trainings()
        if any(word in f"{table} {name}" for word in words)
    ]
    store("preparation", rows, preset=PRESET, data="built-in shapes", seed=0, batches=BATCHES)
