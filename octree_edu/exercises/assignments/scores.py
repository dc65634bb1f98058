"""The checks of assignment 5: the decoder's loss, the Chamfer distance and the F-score."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ... import metrics, viz
from ...data.shapes import outline
from ...geometry import Cloud, knn
from ...models.decoder import plane_loss
from ...tree.adaptive import EMPTY, LEAF, SPLIT
from ..checking import Wrong, expect_tensor
from .questions import compare, expect_finite, expect_gradient, experiment, normal, own_work, shuffled, whole

POINTS, THRESHOLD = 150, 0.02  # the experiment's
CHAMFER_GOAL, F_GOAL = 0.65, 1.1  # times the score of the best single truth


def _bars(expected: Tensor, unit: str, ylabel: str) -> Callable[[Tensor], viz.Picture]:
    def picture(found: Tensor) -> viz.Picture:
        rows = expected.isfinite().nonzero()[:8, 0]
        bars = {"yours": found[rows], "expected": expected[rows].detach()}
        return viz.bars([f"{unit} {row}" for row in rows.tolist()], bars, ylabel=ylabel, height=220)

    return picture


@own_work
def check_structure_losses(structure_losses: Callable, random: np.random.Generator) -> viz.Picture:
    """``structure_losses(scores, states, depths, shapes, count, last)``: each shape's loss, (B,)."""
    count, last, size = int(random.integers(3, 6)), int(random.integers(5, 8)), int(random.integers(250, 300))
    shapes, depths = (
        whole(random, count, size),
        2 + (torch.from_numpy(random.random(size)).sqrt() * (last - 1)).long(),
    )
    depths[shapes == 1] = depths[shapes == 1].clamp(max=4)  # a flat shape stops early
    states = whole(random, 3, size)
    states[(depths < 4) & (states == LEAF)], states[(depths == last) & (states == SPLIT)] = SPLIT, EMPTY
    scores = (2 * normal(random, size, 3).float()).requires_grad_()

    def costs(bar: bool = True) -> Tensor:
        each = []
        for row, state, depth in zip(scores, states.tolist(), depths.tolist(), strict=True):
            legal = [EMPTY] + [LEAF] * (depth >= 4 or not bar) + [SPLIT] * (depth < last or not bar)
            each.append(row[legal].logsumexp(0) - row[state])
        return torch.stack(each)

    def weighted(costs: Tensor, peers: Tensor) -> Tensor:
        """Each cost over its number of peers (N, N), summed by shape."""
        return (torch.arange(count)[:, None] == shapes).float() @ (costs / peers.sum(1))

    own, level, legal = shapes[:, None] == shapes, depths[:, None] == depths, costs()
    expected = weighted(legal, own & level)
    mistakes = [
        (
            "States that a level does not allow are still in your softmax.",
            weighted(costs(False), own & level),
        ),
        ("That is one mean over all levels, in which the finest rules.", weighted(legal, own)),
        ("A level's mean takes in other shapes' nodes. Divide by this shape's own.", weighted(legal, level)),
    ]
    found, picture = (
        structure_losses(scores, states, depths, shapes, count, last),
        _bars(expected, "shape", "loss"),
    )
    hint = "Add the levels' means up. A level where a shape has no nodes costs it nothing."
    result = compare(found, expected, hint, picture, [(words, value.detach()) for words, value in mistakes])
    expect_gradient(found, expected, scores, "Is there a 0 / 0, or a 0 times infinity?")
    return picture(result)


@own_work
def check_patch_costs(patch_costs: Callable, random: np.random.Generator) -> viz.Picture:
    """``patch_costs(output, planes, centers, edges, leaf, thin)``: what each node's plane costs, (N,)."""
    count = int(random.integers(40, 60))
    centers, edges = normal(random, count, 3), 2 / 2 ** (4 + whole(random, 4, count)).double()
    n, s = normalize(normal(random, count, 3)), torch.from_numpy(random.uniform(-0.5, 0.5, count))
    reach, along = edges * 3**0.5 / 2, (n * centers).sum(1)
    d = s * reach - along
    leaf, thin = whole(random, 4, count) > 0, whole(random, 2, count) > 0
    planes = torch.cat([n, d[:, None]], 1).where(leaf[:, None], torch.nan)
    output = normal(random, count, 4).requires_grad_()
    legal = torch.cat([normalize(output[:, :3]), output[:, 3:].tanh()], 1)

    def costs(s: Tensor = s, said: Tensor = legal, thin: Tensor = thin) -> Tensor:
        rows = zip(said.split(1), torch.cat([n, s[:, None]], 1).split(1), thin.split(1), strict=True)
        return torch.stack([plane_loss(*row) for row in rows]) * leaf

    expected = costs()
    mistakes = [
        ("That is the paper's sign of d*, d - n.c.", costs((d - along) / reach)),
        ("You compare with d* itself. The head predicts s, in half diagonals.", costs(s * reach)),
        ("The head's numbers are raw: make the normal a unit one, and bound s.", costs(said=output)),
        ("A thin leaf pays for the nearer of (n, s) and (-n, -s).", costs(thin=torch.zeros_like(thin))),
        ("Only a thin leaf may choose its sign.", costs(thin=torch.ones_like(thin))),
    ]
    found, picture = patch_costs(output, planes, centers, edges, leaf, thin), _bars(expected, "node", "cost")
    hint = "When n changes its sign, so does s. A node that is no leaf costs 0, and NaN times 0 is NaN."
    result = compare(found, expected, hint, picture, [(words, value.detach()) for words, value in mistakes])
    expect_gradient(
        found, expected, output, "Masking the result is too late: keep NaN out of the arithmetic."
    )
    return picture(result)


@own_work
def check_chamfers(chamfers: Callable, random: np.random.Generator) -> viz.Picture:
    """``chamfers(answers, answer_shapes, truths, truth_shapes, count)``: each shape's distance, (B,)."""
    count = int(random.integers(4, 7))
    silent = int(random.choice([1, count - 1]))
    truths = [normal(random, int(random.integers(30, 60)), 3) * normal(random, 3).exp() for _ in range(count)]
    answers = [normal(random, int(random.integers(20, 70)) * (shape != silent), 3) for shape in range(count)]
    diagonals = torch.stack([(each.amax(0) - each.amin(0)).norm() for each in truths])
    pairs = [(a, b) for a, b in zip(answers, truths, strict=True) if len(a)]

    def scores(score: Callable[[Tensor, Tensor], float | Tensor], power: int = 2) -> Tensor:
        each = [float(score(*pair)) for pair in pairs]
        each.insert(silent, torch.inf)
        return 1000 * torch.tensor(each, dtype=torch.float64) / diagonals**power

    def gaps(a: Tensor, b: Tensor) -> Tensor:
        return knn(b, a)[0]

    def mixed(clouds: list[Tensor]) -> tuple[Tensor, Tensor]:
        shapes = torch.arange(count).repeat_interleave(torch.tensor([len(each) for each in clouds]))
        order = shuffled(random, len(shapes))
        return torch.cat(clouds)[order], shapes[order]

    expected, every_answer, every_truth = scores(metrics.chamfer), torch.cat(answers), torch.cat(truths)
    found = expect_tensor(chamfers(*mixed(answers), *mixed(truths), count), (count,), float).double().clone()
    picture = _bars(expected, "shape", "Chamfer distance")
    empty, found[silent] = float(found[silent]), torch.inf
    mistakes = [
        ("That is only from the answer to the truth.", scores(lambda a, b: gaps(a, b).square().mean())),
        ("That is only from the truth to the answer.", scores(lambda a, b: gaps(b, a).square().mean())),
        ("The distances are not squared.", scores(lambda a, b: gaps(a, b).mean() + gaps(b, a).mean(), 1)),
        ("Squared distances shrink by the square of the diagonal.", scores(metrics.chamfer, 1)),
        ("Add the two directions; do not average them.", expected / 2),
        ("Multiply by 1000.", expected / 1000),
        (
            "Points find their nearest in other shapes of the batch.",
            scores(lambda a, b: gaps(a, every_truth).square().mean() + gaps(b, every_answer).square().mean()),
        ),
    ]
    compare(found, expected, "Scale both clouds by the diagonal of the true one's box.", picture, mistakes)
    if empty != torch.inf:
        raise Wrong(f"Shape {silent} has an empty prediction, and scores {empty:.3g}. That must be infinity.")
    return picture(found)


@own_work
def check_f_curve(f_curve: Callable, random: np.random.Generator) -> viz.Picture:
    """``f_curve(answer, areas, truth, thresholds)``: precision, recall and F-score, (T, 3)."""
    truth = outline("fish", int(random.integers(1000)), count=int(random.integers(200, 250))).points
    answer = truth[truth[:, 0] < 0.3][::2]
    answer = answer + 0.04 * normal(random, len(answer), 2)
    thresholds = torch.from_numpy(np.sort(random.uniform(0.005, 0.2, 12)))
    thresholds[0] = 1e-9
    drawn = _f_curve(f_curve, answer, truth, thresholds, random, "At the first threshold, nothing is near.")
    # Whole numbers, so that some gaps are exactly a threshold.
    few, many = whole(random, 4, 9, 3).double(), whole(random, 4, 14, 3).double()
    _f_curve(
        f_curve,
        few,
        many,
        torch.tensor([2.0, 0, 1]).double(),
        random,
        "A gap equal to the threshold is near.",
    )
    _f_curve(f_curve, few[:0], many, thresholds, random, "That was an empty prediction.")
    return drawn()


def _f_curve(
    f_curve: Callable,
    answer: Tensor,
    truth: Tensor,
    thresholds: Tensor,
    random: np.random.Generator,
    hint: str,
) -> Callable:
    areas = 4.0 ** whole(random, 3, len(answer)).double()
    near = (answer[:, None] - truth).norm(dim=2) <= thresholds[:, None, None]  # (T, A, P)

    def curve(areas: Tensor) -> Tensor:
        precision, recall = near.any(2).double() @ areas / areas.sum(), near.any(1).double().mean(1)
        return torch.stack([precision, recall, 2 / (1 / precision + 1 / recall)], 1).nan_to_num(0)

    def picture(found: Tensor) -> viz.Picture:
        order = thresholds.argsort()
        curves = dict(zip(["precision", "recall", "F-score"], found[order].T, strict=True))
        clouds = [
            viz.draw(Cloud(each), color, size=4)
            for each, color in ((truth, "lightgrey"), (answer, "black"))
            if len(each)
        ]
        chart = viz.lines(thresholds[order], curves, xlabel="threshold")
        return viz.show(viz.overlay(*clouds), chart, titles=["truth (grey) and answer", "yours"], height=280)

    expected = curve(areas)
    mistakes = [
        ("Precision and recall are swapped.", expected[:, [1, 0, 2]]),
        ("Precision is a share of the answer's area, not of its points.", curve(torch.ones_like(areas))),
        ("The F-score is the harmonic mean.", torch.cat([expected[:, :2], expected[:, :2].mean(1, True)], 1)),
    ]
    return partial(
        picture, compare(f_curve(answer, areas, truth, thresholds), expected, hint, picture, mistakes)
    )


def suspects(seed: int | np.random.Generator = 0) -> Tensor:
    """(6, 150, 2): six fish, any of which may be the truth."""
    random = np.random.default_rng(seed)
    fish = (outline("fish", int(each), count=POINTS).points for each in random.permutation(100_000)[:6])
    return torch.stack([points[shuffled(random, POINTS)] for points in fish])


def mean_scores(answer: Tensor, truths: Tensor) -> tuple[float, float]:
    """The Chamfer distance and the F-score of an answer (P, 2), each averaged over truths (K, P, 2)."""
    scores = np.mean([metrics.chamfer_and_f_score(answer, truth, THRESHOLD) for truth in truths], 0)
    return float(scores[0]), float(scores[1])


def _hedged(hedge: Callable, random: np.random.Generator) -> tuple[float, float, viz.Picture]:
    """The answer's two scores, each over that of the best single truth, and its picture."""
    truths = suspects(random)
    answer = expect_finite(hedge(truths), (POINTS, 2))
    chamfer, f_score = mean_scores(answer, truths)
    chamfers, f_scores = zip(*(mean_scores(truth, truths) for truth in truths), strict=True)
    chamfer, f_score = chamfer / min(chamfers), f_score / max(f_scores)
    layers = (
        viz.draw(Cloud(truths.flatten(0, 1)), "lightgrey", size=3),
        viz.draw(Cloud(answer), "black", size=5),
    )
    caption = f"As multiples of the best single fish's: Chamfer {chamfer:.2f}, F-score {f_score:.2f}."
    return (
        chamfer,
        f_score,
        viz.show(viz.overlay(*layers), titles=["the six fish, and your answer"], caption=caption, height=320),
    )


@experiment
def check_for_chamfer(for_chamfer: Callable, random: np.random.Generator) -> viz.Picture:
    """``for_chamfer(truths)``: points (P, 2) with a low mean Chamfer distance to all the truths."""
    ratio, _, picture = _hedged(for_chamfer, random)
    if ratio > CHAMFER_GOAL:
        raise Wrong(
            f"Your distance is {ratio:.2f} times the best single fish's. Get it under {CHAMFER_GOAL}.",
            picture,
        )
    return picture


@experiment
def check_for_f_score(for_f_score: Callable, random: np.random.Generator) -> viz.Picture:
    """``for_f_score(truths)``: points (P, 2) with a high mean F-score against all the truths."""
    _, ratio, picture = _hedged(for_f_score, random)
    if ratio < F_GOAL:
        raise Wrong(
            f"Your F-score is {ratio:.2f} times the best single fish's. Get it over {F_GOAL}.", picture
        )
    return picture
