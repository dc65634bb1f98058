"""What the autoencoder, completion and single-image tables share: train a row, then score its shapes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pandas import DataFrame
from torch import Tensor
from tqdm import tqdm

from ..data.folders import Folder
from ..data.samples import Sample
from ..training import fit
from ..training.batches import collate, move
from ..training.identity import Known, identity
from ..training.progress import Stopwatch
from ..training.team import is_writer
from ..tree import Tree
from .common import chosen, overlaps, seeded
from .records import Records, Rows
from .shape_scores import Answer, score
from .shape_sets import ShapeSet, shape_set

CONSTANT, RETRIEVAL, FLOOR = "always one shape", "retrieval", "sampling floor"


@dataclass(frozen=True)
class Budget:
    """What every row of a preset gets."""

    preset: str
    depth: int
    steps: int
    batch_size: int

    @property
    def paper(self) -> bool:
        return self.preset == "paper"


# One form of a sample. Training passes random numbers, to draw points or a view with; scoring passes None.
Form = Callable[[Sample, Budget, np.random.Generator | None], Any]


def patches(sample: Sample, *_: object) -> Tree:
    return sample.patches


def uniform(sample: Sample, *_: object) -> Tree:
    return sample.uniform


def points(sample: Sample, budget: Budget, random: np.random.Generator | None, count: int = 2500) -> Tensor:
    """(count, 3) of the sample's 10,000, which are in random order."""
    known = sample.points()
    start = 0 if random is None else random.integers(len(known) - count)
    return known[start : start + count]


@dataclass(frozen=True)
class Network:
    """A learned row. code: what its decoder is given. papers: the 2018 release trained it by SGD."""

    make: Callable[[Budget], torch.nn.Module]
    given: Form
    target: Form
    code: str = "128"
    learning_rate: float = 0.002
    papers: bool = False

    def trained(
        self, samples: Sequence[Sample], budget: Budget, seed: int = 0, progress: Any = False, **options: Any
    ) -> torch.nn.Module:
        """A new network after ``fit``, which also gets the options."""
        with seeded(seed):
            model = self.make(budget)
        recipe: dict[str, Any] = {"learning_rate": self.learning_rate}
        if budget.paper:
            recipe = {"optimizer": "sgd"} if self.papers else {"learning_rate": 0.001}
            recipe |= {"workers": 4 if torch.cuda.is_available() else 0, "checkpoint_every": 1000}
        pair = partial(_pair, self.given, self.target, budget)
        fit(
            model,
            samples,
            budget.steps,
            batch_size=budget.batch_size,
            augment=pair,
            seed=seed,
            progress=progress,
            **recipe | options,
        )
        return model

    def answers(self, model: torch.nn.Module, samples: Sequence[Sample], budget: Budget) -> Iterator[Answer]:
        """The model's shape for each sample."""
        device = next(model.parameters()).device
        for start in range(0, len(samples), 8):
            given = collate([self.given(sample, budget, None) for sample in samples[start : start + 8]])
            with torch.no_grad():
                made = model(move(given, device)).to("cpu")
            yield from made if isinstance(made, Tensor) else made.unbatch()


def _pair(given: Form, target: Form, budget: Budget, sample: Sample, random: np.random.Generator) -> tuple:
    return given(sample, budget, random), target(sample, budget, random)


def voxels(tree: Tree) -> Tensor:
    """(4096,) bool: the occupied cells of 16 x 16 x 16."""
    level = tree.level(4)
    return torch.zeros(16**3, dtype=torch.bool).index_fill_(0, level.keys[level.occupied], True)


def voxel_iou(a: Iterable[Tree], b: Iterable[Tree]) -> Tensor:
    """(len(a), len(b)): each pair's intersection over union."""
    first, second = (torch.stack([voxels(tree) for tree in trees]).float() for trees in (a, b))
    return overlaps(first, second)


def retrieved(shapes: ShapeSet, budget: Budget, query: Form = patches) -> list[Answer]:
    """For each test shape, the training shape whose voxels overlap those of its query most."""
    likeness = voxel_iou((query(s, budget, None) for s in shapes.test), (s.patches for s in shapes.train))
    return [shapes.train[index] for index in likeness.argmax(1).tolist()]


def constant(shapes: ShapeSet, budget: Budget) -> list[Answer]:
    """The training shape that overlaps the others most, whatever the input."""
    some = shapes.train[:: len(shapes.train) // 1000 + 1]
    trees = [sample.patches for sample in some]
    return [some[int(voxel_iou(trees, trees).mean(1).argmax())]] * len(shapes.test)


def floor(shapes: ShapeSet, budget: Budget) -> list[Answer]:
    """The true surface, sampled a second time: no method can expect less."""
    return list(shapes.test)


Rule = Callable[[ShapeSet, Budget], Iterable[Answer]]  # a row that learns nothing


@dataclass(frozen=True)
class ShapeTable:
    """methods: the rows. notes: a sentence for each preset. pictured: from pictures, so score ICP too."""

    methods: Mapping[str, Network | Rule]
    presets: Mapping[str, Budget]
    notes: Mapping[str, str]
    pictured: bool = False
    paper_categories: Sequence[str] | None = None

    def measure(
        self,
        preset: str,
        data: Folder,
        records: Records,
        methods: Sequence[str] | None = None,
        categories: Sequence[str] | None = None,
        steps: int | None = None,
        seed: int = 0,
        split: str = "test",
    ) -> tuple[Rows, str]:
        """A row for each method and class, and a sentence on how they were made.

        methods, categories: only these. steps: in place of the preset's.
        split: "test", or "validation" to try out choices on training shapes.
        """
        budget = self.presets[preset] if steps is None else replace(self.presets[preset], steps=steps)
        methods = chosen(methods, list(self.methods), "method")
        if categories is None and budget.paper:
            categories = self.paper_categories
        shapes = shape_set(preset, budget.depth, data, categories, split, self.pictured)

        rows: Rows = []
        content = identity([[sample.identity for sample in part] for part in (shapes.train, shapes.test)])
        for name in methods:
            job = partial(self._job, name, shapes, budget, seed, records.folder is not None)
            for row in records.measured(f"row-{seed}", (name, content, budget, seed), job):
                rows.append(row)
                records.say(
                    f"{name}, {row['class']}: Chamfer {row['Chamfer']:.2f}, F-score {row['F-score']:.3f}"
                )
        recipe = "SGD for the paper's octree networks and AdamW for the others" if budget.paper else "AdamW"
        sampling = "one point per occupied cell of a 128^3 grid" if budget.paper else "10,000 points a side"
        return rows, (
            f"Measured with the {preset} preset on {shapes}, at depth {budget.depth}. Every network: "
            f"{budget.steps:,} steps of {budget.batch_size} shapes, {recipe}, seed {seed}. "
            f"{self.notes[preset]} Chamfer distance x 1000 and F-score at 0.02, with a bounding-box "
            f"diagonal of 1 and {sampling}."
        )

    def _job(
        self, name: str, shapes: ShapeSet, budget: Budget, seed: int, loud: bool, file: Path | None
    ) -> Rows:
        method, loud = self.methods[name], loud and is_writer()
        if isinstance(method, Network):
            if not budget.paper:  # make the forms first, or the first row's time would count them
                for sample in tqdm(
                    shapes.train, f"{name}: reading", leave=False, disable=None if loud else True
                ):
                    _pair(method.given, method.target, budget, sample, np.random.default_rng(0))
            watch = Stopwatch()
            samples = Known(shapes.train, str(file and file.name))
            model = method.trained(
                samples, budget, seed, checkpoint=None if budget.preset == "quick" else file
            )
            cost = watch.read() | {"code": method.code}
            answers: Iterable[Answer] = method.answers(
                model.cuda() if torch.cuda.is_available() else model, shapes.test, budget
            )
        else:
            cost, answers = {"seconds": 0.0, "CPU seconds": 0.0, "code": ""}, method(shapes, budget)

        pairs = zip(answers, shapes.test, strict=True)
        scores = DataFrame(score(answer, sample, self.pictured, budget.paper) for answer, sample in pairs)
        rows = []
        for category, own in scores.groupby(
            np.array([sample.category for sample in shapes.test]), sort=False
        ):
            means = own.drop(columns="empty").mean().round(4).to_dict()
            counts = {"shapes": len(own), "empty": int(own["empty"].sum())}
            rows.append({"method": name, "class": category, "seed": seed, **means, **counts, **cost})
        return rows
