"""The checks of assignment 1: keys and levels."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ... import viz
from ...geometry import Cloud
from ...tree import Octree, decode, encode
from ..checking import Wrong, expect_tensor
from .questions import compare, expect_finite, expect_several, experiment, normal, own_work, shuffled, whole

MARGIN = 0.3  # how far an estimated dimension may be off


@own_work
def check_point_keys(point_keys: Callable, random: np.random.Generator) -> viz.Picture:
    """``point_keys(points, shapes, corner, size, depth)``: keys (P,) in a batch; -1 outside the cube."""
    picture = _point_keys(point_keys, random, 2, 3)
    for dim, depth in ((3, 2), (2, 16), (3, int(random.integers(12, 17)))):
        _point_keys(point_keys, random, dim, depth)
    return picture


def _point_keys(answer: Callable, random: np.random.Generator, dim: int, depth: int) -> viz.Picture:
    count, side = int(random.integers(150, 200)), 2**depth
    # Whole corners and an edge that is a power of two: a point on a wall is then exactly on it.
    corner, size = whole(random, 9, dim).double() - 6, 2.0 ** int(random.integers(1, 4))
    unit = torch.from_numpy(random.uniform(-0.1, 1.1, (count, dim)))
    unit[:24] = whole(random, 3, 24, dim) / 2
    unit[24:30, 0] = -0.4 / side
    shapes = whole(random, 5, count)
    inside, cells = ((unit >= 0) & (unit <= 1)).all(1), (unit * side).floor().long()
    held = cells.clamp(0, side - 1)

    def keys(cells: Tensor = held, inside: Tensor = inside, shift: int = dim * depth) -> Tensor:
        return torch.where(inside, shapes << shift | encode(cells, depth), -1)

    def picture(found: Tensor) -> viz.Picture:
        places = (torch.where(each < 0, torch.nan, (each % side**dim).double()) for each in (found, keys()))
        panels = (viz.draw(Cloud(corner + size * unit), each, size=7) for each in places)
        caption = "The colour is the key without the shape's number. Grey is -1."
        return viz.show(*panels, titles=["yours", "expected"], caption=caption, height=280)

    cut = (unit * side).long()
    mistakes = [
        ("The axes are swapped: x has the highest bit of each step.", keys(held.flip(1))),
        ("A point on an upper wall wraps round to cell 0. It belongs to the last cell.", keys(cells % side)),
        ("The cube is closed: its upper walls are inside.", keys(inside=inside & (unit < 1).all(1))),
        ("Points outside the cube must get -1.", keys(inside=torch.ones_like(inside))),
        (
            ".long() rounds -0.4 up to 0. Test the point itself.",
            keys(inside=((cut >= 0) & (unit <= 1)).all(1)),
        ),
        ("The shape's number is missing, so shapes share cells.", encode(held, depth).where(inside, -1)),
        ("The shape's number stands above all dim * depth bits.", keys(shift=depth)),
    ]
    found = answer(corner + size * unit, shapes, corner, size, depth)
    return picture(compare(found, keys(), f"That was in {dim}D, at depth {depth}.", picture, mistakes))


@own_work
def check_common_depth(common_depth: Callable, random: np.random.Generator) -> viz.Picture:
    """``common_depth(a, b, depth, dim)``: the depth (N,) of the deepest node that holds both keys."""
    everyone, one = shuffled(random, 256), whole(random, 256, 1)

    def picture(found: Tensor) -> viz.Picture:
        cells = viz.cells(decode(everyone, 4, 2), 4, found.double())
        ours = viz.overlay(cells, viz.cells(decode(one, 4, 2), 4, "red", wire=True))
        return viz.show(ours, titles=["your depth, between the red cell and each other"], height=300)

    drawn = _common_depth(common_depth, everyone, one.repeat(256), 4, 2, picture)
    for dim, depth in ((3, 5), (2, 15), (3, 16)):
        bits = dim * depth
        a = whole(random, 4 << bits, 200)
        ones = (2 << whole(random, bits + 2, 200)) - 1  # float32 rounds these up to the next power of two
        changes = torch.where(whole(random, 2, 200) > 0, ones, ones & whole(random, 4 << bits, 200))
        changes[:3] = torch.tensor([0, 1 << bits, 2**bits - 1])
        _common_depth(common_depth, a, a ^ changes, depth, dim)
    return picture(drawn)


def _common_depth(
    answer: Callable, a: Tensor, b: Tensor, depth: int, dim: int, picture: Callable | None = None
) -> Tensor:
    first, second = decode(a, depth, dim), decode(b, depth, dim)
    together = torch.stack([(first // 2**up == second // 2**up).all(1) for up in range(depth + 1)]).sum(0) - 1
    expected = together.where(a >> dim * depth == b >> dim * depth, -1)
    mistakes = [
        ("Nodes of two shapes have no common ancestor.", together),
        ("Nodes of two shapes do not even share a root.", expected.clamp(min=0)),
        ("You count the steps up from the cells. Count down from the root.", depth - expected),
    ]
    hint = f"That was in {dim}D, at depth {depth}. Compare whole steps of {dim} bits, and avoid float32."
    return compare(answer(a, b, depth, dim), expected, hint, picture, mistakes)


def _batch(random: np.random.Generator, dim: int, depth: int) -> Octree:
    """Three lopsided shapes."""
    clouds = (Cloud(random.random((int(random.integers(15, 30)), dim)) ** 3) for _ in range(3))
    return Octree.batch([Octree.from_shape(cloud, depth, bounds=(0, 1)) for cloud in clouds])


@own_work
def check_level_rows(level_rows: Callable, random: np.random.Generator) -> viz.Picture:
    """``level_rows(keys, depth, dim, at)``: the keys (N,) of level ``at``, and which are occupied (N,)."""
    flat, solid = _batch(random, 2, 6), _batch(random, 3, 12)
    picture = _level_rows(level_rows, flat, 4, random)
    for tree, at in [(flat, 6), *((solid, at) for at in (12, 7, 3, 2, 1, 0))]:
        _level_rows(level_rows, tree, at, random, draw=False)
    assert picture is not None
    return picture


def _level_rows(
    answer: Callable, tree: Octree, at: int, random: np.random.Generator, draw: bool = True
) -> viz.Picture | None:
    given = tree.finest.keys[tree.point_rows]
    given, level = torch.cat([given, given[::3]]), tree.level(at)
    found = answer(given[shuffled(random, len(given))], tree.depth, tree.dim, at)
    keys, occupied = expect_several(found, "keys", "occupied")
    where = f"That was level {at} of depth {tree.depth}, in {tree.dim}D."

    def picture(keys: Tensor, occupied: Tensor) -> viz.Picture:
        panels = [
            viz.cells(decode(rows, at, 2)[first], at, full[first].long() - 1, parts=["occupied"])
            for rows, full in ((keys, occupied), (level.keys, level.occupied))
            for first in [rows >> 2 * at == 0]
        ]
        return viz.show(*panels, titles=["your shape 0", "expected"], bounds=(0, 1), height=280)

    count = len(keys) if getattr(keys, "ndim", 0) == 1 else len(level)
    keys = expect_tensor(keys, (count,), int, "The keys").long()
    if count != len(level):
        hint = "Levels 0 to 2 hold every cell." if at <= 2 else "A split node keeps all its children, once."
        drawn = picture(keys, torch.isin(keys, level.keys[level.occupied])) if draw else None
        raise Wrong(f"You have {len(keys)} rows; there should be {len(level)}. {where} {hint}", drawn)
    keys = compare(keys, level.keys, f"{where} Rows are sorted by key, the shape's number included.")
    hint = f"The keys are right. {where} A node is occupied if one of its own shape's points is in it."
    occupied = compare(occupied, level.occupied, hint, partial(picture, keys) if draw else None)
    return picture(keys, occupied) if draw else None


@own_work
def check_rows_under(rows_under: Callable, random: np.random.Generator) -> viz.Picture:
    """``rows_under(keys, depth, dim, nodes, depths)``: how many of the sorted keys lie in each node, (Q,)."""
    picture = _rows_under(rows_under, random, 2, 5)
    _rows_under(rows_under, random, 3, 14)
    return picture


def _rows_under(answer: Callable, random: np.random.Generator, dim: int, depth: int) -> viz.Picture:
    tree = _batch(random, dim, depth)
    finest = tree.finest
    depths = torch.cat([torch.full((16,), 2), whole(random, depth + 1, 60), torch.tensor([0, depth])])
    nodes = finest.keys[whole(random, len(finest), len(depths))] >> dim * (depth - depths)
    nodes[:16] = torch.arange(16)  # for the picture. Some hold nothing
    ancestors = finest.keys >> dim * (depth - depths)[:, None]  # (Q, N)
    expected, path = (ancestors == nodes[:, None]).sum(1), (1 << dim * depths)[:, None]
    after = (finest.keys == (nodes + 1 << dim * (depth - depths))[:, None]).sum(1)

    def picture(found: Tensor) -> viz.Picture:
        first, boxes = finest.coords[finest.batch == 0], decode(nodes[:16], 2, dim)
        counts = viz.labels((boxes + 0.5) / 4, found[:16], size=16)
        both = viz.overlay(viz.cells(first, depth, "#b5d5ee"), viz.cells(boxes, 2, wire=True), counts)
        return viz.show(both, titles=["your counts, for nodes of depth 2 in shape 0"], height=300)

    mistakes = [
        ("You also count the first key of the next node. A range stops just before it.", expected + after),
        ("You count the cells of other shapes too.", (ancestors % path == nodes[:, None] % path).sum(1)),
    ]
    hint = f"That was in {dim}D. Which is the lowest key under a node, and which the highest?"
    found = answer(finest.keys, depth, dim, nodes, depths)
    return picture(compare(found, expected, hint, picture, mistakes))


def clouds(seed: int | np.random.Generator = 0) -> dict[str, tuple[Tensor, float]]:
    """Clouds (P, 3) in the unit cube, by name, each with its true dimension."""
    random = np.random.default_rng(seed)

    def spread(count: int, axes: int) -> Tensor:
        return torch.from_numpy(random.random((int(count * random.uniform(1, 1.3)), axes)))

    def turned(points: Tensor) -> Tensor:
        points = points @ torch.linalg.qr(normal(random, 3, 3)).Q
        points = points - points.amin(0)
        return 0.01 + 0.98 * points / points.max()

    waves = torch.from_numpy(random.uniform(10, 30, (3, 3)))
    around = 2 * torch.pi * spread(100_000, 1)[:, :, None]
    halves = 0.5 ** torch.arange(1, 25, dtype=torch.float64)
    grains = 0.9 * spread(400, 3) + 0.05
    return {
        "a tangled thread": (turned((around * waves).sin().sum(2)), 1),
        "a sphere": (turned(torch.nn.functional.normalize(normal(random, 15_000, 3))), 2),
        "a block": (spread(10_000, 3), 3),
        "Sierpinski's triangle": (
            turned(halves @ torch.eye(3).double()[whole(random, 3, 20_000, 24)]),
            1.585,
        ),
        "tiny grains": (grains.repeat(50, 1) + 1e-7 * normal(random, 50 * len(grains), 3), 0),
    }


@experiment
def check_dimension(dimension: Callable, random: np.random.Generator) -> viz.Picture:
    """``dimension(points)``: the dimension of the thing that points (P, 3) were taken from."""
    known, found = clouds(random), {}
    for name in random.permutation(list(known)):
        points = known[name][0]
        kept = shuffled(random, len(points))[: int(len(points) * random.uniform(0.8, 1))]
        found[name] = float(expect_finite(dimension(points[kept]), ()))
    bars = {"yours": [found[name] for name in known], "true": [true for _, true in known.values()]}
    picture = viz.bars(list(known), bars, ylabel="dimension", height=240)
    for name, (_, true) in known.items():
        if abs(found[name] - true) > MARGIN:
            hint = "Are your cells too large to see it?" if found[name] > true else "Have the points run out?"
            raise Wrong(f"For {name} you find {found[name]:.2f}; it is {true}. {hint}", picture)
    return picture
