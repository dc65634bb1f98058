"""From descriptors to a map that is smooth, covers the target and keeps left and right apart.

A *plan* (A, B) says how much of each point of a goes to each point of b. Its cost has three terms:

    descriptors  partners look alike
    paths        distances along the surface are kept
    bending      each neighborhood moves as if rigid: turned, and never mirrored

The last two depend on the plan itself, so costs and plan are found in turn. That ends in a local minimum, and
a mirror image or a half turn is one. So several starts are refined, and the one of least energy is kept.
S counts the starts, A and B the points in use.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .alignment import axis_turns, best_turn
from .surface import ANCHORS, Surface

STARTS = 8
ROUGH, COARSE, FINE = 128, ANCHORS, 1024  # points for finding the starts, for comparing them, and at the end
NORMAL_LENGTH = 0.3  # what a unit of difference between two normals counts for, in radii of the shape
SLACK = 0.9  # 1 would make every point of b take exactly its share, though a may lack b's armrests
# From the first round to the last, plans get sharper and rigid neighborhoods (in mean paths) get smaller.
BLURS = (0.15, 0.045, 0.03)  # at the start, at the end of the coarse rounds, and in the fine ones
REACHES = (0.6, 0.25, 0.175)


@dataclass(frozen=True)
class Weights:
    """What the paths and the bending count for, beside the descriptors. Chosen on training shapes.

    margin: a start is dropped if, as one rigid motion, it costs so much more than the best. Give one for
    shapes that differ more in build than in pose: between a pedestal and four legs no map keeps the paths,
    and one that is upside down may do so best.
    """

    paths: float = 25.0
    bending: float = 2.0
    margin: float = torch.inf


def transport(cost: Tensor, blur: float, slack: float = SLACK, rounds: int = 12) -> Tensor:
    """A cheap plan (..., A, B), of sum 1, whose rows have about equal sums and whose columns do too.

    Sinkhorn's method: start from exp(-cost / blur), and rescale the rows and the columns in turn.
    """
    cost = cost - cost.amin(-1, keepdim=True)  # else a far point's whole row would round to zero
    kernel = cost.div_(-blur).clamp_(min=-20).exp_()
    columns = torch.ones_like(kernel[..., :1, :])
    for _ in range(rounds):
        rows = 1 / (columns @ kernel.mT)
        columns = (rows @ kernel) ** -slack
    return kernel.mul_(columns).div_(kernel.sum(-1, keepdim=True) * kernel.shape[-2])


def _oriented(surface: Surface, count: int) -> Tensor:
    """(count, 2, 3): each point and its scaled normal."""
    return torch.stack([surface.points[:count], NORMAL_LENGTH * surface.normals[:count]], 1)


def _squared(a: Tensor, b: Tensor) -> Tensor:
    """Squared distances (..., A, B) between rows (..., A, C) and (..., B, C)."""
    return (-2 * a @ b.mT).add_(a.square().sum(-1, keepdim=True)).add_(b.square().sum(-1)[..., None, :])


def _motions(source: Tensor, goal: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
    """The rigid motion that best takes each window (W, A) of source (A, 2, 3) to goal (S, A, 2, 3).

    Returns turns (S, W, 3, 3) and shifts (S, W, 3).
    """
    start, end = windows @ source[:, 0], windows @ goal[:, :, 0]
    products = (source[:, :, :, None] * goal[:, :, :, None, :]).sum(2).flatten(2)
    turns = best_turn((windows @ products).unflatten(2, (3, 3)) - start[:, :, None] * end[:, :, None])
    return turns, end - (start[:, None] @ turns)[:, :, 0]


def _moved(source: Tensor, turns: Tensor, shifts: Tensor) -> Tensor:
    """Source (A, 2, 3) under turns (S, A or 1, 3, 3) and shifts (S, A or 1, 3): (S, A, 2, 3)."""
    moved = (source[:, :, :, None] * turns[:, :, None]).sum(3)
    moved[:, :, 0] += shifts
    return moved


def _carried(plan: Tensor, values: Tensor) -> Tensor:
    """The mean (S, A, ...) of values (B, ...) over each point's partners."""
    return (plan @ values.flatten(1) * plan.shape[1]).unflatten(2, values.shape[1:])


def _starts(a: Surface, b: Surface, unlike: Tensor) -> tuple[Tensor, Tensor]:
    """The best few rigid motions that differ, from the 24 ways to lay principal axes on each other."""
    source, target = _oriented(a, ROUGH), _oriented(b, ROUGH)
    turns = torch.from_numpy(axis_turns(a.points.numpy(), b.points.numpy())).float()[:, None]
    shifts, whole = torch.zeros(len(turns), 1, 3), torch.full((1, len(source)), 1 / len(source))
    for _ in range(6):
        cost = _squared(_moved(source, turns, shifts).flatten(2), target.flatten(1)) + unlike[:ROUGH, :ROUGH]
        plan = transport(cost, 0.1, rounds=5)
        turns, shifts = _motions(source, _carried(plan, target), whole)
    kept: list[int] = []
    for start in (plan * cost).sum((1, 2)).argsort().tolist():
        if all((turns[start] * turns[other]).sum() < 2.6 for other in kept):  # over 37 degrees apart
            kept.append(start)
    return turns[kept[:STARTS]], shifts[kept[:STARTS]]


class _Problem:
    """The cost of a plan between the first ``count`` points of two surfaces."""

    def __init__(self, a: Surface, b: Surface, unlike: Tensor, count: int, weights: Weights) -> None:
        self.source, self.target = _oriented(a, count), _oriented(b, count)
        self.unlike, self.weights = unlike[:count, :count], weights
        self.paths = a.paths[:count]
        # Near distances count for more than far ones, which a longer leg or one more crossbar would change.
        self.near_a, self.near_b = ((-each.paths[:count]).exp() for each in (a, b))

    def motions(self, plan: Tensor, reach: float) -> tuple[Tensor, Tensor]:
        """Each point's turn (S, A, 3, 3) and shift (S, A, 3): a blend of the rigid motions around it."""
        near = (self.paths[:, :ROUGH] / reach).square().mul(-0.5).clamp(min=-30)
        turns, shifts = _motions(self.source, _carried(plan, self.target), near.T.softmax(1))
        blend = (4 * near).clamp(min=-60).softmax(1)
        return (blend @ turns.flatten(2)).unflatten(2, (3, 3)), blend @ shifts

    def bending(self, turns: Tensor, shifts: Tensor) -> Tensor:
        return _squared(_moved(self.source, turns, shifts).flatten(2), self.target.flatten(1))

    def cost(self, plan: Tensor, anchors: Tensor, reach: float) -> Tensor:
        """(S, A, B), given the plan and a plan (S, 256, 256) between the anchors."""
        # The sum over (j, l) of anchors[j, l] * (near_a[i, j] - near_b[k, l])^2, multiplied out.
        cost = (self.near_a @ anchors) @ (-2 * self.near_b.T)
        cost += self.near_a.square() @ anchors.sum(2)[:, :, None]
        cost += anchors.sum(1)[:, None] @ self.near_b.square().T
        cost.mul_(self.weights.paths).add_(self.unlike)
        return cost.add_(self.bending(*self.motions(plan, reach)), alpha=self.weights.bending)


def regularised_map(
    a: Surface, b: Surface, described_a: Tensor, described_b: Tensor, weights: Weights | None = None
) -> Tensor:
    """For each place of a, a place of b: (V,). Descriptors are unit rows (1024, C) of the first points."""
    weights = weights or Weights()
    for surface, described in ((a, described_a), (b, described_b)):
        if described.ndim != 2 or len(described) < min(FINE, len(surface)):
            raise ValueError(
                f"Give a descriptor for each of the first {min(FINE, len(surface))} points of the Surface, "
                f"not shape {tuple(described.shape)}."
            )
    unlike = 1 - described_a @ described_b.T
    coarse, fine = (_Problem(a, b, unlike, count, weights) for count in (COARSE, FINE))

    cost = coarse.unlike + coarse.bending(*_starts(a, b, unlike))
    plan = transport(cost, BLURS[0])
    rigid = (plan * cost).sum((1, 2))
    plan = plan[rigid <= rigid.min() + weights.margin]
    for step, keep in enumerate([STARTS] * 8 + [STARTS // 2] * 5 + [1]):
        blur, reach = (first * (last / first) ** min(1, step / 10) for first, last, _ in (BLURS, REACHES))
        cost = coarse.cost(plan, plan, reach)
        plan = transport(cost[(plan * cost).sum((1, 2)).argsort()[:keep]], blur)

    anchors, owners = plan, fine.paths.argmin(1)
    turns, shifts = coarse.motions(anchors, REACHES[1])
    bending = fine.bending(turns[:, owners], shifts[:, owners])
    plan = transport(fine.unlike + weights.bending * bending, 2 * BLURS[2])
    for _ in range(4):
        plan = transport(fine.cost(plan, anchors, REACHES[2]), BLURS[2])

    # Each place rides with the points around it to their partners, and its offset turns as they do.
    goals, turns = _carried(plan, fine.target)[0], fine.motions(plan, REACHES[2])[0][0]
    gaps, near = a.nearest_points(a.places, a.place_normals, FINE, 4)
    offsets = torch.stack([a.places, NORMAL_LENGTH * a.place_normals], 1)[:, None] - fine.source[near]
    blend = normalize((gaps + 1e-6) ** -2, p=1, dim=1)
    images = (blend[:, :, None, None] * (goals[near] + offsets @ turns[near])).sum(1)
    return b.nearest_places(images[:, 0], normalize(images[:, 1], dim=1))
