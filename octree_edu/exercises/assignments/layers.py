"""The checks of assignment 2: neighbors, convolution and pooling."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import compress, product

import numpy as np
import torch
from torch import Tensor

from ... import viz
from ...tree import decode, encode
from ...tree.keys import grid
from ..checking import Wrong
from .questions import compare, expect_several, experiment, normal, own_work, shuffled, whole

FAULTS = ("flipped", "swapped", "wraps", "leaks")


def _nodes(random: np.random.Generator, dim: int, depth: int, shapes: int = 3) -> tuple[Tensor, Tensor]:
    """Cells (N, dim) and their shapes (N,), in no order. They crowd the corners of any grid."""
    width = 8 if dim == 2 else 4
    cells = (grid(width, dim) - width // 2) % 2**depth
    batch, rows = torch.from_numpy(random.random((shapes, len(cells))) < 0.65).nonzero().T
    order = shuffled(random, len(rows))
    return cells[rows[order]], batch[order]


def _table(
    coords: Tensor, batch: Tensor, depth: int, dilation: int = 1, faults: Collection[str] = (), axis: int = -1
) -> Tensor:
    """The neighbor table (N, 3**dim), with these faults. It wraps along one axis, or along all for -1."""
    steps = (grid(3, coords.shape[1]) - 1) * (-dilation if "flipped" in faults else dilation)
    around = coords[:, None] + (steps.flip(1) if "swapped" in faults else steps)
    if "wraps" in faults:
        around[..., slice(None) if axis < 0 else axis] %= 2**depth
    shapes = (0 * batch if "leaks" in faults else batch).tolist()
    rows = {
        (shape, *cell): row for row, (shape, cell) in enumerate(zip(shapes, coords.tolist(), strict=True))
    }
    found = [
        [rows.get((shapes[row], *cell), -1) for cell in line] for row, line in enumerate(around.tolist())
    ]
    return torch.tensor(found, dtype=torch.int64).view(around.shape[:2])


def _painter(coords: Tensor, depth: int, shown: Tensor, expected: Tensor) -> Callable[[Tensor], viz.Picture]:
    """Draws channel 0 of a result (N, C) beside the expected one, on the cells that are shown (N,)."""

    def picture(found: Tensor) -> viz.Picture:
        panels = (viz.cells(coords[shown], depth, each[shown, 0].double()) for each in (found, expected))
        return viz.show(*panels, titles=["yours", "expected"], caption="Channel 0 of shape 0.", height=280)

    return picture


@own_work
def check_neighbors(neighbors: Callable, random: np.random.Generator) -> viz.Picture:
    """``neighbors(coords, batch, depth, dilation)``: the table (N, 3**dim) of rows in any order."""
    drawn = _neighbors(neighbors, random, 2, 3, 1)
    for dim, depth, dilation in ((2, 3, 3), (3, 2, 1), (3, 2, 2), (3, 15, 1)):
        _neighbors(neighbors, random, dim, depth, dilation)
    return drawn()


def _neighbors(
    answer: Callable, random: np.random.Generator, dim: int, depth: int, dilation: int
) -> Callable[[], viz.Picture]:
    coords, batch = _nodes(random, dim, depth)
    table = partial(_table, coords, batch, depth, dilation)
    expected = table()

    def picture(found: Tensor) -> viz.Picture:
        row = int((found != expected).any(1).long().argmax())
        taps = ((found[row] >= 0) & (found[row] < len(coords))).nonzero()[:, 0]
        read, roles = found[row, taps].long(), torch.full_like(batch, -1)
        roles[read], roles[row] = 0, 1
        panels = []
        for shape in range(3):
            own, named = batch == shape, batch[read] == shape
            cells = viz.cells(coords[own], depth, roles[own], parts=["read", f"row {row}"], opacity=0.55)
            panels.append(viz.overlay(cells, viz.labels((coords[read[named]] + 0.5) / 2**depth, taps[named])))
        caption = f"What your row {row} reads, and through which taps."
        return viz.show(*panels, titles=["shape 0", "shape 1", "shape 2"], caption=caption, height=260)

    found = answer(coords, batch, depth, dilation)
    if getattr(found, "shape", None) == expected.shape:
        rows = torch.as_tensor(found).long()
        if ((rows >= 0) & (batch[rows.clamp(0, len(batch) - 1)] != batch[:, None])).any():
            hint = "A node reads another shape. Search with the shape's number, and never off the grid."
            raise Wrong(hint, picture(rows) if depth < 8 else None)
    mistakes = [
        ("The axes are swapped. List the steps with x slowest.", table(["swapped"])),
        ("The steps are reversed: tap 0 looks at -1 along every axis.", table(["flipped"])),
        ("The grid wraps round at its border. A cell off the grid is missing.", table(["wraps"])),
        (f"The dilation is {dilation}, so every step is that long.", _table(coords, batch, depth)),
    ]
    hint = f"That was in {dim}D at depth {depth}. The rows are not sorted: give each node's row as it came."
    return partial(picture, compare(found, expected, hint, picture if depth < 8 else None, mistakes))


@own_work
def check_partial_conv(partial_conv: Callable, random: np.random.Generator) -> viz.Picture:
    """``partial_conv(x, kernel, bias, table, occupied)``: a convolution of the occupied rows only."""
    drawn = _partial_conv(partial_conv, random, 2, 3)
    _partial_conv(partial_conv, random, 3, 2)
    return drawn()


def _partial_conv(answer: Callable, random: np.random.Generator, dim: int, depth: int) -> Callable:
    coords, batch = _nodes(random, dim, depth)
    inputs, outputs = random.permutation([2, 3, 4, 5])[:2]
    x, bias = normal(random, len(coords), inputs).float(), normal(random, outputs).float()
    kernel = normal(random, outputs, inputs, *[3] * dim).float()
    occupied = torch.from_numpy(random.random(len(coords)) < 0.4) & (batch != 1)  # shape 1 has none at all
    occupied[-1] = True  # what -1 would read
    convolve = torch.conv2d if dim == 2 else torch.conv3d

    def densely(kernel: Tensor = kernel, counted: Tensor = occupied, rescale: bool = True) -> Tensor:
        dense = torch.zeros(3, *[2**depth] * dim, inputs + 1)
        dense[batch, *coords.T] = torch.cat([x, torch.ones(len(x), 1)], 1) * counted[:, None]
        dense = dense.movedim(-1, 1)
        sums = convolve(dense[:, :-1], kernel, padding=1).movedim(1, -1)[batch, *coords.T]
        counts = convolve(dense[:, -1:], torch.ones(1, 1, *[3] * dim), padding=1)
        counts = counts.movedim(1, -1)[batch, *coords.T].round()
        return torch.where(counts > 0, sums * (3**dim / counts if rescale else 1) + bias, 0)

    expected, axes = densely(), range(2, dim + 2)
    mistakes = [
        (
            "The kernel is flipped. As in conv2d, its entry [0, 0] looks at (-1, -1).",
            densely(kernel.flip(*axes)),
        ),
        ("The kernel's axes are swapped: its first is x.", densely(kernel.permute(0, 1, *axes[::-1]))),
        (
            "Empty nodes count in yours. Their features are not zero.",
            densely(counted=torch.ones_like(occupied)),
        ),
        ("Scale the sum by the number of taps over the number that count.", densely(rescale=False)),
        ("A node with no occupied neighbor gets 0, without the bias.", expected.where(expected != 0, bias)),
    ]
    hint = f"That was in {dim}D. Does -1 read the last row? Is the bias scaled too? Do you divide by 0?"
    picture = _painter(coords, depth, batch == 0, expected)
    found = answer(x, kernel, bias, _table(coords, batch, depth), occupied)
    return partial(picture, compare(found, expected, hint, picture, mistakes, tolerance=1e-3))


@own_work
def check_ragged_pool(ragged_pool: Callable, random: np.random.Generator) -> viz.Picture:
    """``ragged_pool(x, keys, dim)``: maxima (F, C) and switches (F, C) of incomplete families."""
    drawn = _ragged_pool(ragged_pool, random, 2, 3)
    _ragged_pool(ragged_pool, random, 3, 14)
    return drawn()


def _ragged_pool(answer: Callable, random: np.random.Generator, dim: int, depth: int) -> Callable:
    coords, batch = _nodes(random, dim, depth)
    keys = (batch << dim * depth | encode(coords, depth)).sort().values
    x = (whole(random, 7, len(keys), int(random.integers(3, 6))) - 5) / 2  # mostly negative, with many ties
    parents = (keys >> dim).unique()
    families = [(keys >> dim == parent).nonzero()[:, 0] for parent in parents]
    expected = torch.stack([x[rows].amax(0) for rows in families])
    places = torch.stack([x[rows].argmax(0) for rows in families])
    first = torch.stack([rows[place] for rows, place in zip(families, places, strict=True)])
    last = torch.stack([rows.flip(0)[x[rows].flip(0).argmax(0)] for rows in families])

    maxima, switches = expect_several(answer(x, keys, dim), "maxima", "switches")
    picture = _painter(
        decode(parents, depth - 1, dim), depth - 1, parents >> dim * (depth - 1) == 0, expected
    )
    complete = torch.tensor([[len(rows) == 2**dim] for rows in families])
    mistakes = [
        ("A missing child wins with 0. It must not take part.", expected.where(complete, expected.relu())),
        ("Your maxima start from 0, but features may be negative.", expected.relu()),
    ]
    maxima = compare(maxima, expected, "A family is the rows that have one parent's key.", picture, mistakes)
    mistakes = [
        (
            "Your switches count the rows that are there. A switch is the last step of the child's key.",
            places,
        ),
        ("Your switches are rows of x. A switch is the last step of the child's key.", first),
        ("On a tie, the lowest child wins.", keys[last] % 2**dim),
    ]
    compare(switches, keys[first] % 2**dim, "The maxima are right, but not the switches.", None, mistakes)
    return partial(picture, maxima)


@own_work
def check_transposed(transposed: Callable, random: np.random.Generator) -> viz.Picture:
    """``transposed(y, weight, table, count)``: the transpose (count, Cin) of a convolution with any table."""
    drawn = _transposed(transposed, random, 2, 3)
    _transposed(transposed, random, 3, 2)
    return drawn()


def _transposed(answer: Callable, random: np.random.Generator, dim: int, depth: int) -> Callable:
    coords, batch = _nodes(random, dim, depth)
    table = _table(coords, batch, depth)[(coords % 2 == 0).all(1)]  # a stride of 2
    table = torch.cat([table, table[whole(random, len(table), 4)]])
    inputs, outputs = random.permutation([2, 3, 4, 5])[:2]
    y, weight = normal(random, len(table), outputs).float(), normal(random, 3**dim, inputs, outputs).float()

    def by_matrix(table: Tensor = table, weight: Tensor = weight) -> Tensor:
        reads = (table[:, :, None] == torch.arange(len(coords))).float()  # (M, K, N)
        return torch.einsum("mkn,kio,mo->ni", reads, weight, y)

    mistakes = [
        (
            "The kernel is flipped. Each value goes back through the tap that read it.",
            by_matrix(table, weight.flip(0)),
        ),
        ("What -1 sends lands in the last row. It should go nowhere.", by_matrix(table % len(coords))),
        ("What -1 sends lands in row 0. It should go nowhere.", by_matrix(table.clamp(min=0))),
    ]
    hint = "A row may be read many times, even through one tap, and `x[rows] += ...` adds to it only once."
    picture = _painter(coords, depth, batch == 0, by_matrix())
    found = answer(y, weight, table, len(coords))
    return partial(picture, compare(found, by_matrix(), hint, picture, mistakes, tolerance=1e-3))


def faulty_layer(*faults: str, axis: int = 0) -> Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]:
    """``layer(x, weight, coords, batch)`` on a 16 x 16 grid, with these faults. It wraps along one axis."""
    if unknown := set(faults) - set(FAULTS):
        raise ValueError(f"There is no fault {unknown.pop()!r}. Choose from {', '.join(FAULTS)}.")

    def layer(x: Tensor, weight: Tensor, coords: Tensor, batch: Tensor) -> Tensor:
        if coords.shape != (len(x), 2) or batch.shape != (len(x),) or ((coords < 0) | (coords > 15)).any():
            raise ValueError("For x (N, Cin), give coords (N, 2) from 0 to 15, and batch (N,).")
        table = _table(coords, batch, 4, faults=faults, axis=axis)
        return torch.einsum("nki,kio->no", x[table] * (table >= 0)[:, :, None], weight)

    return layer


@experiment
def check_audit(audit: Callable, random: np.random.Generator) -> viz.Picture:
    """``audit(layer)``: the names of the faults that a layer has."""
    cases = [(set(compress(FAULTS, has)), axis) for has in product([0, 1], repeat=4) for axis in (0, 1)]
    cases = [cases[index] for index in random.permutation(len(cases))]
    said = [audit(faulty_layer(*faults, axis=axis)) for faults, axis in cases]
    if not all(
        isinstance(each, set | frozenset | list | tuple) and set(each) <= set(FAULTS) for each in said
    ):
        raise Wrong(f"Return a set of names from {', '.join(FAULTS)}; set() for a sound layer.")
    pairs = [(set(found), faults) for found, (faults, _) in zip(said, cases, strict=True)]
    bars = {
        "found": [sum(name in found & faults for found, faults in pairs) for name in FAULTS],
        "missed": [sum(name in faults - found for found, faults in pairs) for name in FAULTS],
        "falsely accused": [sum(name in found - faults for found, faults in pairs) for name in FAULTS],
    }
    picture = viz.bars(FAULTS, bars, ylabel=f"layers, of {len(cases)}", height=240)
    for found, faults in sorted(pairs, key=lambda pair: len(pair[1])):
        if found != faults:
            hint = "Could another fault hide from your probe, or trip it? Do you try both axes?"
            raise Wrong(
                f"For a layer with the faults {sorted(faults)} you say {sorted(found)}. {hint}", picture
            )
    return picture
