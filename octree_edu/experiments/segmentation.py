"""The part segmentation table: one network for each method and class, scored on held-out shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import metrics, nn
from ..data import Jitter
from ..data.augment import transformed
from ..geometry import Cloud, Shape, scan
from ..models import SegNet, SurfaceUNet
from ..models.baselines import PointNet
from ..training import fit
from ..training.identity import Known
from ..training.progress import Stopwatch
from .common import chosen, seeded
from .part_sets import Category, Folder, PartSet, scored
from .records import Records, Rows
from .segmentation_views import effects, per_class, report, summary

__all__ = ["METHODS", "PRESETS", "PUBLISHED", "effects", "measure", "per_class", "report", "summary"]

PUBLISHED = (
    "Quoted, not measured here: IoU on ShapeNetPart, from Table 6 of Wang et al., O-CNN, 2017. "
    'The "IoU" column is the mean over shapes. SGPN has no checked figure.'
)
CONSTANT, CURVATURE, WITH_CRF = "commonest label", "+ curvature", "+ CRF"
NETWORKS: dict[str, Callable[..., Any]] = {
    "PointNet": PointNet,
    "O-CNN(5)": partial(SegNet, depth=5),
    "O-CNN(6)": partial(SegNet, depth=6),
    CURVATURE: partial(SegNet, depth=6, features=("normal", "variation")),
    "ours": SurfaceUNet,
}
METHODS = (CONSTANT, "PointNet", "O-CNN(5)", "O-CNN(6)", CURVATURE, WITH_CRF, "ours")
CRF_SHAPES = 15


@dataclass(frozen=True)
class Budget:
    """What every row of a preset gets. ``paper`` trains the papers' networks by their own recipes."""

    steps: int
    batch_size: int
    jitter: Jitter
    paper: bool = False


PRESETS = {
    "quick": Budget(100, 4, Jitter(15)),
    "laptop": Budget(300, 4, Jitter(15)),
    "paper": Budget(10_000, 32, Jitter(5, 0.25), paper=True),
}
REPEATED = ("airplane", "chair", "octopus", "vase")  # the laptop table has 3 seeds for these


def measure(
    preset: str,
    data: Folder,
    records: Records,
    methods: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
    steps: int | None = None,
    seed: int = 0,
    repeats: int | None = None,
    split: str = "test",
    meshes: Folder = None,
) -> tuple[Rows, str]:
    """A row for each method, class and seed, and a sentence on how they were made.

    methods, categories: only these. steps: in place of the preset's. seed: the first of ``repeats`` seeds.
    split: "test"; "validation", to try out choices on training shapes; or ShapeNetPart's "official".
    meshes: for "paper", a ShapeNetCore folder to scan dense points from.
    """
    shapes = PartSet(preset, data, split, meshes)
    budget = PRESETS[preset] if steps is None else replace(PRESETS[preset], steps=steps)
    methods = chosen(methods, METHODS, "method")
    jobs = dict.fromkeys(CURVATURE if method == WITH_CRF else method for method in methods)  # one network

    names = chosen(categories, shapes.classes(), "class")
    for name in names:
        shapes.check(name)

    rows: Rows = []
    for name in names:
        category = shapes.read(name)
        content = category.content()
        count = repeats or (3 if preset == "laptop" and name in REPEATED else 1)
        for run, method in product(range(seed, seed + count), jobs):
            model = _network(method, category.parts, budget, run)
            job = partial(_job, method, model, category, budget, run)
            found = records.measured(f"{name}-{run}", (method, model, content, budget, run), job)
            for row in (row for row in found if row["method"] in methods):
                rows.append(row)
                scores = f"accuracy {row['accuracy']:.1f}, IoU {row['IoU']:.1f}"
                records.say(f"{name}, seed {run}, {row['method']}: {scores}")
    recipe = "SGD for the O-CNN rows and AdamW for the others" if budget.paper else "AdamW"
    return rows, (
        f"Measured with the {preset} preset on {shapes}. Every network: {budget.steps:,} steps of "
        f"{budget.batch_size} shapes, {recipe}. IoU is by PointNet's rule unless marked (present)."
    )


def _network(method: str, parts: int, budget: Budget, seed: int) -> Any:
    if method == CONSTANT:
        return None
    with seeded(seed):
        full_size = budget.paper and method == "PointNet"
        return PointNet(parts, code=1024, points=2048) if full_size else NETWORKS[method](parts)


def _job(method: str, model: Any, category: Category, budget: Budget, seed: int, file: Path | None) -> Rows:
    """Train one network and score it. The paper's network gives two rows: without and with the CRF."""
    watch = Stopwatch()

    def row(name: str, answers: Sequence[Tensor]) -> dict[str, Any]:
        scores = 100 * np.mean(
            [_scores(a, t, category.parts) for a, t in zip(answers, truths, strict=True)], 0
        )
        return {
            "method": name,
            "class": category.name,
            "seed": seed,
            "shapes": len(truths),
            **dict(zip(("accuracy", "IoU", "IoU (present)"), scores.round(3).tolist(), strict=True)),
            **watch.read(),
        }

    if model is None:
        counts = sum(_labels(truth).bincount(minlength=category.parts) for _, truth in scored(category.train))
        truths = [truth for _, truth in scored(category.test)]
        return [row(method, [torch.as_tensor(counts).expand(len(truth), -1) for truth in truths])]

    _train(model, category, budget, seed, file)
    truths, answers = [], []
    for shape, truth in scored(category.test):
        truths.append(truth)
        answers.append(model.probabilities(shape, truth.points))
    rows = [row(method, answers)]
    if method == CURVATURE:
        crf = fitted_crf(model, category.train, seed)
        rows.append(
            row(WITH_CRF, [crf(answer, truth) for answer, truth in zip(answers, truths, strict=True)])
        )
    return rows


def _train(model: Any, category: Category, budget: Budget, seed: int, file: Path | None) -> None:
    train = partial(
        fit, model, steps=budget.steps, batch_size=budget.batch_size, augment=budget.jitter, seed=seed
    )
    if not budget.paper:  # a few shapes and a few hundred steps: keep them in memory, and no checkpoint
        train([model.read(shape) for shape in category.train], progress=False)
        return
    own: dict[str, Any] = {"optimizer": "sgd"} if isinstance(model, SegNet) else {"learning_rate": 0.001}
    train(
        Known(category.train, str(file and file.name)),
        checkpoint=file,
        workers=4 if torch.cuda.is_available() else 0,
        **own,
    )
    if torch.cuda.is_available():  # thousands of shapes are scored next
        model.cuda()


def fitted_crf(model: Any, train: Sequence[Shape], seed: int = 0) -> nn.CRF:
    """A CRF fitted to a trained network's answers on its training shapes.

    It has learned those by heart, so they are turned and stretched until it makes mistakes again.
    """
    random, examples = np.random.default_rng(seed), []
    for shape, truth in islice(scored(train), CRF_SHAPES):
        matrix = Jitter(30, 0.25).matrix(random)
        moved = transformed(scan(truth), matrix)
        examples.append((model.probabilities(transformed(model.read(shape), matrix), moved.points), moved))
    return nn.CRF(model.parts).fit(examples, seed=seed)


def _labels(truth: Cloud) -> Tensor:
    assert truth.labels is not None
    return truth.labels


def _scores(probabilities: Tensor, truth: Cloud, parts: int) -> list[float]:
    pair = probabilities.argmax(1), _labels(truth)
    return [metrics.accuracy(*pair), metrics.iou(*pair, parts), metrics.iou(*pair, parts, "present")]
