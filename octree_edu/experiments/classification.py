"""The classification table: dense voxels, a uniform octree and an adaptive one, under the same head."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pandas import DataFrame
from torch import Tensor

from ..data.folders import Folder
from ..data.packed import Packed
from ..models import EncoderClassifier, ResidualEncoder
from ..training import fit
from ..training.identity import Known, identity
from ..training.progress import Stopwatch
from .class_sets import ClassSet, checked_depths
from .common import chosen, overlaps, seeded
from .cost_cell import ADAPTIVE, ENCODERS
from .records import Records, Rows

PUBLISHED = (
    "Quoted, not measured here: accuracy on ModelNet40 in Wang et al., Adaptive O-CNN, 2018, as given in "
    "issue 111 of microsoft/O-CNN. We have no checked figures for the other rows."
)
CONSTANT, RETRIEVAL, OURS = "commonest class", "retrieval", "ours"
NETWORKS = ENCODERS | {OURS: ResidualEncoder}
METHODS = (CONSTANT, RETRIEVAL, *NETWORKS)
RETRIEVAL_DEPTH = 4

Example = tuple[Sequence[Packed], int]  # a shape's tree for each of the stored turns, and its class


@dataclass(frozen=True)
class Views:
    """The poses of a shape: ``fit`` draws one each time, and in the test all of them vote.

    turns: degrees about z, each with a tree of its own. quarters: 1, or 4 to turn those on by right angles.
    """

    turns: tuple[int, ...] = (0,)
    quarters: int = 1
    mirror: bool = False

    def __len__(self) -> int:
        return len(self.turns) * self.quarters * (1 + self.mirror)

    def view(self, trees: Sequence[Packed], index: int) -> Packed:
        """View 0 is the shape as it is."""
        mirror, quarters, turn = np.unravel_index(index, (1 + self.mirror, self.quarters, len(self.turns)))
        return trees[int(turn)].turned(int(quarters), bool(mirror))

    def __call__(self, example: Example, random: np.random.Generator) -> tuple[Packed, int]:
        return self.view(example[0], int(random.integers(len(self)))), example[1]


@dataclass(frozen=True)
class Budget:
    """What every network of a preset gets. balanced: draw each class equally often."""

    steps: int
    batch_size: int
    views: Views
    depths: tuple[int, ...] = (5,)
    optimizer: str = "adamw"
    learning_rate: float = 0.003
    weight_decay: float = 0.05
    smoothing: float = 0.2
    balanced: bool = True


PRESETS = {
    "quick": Budget(100, 8, Views(quarters=4, mirror=True)),
    "laptop": Budget(1000, 16, Views()),
    # The 2018 release's solver for ModelNet40, and its 12 turns of each shape.
    "paper": Budget(160_000, 32, Views((0, 30, 60), 4), (5, 6, 7), "sgd", 0.1, 5e-4, 0.0, balanced=False),
}


def measure(
    preset: str,
    data: Folder,
    records: Records,
    methods: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
    depths: Sequence[int] | None = None,
    steps: int | None = None,
    seed: int = 0,
    split: str = "test",
) -> tuple[Rows, str]:
    """A row for each method, depth and class, and a sentence on how they were made.

    methods, categories, depths: only these. steps: in place of the preset's.
    split: "test", or "validation" to try out choices on the last fifth of each class's training shapes.
    """
    collection = ClassSet(preset, data, categories)
    budget = PRESETS[preset] if steps is None else replace(PRESETS[preset], steps=steps)
    if split not in ("test", "validation"):
        raise ValueError(f"The splits are test and validation, not {split!r}.")
    methods, depths = chosen(methods, METHODS, "method"), checked_depths(depths, budget.depths)

    rows: Rows = []
    for depth in depths:
        train, test = examples(collection, depth, budget.views.turns, split)
        content = identity((train, test, collection.classes))
        for method in methods:
            own = [own_trees(part, method) for part in (train, test)]
            job = partial(_job, method, own[0], own[1], collection.classes, budget, seed)
            found = records.measured(f"depth-{depth}-{seed}", (method, content, budget, seed), job)
            rows += found
            records.say(f"depth {depth}, {method}: accuracy {summary(DataFrame(found))['accuracy'].item()}")
    held = "test shapes" if split == "test" else "more held out from them"
    return rows, (
        f"Measured with the {preset} preset on {collection}: {len(collection.classes)} classes, "
        f"{len(train):,} training shapes and {len(test):,} {held}. Every network: {budget.steps:,} steps of "
        f"{budget.batch_size} shapes, {'SGD' if budget.optimizer == 'sgd' else 'AdamW'}, seed {seed}. "
        f'Poses of a shape, whose answers "voted" adds up: {len(budget.views)}.'
    )


def examples(
    collection: ClassSet, depth: int, turns: Sequence[int] = (0,), split: str = "test"
) -> tuple[list[Example], list[Example]]:
    """The shapes to train on and to score, each as what ``pack`` gives and its class."""
    # The few test shapes first: if a class has none, that is then said before the long wait.
    test = collection.packed("test", depth, turns) if split == "test" else []
    train = collection.packed("train", depth, turns)
    if split != "test":
        if min(map(len, train)) < 2:
            raise ValueError("To hold some out, each class needs at least 2 training shapes.")
        # The last ones, and not every fifth: neighboring files of ModelNet may be variants of one model.
        test = [packs[len(packs) * 4 // 5 :] for packs in train]
        train = [packs[: len(packs) * 4 // 5] for packs in train]
    return _labelled(train), _labelled(test)


def own_trees(packs: Sequence[Example], method: str) -> list[Example]:
    """Of what ``pack`` gives, the trees that a method reads: the adaptive or the uniform ones."""
    return [(pack[method in (ADAPTIVE, OURS) :: 2], label) for pack, label in packs]


def _labelled(by_class: Sequence[Sequence[Sequence[Packed]]]) -> list[Example]:
    return [(pack, label) for label, packs in enumerate(by_class) for pack in packs]


def _job(
    method: str,
    train: list[Example],
    test: list[Example],
    classes: list[str],
    budget: Budget,
    seed: int,
    file: Path | None,
) -> Rows:
    clock, depth = Stopwatch(), train[0][0][0].depth
    known, truth = (torch.tensor([label for _, label in part]) for part in (train, test))
    if method == CONSTANT:
        alone = voted = known.bincount().argmax()
    elif method == RETRIEVAL:
        alone = voted = known[most_alike([trees[0] for trees, _ in test], [trees[0] for trees, _ in train])]
    else:
        with seeded(seed):
            model = EncoderClassifier(NETWORKS[method](depth), len(classes), budget.smoothing)
        _train(model, train, budget, seed, file)
        answers = _probabilities(model, test, budget)
        alone, voted = answers[0].argmax(1), answers.sum(0).argmax(1)
    cost = clock.read()
    return [
        {"method": method, "depth": depth, "class": name, "seed": seed, "shapes": int((truth == label).sum())}
        | {"right": int((alone == truth)[truth == label].sum())}
        | {"right by vote": int((voted == truth)[truth == label].sum())}
        | cost
        for label, name in enumerate(classes)
    ]


def _train(model: Any, train: list[Example], budget: Budget, seed: int, file: Path | None) -> None:
    if budget.balanced:  # or the network would learn that most things are chairs
        by_class = [[each for each in train if each[1] == label] for label in range(train[-1][1] + 1)]
        most = max(map(len, by_class))
        train = [own[index % len(own)] for own in by_class for index in range(most)]
    fit(
        model,
        Known(train, str(file and file.name)),
        budget.steps,
        batch_size=budget.batch_size,
        augment=budget.views,
        optimizer=budget.optimizer,
        learning_rate=budget.learning_rate,
        weight_decay=budget.weight_decay,
        checkpoint=file if budget.steps > 2000 else None,
        checkpoint_every=2000,
        seed=seed,
        workers=4 if torch.cuda.is_available() and budget.steps > 2000 else 0,
        progress=file is not None,
    )


@torch.no_grad()
def _probabilities(model: torch.nn.Module, test: list[Example], budget: Budget) -> Tensor:
    """(views, shapes, classes)."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model, views, size = model.to(device), budget.views, budget.batch_size
    answers = []
    for view, start in product(range(len(views)), range(0, len(test), size)):
        batch = Packed.batch([views.view(trees, view) for trees, _ in test[start : start + size]])
        answers.append(model(batch.to(device)).softmax(1).cpu())
    return torch.cat(answers).view(len(views), len(test), -1)


def most_alike(asked: Sequence[Packed], known: Sequence[Packed]) -> Tensor:
    """For each uniform tree asked about, the index of the known one with the highest IoU on a 16^3 grid."""
    a, b = (torch.zeros(len(trees), *[2**RETRIEVAL_DEPTH] * 3) for trees in (asked, known))
    for grid, tree in zip([*a, *b], [*asked, *known], strict=True):
        grid[tuple(torch.from_numpy(tree.cells[:, 1:].T.astype(int)) >> tree.depth - RETRIEVAL_DEPTH)] = 1
    return overlaps(a.flatten(1), b.flatten(1)).argmax(1)


def _named(rows: DataFrame) -> DataFrame:
    """With several depths, each is named after its method, as in "ours (6)"."""
    if rows["depth"].nunique() > 1:
        rows = rows.assign(method=rows["method"] + " (" + rows["depth"].astype(str) + ")")
    return rows.assign(accuracy=100 * rows["right"] / rows["shapes"])


def summary(rows: DataFrame) -> DataFrame:
    """A row per method, in percent: over shapes, as a mean over classes, and by vote; and the cost."""
    methods = _named(rows).groupby("method", sort=False)
    counts = methods[["shapes", "right", "right by vote"]].sum()
    table = DataFrame(
        {
            "accuracy": 100 * counts["right"] / counts["shapes"],
            "class accuracy": methods["accuracy"].mean(),
            "voted": 100 * counts["right by vote"] / counts["shapes"],
            "CPU seconds": methods["CPU seconds"].first(),  # one network serves all classes
        }
    ).round(1)
    table.attrs = dict(rows.attrs)
    return table


def per_class(rows: DataFrame) -> DataFrame:
    """Accuracy, with a row per class and a column per method."""
    return _named(rows).pivot_table("accuracy", "class", "method", sort=False).round(1)


def report(rows: DataFrame) -> str:
    about = textwrap.fill(rows.attrs["about"], 110)
    return f"{about}\n\n{summary(rows).to_string()}\n\nAccuracy by class\n{per_class(rows).to_string()}"
