"""The checks of assignment 6: registration and contrastive descriptors."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ... import viz
from ...data.shapes import outline
from ...geometry import Cloud, knn
from ..checking import Wrong, expect_tensor
from .questions import (
    compare,
    expect_finite,
    expect_gradient,
    expect_several,
    experiment,
    normal,
    own_work,
    shuffled,
    whole,
)

RINGS, SECTORS, NOISE = 4, 8, 0.1
POINTS, RADIUS, GOAL = 80, 0.15, 0.85  # points on a fish; how near one must be found; the share to find
ORANGE = viz.PALETTE[5]


def _fish(random: np.random.Generator, count: int) -> Cloud:
    return outline("fish", int(random.integers(100_000)), count=count)


def _onto(moved: Tensor, target: Tensor) -> viz.Picture:
    """Both (P, 3), seen from the side on which the target is widest."""
    side = torch.linalg.svd(target - target.mean(0)).Vh[:2].T
    layers = (
        viz.draw(Cloud(target @ side), "lightgrey", size=7),
        viz.draw(Cloud(moved @ side), ORANGE, size=4),
    )
    return viz.show(viz.overlay(*layers), titles=["b (grey), and a after your map"], height=300)


@own_work
def check_similarity(similarity: Callable, random: np.random.Generator) -> viz.Picture:
    """``similarity(a, b, weights)``: the turn, scale and shift that bring a closest to b."""
    from scipy.spatial.transform import Rotation

    for mirror in (1, -1):
        flat = _fish(random, int(random.integers(120, 150))).points
        a = torch.cat([flat, 0.3 * (3 * flat[:, :1]).sin()], 1) + normal(random, 3)
        pose = torch.from_numpy(Rotation.from_quat(random.normal(size=4)).as_matrix())
        b = random.uniform(1.5, 3) * (a * torch.tensor([mirror, 1, 1])) @ pose + normal(random, 3)
        weights = torch.from_numpy(random.uniform(0.2, 2, len(a))) * (whole(random, 8, len(a)) > 0)
        b += normal(random, len(a), 3) * torch.where(weights > 0, 0.06, 1)[:, None]

        mean_a, mean_b = weights @ a / weights.sum(), weights @ b / weights.sum()
        best = Rotation.align_vectors((b - mean_b).numpy(), (a - mean_a).numpy(), weights.numpy())[0]
        turn, roots = torch.from_numpy(best.as_matrix().T), weights[:, None].sqrt()
        turned, target = (roots * (a - mean_a) @ turn).view(-1, 1), (roots * (b - mean_b)).view(-1, 1)
        scale = torch.linalg.lstsq(turned, target).solution[0, 0]

        parts = expect_several(similarity(a, b, weights), "turn", "scale", "shift")
        shapes = {"The turn": (3, 3), "The scale": (), "The shift": (3,)}
        found = [
            expect_finite(part, shape, name)
            for part, (name, shape) in zip(parts, shapes.items(), strict=True)
        ]
        drawn = _onto(found[1] * a[weights > 0] @ found[0] + found[2], b[weights > 0])
        if found[0].det() < 0:
            raise Wrong("Your turn is a mirror image. It would swap left and right.", drawn)
        mistakes = [
            [("Your turn takes b to a. Points are rows: a @ turn.", turn.T)],
            [
                (
                    "That is the ratio of the sizes, not the scale of least error.",
                    target.norm() / turned.norm(),
                )
            ],
            [("The shift comes after the turn and the scale.", mean_b - mean_a)],
        ]
        hints = [
            "That is the turn. Are the means weighted, and each pair's product?",
            "That is the scale. Solve for it with the turn fixed, after undoing any mirror.",
            "That is the shift. It takes a's weighted mean, turned and scaled, to b's.",
        ]
        for value, right, hint, known in zip(
            found, (turn, scale, mean_b - scale * mean_a @ turn), hints, mistakes, strict=True
        ):
            compare(value, right, hint, partial(lambda picture, _: picture, drawn), known)
        if mirror == 1:
            picture = drawn
    return picture


@own_work
def check_mutual_partners(mutual_partners: Callable, random: np.random.Generator) -> viz.Picture:
    """``mutual_partners(a, labels_a, b, labels_b)``: each point's partner (A,) in b, or -1."""
    first, second = (_fish(random, int(random.integers(low, low + 20))) for low in (90, 60))
    a, b = first.points[shuffled(random, len(first))], second.points
    labels_a, labels_b = (
        (2 * each[:, 0] + 0.4 * normal(random, len(each)) + 2).long().clamp(0, 3) for each in (a, b)
    )
    # Two points of a part that the other shape lacks: argmin of nothing but infinity is 0, both ways.
    labels_a[0], labels_b[0] = 4, 5

    def nearest(points: Tensor, own: Tensor, others: Tensor, theirs: Tensor) -> Tensor:
        found = torch.full((len(points),), -1)
        for label in own[torch.isin(own, theirs)].unique():
            rows = (theirs == label).nonzero()[:, 0]
            found[own == label] = rows[knn(others[rows], points[own == label])[1][:, 0]]
        return found

    def mutual(labels_a: Tensor, labels_b: Tensor) -> Tensor:
        there, back = nearest(a, labels_a, b, labels_b), nearest(b, labels_b, a, labels_a)
        return there.where(back[there] == torch.arange(len(a)), -1)

    def picture(found: Tensor) -> viz.Picture:
        clouds = viz.draw(Cloud(a), ORANGE, size=5), viz.draw(Cloud(b), "grey", size=5)
        paired = ((each, (each >= 0) & (each < len(b))) for each in (found, expected))
        panels = (viz.overlay(*clouds, viz.segments(a[has], b[each[has]])) for each, has in paired)
        return viz.show(*panels, titles=["your pairs", "expected"], height=280)

    expected = mutual(labels_a, labels_b)
    mistakes = [
        (
            "Your choice goes one way. The partner must choose the point back.",
            nearest(a, labels_a, b, labels_b),
        ),
        ("You ignore the labels.", mutual(0 * labels_a, 0 * labels_b)),
        ("A point whose part is not in b has no partner.", expected.index_fill(0, torch.tensor(0), 0)),
    ]
    hint = "Search within the same label, in both directions."
    return picture(compare(mutual_partners(a, labels_a, b, labels_b), expected, hint, picture, mistakes))


@own_work
def check_offsets(offsets: Callable, random: np.random.Generator) -> viz.Picture:
    """``offsets(pull, weights, links, stiffness)``: the offsets (A, dim) of least energy."""
    drawn = _offsets(offsets, random, 2)
    _offsets(offsets, random, 3)
    return drawn()


def _offsets(answer: Callable, random: np.random.Generator, dim: int) -> Callable:
    points = _fish(random, int(random.integers(60, 80))).points
    count, stiffness = len(points), random.uniform(1.5, 4)
    ring = torch.stack([torch.arange(count), torch.arange(count).roll(1)], 1)
    links = torch.cat([ring, ring[::3].flip(1), ring[::7], whole(random, count, 6, 2)])
    pull = 0.12 * (2 * points @ normal(random, 2, dim)).sin() + 0.05 * normal(random, count, dim)
    weights = torch.from_numpy(random.uniform(0.3, 3, count)) * (whole(random, 3, count) > 0)
    identity = torch.eye(count).double()

    def solved(weights: Tensor = weights, links: Tensor = links, stiffness: float = stiffness) -> Tensor:
        """As one least-squares problem, with a row for each term of the energy."""
        rows = torch.cat(
            [weights.sqrt().diag(), stiffness**0.5 * (identity[links[:, 0]] - identity[links[:, 1]])]
        )
        wanted = torch.cat([weights.sqrt()[:, None] * pull, pull.new_zeros(len(links), dim)])
        return torch.linalg.lstsq(rows, wanted).solution

    def picture(found: Tensor) -> viz.Picture:
        arrows = (
            viz.arrows(points, each[:, :2].nan_to_num(0, 0, 0), ORANGE, width=1)
            for each in (pull * (weights > 0)[:, None], found, solved())
        )
        panels = (viz.overlay(viz.draw(Cloud(points), "grey", size=3), each) for each in arrows)
        return viz.show(*panels, titles=["pulls", "your offsets", "expected"], height=260)

    mistakes = [
        ("The weights are left out.", solved((weights > 0).double())),
        ("A link that is listed twice counts twice.", solved(links=links.sort(1).values.unique(dim=0))),
        ("Each link counts double in yours.", solved(stiffness=2 * stiffness)),
        ("The stiffness is left out.", solved(stiffness=1)),
    ]
    hint = "Set the energy's gradient to 0. The weights are on both sides, and 0 times NaN is NaN."
    found = answer(pull.where(weights[:, None] > 0, torch.nan), weights, links, stiffness)
    return partial(picture, compare(found, solved(), hint, picture, mistakes))


@own_work
def check_hardest_loss(hardest_loss: Callable, random: np.random.Generator) -> viz.Picture:
    """``hardest_loss(a, b, places, radius, margin)``: a contrastive loss on each point's worst impostor."""
    places = _fish(random, int(random.integers(40, 50))).points
    apart, margin = torch.cdist(places, places), random.uniform(0.7, 0.9)
    smooth = (2 * places @ normal(random, 2, 8)).sin() / 2
    leaf = torch.stack([smooth + 0.1 * normal(random, len(places), 8) for _ in range(2)])
    leaf[1, :3] = leaf[0, :3]  # perfect matches, where a distance has no slope
    leaf.requires_grad_()

    def loss(radius: float, pick: Callable = torch.min, swap: bool = False, margin: float = margin) -> Tensor:
        a, b = leaf.flip(0) if swap else leaf
        costs = []
        for point, partner, far in zip(a, b, apart > radius, strict=True):
            push = (margin - pick((b[far] - point).norm(dim=1))).relu() ** 2 if far.any() else 0
            costs.append((point - partner).square().sum() + push)
        return torch.stack(costs).mean()

    # At the second radius, the points in the middle of the fish have no impostors.
    for radius in (random.uniform(0.2, 0.3), float(apart.amax(1).median()) + 1e-3):
        mistakes = [
            ("Close neighbors of the partner are pushed away too. They are no impostors.", loss(1e-6)),
            ("The partner itself is pushed, as in the paper's printed loss.", loss(-1)),
            (
                "That is the easiest impostor. The hardest has the nearest descriptor.",
                loss(radius, torch.max),
            ),
            ("Look for a[i]'s impostors among b, not for b[i]'s among a.", loss(radius, swap=True)),
            ("The margin is not always 1.", loss(radius, margin=1)),
        ]
        found, expected = hardest_loss(leaf[0], leaf[1], places, radius, margin), loss(radius)
        hint = "Only a distance under the margin costs. A point without impostors pays for its pull alone."
        compare(found, expected, hint, None, [(words, value.detach()) for words, value in mistakes])
        expect_gradient(found, expected, leaf, "Some pairs match exactly, and sqrt has no slope at 0.")

    gaps, two = torch.linspace(0, 1.2, 25).double(), torch.eye(2).double()
    pairs = (torch.stack([0 * gap, gap])[:, None] for gap in gaps)
    costs = [float(hardest_loss(pair, pair, two, 0.1, margin)) for pair in pairs]
    return viz.lines(
        gaps, costs, xlabel="D between two points that are far apart", ylabel="your loss", height=220
    )


def sightings(seed: int | np.random.Generator = 0) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Views (F, 2, 80, 32) and places (F, 80, 2) of 40 training fish, and then the same of 6 others.

    A view counts the outline in rings and sectors round a point. Each point is seen twice, each time with the
    sensor turned at random. One seed is one sensor, with its own order of the 32 numbers.
    """
    random = np.random.default_rng(seed)
    wiring, views, places = shuffled(random, RINGS * SECTORS), [], []
    for _ in range(46):
        points = _fish(random, 2 * POINTS).points.float()
        chosen = points[::2][shuffled(random, POINTS)]
        offsets = torch.view_as_complex(points - chosen[:, None])  # (POINTS, P)
        rings = (1 - (offsets.abs()[..., None] / 0.3 - torch.arange(0.5, RINGS)).abs()).relu()
        turns = torch.from_numpy(random.uniform(0, 2 * np.pi, (2, POINTS, 1, 1))).float()
        angles = offsets.angle()[..., None] + turns - torch.arange(SECTORS) * 2 * np.pi / SECTORS
        counts = torch.einsum("pqr,vpqs->vprs", rings, (4 * angles.cos() - 4).exp()).flatten(2)
        views.append(counts.sqrt()[..., wiring] - 1.5 + NOISE * normal(random, *counts.shape).float())
        places.append(chosen)
    return (
        torch.stack(views[:40]),
        torch.stack(places[:40]),
        torch.stack(views[40:]),
        torch.stack(places[40:]),
    )


def found_again(descriptors: Tensor, places: Tensor) -> Tensor:
    """(F, 80): whether each first sighting's nearest descriptor, of (F, 2, 80, C), is at about its place."""
    nearest = torch.cdist(descriptors[:, 0], descriptors[:, 1]).argmin(2)
    return (places.gather(1, nearest[..., None].expand_as(places)) - places).norm(dim=2) <= RADIUS


@experiment
def check_describe(describe: Callable, random: np.random.Generator) -> viz.Picture:
    """``describe(views, places, new)``: learned descriptors (Q, C) of the new views (Q, 32)."""
    views, places, new, new_places = sightings(random)
    order = shuffled(random, new.numel() // new.shape[-1])  # or a view's row would give its partner away
    result = describe(views, places, new.flatten(0, 2)[order])
    if getattr(result, "ndim", 0) != 2:
        expect_tensor(result, (len(order), 16))
    descriptors = expect_finite(result, (len(order), result.shape[1]))[order.argsort()]
    right = found_again(descriptors.view(*new.shape[:3], -1), new_places)
    share = float(right.double().mean())
    panels = (
        viz.draw(Cloud(new_places[fish]), ~right[fish], parts=["found", "lost"], size=6) for fish in range(3)
    )
    picture = viz.show(
        *panels, caption=f"Three of the new fish. In all, {share:.0%} of the points are found.", height=260
    )
    if share < GOAL:
        hint = "Look at the spread of your descriptors: have they collapsed? Does the loss still fall?"
        raise Wrong(f"You find {share:.0%} of the points, and {GOAL:.0%} are needed. {hint}", picture)
    return picture
