"""The convolution by Winograd's F(2, 3) along every axis.

In 1D, two outputs of a 3-tap kernel w from four inputs d take 4 products, not 6:
``y = OUTPUT @ ((INPUT @ d) * (KERNEL @ w))``. A family of siblings and its 4-wide block are exactly
such a tile in every direction, so in 3D 64 products do the work of 216.

With few channels those products would be too small to run well. Then the last axis is left out, and a *line*
of 4 input cells along it counts as one row with more channels: 16 products, each with a larger matrix.
"""

from functools import lru_cache, reduce
from math import ceil
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ..tree import Level

INPUT = ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1))
KERNEL = ((1, 0, 0), (0.5, 0.5, 0.5), (0.5, -0.5, 0.5), (0, 0, 1))
OUTPUT = ((1, 1, 1, 0), (0, 1, -1, -1))
# Gradients flow back through the transposes.
KERNEL_BACK, OUTPUT_BACK = (tuple(zip(*matrix, strict=True)) for matrix in (KERNEL, OUTPUT))
CHUNK = 256  # families at a time, so that their blocks stay in the cache
GROUP = 8  # families that are transformed together, as one long vector
NARROW = 32  # with fewer channels than this, the last axis is left out

_known_chunks: WeakKeyDictionary[Level, dict[bool, list[tuple[Tensor | None, Tensor]]]] = WeakKeyDictionary()


@lru_cache(maxsize=512)
def _bags(matrix: tuple, dim: int, groups: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """The matrix along all axes, as a list for each output vector: what it reads, where the list starts,
    and the factors. Each row of the input and of the output is cut into ``groups`` vectors."""
    full = reduce(torch.kron, [torch.tensor(matrix, dtype=dtype)] * dim)
    row, group, column = full[:, None].expand(-1, groups, -1).nonzero().T
    starts = torch.searchsorted(row * groups + group, torch.arange(len(full) * groups + 1))
    return (column * groups + group).int(), starts.int(), full[row, column]


def _add_up(vectors: Tensor, reads: Tensor, starts: Tensor, factors: Tensor) -> Tensor:
    """Result row i is the sum of ``factors[j] * vectors[reads[j]]`` from starts[i] to starts[i + 1]."""
    return embedding_bag(
        reads, vectors, starts, mode="sum", per_sample_weights=factors, include_last_offset=True
    )


def _transform(matrix: tuple, values: Tensor, dim: int, groups: int) -> Tensor:
    """Apply a matrix (R, K) along every axis of values (K**dim, A, B). Returns (R**dim, A, B).

    Nearly all of the full matrix is zero. ``embedding_bag`` adds up the few rows that count in one pass,
    three times as fast as a dense product or as additions axis by axis.
    """
    vectors = values.contiguous().view(len(values) * groups, -1)
    return _add_up(vectors, *_bags(matrix, dim, groups, values.dtype)).view(-1, *values.shape[1:])


def _by_cell(families: Tensor) -> Tensor:
    """(F, K, ...) to (K, F, ...), with families of zeros added to fill the last group."""
    if spare := -len(families) % GROUP:
        families = torch.cat([families, families.new_zeros(spare, *families.shape[1:])])
    return families.transpose(0, 1)


def _lines(blocks: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """For consecutive families' blocks (F, 4**dim): the cells (L, 4) of a list of lines, and each block's
    lines (F, 4**(dim - 1)) as places in that list; -1 for an empty one.

    Most lines run through one of these families, and are listed once for all the blocks that share them.
    Reading a line takes no longer than reading a cell, so that saves most of the reads.
    """
    lines = blocks.numpy().reshape(-1, 4)  # this runs for each new tree, and NumPy takes a third of the time
    numbers = np.arange(len(lines)).reshape(-1, *[4] * (dim - 1))
    shared = numbers[:, *[slice(1, 3)] * (dim - 1)].ravel()
    places = (lines[:, 1] - lines[shared[0], 1]) >> 1  # each pair of rows is the middle of one shared line
    outside = np.flatnonzero((places < 0) | (places >= len(shared)))
    first, middle, _, last = lines.take(outside, axis=0).T
    extra = outside[first & middle & last != -1]
    places[outside] = -1
    places[extra] = len(shared) + np.arange(len(extra))
    listed = lines.take(np.concatenate([shared, extra]), axis=0)
    return torch.from_numpy(listed), torch.from_numpy(places).view(len(blocks), -1)


def _chunks(level: Level, narrow: bool) -> list[tuple[Tensor | None, Tensor]]:
    """For each chunk of families: the rows of its lines, if narrow; and the rows or lines that INPUT adds up.

    With those the gather and the transform are one pass. All count from 1, since zeros are put in front.
    """
    known = _known_chunks.setdefault(level, {})
    if narrow not in known:
        count = ceil(len(level.blocks) / (CHUNK * (4 if narrow else 1)))
        size = GROUP * ceil(len(level.blocks) / count / GROUP)  # equal chunks: a small last one is slow
        chunks = []
        for blocks in level.blocks.split(size):
            cells = None
            if narrow:
                lines, blocks = _lines(blocks, level.dim)
                cells = pad(lines.view(-1) + 1, (4, 0))
            table = _by_cell(blocks + 1)
            order, _, _ = _bags(INPUT, level.dim - narrow, table.shape[1], torch.float32)
            chunks.append((cells, table.flatten().index_select(0, order)))
        known[narrow] = chunks
    return known[narrow]


def _widened(kernel: Tensor) -> Tensor:
    """(3**dim, S, T) to (3**(dim - 1), 4 * S, 2 * T): the last axis's taps, once for each of two outputs."""
    taps = kernel.unflatten(0, (-1, 3))
    shifted = [pad(taps, (0, 0, 0, 0, shift, 1 - shift)) for shift in (0, 1)]
    return torch.cat(shifted, dim=3).flatten(1, 2)


def _narrowed(sums: Tensor) -> Tensor:
    """The transpose of ``_widened``: each tap gets the sum of its two copies."""
    first, second = sums.unflatten(1, (4, -1)).chunk(2, dim=3)
    return (first[:, :3] + second[:, 1:]).flatten(0, 1)


def sweep(
    source: Tensor, kernel: Tensor | None, partner: Tensor | None, level: Level
) -> tuple[Tensor | None, Tensor | None]:
    """Gather source (N, S) once, for the two results that ``torch_conv`` describes."""
    width = kernel.shape[2] if kernel is not None else partner.shape[1]  # type: ignore[union-attr]
    narrow = min(source.shape[1], width) < NARROW
    axes, families = level.dim - narrow, len(level.blocks)
    inputs, outputs = (4 * source.shape[1], 2 * width) if narrow else (source.shape[1], width)
    padded = pad(source.detach(), (0, 0, 1, 0))
    convolved = sums = None
    if kernel is not None:
        kernel = kernel.detach()
        kernel = _transform(KERNEL, _widened(kernel) if narrow else kernel, axes, inputs)
        convolved = source.new_empty(families, 2**axes, outputs)
    if partner is not None:
        partner = partner.detach().view(families, 2**axes, outputs)
        sums = source.new_zeros(4**axes, inputs, outputs)

    own = slice(0, 0)
    for cells, reads in _chunks(level, narrow):
        rows = padded if cells is None else padded.index_select(0, cells).view(-1, inputs)
        _, starts, factors = _bags(INPUT, axes, len(reads) // 8**axes, source.dtype)
        blocks = _add_up(rows, reads, starts, factors).view(4**axes, -1, inputs)  # (4**axes, F, inputs)
        own, groups = slice(own.stop, own.stop + blocks.shape[1]), blocks.shape[1] // GROUP
        if kernel is not None and convolved is not None:
            results = _transform(OUTPUT, blocks @ kernel, axes, groups)  # (2**axes, F, outputs)
            convolved[own] = results.transpose(0, 1)[: families - own.start]
        if partner is not None and sums is not None:
            sums.baddbmm_(blocks.mT, _transform(OUTPUT_BACK, _by_cell(partner[own]), axes, groups))
    if sums is not None:
        sums = _transform(KERNEL_BACK, sums, axes, inputs)
        sums = _narrowed(sums) if narrow else sums
    return None if convolved is None else convolved.view(len(level), width), sums
