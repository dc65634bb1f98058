"""The checks of assignment 4: the plane fit and the split rule."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ... import viz
from ...data.shapes import outline
from ...geometry import Cloud
from ...tree import AdaptiveOctree
from ...tree.adaptive import EMPTY, LEAF, SPLIT
from ...tree.keys import grid
from ...tree.planes import Planes
from ..checking import Wrong
from .questions import compare, expect_finite, expect_several, experiment, normal, own_work, shuffled, whole

DEPTH = 9  # the experiment's
MOST_NODES, MOST_NOISES = 1.5, 8
SQUARE = torch.tensor([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) / 2
ORANGE = viz.PALETTE[5]


@own_work
def check_fit_planes(fit_planes: Callable, random: np.random.Generator) -> viz.Picture:
    """``fit_planes(points, normals, weights, rows, count)``: each cell's weighted plane, (N, dim + 1)."""
    drawn = _fit_planes(fit_planes, random, 2)
    _fit_planes(fit_planes, random, 3)
    return drawn()


def _fit_planes(answer: Callable, random: np.random.Generator, dim: int) -> Callable:
    count = int(random.integers(10, 13))
    rows = torch.cat(
        [torch.full((int(random.integers(12, 30)),), row) for row in range(count - 1) if row != 3]
    )
    rows = rows[shuffled(random, len(rows))]
    facing, centers = normalize(normal(random, count, dim))[rows], grid(4, dim)[:count].double()
    offsets = torch.from_numpy(random.uniform(-0.4, 0.4, (len(rows), dim)))
    points = centers[rows] + offsets - 0.8 * facing * (offsets * facing).sum(1, keepdim=True)
    normals = normalize(facing + 0.2 * normal(random, len(rows), dim))
    weights = torch.from_numpy(random.uniform(0.2, 3, len(rows)))

    def fitted(weights: Tensor = weights, axis: int = -1) -> Tensor:
        planes = torch.zeros(count, dim + 1, dtype=torch.float64)
        for row in rows.unique():
            own, weight = points[rows == row], weights[rows == row]
            mean = weight @ own / weight.sum()
            n = torch.linalg.svd((own - mean) * weight[:, None].sqrt()).Vh[axis]
            n = n * (weight @ normals[rows == row] @ n).sign()
            planes[row] = torch.cat([n, -n[None] @ mean])
        return planes

    def picture(found: Tensor) -> viz.Picture:
        n, d = found[:, :-1].double().nan_to_num(), found[:, -1:].double().nan_to_num()
        feet = centers - n * ((n * centers).sum(1, keepdim=True) + d)
        layers = [viz.draw(Cloud(points), "black", size=3), viz.arrows(feet, 0.3 * n, ORANGE)]
        if dim == 2:
            along = 0.5 * n.flip(1) * torch.tensor([-1, 1])
            layers.append(viz.segments(feet - along, feet + along, ORANGE))
        return viz.show(viz.overlay(*layers), titles=["each cell's points, and your plane"], height=320)

    expected, found = fitted(), answer(points, normals, weights, rows, count)
    mistakes = [
        ("The weights are left out.", fitted(torch.ones_like(weights))),
        ("The weights count twice. Each squared distance is weighted once.", fitted(weights**2)),
        ("That is the direction of most spread. The normal is that of least.", fitted(axis=0)),
        ("d has the wrong sign: n.x + d must be 0 on the plane.", expected * torch.tensor([1] * dim + [-1])),
    ]
    hint = "Is the mean weighted too? Does n agree with the normals? Does a cell without points get zeros?"
    return partial(picture, compare(found, expected, f"That was in {dim}D. {hint}", picture, mistakes))


def _patches(signals: Tensor, places: Tensor) -> viz.Layer:
    """The patches of 2D signals (N, 3), in cells of edge 1 at these centres (N, 2)."""
    ends, counts = Planes.of(signals.nan_to_num()).clip()
    return _in_cells(ends * (counts > 0)[:, None, None], places)


def _in_cells(ends: Tensor, places: Tensor) -> viz.Layer:
    """An arrow from the first to the second of ends (N, 2, 2), in cells at these centres (N, 2)."""
    walls = places[:, None] + SQUARE
    frames = viz.segments(walls[:, :-1].flatten(0, 1), walls[:, 1:].flatten(0, 1), "grey", width=1)
    return viz.overlay(frames, viz.arrows(places + ends[:, 0], ends[:, 1] - ends[:, 0], ORANGE))


@own_work
def check_to_signals(to_signals: Callable, random: np.random.Generator) -> viz.Picture:
    """``to_signals(planes, coords, depths, corner, size)``: planes (n, d) as their cells' signals (n, s)."""
    drawn = _to_signals(to_signals, random, 2)
    _to_signals(to_signals, random, 3)
    return drawn()


def _to_signals(answer: Callable, random: np.random.Generator, dim: int) -> Callable:
    count, size, corner = int(random.integers(20, 30)), random.uniform(2.5, 9), 3 * normal(random, dim)
    depths = 2 + whole(random, 7, count)
    coords, edges = whole(random, 256, count, dim) % 2 ** depths[:, None], size / 2 ** depths.double()
    n, s = normalize(normal(random, count, dim)), torch.from_numpy(random.uniform(-0.55, 0.55, count))
    centers, reach = corner + (coords + 0.5) * edges[:, None], edges * dim**0.5 / 2
    d = -(n * (centers - n * (s * reach)[:, None])).sum(
        1
    )  # through the point at that distance from the centre
    along = (n * centers).sum(1)

    def signals(s: Tensor) -> Tensor:
        return torch.cat([n, s[:, None]], 1)

    def picture(found: Tensor) -> viz.Picture:
        panels = (_patches(each[:9], 1.2 * grid(3, 2)) for each in (found, signals(s)))
        caption = "Nine cells, all drawn at one size. A plane that misses its cell leaves it blank."
        return viz.show(*panels, titles=["yours", "expected"], caption=caption, height=300)

    mistakes = [
        ("That is the paper's sign, d - n.c. Put x = c in n.x + d.", signals((d - along) / reach)),
        ("s has the wrong sign. It is positive if the centre is on the side that n points to.", signals(-s)),
        ("That is d* itself. Divide it by half the cell's diagonal.", signals(s * reach)),
        ("You divide by the edge. Divide by half the diagonal.", signals(s * reach / edges)),
        ("You divide by half the edge. Divide by half the diagonal.", signals(2 * s * reach / edges)),
        ("You measure from the cell's corner, not its centre.", signals(s - n.sum(1) * edges / 2 / reach)),
    ]
    found = answer(torch.cat([n, d[:, None]], 1), coords, depths, corner, size)
    hint = f"That was in {dim}D. Each row has its own depth, and so its own edge."
    return partial(picture, compare(found, signals(s), hint, picture if dim == 2 else None, mistakes, 1e-3))


@own_work
def check_patch_ends(patch_ends: Callable, random: np.random.Generator) -> viz.Picture:
    """``patch_ends(signals)``: where each 2D plane enters and leaves its cell, (N, 2, 2)."""
    n = normalize(normal(random, int(random.integers(60, 80)), 2))
    n[-24:] = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]]).repeat(6, 1)
    s = torch.from_numpy(random.uniform(-1, 1, len(n)))
    s[-4:] = torch.tensor([0.8, -0.9, 0.3, 0])
    signals = torch.cat([n, s[:, None]], 1)[(s.abs() * 2**0.5 - n.abs().sum(1)).abs() > 0.01]  # none grazes
    ends, counts = Planes.of(signals).clip()
    expected = ends * (counts > 0)[:, None, None]

    def picture(found: Tensor) -> viz.Picture:
        rows = (
            (~found.double().isclose(expected, atol=1e-4))
            .flatten(1)
            .any(1)
            .long()
            .argsort(descending=True, stable=True)
        )
        panels = (
            _in_cells(each[rows[:9]].nan_to_num(0, 0, 0), 1.2 * grid(3, 2)) for each in (found, expected)
        )
        return viz.show(*panels, titles=["yours", "expected"], height=300)

    mistakes = [
        ("The two ends are in the other order. Walk along (-n_y, n_x).", expected.flip(1)),
        ("d* has the wrong sign: the line is n.x + d* = 0.", -expected.flip(1)),
        ("x and y are swapped.", expected.flip(2)),
    ]
    hint = "Some lines miss their cell, and some are exactly parallel to a wall. s is in half diagonals."
    return picture(compare(patch_ends(signals), expected, hint, picture, mistakes))


@own_work
def check_two_errors(two_errors: Callable, random: np.random.Generator) -> viz.Picture:
    """``two_errors(ends, points)``: how much of the surface a patch misses, and how much it makes up."""
    cases = {
        "a hole": (0, 1, 0.3),
        "a surface that ends": (0, 0.55, 0),
        "a surface that goes on": (-0.4, 1.3, 0),
    }
    panels = [_two_errors(two_errors, random, name, *case) for name, case in cases.items()]
    return viz.show(
        *panels, titles=list(cases), caption="The circles have your two errors as radii.", height=280
    )


def _two_errors(
    answer: Callable, random: np.random.Generator, name: str, start: float, stop: float, hole: float
) -> viz.Layer:
    first, step = normal(random, 2), normalize(normal(random, 2), dim=0) * random.uniform(0.5, 1)
    shares = torch.from_numpy(random.uniform(start, stop, int(random.integers(50, 70))))
    shares = shares[(shares - random.uniform(0.33, 0.4)).abs() > hole * 0.7]
    points = first + shares[:, None] * step + 0.02 * normal(random, len(shares), 2)
    ends, patch = torch.stack([first, first + step]), first + torch.linspace(0, 1, 2001)[:, None] * step
    gaps = torch.cdist(points, patch)
    missed, made_up = gaps.amin(1).max(), gaps.amin(0).max()
    found = [expect_finite(each, ()) for each in expect_several(answer(ends, points), "missed", "made up")]

    turn = torch.linspace(0, 2 * torch.pi, 60)
    middles = points[gaps.amin(1).argmax()], patch[gaps.amin(0).argmax()]
    rings = (
        middle + radius * torch.stack([turn.cos(), turn.sin()], 1)
        for middle, radius in zip(middles, found, strict=True)
    )
    layer = viz.overlay(
        viz.draw(Cloud(points), size=4),
        viz.path(ends, ORANGE),
        *(viz.path(ring, "grey", width=1) for ring in rings),
    )
    across = ((points - first) @ normalize(step.flip(0) * torch.tensor([-1, 1]), dim=0)).abs().max()
    mistakes = [
        [
            ("You measure to the endless line. The patch stops at its ends.", across),
            ("The two are swapped.", made_up),
        ],
        [("You try only the patch's ends, and so pave over the hole.", gaps.amin(0)[[0, -1]].max())],
    ]
    for value, right, known, what in zip(
        found, (missed, made_up), mistakes, ("missed", "made up"), strict=True
    ):
        hint = f'That is "{what}", for {name}: the largest of the distances, not squared.'
        compare(value, right, hint, lambda _: viz.show(layer, height=280), known, tolerance=0.005)
    return layer


@own_work
def check_node_states(node_states: Callable, random: np.random.Generator) -> viz.Picture:
    """``node_states(occupied, errors, depths, last, size, dim)``: empty, leaf or split for each node."""
    drawn = _node_states(node_states, random, 2, int(random.integers(6, 9)))
    for dim, last in ((3, int(random.integers(5, 10))), (3, 4)):
        _node_states(node_states, random, dim, last)
    return drawn()


def _node_states(answer: Callable, random: np.random.Generator, dim: int, last: int) -> Callable:
    count, size = int(random.integers(400, 500)), random.uniform(2.5, 9)
    depths, occupied = 2 + whole(random, last - 1, count), whole(random, 5, count) > 0
    limit = dim**0.5 / 2 * size / 2**last
    errors = limit * torch.from_numpy(random.uniform(0, 1.5, (count, 2)))
    errors = errors.where((errors / limit - 1).abs() > 1e-3, 0)  # rounding must not decide
    worst = errors.amax(1)

    def states(bad: Tensor, first: int = 4, last: int = last) -> Tensor:
        return torch.where(
            occupied, torch.where((bad | (depths < first)) & (depths < last), SPLIT, LEAF), EMPTY
        )

    def picture(found: Tensor) -> viz.Picture:
        places = Cloud(torch.stack([depths + 0.6 * torch.linspace(-0.5, 0.5, count), 2 * worst / limit], 1))
        shown = (
            viz.draw(places, each.clamp(-1, 2), parts=["empty", "leaf", "split"], size=5)
            for each in (found, expected)
        )
        caption = f"A dot is a node. Across: its depth, from 2 to {last}. Up: the larger of its errors."
        return viz.show(*shown, titles=["yours", "expected"], caption=caption, height=260)

    expected = states(worst > limit)
    mistakes = [
        ("You test one side only. Either error can force a split.", states(errors[:, 0] > limit)),
        ("Either error can force a split; you wait for both.", states(errors.amin(1) > limit)),
        ("The Hausdorff distance is the larger error, not the sum.", states(errors.sum(1) > limit)),
        ("h is the edge of a finest cell, not of this one.", states(worst > limit * 2 ** (last - depths))),
        ("Occupied nodes coarser than depth 4 are always split.", states(worst > limit, first=0)),
        ("A node of depth 4 may already be a leaf.", states(worst > limit, first=5)),
        ("Nothing is split at the last depth.", states(worst > limit, last=last + 1)),
    ]
    hint = f"That was in {dim}D. The threshold is half the diagonal of a finest cell."
    found = answer(occupied, errors, depths, last, size, dim)
    return partial(picture, compare(found, expected, hint, picture, mistakes))


def noisy_scan(name: str = "fish", noise: float = 0.002, seed: int = 0) -> Cloud:
    """An outline whose points are off along their normals. ``noise`` is the standard deviation."""
    clean = outline(name, seed, count=4000)
    assert clean.normals is not None
    shifts = noise * normal(np.random.default_rng(seed), len(clean), 1)
    return Cloud(clean.points + shifts * clean.normals, clean.normals)


@experiment
def check_choose_tolerance(choose_tolerance: Callable, random: np.random.Generator) -> viz.Picture:
    """``choose_tolerance(cloud)``: a tolerance that ignores the cloud's noise, and little more."""
    panels, titles = [], []
    for level in random.permutation([0.0008, 0.002, 0.005]):
        name, seed = str(random.choice(["fish", "moon", "mug"])), int(random.integers(100_000))
        noise = level * random.uniform(0.9, 1.1)
        noisy = noisy_scan(name, noise, seed)
        tolerance = float(expect_finite(choose_tolerance(noisy), ()))
        if tolerance <= 0:
            raise Wrong(f"A tolerance must be over 0, not {tolerance}.")
        tree, clean = (
            AdaptiveOctree.from_shape(each, DEPTH, (-1, 1), tolerance)
            for each in (noisy, noisy_scan(name, 0, seed))
        )
        panels.append(viz.overlay(viz.draw(noisy, "#dddddd", size=2), viz.draw(tree, size=3)))
        titles.append(f"noise {noise:.4f}: tolerance {tolerance:.1f}")
        noises, ratio = tolerance * 2**0.5 / 2**DEPTH / noise, tree.num_nodes / clean.num_nodes
        if noises > MOST_NOISES or ratio > MOST_NODES:
            raise Wrong(
                f"Your threshold is {noises:.1f} times the noise, which throws real detail away."
                if noises > MOST_NOISES
                else f"Your tree chases the noise: it has {ratio:.1f} times the nodes of the clean shape's.",
                viz.show(panels[-1], titles=titles[-1:], height=320),
            )
    return viz.show(*panels, titles=titles, height=280)
