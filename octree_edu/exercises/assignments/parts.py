"""The checks of assignment 3: segmentation and IoU."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ... import viz
from ...data.augment import random_rotation, transformed
from ...data.shapes import outline, parts
from ...geometry import Cloud
from ...metrics import iou
from ...tree import Octree
from ..checking import Wrong, expect_tensor
from .questions import compare, expect_gradient, expect_several, experiment, normal, own_work, shuffled, whole

GOAL = 0.8  # the experiment's mean IoU
RULES = ("all", "present", "pooled")


def _labelled(random: np.random.Generator, count: int, kinds: int) -> tuple[Tensor, Tensor, Tensor]:
    """Guesses, true labels and shapes, each (P,), of shapes that differ in size and in their parts."""
    guesses, truths, shapes = [], [], []
    for shape in range(count):
        size, present = int(random.integers(25, 120)), shuffled(random, kinds)[: 2 + shape % (kinds - 2)]
        truth = present[torch.from_numpy(random.random(size) ** 2 * len(present)).long()]
        other = present[whole(random, len(present), size)] if shape % 2 else whole(random, kinds, size)
        guess = truth.where(whole(random, 4, size) > 0, other)
        guesses.append(guess.where((whole(random, 9, size) > 0) & (shape != 2), -1))  # none for shape 2
        truths.append(truth.where(whole(random, 7, size) > 0, -1))
        shapes.append(torch.full((size,), shape))
    order = shuffled(random, sum(map(len, shapes)))
    return torch.cat(guesses)[order], torch.cat(truths)[order], torch.cat(shapes)[order]


def _counted(guess: Tensor, truth: Tensor, shapes: Tensor, count: int, kinds: int) -> Tensor:
    tally = Counter(zip(shapes.tolist(), truth.tolist(), guess.tolist(), strict=True))
    columns = [*range(kinds), -1]
    return torch.tensor([[[tally[b, t, g] for g in columns] for t in range(kinds)] for b in range(count)])


@own_work
def check_confusions(confusions: Callable, random: np.random.Generator) -> viz.Picture:
    """``confusions(guess, truth, shapes, count, parts)``: a matrix for each shape, (B, K, K + 1)."""
    count, kinds = int(random.integers(5, 8)), int(random.integers(4, 7))
    guess, truth, shapes = _labelled(random, count - 1, kinds)  # the last shape has no points
    expected = _counted(guess, truth, shapes, count, kinds)

    def picture(found: Tensor) -> viz.Picture:
        shape = int((found != expected).flatten(1).any(1).long().argmax())
        axes: dict = {"columns": [*range(kinds), "none"], "xlabel": "guess", "ylabel": "truth"}
        charts = (viz.heatmap(each[shape], **axes) for each in (found, expected))
        return viz.show(*charts, titles=[f"your shape {shape}", "expected"], height=260)

    def counted(guess: Tensor = guess, truth: Tensor = truth, shapes: Tensor = shapes) -> Tensor:
        return _counted(guess, truth, shapes, count, kinds)

    mistakes = [
        ("Rows and columns are swapped.", torch.cat([expected[..., :-1].mT, expected[..., -1:]], 2)),
        ("Rows and columns are swapped.", counted(truth.where(guess >= 0, -1), guess)),
        (
            "Points without a guess are lost. They go in the last column.",
            counted(guess.where(guess >= 0, -2)),
        ),
        ("Points without a true label land in the last row. Leave them out.", counted(truth=truth % kinds)),
        ("The shapes are mixed. Each has a matrix of its own.", expected.sum(0).expand_as(expected)),
        ("The shapes are mixed. Each has a matrix of its own.", counted(shapes=0 * shapes)),
    ]
    hint = "Mind both kinds of -1: in an index, it spills into the entry before."
    return picture(compare(confusions(guess, truth, shapes, count, kinds), expected, hint, picture, mistakes))


def _ious(matrices: Tensor) -> Tensor:
    """The three rules' scores (3,), from sets of points."""
    kinds, shapes = range(matrices.shape[1]), range(len(matrices))
    points = list(enumerate(matrices.nonzero().repeat_interleave(matrices[matrices > 0], 0).tolist()))

    def score(part: int, among: range) -> tuple[float, bool]:
        true = {point for point, (shape, label, _) in points if label == part and shape in among}
        said = {point for point, (shape, _, label) in points if label == part and shape in among}
        return len(true & said) / len(true | said) if true | said else 1, bool(true)

    each = [[score(part, range(shape, shape + 1)) for part in kinds] for shape in shapes]
    every = np.mean([[value for value, _ in row] for row in each])
    present = np.mean([np.mean([value for value, there in row if there] or [0]) for row in each])
    return torch.tensor([every, present, np.mean([score(part, shapes)[0] for part in kinds])])


@own_work
def check_mean_ious(mean_ious: Callable, random: np.random.Generator) -> viz.Picture:
    """``mean_ious(matrices)``: a batch's IoU by three rules."""
    count, kinds = int(random.integers(5, 8)), int(random.integers(4, 7))
    guess, truth, shapes = _labelled(random, count, kinds)
    picture = _mean_ious(mean_ious, _counted(guess, truth, shapes, count, kinds), "")
    silent = _counted(0 * guess - 1, truth, shapes, count, kinds + 1)
    _mean_ious(mean_ious, silent, "Here no point has a guess, and the last part is in no shape. ")
    return picture


def _mean_ious(answer: Callable, matrices: Tensor, case: str) -> viz.Picture:
    expected, scores = _ious(matrices), expect_several(answer(matrices), *RULES)
    found = torch.stack([expect_tensor(each, (), name="Each score").double() for each in scores])
    picture = viz.bars(RULES, {"yours": found, "expected": expected}, ylabel="IoU", height=220)
    hints = [
        "A part that is in neither truth nor guess scores 1.",
        "Average within each shape first, over the parts in its truth.",
        "Add the matrices up first. A part that is nowhere scores 1.",
    ]
    answered = _ious(matrices * (torch.arange(matrices.shape[2]) < matrices.shape[1]))
    for rule, hint, value, right, lenient in zip(RULES, hints, found, expected, answered, strict=True):
        mistake = "You leave out the points without a guess, so that an empty prediction would be perfect."
        compare(
            value, right, f'{case}That is the rule "{rule}". {hint}', lambda _: picture, [(mistake, lenient)]
        )
    return picture


@own_work
def check_balanced_loss(balanced_loss: Callable, random: np.random.Generator) -> viz.Picture:
    """``balanced_loss(scores, labels, shapes)``: cross-entropy in which all shapes and parts count alike."""
    count, kinds = int(random.integers(4, 7)), int(random.integers(4, 7))
    _, labels, shapes = _labelled(random, count, kinds)
    labels[shapes == 1] = -1
    known, scores = labels >= 0, normal(random, len(labels), kinds).float()
    scores = (2 * scores + 150 * (shapes == 0)[:, None]).requires_grad_()  # exp(150) overflows float32
    costs = -scores.log_softmax(1)[torch.arange(len(labels)), labels]

    def by_part(among: Tensor) -> Tensor:
        return torch.stack([costs[among & (labels == part)].mean() for part in labels[among].unique()])

    each = [by_part(known & (shapes == shape)) for shape in shapes[known].unique()]
    expected = torch.stack([own.mean() for own in each]).mean()
    mistakes = [
        ("That is the plain mean over the cells.", costs[known].mean()),
        ("You mix the shapes: a part's cells are averaged within each shape.", by_part(known).mean()),
        ("A shape with more parts counts more in yours.", torch.cat(each).mean()),
        ("A shape without labels must not count in the mean.", expected * (count - 1) / count),
    ]
    found = balanced_loss(scores, labels, shapes)
    hint = "Leave out -1, and the parts that a shape lacks. Some scores are large: exp overflows."
    compare(found, expected, hint, None, [(words, value.detach()) for words, value in mistakes])
    expect_gradient(found, expected, scores, "Is there a 0 / 0 for a part that a shape lacks?")

    # One large part and one small: the size of each cell's gradient shows its weight.
    sizes, flat = torch.tensor([30, 3]), torch.zeros(33, 2, requires_grad=True)
    loss = balanced_loss(flat, torch.arange(2).repeat_interleave(sizes), torch.zeros(33, dtype=torch.int64))
    weights = torch.autograd.grad(loss, flat)[0].abs().sum(1)[[0, -1]]
    names = ["a cell of a part with 30", "a cell of a part with 3"]
    return viz.bars(names, weights, ylabel="its weight in your loss", height=220)


@own_work
def check_islands(islands: Callable, random: np.random.Generator) -> viz.Picture:
    """``islands(labels, table)``: the lowest row (N,) of each cell's connected patch of one label."""
    names = parts("fish")
    fish = [outline("fish", int(random.integers(1000)), count=600) for _ in range(2)]
    flat = Octree.batch([Octree.from_shape(each, 5) for each in fish])
    solid = Octree.from_shape(Cloud(random.random((70, 3)), labels=random.integers(2, size=70)), 3)
    picture = _islands(islands, flat, len(names), random)
    _islands(islands, solid, 2, random)
    ring = Octree.from_shape(outline("circle", int(random.integers(1000))), 6)  # one long island
    _islands(islands, ring, 1, random)
    return picture()


def _islands(answer: Callable, tree: Octree, kinds: int, random: np.random.Generator) -> Callable:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    level, labels = tree.finest, tree.cell_labels()
    table, count = level.neighbors.long(), len(level)
    labels = labels.where((whole(random, 12, count) > 0) | (labels < 0), whole(random, kinds, count))
    labels[-1] = 0  # what -1 would read

    def lowest(joined: Tensor) -> Tensor:
        rows, taps = joined.nonzero().T
        links = coo_array(
            (np.ones(len(rows)), (rows.numpy(), table[rows, taps].numpy() % count)), (count,) * 2
        )
        numbers = connected_components(links, directed=False)[1]
        return torch.from_numpy(np.unique(numbers, return_index=True)[1][numbers])

    same = labels[table] == labels[:, None]
    expected = lowest(same & (table >= 0)).where(labels >= 0, -1)

    def picture(found: Tensor) -> viz.Picture:
        shown = (level.batch == 0) & (labels >= 0)
        numbers = (each[shown].unique(return_inverse=True)[1] for each in (labels, found, expected))
        colors = torch.rand(count, 3)  # there are more islands than the palette has colours
        panels = (viz.cells(level.coords[shown], tree.depth, colors[each]) for each in numbers)
        return viz.show(*panels, titles=["labels", "your islands", "expected"], height=260)

    mistakes = [
        ("A cell without a label gets -1.", lowest(same & (table >= 0))),
        (
            "Cells of different labels are joined.",
            lowest((labels[table] >= 0) & (table >= 0) & (labels >= 0)[:, None]).where(labels >= 0, -1),
        ),
    ]
    hint = "Does -1 read the last row? Do you go on until nothing changes? An island can be very long."
    found = compare(answer(labels, table), expected, hint, picture, mistakes)
    return lambda: picture(found)


def mugs(seed: int | np.random.Generator = 0) -> tuple[list[Cloud], list[Cloud]]:
    """Labelled outlines: 24 mugs that stand about upright, and 12 others as they were found."""
    random = np.random.default_rng(seed)
    every = [outline("mug", int(each), count=400) for each in random.permutation(100_000)[:36]]
    every = [each[shuffled(random, len(each))] for each in every]  # or a point's place in the list would tell
    sides = (np.diag([(-1.0) ** number, 1]) for number in range(12))
    turned = (
        transformed(each, random_rotation(random, dim=2) @ side)
        for each, side in zip(every[24:], sides, strict=True)
    )
    return every[:24], list(turned)


@experiment
def check_label_mugs(label_mugs: Callable, random: np.random.Generator) -> viz.Picture:
    """``label_mugs(training, found)``: labels (P,) for each of the clouds that were found."""
    (training, tests), names = mugs(random), parts("mug")
    result = label_mugs(training, [Cloud(each.points, each.normals) for each in tests])
    if not hasattr(result, "__len__") or len(result) != len(tests):
        raise Wrong(f"Return a list with the labels of each of the {len(tests)} mugs.")
    guesses = [expect_tensor(each, (len(tests[0]),), int, "A mug's labels") for each in result]
    if not all(0 <= each.min() <= each.max() < len(names) for each in guesses):
        raise Wrong(f"Every point needs a label from 0 to {len(names) - 1}.")
    pairs = zip(guesses, tests, strict=True)
    scores = torch.tensor([iou(guess, test.labels, len(names)) for guess, test in pairs])  # type: ignore[arg-type]
    shown = scores.argsort()[[0, len(tests) // 2, -1]]
    picture = viz.show(
        *(viz.draw(tests[index], guesses[index], parts=names, size=4) for index in shown),
        titles=[
            f"{name}: {score:.2f}"
            for name, score in zip(["worst", "median", "best"], scores[shown], strict=True)
        ],
        caption=f"Your mean IoU is {scores.mean():.2f}.",
        height=280,
    )
    if scores.mean() < GOAL:
        hint = "How do these mugs differ from those that you train on?"
        raise Wrong(f"Your mean IoU is {scores.mean():.2f}, and {GOAL} is needed. {hint}", picture)
    return picture
